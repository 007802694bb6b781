// Child processes. None outlives its parent: the kernel sends it SIGTERM when the parent dies.
#pragma once

#include <sys/types.h>

#include <array>
#include <functional>
#include <stdexcept>
#include <vector>

#include "bench_timing/descriptor.hpp"

namespace latchbus::timing {

class Child {
 public:
  explicit Child(const std::function<void()>& work);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  /// Ends it with SIGTERM if it still runs or is stopped, and waits for it.
  ~Child();

  [[nodiscard]] pid_t pid() const { return pid_; }
  /// Becomes readable when the child fails or ends.
  [[nodiscard]] int descriptor() const { return complaint_.number(); }
  [[nodiscard]] bool has_ended() const;
  /// Waits for the child, and throws what it threw.
  void join();

 private:
  pid_t pid_ = 0;
  Descriptor complaint_;
};

struct OnlyOneCpu : std::runtime_error {
  OnlyOneCpu() : std::runtime_error("it needs two CPUs") {}
};

std::vector<int> allowed_cpus();
/// The last two allowed, so `taskset` can choose them. Throws `OnlyOneCpu`.
std::array<int, 2> choose_two_cpus();
/// Applies to the calling thread, and to those that it starts later.
void pin_to(int cpu);

/// Runs each function in a process pinned to its own CPU, while the caller sleeps. If either fails,
/// or `stop_descriptor` becomes readable, it ends both and throws.
void run_pinned_pair(const std::function<void()>& first, const std::function<void()>& second,
                     int stop_descriptor = -1);

}  // namespace latchbus::timing
