// Finishing or undoing the transaction of a writer that died.
//
// The repairer makes the dead writer's slot its own, and with it has every lock. Each step is safe
// to repeat, so if it dies too, the next one takes the slot from it and starts again.
#include <array>

#include "keys/history.hpp"
#include "keys/stamps.hpp"
#include "publish/transaction_commit.hpp"
#include "publish/transaction_push.hpp"

namespace latchbus::detail {
namespace {

class TransactionRepair {
 public:
  TransactionRepair(Context& bus, const TransactionSlot& slot) noexcept
      : bus_(bus), segment_(bus.cache.segment), slot_(slot) {
    slot.for_each_key(segment_,
                      [this](const Key& key, std::uint32_t place) { keys_[place] = key.number(); });
  }

  void run() noexcept {
    // A tied key's last number is the new one if the slot has committed, and otherwise the old.
    for_each_key([](const Key& key) { key.commit(key.last_seq()); });
    full_fence();  // [epoch] [fan-out] [hazard]
    // A channel's times must rise, so these old versions get channels of their own.
    Outbox outbox;
    TransactionPush push(bus_, slot_.slot(), outbox, 0, false);
    if (slot_.is_committed()) push_again(push);
    outbox.close_all(bus_.cache);
    retire_orphans();
    for_each_key([](const Key& key) { key.unlock(); });
    slot_.end();
    push.wake();
  }

 private:
  /// In the transaction's own order.
  template <class Visit>
  void for_each_key(Visit&& visit) const {
    for (const KeyNumber number : keys_) {
      if (const Key key = Key::at(segment_, number)) visit(key);
    }
  }

  /// Subscribers drop the frames that they get twice, by their numbers.
  void push_again(TransactionPush& push) const noexcept {
    const std::uint64_t time_ns = slot_.slot().last_time_ns.load();
    for_each_channel(segment_, bus_.cache.heap, [&](const ChannelView& channel) {
      const std::uint64_t last = channel.queues().front().transaction.load();
      if (channel->writer_slot.load() == slot_.number() &&
          (last == Queue::held(time_ns) || last == Queue::released(time_ns))) {
        push.inherit(channel);
      }
    });
    for_each_key([&](const Key& key) {
      if (key.current().time_ns != time_ns) return;  // It was only looked at.
      key.presence().store(key.current().present(), kRelaxed);
      push.add(key);
      stamp_change(key);
    });
    push.release();
  }

  /// As `HistoryWriter::repair` does for one key, but with one walk of the heap for all.
  void retire_orphans() const noexcept {
    const Heap& heap = bus_.cache.heap;
    for_each_key([&](const Key& key) {
      if (key.cell().history.load(kRelaxed) != 0)
        static_cast<void>(HistoryWriter(heap, key).evict(key.seq()));
    });
    const KeyNumber first = slot_.slot().key.load();
    const KeyNumber last = slot_.slot().last_key.load();
    heap.for_each_block([&](const Block& block, BlockState state) {
      if (state.role() != Role::of_key || state.detail() < first || state.detail() > last) return;
      const Key key = Key::at(segment_, static_cast<KeyNumber>(state.detail()));
      if (key && keys_[TransactionSlot::place_in(key.holder())] == key.number() &&
          !HistoryWriter(heap, key).owns(block.ref()) &&
          block.change(state, {Role::taken, bus_.self()})) {
        heap.retire(block);
      }
    });
  }

  Context& bus_;
  const Segment& segment_;
  const TransactionSlot& slot_;
  std::array<KeyNumber, kMaxTransactionKeys> keys_{};  // By their places.
};

}  // namespace

Status repair_transaction(Context& bus, const TransactionSlot& slot, ParticipantId dead) noexcept {
  std::atomic<ParticipantId>& owner = slot.slot().owner;
  if (!TransactionSlot::is_under_way(slot.slot()) || !replace_if(owner, dead, bus.self()))
    return Status::done;
  const Status logged = repair_logs(bus, slot, dead);
  if (logged.ok()) TransactionRepair(bus, slot).run();
  owner.store(logged.ok() ? 0 : dead);
  return logged;
}

}  // namespace latchbus::detail
