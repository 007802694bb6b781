// Changes to several keys, which all happen or none does.
//
//   1. Lock the keys in order of number. If one stays locked, let go of all before waiting for it.
//   2. Check all that can fail.
//   3. Stage each version in its key's spare slot, and tie the key's number to the writer's slot.
//   4. ONE STORE IN THE WRITER'S SLOT IS THE COMMIT. Readers of a tied key go by that word.
//   5. Raise each key's number, push, stamp, retire the old blocks, and unlock.
//
// Whoever finds the writer dead takes over its slot, and by that word either does step 5 or unties
// the keys. See transaction_repair.cpp. For keys that go to disk, the commit is an append just
// before step 4: see transaction_logs.hpp.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "channel/transaction_slot.hpp"
#include "publish/change.hpp"
#include "publish/transaction_logs.hpp"

namespace latchbus::detail {

/// The keys of a transaction, which can be committed again and again with no allocation.
class ChangeSet {
 public:
  explicit ChangeSet(Context& bus) noexcept : bus_(bus), logs_(bus) {}
  ChangeSet(const ChangeSet&) = delete;
  ChangeSet& operator=(const ChangeSet&) = delete;

  /// Each name must differ from the rest, and outlive this. Subscribers get them in this order.
  Change& add(std::string_view name);
  void clear() noexcept;
  [[nodiscard]] std::span<Change> changes() noexcept { return changes_; }
  /// After a commit: the places of the changes, by their keys' numbers.
  [[nodiscard]] std::span<const std::uint16_t> lock_order() const noexcept { return lock_order_; }

  /// One try, which waits for no lock. Each `Draft::block` is cleared if its key now owns it.
  Status try_commit(bool defers_wakes) noexcept;
  /// After a commit: waits for its logs that have `Sync::always`. A failure undoes nothing.
  [[nodiscard]] Status await_syncs() const noexcept {
    return is_logged_ ? logs_.await_syncs() : Status::done;
  }
  /// For messages: the change at which the last try failed.
  [[nodiscard]] const Attempt& attempt() const noexcept { return attempt_; }
  void blame(const Attempt& attempt) noexcept { attempt_ = attempt; }

 private:
  Status blame(const Change& change, Status status) noexcept;
  [[nodiscard]] Status resolve_all() noexcept;
  [[nodiscard]] Status lock_all(Writer& writer, const TransactionSlot& slot) noexcept;
  [[nodiscard]] Status clear_the_way(Writer& writer, const Change& change) noexcept;
  [[nodiscard]] Status check(Change& change) noexcept;
  [[nodiscard]] Status commit_locked(Writer& writer, const TransactionSlot& slot, std::uint64_t now,
                                     bool defers_wakes) noexcept;
  void unlock(const TransactionSlot& slot, std::size_t count) const noexcept;

  Context& bus_;
  std::vector<Change> changes_;
  std::vector<std::uint16_t> lock_order_;
  bool is_resolved_ = false;
  bool is_logged_ = false;
  TransactionLogs logs_;
  Attempt attempt_;
};

/// For a slot whose owner is gone: finishes or undoes its transaction, and frees the slot. `done`
/// may also mean that another has taken that on.
Status repair_transaction(Context& bus, const TransactionSlot& slot, ParticipantId dead) noexcept;

}  // namespace latchbus::detail
