#include "context/measure.hpp"

#include <algorithm>
#include <bit>

#include "context/context.hpp"

namespace latchbus::detail {
namespace {

constexpr std::size_t kBytesPerKey = sizeof(KeyPage) / kKeysPerPage;

void add_processes(const Context& bus, Stats& stats) {
  const Participants& participants = bus.cache.participants;
  for (std::uint32_t slot = 0; slot < participants.slot_limit(); ++slot) {
    const ParticipantId id = participants.active_in(slot);
    if (id == 0) continue;
    stats.processes.push_back({static_cast<WriterId>(id), participants.pid_of(id),
                               participants.name_of(id), 0, bus.cache.hazards.bytes_held_in(slot)});
  }
}

void add_key_page(const KeyPage& page, Stats& stats) {
  const auto keys = static_cast<std::size_t>(std::ranges::count_if(
      page.present, [](const std::atomic<bool>& flag) { return flag.load(kRelaxed); }));
  stats.keys += keys;
  stats.key_bytes += keys * kBytesPerKey;
  stats.overhead_bytes += kChunkBytes - keys * kBytesPerKey;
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
      stats.loaned_bytes += bytes;
      const auto taker = std::ranges::find(stats.processes, static_cast<WriterId>(state.detail()),
                                           &ProcessStats::id);
      if (taker != stats.processes.end()) taker->loaned_bytes += bytes;
      return;
    }
    case Role::retired:
      stats.retained_bytes += bytes;
      return;
    case Role::lane:
      stats.subscriber_bytes += bytes;
      return;
    case Role::structure:
      // The links of subscribers' structures are all in the channel header or beyond it.
      (state.detail() >= offsetof(Header, channels) ? stats.subscriber_bytes
                                                    : stats.overhead_bytes) += bytes;
      return;
    case Role::extension:
      stats.overhead_bytes += bytes;
      return;
    default:
      return;
  }
}

/// Patterns and dirty sets cannot be freed under us while we have the set-up lock.
void add_details(const Segment& segment, SubscriberSlot& slot, SubscriberStats& stats) {
  const Interests interests(segment, slot);
  for (TaggedPattern& each : PatternList(segment, interests.body().patterns).load()) {
    stats.patterns.push_back(std::move(each.pattern));
  }
  stats.missed = interests.body().missed.load(kRelaxed);
  for (std::uint32_t page = 0; InterestPage::first_index(page) < interests.count(); ++page) {
    for (const Word& word :
         std::span(interests.page(page).dirty_words(), InterestPage::size_of(page) / 64)) {
      stats.lag += static_cast<std::size_t>(std::popcount(word.load(kRelaxed)));
    }
  }
}

void add_subscribers(const Context& bus, Stats& stats) {
  if (bus.channels.subscribers.limit() == 0) return;
  const SetupScope setup(bus.cache);
  for (std::uint32_t number = 0; number < bus.channels.subscribers.limit(); ++number) {
    SubscriberSlot& slot = bus.channels.subscribers.slot(number);
    const SubscriberState state = slot.load_state();
    if (state.phase() == Phase::free || state.phase() == Phase::closing ||
        slot.flags.load() == SubscriberSlot::kListens)
      continue;
    SubscriberStats& each = stats.subscribers.emplace_back();
    const QueueUse use = bus.channels.quota.use_of(slot);
    each.pid = bus.cache.participants.pid_of(state.owner());
    each.delivery =
        (slot.flags.load() & SubscriberSlot::kQueues) != 0 ? Delivery::every : Delivery::latest;
    each.lag = use.entries;
    each.queued_bytes = use.value_bytes;
    if (setup && slot.body.load() != 0) add_details(bus.cache.segment, slot, each);
  }
}

}  // namespace

Stats measure(const Context& bus) {
  const Segment& segment = bus.cache.segment;
  Stats stats;
  stats.directory = segment.directory().address().path;
  bus.store.describe(stats);
  stats.capacity_bytes = segment.capacity();
  add_processes(bus, stats);
  add_subscribers(bus, stats);
  bus.cache.heap.for_each_block(
      [&](const Block& block, BlockState state) { add_block(bus, block, state, stats); });

  const std::size_t heap_bytes = (segment.chunk_count() - kFirstChunk) * kChunkBytes;
  stats.file_bytes = segment.file_bytes();
  stats.overhead_bytes += stats.file_bytes - heap_bytes;
  stats.used_bytes = stats.key_bytes + stats.value_bytes + stats.loaned_bytes +
                     stats.retained_bytes + stats.subscriber_bytes;
  stats.free_bytes =
      stats.file_bytes - std::min(stats.file_bytes, stats.used_bytes + stats.overhead_bytes);
  return stats;
}

}  // namespace latchbus::detail
