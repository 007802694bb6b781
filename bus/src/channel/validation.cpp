#include "channel/validation.hpp"

#include <bit>

#include "base/messages.hpp"
#include "channel/publisher_filter.hpp"
#include "channel/queue.hpp"
#include "heap/pattern_list.hpp"
#include "keys/history.hpp"
#include "log/store_control.hpp"

namespace latchbus::detail {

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
  return of_link(header.store_control, "the store's tables", sizeof(StoreControl));
}

LinkValidator::Fault LinkValidator::of_subscriber(std::uint32_t number) const {
  SubscriberSlot& slot = subscribers_.slot(number);
  const std::string who = join("subscriber ", number);
  if (slot.body.load() == 0) return slot.is_open() ? Fault(who + " has no memory") : std::nullopt;
  if (Fault fault = of_link(slot.body, who, sizeof(SubscriberBody))) return fault;

  const Interests interests(cache_.segment, slot);
  SubscriberBody& body = interests.body();
  if (Fault fault = of_list(body.patterns, who + "'s patterns")) return fault;
  if (Fault fault = of_list(body.filters, who + "'s filters")) return fault;
  if (Fault fault =
          of_link(body.publisher_filters, who + "'s programs", sizeof(PublisherFilters))) {
    return fault;
  }
  if (interests.count() > InterestPage::first_index(kInterestPages))
    return who + " has too many keys";
  for (std::uint32_t page = 0; page < kInterestPages; ++page) {
    const std::atomic<Ref>& link = body.pages[page];
    if (Fault fault = of_link(link, who + "'s keys", InterestPage::bytes_for(page))) return fault;
    if (link.load() == 0 && InterestPage::first_index(page) < interests.count()) {
      return who + " has lost a page of its keys";
    }
  }
  for (std::uint32_t index = 0; index < interests.count(); ++index) {
    const auto key = static_cast<KeyNumber>(interests.progress(index).key.load());
    if (chunk_of(key) >= cache_.segment.chunk_count() || place_of(key) >= kKeysPerPage) {
      return who + " follows a key that is outside the bus";
    }
  }
  return slot.is_open() ? of_queues(number, body) : std::nullopt;
}

LinkValidator::Fault LinkValidator::of_queues(std::uint32_t number,
                                              const SubscriberBody& body) const {
  for (std::uint32_t writer = 0; writer < kMaxWriters; ++writer) {
    const LaneLink link = body.lane(writer);
    if (!link.ready()) continue;
    const auto fault = [&](const char* what) {
      return join("subscriber ", number, "'s queue from writer ", writer, what);
    };
    const std::uint32_t depth = link.depth(subscribers_.slot(number));
    if (!leads_to(link.ref(), lane_state(number, writer), Lane::bytes_for(depth))) {
      return fault(" is not its own block");
    }
    const Lane& lane = *cache_.segment.at<Lane>(link.ref());
    const std::uint64_t head = lane.head.load();
    const std::uint64_t tail = lane.tail.load();
    if (head > tail + 1 || tail > lane.head.load() + depth) return fault(" has crossed its ends");
  }
  return std::nullopt;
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
  if (version.form <= Form::embedded) return version.small_size <= Version::kEmbeddedBytes;
  return (version.form == Form::held || version.small_size <= kMaxCopiedBytes) &&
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

bool LinkValidator::is_valid(const Interest& shared) const noexcept {
  const Segment& segment = cache_.segment;
  alignas(Interest) std::array<std::byte, sizeof(Interest)> copy;
  load_words(copy.data(), &shared, copy.size());
  const Interest& interest = *reinterpret_cast<const Interest*>(copy.data());
  if (interest.subscriber >= subscribers_.limit()) return false;
  const SubscriberSlot& slot = subscribers_.slot(interest.subscriber);
  if (!slot.is_open()) return true;

  const Ref body_ref = slot.body.load();
  if (!segment.contains(body_ref, sizeof(SubscriberBody))) return false;
  const SubscriberBody& body = *segment.at<SubscriberBody>(body_ref);
  if (interest.index >= InterestPage::first_index(kInterestPages)) return false;
  const std::uint32_t page = InterestPage::holding(interest.index);
  if (!segment.contains(body.pages[page].load(), InterestPage::bytes_for(page))) return false;

  if ((slot.flags.load() & SubscriberSlot::kQueues) == 0) return true;
  for (std::uint32_t writer = 0; writer < subscribers_.header().writer_limit.load(); ++writer) {
    const LaneLink link = body.lane(writer);
    const std::size_t bytes = link.ready() ? Lane::bytes_for(link.depth(slot)) : 1;
    if (link.bits != 0 && !segment.contains(link.ref(), bytes)) return false;
  }
  return std::has_single_bit(slot.depth.load());
}

const char* LinkValidator::of_interests(const Key& key) const noexcept {
  const Segment& segment = cache_.segment;
  std::size_t hops = 0;
  for (Ref ref = key.cell().interests.load(); ref != 0;
       ref = segment.at<Interest>(ref)->next.load()) {
    if (!segment.contains(ref, sizeof(Interest)) || ++hops > kMaxSubscribers ||
        !is_valid(*segment.at<Interest>(ref))) {
      return " and its subscribers disagree";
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
         subscribers.limit() <= kMaxSubscribers && is_in_heap(header.name_index) &&
         is_in_heap(header.setup.rules) && is_in_heap(header.setup.routes) &&
         has_valid_store_control(segment);
}

bool is_safe_to_close(const SubscriberTable& subscribers, std::uint32_t number) noexcept {
  const LinkValidator validator(subscribers, Strictness::within_bus);
  if (validator.of_subscriber(number)) return false;
  SubscriberSlot& slot = subscribers.slot(number);
  const Segment& segment = subscribers.cache().segment;
  const Interests interests(segment, slot);
  for (std::uint32_t index = 0; slot.body.load() != 0 && index < interests.count(); ++index) {
    const Key key = Key::at(segment, static_cast<KeyNumber>(interests.progress(index).key.load()));
    if (key && validator.of_interests(key) != nullptr) return false;
  }
  return true;
}

bool is_safe_to_write(const SubscriberTable& subscribers, const Key& key) noexcept {
  const LinkValidator validator(subscribers, Strictness::within_bus);
  return validator.of_interests(key) == nullptr && validator.of_versions(key) == nullptr;
}

}  // namespace latchbus::detail
