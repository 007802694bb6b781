// The usual publish of a group: each value fits in its key's cell, and each key is plain.
//
// It takes the steps of transaction_commit.hpp in the same order, so the same repair serves if its
// writer dies. It leaves out only those that would do nothing for such keys. If a key is locked or
// is no longer plain, it changes nothing, and the group goes the long way.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "keys/stamps.hpp"
#include "publish/transaction_commit.hpp"
#include "publish/transaction_push.hpp"

namespace latchbus::detail {

class GroupPath {
 public:
  GroupPath(Context& bus, std::size_t size, const PublisherOptions& options)
      : bus_(bus),
        entries_(size),
        lock_order_(size),
        holds_claims_(options.exclusive),
        defers_wakes_(options.defer_wakes) {}

  /// After each commit that went the long way. With no locks, what it finds is only a hint.
  void learn(ChangeSet& set) noexcept {
    is_worth_trying_ = std::ranges::all_of(set.changes(), [this](const Change& change) {
      return change.draft.version.form == Form::embedded &&
             is_plain(bus_, change.target.key, change.draft);
    });
    if (!is_worth_trying_) return;
    for (std::uint32_t rank = 0; const std::uint16_t place : set.lock_order()) {
      const Change& change = set.changes()[place];
      Entry& entry = *(lock_order_[rank++] = &entries_[place]);
      entry.key = change.target.key;
      entry.stamp = &entry.key.stamp();
      entry.type = change.draft.version.type;
      entry.description = Version::description(bus_.self(), entry.type, false);
      entry.place = place;
    }
  }
  [[nodiscard]] bool is_worth_trying() const noexcept { return is_worth_trying_; }

  /// Where to write the next value of that key, of at most `Version::kEmbeddedBytes`.
  [[nodiscard]] std::span<std::byte> room_for(std::size_t place, std::size_t size) noexcept {
    Entry& entry = entries_[place];
    entry.bytes = {};
    entry.size = size;
    return {entry.bytes.data(), size};
  }

  /// Returns the first key's new number, or 0 if it did nothing.
  Seq publish() noexcept {
    if (bus_.usability() != Status::done) [[unlikely]]
      return 0;
    Writer* const writer = bus_.channels.writers.mine();
    if (writer == nullptr) [[unlikely]]
      return 0;
    const std::uint64_t now = writer->clock.now();
    const TransactionSlot slot(bus_.channels.header(), writer->number);
    const std::span<Entry> entries = entries_;
    const std::span<Entry* const> lock_order = lock_order_;

    slot.begin(lock_order.front()->key.number(), lock_order.back()->key.number());
    std::uint64_t earlier = 0;
    for (Entry* const& next : lock_order) {
      Entry& entry = *next;
      const Key key = entry.key;
      if (!key.pass_lock(0, slot.holder_for(entry.place))) [[unlikely]]
        return give_up(slot, {lock_order.data(), &next});
      const Seq before = key.seq();
      const Version& replaced = key.cell().versions[before % 2];
      // So the key stays present, and has no block to retire.
      if (replaced.form != Form::embedded || !is_still_plain(key, entry.type)) [[unlikely]]
        return give_up(slot, {lock_order.data(), &next + 1});
      entry.seq = before + 1;
      earlier = std::max(earlier, replaced.time_ns);
    }

    const std::uint64_t time_ns = writer->slot->take_times(now, earlier, 1);
    for (const Entry& entry : entries) {
      const Key key = entry.key;
      Version& version = key.spare_for(entry.seq);
      version.time_ns = time_ns;
      version.describe(entry.description, entry.size, Form::embedded);
      std::memcpy(&version.data, &entry.bytes, sizeof version.data);
      key.tie_to(slot.slot().decision);
    }
    slot.commit();

    if (!has_same_way(*writer)) [[unlikely]]
      return finish_by_any_way(*writer, slot);
    if (!appender_) {
      for (const Entry& entry : entries) entry.key.commit(entry.seq);
    } else if (push(time_ns)) [[unlikely]] {
      return finish_with_attention(slot);
    }
    return finish(slot);
  }

 private:
  struct Entry {
    alignas(64) std::array<std::byte, Version::kEmbeddedBytes> bytes{};  // Padded with zeroes.
    std::size_t size = 0;
    Seq seq = 0;
    Key key;
    const Word* stamp = nullptr;
    std::uint64_t description = 0;
    std::uint32_t place = 0;
    TypeId type = 0;
  };

  static constexpr std::size_t kFrameBytes = sizeof(Frame) + Version::kEmbeddedBytes;

