#include "context/measure.hpp"

#include <algorithm>
#include <tuple>
#include <unordered_map>

#include "context/context.hpp"

namespace latchbus::detail {
namespace {

constexpr std::size_t kBytesPerKey = sizeof(KeyPage) / kKeysPerPage;

void add_processes(const Context& bus, Stats& stats) {
  const Participants& participants = bus.cache.participants;
  for (std::uint32_t slot = 0; slot < participants.slot_limit(); ++slot) {
    const ParticipantId id = participants.active_in(slot);
    if (id == 0 || participants.has_left(id)) continue;
    stats.processes.push_back({static_cast<WriterId>(id), participants.pid_of(id),
                               participants.name_of(id), 0, bus.cache.hazards.bytes_held_in(slot)});
  }
}

void add_publishers(const Cache& cache, Stats& stats) {
  std::unordered_map<TypeId, std::string> type_names{{0, ""}};
  const auto add = [&](OpenPublisher& each) {
    const auto [type_name, is_new] = type_names.try_emplace(each.type);
    if (is_new) type_name->second = cache.types.schema(each.type).name;
    stats.publishers.push_back({static_cast<WriterId>(each.owner),
                                cache.participants.pid_of(each.owner),
                                cache.participants.name_of(each.owner), std::move(each.key),
                                type_name->second, each.is_exclusive, each.has_template});
  };
  for (OpenPublisher& each : cache.claims.list_keys()) add(each);
  for (OpenPublisher& each : cache.claims.list_templates()) add(each);
  std::ranges::sort(stats.publishers, {}, [](const PublisherStats& each) {
    return std::tie(each.key, each.node, each.process);
  });
}

void add_key_page(const KeyPage& page, Stats& stats) {
  const auto keys = static_cast<std::size_t>(
      std::ranges::count_if(page.present, [](const Flag& flag) { return flag.load(kRelaxed); }));
  stats.keys += keys;
  stats.key_bytes += keys * kBytesPerKey;
  stats.overhead_bytes += kChunkBytes - keys * kBytesPerKey;
}

/// The links of the bus's own tables are in its header, and most of subscribers' are in the heap.
bool is_of_subscribers(const Context& bus, BlockState structure) {
  const std::size_t link = LabelTree::outermost_link(bus.cache.heap, structure);
  return link >= sizeof(Header) ||
         link == bus.cache.segment.offset_of(&bus.header().setup.subscription_index);
}

void add_block(const Context& bus, const Block& block, BlockState state, Stats& stats) {
  const std::size_t bytes = block.capacity();
  switch (state.role()) {
    case Role::key_page:
      return add_key_page(Key::page_in(bus.cache.segment, block.chunk()), stats);
    case Role::of_key:
      stats.value_bytes += bytes;
      return;
    case Role::taken: {
      if (state == BlockState::private_table(state.taker())) {
        stats.overhead_bytes += bytes;
        return;
      }
      stats.loaned_bytes += bytes;
      const auto taker = std::ranges::find(stats.processes, static_cast<WriterId>(state.detail()),
                                           &ProcessStats::id);
      if (taker != stats.processes.end()) taker->loaned_bytes += bytes;
      return;
    }
    case Role::retired:
      stats.retained_bytes += bytes;
      return;
    case Role::channel:
    case Role::term:
    case Role::fan_out:
      stats.subscriber_bytes += bytes;
      return;
    case Role::structure:
      (is_of_subscribers(bus, state) ? stats.subscriber_bytes : stats.overhead_bytes) += bytes;
      return;
    case Role::extension:
    case Role::claim:
      stats.overhead_bytes += bytes;
      return;
    default:
      return;
  }
}

/// What only the set-up lock's holder may read, since the subscriber's memory could be freed.
class SubscriberDetails {
 public:
  SubscriberDetails(const SubscriberTable& subscribers, std::uint32_t number, std::size_t place)
      : subscribers_(subscribers), member_(subscribers.member_in(number)), place_(place) {}

