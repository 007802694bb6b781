// Child processes, and waits that Ctrl-C cuts short, so that `main` can always tidy up.
#pragma once

#include <sys/types.h>

#include <string>

#include <latchbus/latchbus.hpp>

namespace demo {

/// Thrown by the waits below.
struct Interrupted {
  int signal;
};

/// Keeps Ctrl-C and the like for the next wait. Children inherit this, and are ended by their
/// parent.
void defer_signals();

void pause_for(latchbus::Duration duration);

/// A role in a process of its own, which is killed when this object or its parent goes.
class Process {
 public:
  Process(std::string name, void (*role)(latchbus::Bus&), const std::string& bus_name);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process() { kill(); }

  [[nodiscard]] pid_t pid() const { return pid_; }

  /// Waits until the role has written `key`. Throws if it ends first.
  void await_write(const latchbus::Bus& bus, const char* key);
  /// Waits for the role to end. Throws if it failed.
  void join();
  /// Sends SIGKILL, and returns once the process is dead.
  void kill();

 private:
  bool has_ended();

  std::string name_;
  pid_t pid_ = 0;
  bool ended_ = false;
};

}  // namespace demo