  [[nodiscard]] bool is_still_plain(const Key& key, TypeId type) const noexcept {
    Draft draft;
    draft.version.form = Form::embedded;
    draft.version.type = type;
    draft.holds_claim = holds_claims_;
    return is_plain(bus_, key, draft);
  }

  /// After the commit: whether all the keys have the fan-out that it remembers, and their frames
  /// fit in its channel.
  [[nodiscard]] bool has_same_way(const Writer& writer) const noexcept {
    const Ref fan_out = fan_out_.ref();
    for (const Entry& entry : entries_) {
      if (entry.key.cell().fan_out.load() != fan_out) return false;  // [fan-out]
    }
    if (!appender_) return fan_out == 0;
    if (&writer != writer_ || !fan_out_.has_its_id()) return false;
    // [closing] As in `Outbox::channel_for`.
    std::atomic<Ref>& named = writer.slot->channel;
    if (named.load(kRelaxed) != channel_.ref()) named.store(channel_.ref());
    return channel_->state.load() == channel_id_ &&
           appender_.plainly_fits(appender_.at_tail(count(), count() * kFrameBytes));
  }
  [[nodiscard]] std::size_t count() const noexcept { return entries_.size(); }

  /// `TransactionPush`'s steps, for one queue. Returns whether a member has asked for attention.
  [[nodiscard]] bool push(std::uint64_t time_ns) const noexcept {
    // A copy, which no store to the bus can make the compiler load again.
    const Appender appender = appender_;
    Word& transaction = channel_.queues().front().transaction;
    const std::span<const Entry> entries = entries_;
    for (const Entry& entry : entries) {
      entry.key.commit(entry.seq);
      if (&entry == entries.data()) transaction.store(Queue::held(time_ns), kRelaxed);  // [held]
      const Appender::Staged staged = appender.at_tail(1, kFrameBytes);
      appender.fetch_ahead(staged, kFrameBytes);
      Appender::fill(staged, entry.bytes.data(), entry.bytes.size());
      const Frame::Shape shape =
          Appender::shape_of(entry.key.number(), Form::embedded, {entry.bytes.data(), entry.size});
      appender.describe(staged, shape.for_transaction(), Frame::pack(entry.seq, entry.type),
                        time_ns);
      appender.publish(staged);
    }
    transaction.store(Queue::released(time_ns), kRelease);  // [held]
    full_fence();                                           // [attention]
    return appender.is_called();
  }

  [[gnu::noinline]] Seq finish_with_attention(TransactionSlot slot) const noexcept {
    Wakeups wakeups(bus_.channels.waker, defers_wakes_);
    appender_.attend(wakeups);
    const Seq seq = finish(slot);
    wakeups.make();
    return seq;
  }

  /// It also learns the way for next time.
  [[gnu::noinline]] Seq finish_by_any_way(Writer& writer, TransactionSlot slot) noexcept {
    TransactionPush push(bus_, *writer.slot, writer.outbox, writer.thread_number, defers_wakes_);
    for (const Entry& entry : entries_) {
      entry.key.commit(entry.seq);
      push.add(entry.key);
    }
    push.release();
    writer_ = &writer;
    fan_out_ = push.fan_out();
    channel_ = push.channel();
    const bool is_simple = channel_ && channel_.queues().size() == 1;
    appender_ =
        is_simple ? Appender(bus_.channels, channel_, channel_.queues().front()) : Appender();
    channel_id_ = is_simple ? channel_->id() : 0;
    const Seq seq = finish(slot);
    push.wake();
    return seq;
  }

  [[nodiscard]] Seq finish(TransactionSlot slot) const noexcept {
    const Header& header = bus_.header();
    for (const Entry& entry : entries_) {
      if (!is_stamped(header, *entry.stamp)) [[unlikely]]
        stamp_change(entry.key);
    }
    unlock(slot, lock_order_);
    return entries_.front().seq;
  }

  [[gnu::noinline]] static Seq give_up(TransactionSlot slot,
                                       std::span<Entry* const> locked) noexcept {
    unlock(slot, locked);
    return 0;
  }
  static void unlock(TransactionSlot slot, std::span<Entry* const> locked) noexcept {
    for (const Entry* const entry : locked) entry->key.unlock();
    slot.end();
  }

  Context& bus_;
  std::vector<Entry> entries_;
  std::vector<Entry*> lock_order_;
  bool holds_claims_;
  bool defers_wakes_;
  bool is_worth_trying_ = false;

  // The way to the subscribers. There is no appender unless it is one queue.
  const Writer* writer_ = nullptr;
  FanOutView fan_out_;
  ChannelView channel_;
  std::uint64_t channel_id_ = 0;
  Appender appender_;
};

}  // namespace latchbus::detail
