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

std::string astray(std::string_view what) {
  return join("the link to ", what, " leads to a block that is not its own");
}

}  // namespace

bool LinkValidator::leads_to(Ref ref, BlockState parent, std::size_t least_bytes) const noexcept {
  const Block block = cache_.segment.contains(ref, least_bytes) ? cache_.heap.locate(ref) : Block();
  return block && (strictness_ == Strictness::within_bus ||
                   (block.state() == parent && block.capacity() >= least_bytes));
}

LinkValidator::Fault LinkValidator::of_link(const std::atomic<Ref>& link, std::string_view what,
                                            std::size_t least_bytes) const {
  return is_sound(link, least_bytes) ? std::nullopt : Fault(astray(what));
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
  SetupState& setup = header.setup;
  for (const auto& [link, what] :
       {std::pair(&setup.next_index, "the next name index"), std::pair(&setup.rules, "the rules"),
        std::pair(&setup.rule_index, "the rules' index"),
        std::pair(&setup.subscription_index, "the subscribers' patterns"),
        std::pair(&setup.renumberings, "the keys' skipped numbers")}) {
    if (Fault fault = of_link(*link, what, sizeof(TreeNode))) return fault;
  }
  for (const std::atomic<Ref>& page : subscribers_.header().slot_pages) {
    if (Fault fault = of_link(page, "the subscribers' slots", kSlotPageBytes)) return fault;
  }
  return of_link(header.store_control, "the store's tables", sizeof(StoreControl));
}

bool LinkValidator::is_sound(const std::atomic<Ref>& link, std::size_t least_bytes) const noexcept {
  const Ref ref = link.load();
  return ref == 0 || leads_to(ref, cache_.setup.as_parent(link), least_bytes);
}

LinkValidator::SubscriberFault LinkValidator::fault_in(SubscriberSlot& slot) const noexcept {
  if (slot.body.load() == 0) return {slot.is_open() ? " has no memory" : nullptr, false};
  if (!is_sound(slot.body, sizeof(SubscriberBody))) return {"", true};

  const ProgressTable table(cache_, slot);
  SubscriberBody& body = table.body();
  if (!is_sound(body.patterns, sizeof(TreeNode))) return {"'s patterns", true};
  if (!is_sound(body.filters, sizeof(Word))) return {"'s filters", true};
  if (!is_sound(body.publisher_filters, sizeof(PublisherFilters))) return {"'s programs", true};
  for (std::uint32_t index = 0; index < kProgressLevels; ++index) {
    const std::atomic<Ref>& link = body.levels[index];
    if (link.load() == 0) continue;
    if (index != 0 && body.levels[index - 1].load() == 0)
      return {" has lost some of its keys", false};
    if (!is_sound(link, sizeof(ProgressLevel))) return {"'s keys", true};
    const ProgressLevel& level = *table.level(index);
    if (level.size == 0) return {" has lost some of its keys", false};
    if (!is_sound(link, ProgressLevel::bytes_for(level.size)) ||
        !is_sound(level.details, ProgressLevel::detail_bytes_for(level.size))) {
      return {"'s keys", true};
    }
  }
  return {};
}

LinkValidator::Fault LinkValidator::of_subscriber(std::uint32_t number) const {
  SubscriberSlot& slot = subscribers_.slot(number);
  if (const SubscriberFault fault = fault_in(slot); fault.what != nullptr) {
    const std::string what = join("subscriber ", number, fault.what);
    return fault.is_of_link ? astray(what) : what;
  }
  if (slot.body.load() == 0 ||
      PatternList(cache_.segment, ProgressTable(cache_, slot).body().filters).is_walkable()) {
    return std::nullopt;
  }
  return join("subscriber ", number, "'s filters are malformed");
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
         is_in_heap(header.setup.next_index) && is_in_heap(header.setup.renumberings) &&
         has_valid_store_control(segment);
}

bool is_safe_to_follow(const SubscriberTable& subscribers, std::uint32_t number) noexcept {
  const LinkValidator validator(subscribers, Strictness::within_bus);
  return validator.fault_in(subscribers.slot(number)).what == nullptr;
}

bool is_safe_to_write(const SubscriberTable& subscribers, const Key& key) noexcept {
  const LinkValidator validator(subscribers, Strictness::within_bus);
  if (validator.of_versions(key) != nullptr ||
      validator.of_fan_out(key.cell().fan_out.load()) != nullptr) {
    return false;
  }
  // A writer looks into the memory of the subscribers that have filters.
  return std::ranges::all_of(FanOutView(key).members(), [&](const std::atomic<Member>& each) {
    const Member member = each.load(kRelaxed);
    SubscriberSlot* const slot = member.is_filtered != 0 ? subscribers.listening(member) : nullptr;
    return slot == nullptr || validator.fault_in(*slot).what == nullptr;
  });
}

}  // namespace latchbus::detail
