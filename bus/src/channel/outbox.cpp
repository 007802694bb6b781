#include "channel/outbox.hpp"

namespace latchbus::detail {
namespace {

/// Each search of a full bus is slow, and a publish that needs no room must not be.
constexpr std::uint64_t kFullBusRetryNs = 1'000'000;

}  // namespace

ChannelView make_channel(const SubscriberTable& subscribers, WriterSlot& slot,
                         const ChannelPlan& plan) noexcept {
  const Cache& cache = subscribers.cache();
  const auto members = plan.fan_out.members();
  const auto filtered =
      static_cast<std::size_t>(std::ranges::count_if(members, [](const std::atomic<Member>& each) {
        return each.load(kRelaxed).is_filtered != 0;
      }));
  const std::size_t bytes = ChannelView::bytes_for(filtered + 1, members.size());
  const Block block = plan.fan_out.is_current(plan.key) ? cache.heap.allocate(bytes) : Block();
  if (!block) return {};

  Channel& channel = *cache.segment.at<Channel>(block.ref());
  zero_words(&channel, bytes);
  const std::uint64_t id = new_id(cache.segment.header());
  channel.state.store(id, kRelaxed);
  channel.fan_out_id.store(plan.fan_out.id(), kRelaxed);
  channel.fan_out.store(plan.fan_out.ref(), kRelaxed);
  channel.owner.store(cache.participants.self(), kRelaxed);
  channel.writer_slot.store(static_cast<std::uint32_t>(&slot - subscribers.header().writers.data()),
                            kRelaxed);
  channel.thread.store(plan.thread, kRelaxed);
  channel.queue_count.store(static_cast<std::uint32_t>(filtered + 1), kRelaxed);
  channel.position_count.store(static_cast<std::uint32_t>(members.size()), kRelaxed);
  channel.is_lossless.store(plan.is_lossless ? 1 : 0, kRelaxed);
  const ChannelView view(cache.segment, block.ref());
  for (Queue& queue : view.queues()) {
    queue.attention.store(1, kRelaxed);  // Its members start parked.
    queue.value_quota.store(cache.segment.capacity() / 4, kRelaxed);
  }

  std::size_t shared = 0;
  std::size_t own = 0;
  for (const std::atomic<Member>& each : members) {
    Member member = each.load(kRelaxed);
    const bool has_own = std::exchange(member.is_filtered, 0) != 0;
    if (has_own ? own == filtered : shared == members.size() - filtered) break;  // It was freed.
    const Queue& queue = view.queues()[has_own ? ++own : 0];
    Position& position = view.positions_in(queue)[has_own ? 0 : shared++];
    position.member.store(member, kRelaxed);
    position.channel_id = id;
    position.channel = block.ref();
    position.queue = cache.segment.ref_of(&queue);
    position.author = plan.author;
    position.state.store(
        Position::state_for(cache.segment.header(), cache.segment.ref_of(&position), member,
                            Position::kParked),
        kRelaxed);
  }
  if (!plan.fan_out.is_current(plan.key)) {
    cache.heap.free(block);
    return {};
  }
  slot.channel.store(block.ref());  // [closing]
  cache.heap.list(block, kListsChannels, Role::channel);
  return view;
}

std::span<Outbox::Entry> Outbox::entries(const Segment& segment) noexcept {
  return table_ != 0 ? std::span(segment.at<Entry>(table_), size_) : few_;
}

Outbox::Entry& Outbox::probe(std::span<Entry> entries, std::uint64_t tag) noexcept {
  std::size_t index = (tag >> 8) & (entries.size() - 1);
  while (entries[index].tag != 0 && entries[index].tag != tag)
    index = (index + 1) & (entries.size() - 1);
  return entries[index];
}

bool Outbox::make_room(const Cache& cache) noexcept {
  const Segment& segment = cache.segment;
  std::array<Entry, 4> copy = few_;
  const std::span<Entry> old = table_ != 0 ? entries(segment) : copy;
  if ((used_ + 1) * 4 <= old.size() * 3) return true;
  const auto is_open = [&](const Entry& entry) { return entry.is_open(segment); };
  const std::size_t size =
      std::bit_ceil(2 * static_cast<std::size_t>(std::ranges::count_if(old, is_open)) + 2);
  const Block block = size > few_.size() ? cache.heap.allocate(size * sizeof(Entry)) : Block();
  if (size > few_.size() && !block) return false;
  if (block) block.set(BlockState::private_table(cache.participants.self()));

  const Ref old_table = std::exchange(table_, block.ref());
  size_ = static_cast<std::uint32_t>(size);
  used_ = 0;
  std::ranges::fill(entries(segment), Entry{});
  for (const Entry& entry : old) {
    if (!is_open(entry)) continue;
    probe(entries(segment), entry.tag) = entry;
    ++used_;
  }
  if (old_table != 0) cache.heap.free(cache.heap.locate(old_table));
  return true;
}

ChannelView Outbox::channel_for(const SubscriberTable& subscribers, WriterSlot& slot,
                                const ChannelPlan& plan) noexcept {
  const Cache& cache = subscribers.cache();
  const std::uint64_t tag = plan.fan_out.id() + (plan.is_lossless ? 1 : 0);
  if (const Entry& known = probe(entries(cache.segment), tag); known.tag != 0) {
    // [closing] We name the channel and then read its phase. Whoever closes it sets the phase, and
    // then reads our slot.
    if (slot.channel.load(kRelaxed) != known.channel) slot.channel.store(known.channel);
    if (known.is_open(cache.segment)) return {cache.segment, known.channel};
  }
  if (!plan.is_lossless && now_ns() - refused_ns_ < kFullBusRetryNs) return {};
  const ChannelView made = make_room(cache) ? make_channel(subscribers, slot, plan) : ChannelView();
  if (!made) {
    if (plan.fan_out.is_current(plan.key)) refused_ns_ = now_ns();
    return {};
  }
  Entry& entry = probe(entries(cache.segment), tag);
  if (entry.tag == 0) ++used_;
  entry = {tag, made->id(), made.ref()};
  return made;
}

void Outbox::close_all(const Cache& cache) noexcept {
  for (const Entry& entry : entries(cache.segment)) {
    if (entry.tag == 0) continue;
    replace_if(cache.segment.at<Channel>(entry.channel)->state, entry.id,
               entry.id | Channel::kClosing);
  }
  if (table_ != 0) cache.heap.free(cache.heap.locate(std::exchange(table_, 0)));
}

}  // namespace latchbus::detail
