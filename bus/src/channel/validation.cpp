#include "channel/validation.hpp"

#include "base/messages.hpp"
#include "channel/channel.hpp"
#include "channel/publisher_filter.hpp"
#include "heap/pattern_list.hpp"
#include "keys/history.hpp"
#include "log/store_control.hpp"

namespace latchbus::detail {
namespace {

constexpr std::size_t kSlotPageBytes = kSlotsPerPage * sizeof(SubscriberSlot);

}  // namespace

bool LinkValidator::leads_to(Ref ref, BlockState parent, std::size_t least_bytes) const noexcept {
  const Block block = cache_.segment.contains(ref, least_bytes) ? cache_.heap.locate(ref) : Block();
  return block && (strictness_ == Strictness::within_bus ||
                   (block.state() == parent && block.capacity() >= least_bytes));
}

LinkValidator::Fault LinkValidator::of_link(const std::atomic<Ref>& link, std::string_view what,
                                            std::size_t least_bytes) const {
  const Ref ref = link.load();
  if (ref == 0 || leads_to(ref, cache_.setup.as_parent(link), least_bytes)) return std::nullopt;
  return join("the link to ", what, " leads to a block that is not its own");
}

LinkValidator::Fault LinkValidator::of_list(std::atomic<Ref>& link, std::string_view what) const {
  if (Fault fault = of_link(link, what, sizeof(Word))) return fault;
  if (PatternList(cache_.segment, link).is_walkable()) return std::nullopt;
  return join(what, " are malformed");
}

LinkValidator::Fault LinkValidator::of_tables() const {
  Header& header = cache_.segment.header();
  if (Fault fault = of_link(header.name_index, "the name index", sizeof(Word))) return fault;
  if (const Ref index = header.name_index.load()) {
    const std::uint64_t entries = cache_.segment.at<Word>(index)->load();
    if (entries == 0 || entries != cache_.heap.locate(index).capacity() / sizeof(Word) - 1) {
      return "the name index has the wrong size";
    }
  }
  if (Fault fault = of_list(header.setup.rules, "the rules")) return fault;
  if (Fault fault = of_list(header.setup.routes, "the routes")) return fault;
  for (const std::atomic<Ref>& page : subscribers_.header().slot_pages) {
    if (Fault fault = of_link(page, "the subscribers' slots", kSlotPageBytes)) return fault;
  }
  return of_link(header.store_control, "the store's tables", sizeof(StoreControl));
}

LinkValidator::Fault LinkValidator::of_subscriber(std::uint32_t number) const {
  SubscriberSlot& slot = subscribers_.slot(number);
  const std::string who = join("subscriber ", number);
  if (slot.body.load() == 0) return slot.is_open() ? Fault(who + " has no memory") : std::nullopt;
  if (Fault fault = of_link(slot.body, who, sizeof(SubscriberBody))) return fault;

  const ProgressTable table(cache_, slot);
  SubscriberBody& body = table.body();
  if (Fault fault = of_list(body.patterns, who + "'s patterns")) return fault;
  if (Fault fault = of_list(body.filters, who + "'s filters")) return fault;
  if (Fault fault =
          of_link(body.publisher_filters, who + "'s programs", sizeof(PublisherFilters))) {
    return fault;
  }
  for (std::uint32_t index = 0; index < kProgressLevels; ++index) {
    const std::atomic<Ref>& link = body.levels[index];
    if (link.load() == 0) continue;
    if (index != 0 && body.levels[index - 1].load() == 0) return who + " has lost some of its keys";
    if (Fault fault = of_link(link, who + "'s keys", sizeof(ProgressLevel))) return fault;
    const std::span<Progress> level = table.level(index);
    if (level.empty()) return who + " has lost some of its keys";
    if (Fault fault = of_link(link, who + "'s keys", ProgressLevel::bytes_for(level.size()))) {
      return fault;
    }
    for (const Progress& progress : level) {
      const auto key = static_cast<KeyNumber>(progress.key.load());
      if (chunk_of(key) >= cache_.segment.chunk_count() || place_of(key) >= kKeysPerPage) {
        return who + " follows a key that is outside the bus";
      }
    }
  }
  return std::nullopt;
}

const char* LinkValidator::of_channel(const Block& block) const noexcept {
  const ChannelView channel = ChannelView::in(cache_.segment, block);
  if (!channel) return " has more parts than room";
  if (!cache_.segment.contains(channel->fan_out.load(), sizeof(FanOut)))
    return " has lost its fan-out";
  for (const Queue& queue : channel.queues()) {
    const auto is_its_own = [&](Ref ref, const Term& term) {
      return leads_to(ref, channel.as_parent(), term.bytes.load());
    };
    if (!for_each_term(cache_.segment, queue, is_its_own))
      return " has a term that is not its own block";
    for (const Position& position : channel.positions_in(queue)) {
      // A member can be one frame ahead of the count.
      const std::uint64_t taken = position.taken.load();
      if (taken > queue.count.load() + UINT8_MAX) return " has a queue that has crossed its ends";
    }
  }
  return nullptr;
}

const char* LinkValidator::of_fan_out(Ref ref) const noexcept {
  const Segment& segment = cache_.segment;
  if (ref == 0) return nullptr;
  if (!leads_to(ref, Role::fan_out, sizeof(FanOut)))
    return " has a fan-out that is not its own block";
  const FanOut& fan_out = *segment.at<FanOut>(ref);
  if (!leads_to(ref, Role::fan_out, FanOut::bytes_for(fan_out.size.load()))) {
    return " has a fan-out with more members than room";
  }
  const auto& chains = subscribers_.header().fan_outs;
  std::size_t hops = 0;
  for (Ref each = chains[fan_out.hash.load() % chains.size()].load(); each != 0;
       each = segment.at<FanOut>(each)->next.load()) {
    if (!segment.contains(each, sizeof(FanOut)) ||
        ++hops > segment.chunk_count() * std::size_t{1024}) {
      return " has a fan-out whose chain is broken";
    }
  }
  return nullptr;
}

const char* LinkValidator::of_name(const Key& key) const noexcept {
  const std::size_t size = key.name_place().size;
  const std::size_t outside = size > KeyCell::kShortNameBytes ? size : 0;
  const Ref extension = key.cell().extension.load();
  const bool has_one =
      outside != 0 || extension != 0 || KeyOrder::height_for(key.generation()) > KeyCell::kLowLinks;
  return has_one && !leads_to(extension, {Role::extension, key.number()},
                              sizeof(KeyExtension) + outside)
             ? " has lost the block with its name and links"
             : nullptr;
}

bool LinkValidator::is_valid(const Key& key, const Version& shared) const noexcept {
  Version version{};
  load_words(&version, &shared, sizeof version);
  if (version.form > Form::held || version.type > cache_.segment.header().type_count.load()) {
    return false;
  }
  if (version.form <= Form::embedded) return version.size() <= Version::kEmbeddedBytes;
  return (version.form == Form::held || version.size() <= kMaxCopiedBytes) &&
         leads_to(version.block(), key.as_parent(), sizeof(ValueHeader) + version.size());
}

const char* LinkValidator::of_versions(const Key& key) const noexcept {
  if (!is_valid(key, key.current())) return " has a value that is malformed, or not its own block";
  const Ref ref = key.cell().history.load();
  if (ref == 0) return nullptr;
  if (!leads_to(ref, key.as_parent(), sizeof(HistoryRing))) return " has lost its history";
  HistoryRing& ring = *cache_.segment.at<HistoryRing>(ref);
  const std::uint64_t depth = ring.depth.load();
  if (depth > kMaxHistory || !leads_to(ref, key.as_parent(), HistoryRing::bytes_for(depth))) {
    return " has a history of the wrong size";
  }
  for (const HistoryEntry& entry : ring.entries(depth)) {
    const Seq seq = entry.seq.load();
    const bool is_misplaced =
        strictness_ == Strictness::own_block && (seq > key.seq() || seq + depth <= key.seq());
    if (seq != 0 && (is_misplaced || !is_valid(key, entry.version))) {
      return " has a version in its history that is out of place, or not its own block";
    }
  }
  return nullptr;
}

bool has_valid_header(const SubscriberTable& subscribers) noexcept {
  const Segment& segment = subscribers.cache().segment;
  const Header& header = segment.header();
  const auto is_in_heap = [&](Ref ref) { return ref == 0 || segment.contains(ref, 64); };
  return header.setup.noted_link < segment.chunk_count() * kChunkBytes &&
         header.participant_limit <= kMaxAttachments && header.type_count <= kMaxTypes &&
         subscribers.header().writer_limit <= kMaxWriters &&
         std::ranges::all_of(
             subscribers.header().slot_pages,
             [&](Ref ref) { return ref == 0 || segment.contains(ref, kSlotPageBytes); }) &&
         is_in_heap(header.name_index) && is_in_heap(header.setup.rules) &&
         is_in_heap(header.setup.routes) && has_valid_store_control(segment);
}

bool is_safe_to_close(const SubscriberTable& subscribers, std::uint32_t number) noexcept {
  const LinkValidator validator(subscribers, Strictness::within_bus);
  if (validator.of_subscriber(number)) return false;
  const SubscriberSlot& slot = subscribers.slot(number);
  if (slot.body.load() == 0) return true;
  bool is_safe = true;
  Ref vetted = 0;
  ProgressTable(subscribers.cache(), slot)
      .for_each([&](const Progress& /*progress*/, const Key& key) {
        const Ref fan_out = key.cell().fan_out.load();
        if (std::exchange(vetted, fan_out) != fan_out)
          is_safe = is_safe && validator.of_fan_out(fan_out) == nullptr;
      });
  return is_safe;
}

bool is_safe_to_write(const SubscriberTable& subscribers, const Key& key) noexcept {
  const LinkValidator validator(subscribers, Strictness::within_bus);
  if (validator.of_versions(key) != nullptr ||
      validator.of_fan_out(key.cell().fan_out.load()) != nullptr) {
    return false;
  }
  // A writer looks into the memory of the subscribers that have filters.
  const Segment& segment = subscribers.cache().segment;
  return std::ranges::all_of(FanOutView(key).members(), [&](const std::atomic<Member>& each) {
    const Member member = each.load(kRelaxed);
    const SubscriberSlot* const slot =
        member.is_filtered != 0 ? subscribers.listening(member) : nullptr;
    if (slot == nullptr) return true;
    if (!segment.contains(slot->body.load(), sizeof(SubscriberBody))) return false;
    const ProgressTable table(subscribers.cache(), *slot);
    const Ref programs = table.body().publisher_filters.load();
    bool is_safe = programs == 0 || segment.contains(programs, sizeof(PublisherFilters));
    for (std::uint32_t index = 0; is_safe && index < kProgressLevels; ++index) {
      const Ref level = table.body().levels[index].load();
      is_safe = level == 0 ||
                (segment.contains(level, sizeof(ProgressLevel)) && !table.level(index).empty() &&
                 segment.contains(level, ProgressLevel::bytes_for(table.level(index).size())));
    }
    return is_safe;
  });
}

}  // namespace latchbus::detail