  /// False if the slice ran out first.
  bool add_to(Stats& all, Slice& slice) {
    const SubscriberSlot* const slot = subscribers_.attached(member_);
    if (slot == nullptr || slot->body.load() == 0) return true;
    SubscriberStats& stats = all.subscribers[place_];
    const ProgressTable table(subscribers_.cache(), *slot);
    stats.missed = table.body().missed.load(kRelaxed);
    slice.spend(kStepsForAny);
    for (; part_ < LabelTree::kParts; ++part_) {
      if (slice.is_spent()) return false;
      LabelTree(subscribers_.cache().setup, table.body().patterns)
          .for_each_in(part_, [&](const TreeNode& entry) {
            patterns_.emplace_back(entry);
            slice.spend();
          });
    }
    if (slot->queues() || stats.lag == 0) return true;
    const bool is_counted =
        table.for_each_from(cursor_, [&](const Progress& progress, const Key& key) {
          if (slice.is_spent()) return false;
          slice.spend();
          Offer last{};
          const bool has_moved = progress.read(key, last) && last.seq > progress.last_seq();
          if (has_moved && !last.withheld.includes_last) ++keys_behind_;
          return true;
        });
    if (is_counted) stats.lag = keys_behind_;
    return is_counted;
  }

  /// With no lock.
  void add_patterns_to(Stats& all) {
    std::ranges::sort(patterns_, {}, &TreeEntry::label);
    for (TreeEntry& each : patterns_)
      all.subscribers[place_].patterns.push_back(std::move(each.text));
  }

 private:
  static constexpr std::size_t kStepsForAny = 8;

  const SubscriberTable& subscribers_;
  Member member_;
  std::size_t place_;  // In `Stats::subscribers`.
  std::uint32_t part_ = 0;
  std::vector<TreeEntry> patterns_;
  ProgressCursor cursor_{};
  std::size_t keys_behind_ = 0;
};

void add_subscribers(const Context& bus, Stats& stats) {
  std::unordered_map<std::uint32_t, Unread> unread = unread_by_subscriber(bus);
  std::vector<SubscriberDetails> details;
  bus.channels.subscribers.for_each_subscriber(
      [&](std::uint32_t number, const SubscriberSlot& slot) {
        const SubscriberState state = slot.load_state();
        if (!state.is_in_use()) return;
        details.emplace_back(bus.channels.subscribers, number, stats.subscribers.size());
        SubscriberStats& each = stats.subscribers.emplace_back();
        each.pid = bus.cache.participants.pid_of(state.owner());
        each.id = number - kMaxListeners;
        each.process = static_cast<WriterId>(state.owner());
        each.node = bus.cache.participants.name_of(state.owner());
        each.delivery = slot.queues() ? Delivery::every : Delivery::latest;
        each.lag = unread[number].messages;
        each.queued_bytes = unread[number].value_bytes;
      });
  if (details.empty()) return;
  auto next = details.begin();
  try_in_slices(bus.cache, kBriefTimeout, [&](Slice& slice) {
    while (next != details.end() && next->add_to(stats, slice)) ++next;
    return next == details.end();
  });
  for (SubscriberDetails& each : details) each.add_patterns_to(stats);
}

}  // namespace

std::unordered_map<std::uint32_t, Unread> unread_by_subscriber(const Context& bus) {
  std::unordered_map<std::uint32_t, Unread> all;
  for_each_channel(bus.cache.segment, bus.cache.heap, [&](const ChannelView& channel) {
    for (const Queue& queue : channel.queues()) {
      for_each_unread(bus.channels.subscribers, channel, queue,
                      [&](const Position& position, const auto&, Unread unread) {
                        if (unread.messages == 0) return;
                        Unread& sum = all[position.member.load(kRelaxed).subscriber];
                        sum.messages += unread.messages;
                        sum.value_bytes += unread.value_bytes;
                      });
    }
  });
  return all;
}

Stats measure(const Context& bus) {
  const Segment& segment = bus.cache.segment;
  Stats stats;
  stats.directory = segment.directory().address().path;
  bus.store.describe(stats);
  stats.capacity_bytes = segment.capacity();
  add_processes(bus, stats);
  add_publishers(bus.cache, stats);
  add_subscribers(bus, stats);
  bus.cache.heap.for_each_block(
      [&](const Block& block, BlockState state) { add_block(bus, block, state, stats); });

  stats.file_bytes = segment.file_bytes();
  stats.overhead_bytes += kFirstChunk * kChunkBytes + segment.table_bytes();
  stats.used_bytes = stats.key_bytes + stats.value_bytes + stats.loaned_bytes +
                     stats.retained_bytes + stats.subscriber_bytes;
  stats.free_bytes =
      stats.file_bytes - std::min(stats.file_bytes, stats.used_bytes + stats.overhead_bytes);
  return stats;
}

}  // namespace latchbus::detail
