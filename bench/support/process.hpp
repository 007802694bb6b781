// Child processes. None outlives its parent: the kernel sends it SIGTERM when the parent dies.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "support/descriptor.hpp"

namespace bench {

class Child {
 public:
  explicit Child(const std::function<void()>& work);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  /// Ends it with SIGTERM if it still runs, and waits for it.
  ~Child();

  /// Becomes readable when the child fails or ends.
  [[nodiscard]] int descriptor() const { return complaint_.number(); }
  [[nodiscard]] bool has_ended() const;
  /// Waits for the child, and throws what it threw.
  void join();

 private:
  pid_t pid_ = 0;
  Descriptor complaint_;
};

/// Runs each function in a process pinned to its own CPU, while the caller sleeps. If either fails,
/// it ends the other and throws. The CPUs are the last two allowed, so `taskset` can choose them.
void run_pinned_pair(const std::function<void()>& first, const std::function<void()>& second);

/// Another program, which runs for as long as this object lives.
class Server {
 public:
  /// Returns once `ready_text` is in the program's output. Throws `Skipped` if it does not start.
  Server(std::vector<std::string> command, const std::filesystem::path& log,
         std::string_view ready_text);

 private:
  Child child_;
};

}  // namespace bench
