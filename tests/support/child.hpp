// Real child processes, and a way to keep step with them that needs no sleeps.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>

namespace latchbus::test {

/// One end of a two-way line between a parent and its child.
class Channel {
 public:
  explicit Channel(int socket) : socket_(socket) {}
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  void send(std::uint64_t word = 0) const;
  /// Throws if the other side ends, or sends nothing for a minute.
  std::uint64_t receive() const;

 private:
  int socket_;
};

/// A forked process, killed when this object or the test's process goes.
class Child {
 public:
  /// The child exits with 0 if `body` returns with no GoogleTest failure, and otherwise with 1.
  /// Such a failure also fails the test, even if the child is killed afterwards.
  explicit Child(const std::function<void(const Channel& parent)>& body);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() { kill(); }

  [[nodiscard]] pid_t pid() const { return pid_; }
  void send(std::uint64_t word = 0) const { channel_.send(word); }
  std::uint64_t receive() const { return channel_.receive(); }

  /// Each returns once it has taken effect. `kill` fails the test if the child had crashed.
  void kill();
  void stop() const;
  void resume() const;

  /// Waits for the end, and returns the exit status, or 128 plus the fatal signal.
  int wait();

 private:
  pid_t pid_ = 0;
  bool ended_ = false;
  int status_ = 0;
  Channel channel_;
};

/// In a child: tells the parent that it got this far, and stays there until it is killed.
[[noreturn]] void report_and_hang(const Channel& parent);

}  // namespace latchbus::test
