// A child process that is halted, under ptrace, at a chosen instruction of one operation.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "support/child.hpp"

namespace latchbus::test {

/// One execution of an instruction that reads or writes a bus's files, or calls the kernel.
struct Step {
  std::uintptr_t address = 0;
  /// The instruction from which to find it: itself, or for one inside libc the last before that
  /// call. Routines such as `memcmp` choose their path by addresses, which vary between runs.
  std::uintptr_t landmark = 0;
  std::size_t visit = 0;     ///< How often the operation had been at the landmark before.
  std::size_t distance = 0;  ///< Single steps from there. Each turn of a `rep movsb` is one.
  bool changes = false;      ///< It changed a byte of the files, or is a system call.
};

struct Survey {
  /// False if it has the system calls alone.
  [[nodiscard]] bool is_complete() const { return instructions != 0; }

  std::size_t instructions = 0;
  std::vector<Step> steps;
};

class Victim {
 public:
  /// The body calls this once, with the operation. The rest of the body runs at full speed.
  using Trace = std::function<void(const std::function<void()>& operation)>;
  using Body = std::function<void(const Trace& trace)>;

  /// Why this machine or build cannot trace, if it cannot.
  static std::optional<std::string> obstacle();

  /// Returns with the child halted at the start of the operation.
  explicit Victim(const Body& body);

  [[nodiscard]] pid_t pid() const { return child_.pid(); }

  /// Single-steps the whole operation, and notes each use of a file mapped from under `directory`.
  Survey survey(const std::filesystem::path& directory);
  /// Runs it at full speed, and notes only its system calls.
  Survey survey_system_calls();
  /// Halts just before a step that a survey of the same operation found. Throws if it never comes.
  void run_to(const Step& target);
  void step();
  /// Halts just after the next reading of the cycle counter, and has that give what the child holds
  /// in this variable. A halt is then no gap in the time that the rest of the operation sees.
  void pass_cycle_counter(const std::uint64_t& reading);

  void kill() { child_.kill(); }
  /// Lets the child run to its end, and returns its exit status.
  int finish();

 private:
  Child child_;
};

}  // namespace latchbus::test
