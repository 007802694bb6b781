// Kills, and stops, a process at each instruction of an operation at which it makes a difference.
//
// One pass single-steps the whole operation and lists its steps: the instructions that read or
// write the bus's files, and the system calls. Every trial then starts afresh, on a new bus with a
// new child, and reaches its step by a breakpoint and a count of visits.
//
// Kills. One comes before the operation, and one after each step that changes a byte of the files
// or is a system call. A kill anywhere between two such steps leaves the same state as after the
// first, so this covers every instruction. Each is tried with both kinds of `Rescue`.
//
// Stops. Others change the bus meanwhile, so it matters too what the victim has read so far. One
// comes before each step that changes anything, and before the first two and the last execution of
// each instruction that only looks. So all that is left out is the middle turns of loops that
// change nothing.
//
// A loop of over 256 turns, such as the copy of a large value, is killed and stopped only at its
// ends, and at 16 turns in between.
//
// Not covered: a death in the middle of a system call, and stores that become visible out of order.
//
// `LATCHBUS_TORTURE=1` makes all these trials. Otherwise a sample is drawn from the seed.
#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <functional>
#include <memory>

#include "crash/victim.hpp"

namespace latchbus::test {

/// Who is first to come upon what the victim left.
enum class Rescue { housekeeping, next_user };

/// Single-stepping a lengthy operation takes seconds, so except under `LATCHBUS_TORTURE=1` its
/// only steps are its system calls.
enum class Length { brief, lengthy };

/// A fresh bus, with a victim halted at the start of the operation.
class Trial {
 public:
  Trial() = default;
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;
  virtual ~Trial() = default;

  virtual Victim& victim() = 0;
  [[nodiscard]] virtual std::filesystem::path directory() const = 0;

  /// Returns whether the survivors found the new state rather than the old.
  virtual bool check_after_kill(Rescue rescue) = 0;
  virtual void check_while_stopped() = 0;
  virtual void check_after_finish() = 0;
};

/// Skips where tracing cannot be done, and makes every run of an operation take the same path.
class Crash : public testing::Test {
 protected:
  void SetUp() override;

  /// Ends at the first trial that fails.
  void explore(const std::function<std::unique_ptr<Trial>()>& start,
               Length length = Length::brief) const;
  /// Fails if the trial's victim has earned no bias, on a kernel that allows one.
  static void expect_bias(const Trial& trial);

 private:
  std::uint64_t seed_ = 0;
};

}  // namespace latchbus::test
