// Appending to logs under their locks: a key's version to every log that takes it, or one record to
// one log.
//
// A writer locks the key's logs in order, reserves room in each, stages the version in the key,
// notes it in each log, and appends. The first append is the commit. Whoever inherits the key's
// lock finds the notes: if any of those logs has the record, it gives it to the rest and to the
// key. Nobody else takes over a log that has a note, so the room stays reserved.
//
// A large value is in its logs before all this, and only a link to it is appended: see
// large_value.hpp.
#pragma once

#include <array>
#include <functional>
#include <memory>

#include "log/log_writer.hpp"
#include "publish/draft.hpp"
#include "publish/large_value.hpp"

namespace latchbus::detail {

/// One commit's part in the logs. The caller has the key's lock up to `finish`.
class LoggedChange {
 public:
  /// `name` is the key's, if the caller has it at hand.
  LoggedChange(Context& bus, const Key& key, std::string_view name = {}) noexcept
      : bus_(bus), key_(key), name_(name) {}

  /// After this, unless it fails, the logs are locked and nothing can fail.
  Status reserve(const Draft& draft) noexcept;
  /// For a version that is staged.
  void append(Seq seq, const Draft& draft) noexcept;
  /// Once the key has the version.
  void unlock() const noexcept;
  /// After a `full_fence`, with no lock: wakes the logs' consumers, and waits for `Sync::always`.
  Status finish(Seq seq, const Draft& draft) const noexcept;

 private:
  struct Entry {
    LogNumber number;
    bool syncs_always;
    StoreId id;
    Offset offset;
    LogWriter* writer;
    const Extent* extent;
  };

  [[nodiscard]] std::span<const Entry> entries() const noexcept {
    return {entries_.data(), count_};
  }
  Status lock(LogNumber number, bool syncs_always) noexcept;
  Status lock_all() noexcept;
  Status place_large_value_and_lock(const Draft& draft);
  void reserve_all(const Draft& draft);

  Context& bus_;
  const Key& key_;
  StoreControl* control_ = nullptr;
  std::uint64_t routing_version_ = 0;
  Route route_{};
  std::string_view name_;
  KeyName copied_name_;
  std::size_t count_ = 0;
  std::unique_ptr<LargeValue> large_;
  std::array<Entry, kMaxStreams + 1> entries_;
};

/// Returns once that record is synced, or its log is removed.
Status await_sync(Context& bus, LogNumber number, StoreId id, Offset offset) noexcept;

/// For a publish that changes nothing, once it has let go of the key: the version that it found
/// must be as safe as a new one would be, and its own publisher may still be waiting or have
/// failed.
Status confirm_logged(Context& bus, const Key& key, Seq seq) noexcept;

/// For whoever has taken a key's lock from the dead: finishes or undoes their append. If that
/// fails, the logs are left as the dead left them, and so must the key be.
Status roll_forward(Context& bus, const Key& key, ParticipantId dead) noexcept;

/// Frees a log that one of the dead had locked for no key. Throws if it cannot open it.
void take_over_log(Context& bus, LogNumber number, ParticipantId dead);

/// One try at running `step` under a log's lock. It may throw, which becomes the status.
Status with_log(Context& bus, const Log& log, const std::function<void(LogWriter&)>& step) noexcept;

enum class Dated : std::uint8_t { already, now };

/// One try at appending a record of any size to one log. The status has its offset, as `seq`.
Status try_append(Context& bus, const Log& log, Record record, Dated dated,
                  RoomFor purpose) noexcept;

/// A key's version as a record. Its wall-clock time is that of the version, however old.
Record record_of(const Context& bus, const Key& key, std::string_view name, Seq seq,
                 RecordKind kind);

/// Sees that the store can describe that type, before any record names it.
void require_saved_type(Context& bus, TypeId type);

/// What a version of a key takes in the log of stored keys, near enough.
constexpr std::uint64_t stored_bytes(std::size_t key_bytes, std::size_t value_bytes) noexcept {
  return LogSegment::end_of(0, key_bytes, value_bytes);
}

/// Wakes those that wait for a log, after its change and a `full_fence`. Bits that the dead left
/// behind are passed over.
inline void wake_listeners(Channels& channels, const LogSlot& log, LogNumber number) noexcept {
  for_each_bit(log.listener_words.load(), 0, [&](std::uint32_t word) {
    for_each_bit(log.listeners[word].load(), word * 64, [&](std::uint32_t subscriber) {
      const SubscriberSlot& slot = channels.subscribers.slot(subscriber);
      if (channels.waker.is_needed(subscriber) && slot.log.load() == number) {
        channels.waker.wake(subscriber);
      }
    });
  });
}

inline std::int64_t wall_now_ns() noexcept {
  return Duration(WallClock::now().time_since_epoch()).count();
}

}  // namespace latchbus::detail
