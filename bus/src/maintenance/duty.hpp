// Whose housekeeping thread makes the maintenance passes.
//
// Among a few attachments, all wake for each interval and take turns. That would keep a core busy
// in a crowd. So there two are *on duty*, and the rest *stand by*: they sleep so long that, between
// them, they wake at a fixed rate. One that wakes takes the lease of any that has stopped or gone.
//
// Those on duty hold a FIFO open, and those that stand by poll it. So the kernel wakes them all
// when the last on duty dies. A byte in the FIFO is the *alarm*: each has work of its own, such as
// new memory to map, and wakes for each interval while it lasts.
#pragma once

#include <memory>
#include <optional>

#include "context/context.hpp"
#include "segment/death_watch.hpp"

namespace latchbus::detail {

/// For one attachment's housekeeping thread.
class Duty {
 public:
  enum class Role : std::uint8_t { takes_turns, on_duty, stands_by };

  explicit Duty(Context& bus) noexcept;
  Duty(const Duty&) = delete;
  Duty& operator=(const Duty&) = delete;
  ~Duty() { resign(); }

  /// At the start of each round. One that cannot open the FIFO takes turns.
  Role choose_role();
  /// On duty: whether this pass is to make a liveness check.
  [[nodiscard]] bool claim_liveness_check();
  /// On duty, after a pass.
  void sound_alarm_if_needed();
  /// Standing by: until its next round, unless there is an alarm.
  [[nodiscard]] Rest long_rest();

 private:
  [[nodiscard]] Word& own_thread_word() const noexcept;
  [[nodiscard]] bool open_fifo();
  [[nodiscard]] bool keep_lease() noexcept;
  [[nodiscard]] bool take_lease();
  void resign() noexcept;
  [[nodiscard]] bool is_vacant(std::uint64_t lease) const noexcept;
  /// What `poll` says of the FIFO.
  [[nodiscard]] short look_at_fifo() const noexcept;
  /// Whether some attachment may have to do what those on duty cannot do for it.
  [[nodiscard]] bool needs_others() const;

  Context& bus_;
  DutyState& state_;
  std::uint32_t slot_;
  File reader_;
  // These are for as long as it is on duty.
  std::unique_ptr<LockFile> writer_;  // A forked child closes such a file, as it must this one.
  Word* lease_ = nullptr;
  std::optional<DeathWatch> deaths_;
  std::uint64_t rests_ = 0;
};

}  // namespace latchbus::detail
