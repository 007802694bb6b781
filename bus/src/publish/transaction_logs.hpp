// A transaction's part in the logs. The caller has its keys' locks, up to `wake` and `await_syncs`.
//
// Each log gets the records of the keys that it takes, end to end in one segment. All but the last
// say that more follow, so they count only once that one is whole. The writer notes the transaction
// in every log, and writes all the records but for each log's last checksum. **The first of those
// checksums is the commit.** So whoever finds the writer dead has only checksums to write, or else
// records to wipe.
#pragma once

#include <span>
#include <vector>

#include "channel/transaction_slot.hpp"
#include "log/log_writer.hpp"
#include "publish/change.hpp"

namespace latchbus::detail {

class TransactionLogs {
 public:
  explicit TransactionLogs(Context& bus) noexcept : bus_(bus) {}

  /// After this, unless it fails, the logs are locked and nothing can fail.
  [[nodiscard]] Status reserve(std::span<const Change> changes) noexcept;
  /// For versions that are staged, in keys that are tied.
  void append() noexcept;
  /// Once the writer's slot has committed.
  void unlock() noexcept;
  /// The commit of the slot was its fence.
  void wake() const noexcept;
  /// Waits for the logs that have `Sync::always`.
  [[nodiscard]] Status await_syncs() const noexcept;

 private:
  struct Part {
    LogNumber number;
    bool syncs_always = false;
    std::vector<const Change*> changes{};
    std::size_t bytes = 0;  // No fewer than its records take.
    LogWriter* writer = nullptr;
    StoreId id = 0;
    Place last{};
    Place end{};
  };

  void find_parts(std::span<const Change> changes);
  void reserve(Part& part);
  void stage(Part& part, std::int64_t wall_ns) noexcept;

  Context& bus_;
  std::vector<Part> parts_;  // In the order of their logs.
  std::size_t locked_ = 0;
};

/// For whoever has taken over a dead writer's slot: gives its transaction to all its logs or to
/// none, and commits the slot if it is all. If it fails, the logs are left as the dead left them.
Status repair_logs(Context& bus, const TransactionSlot& slot, ParticipantId dead) noexcept;

}  // namespace latchbus::detail
