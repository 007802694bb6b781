#include "support/child.hpp"

#include <gtest/gtest.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <iostream>
#include <stdexcept>
#include <system_error>

namespace latchbus::test {
namespace {

/// Fails the test if an expectation failed in any process that descends from it. The exit status
/// cannot tell, since many children are killed.
class DescendantFailures : public testing::EmptyTestEventListener {
 public:
  void OnTestPartResult(const testing::TestPartResult& result) override {
    if (result.failed() && getpid() != test_pid_) *failed_ = true;
  }
  void OnTestEnd(const testing::TestInfo& /*test*/) override {
    if (failed_->exchange(false)) ADD_FAILURE() << "an expectation failed in a child process";
  }

 private:
  pid_t test_pid_ = getpid();
  std::atomic<bool>* failed_ = static_cast<std::atomic<bool>*>(
      mmap(nullptr, sizeof *failed_, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
};

[[maybe_unused]] const bool is_listening = [] {
  testing::UnitTest::GetInstance()->listeners().Append(new DescendantFailures);
  return true;
}();

[[noreturn]] void run_child(const std::function<void(const Channel&)>& body, int socket) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const bool failed_before = testing::Test::HasFailure();
  int status = 1;
  try {
    body(Channel(socket));
    status = testing::Test::HasFailure() && !failed_before ? 1 : 0;
  } catch (const std::exception& error) {
    std::cerr << "child " << getpid() << " threw: " << error.what() << '\n';
  }
  std::fflush(nullptr);
  _exit(status);
}

/// Returns the parent's end of the channel.
int start_child(const std::function<void(const Channel&)>& body, pid_t& pid) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw std::system_error(errno, std::generic_category(), "socketpair");
  }
  std::fflush(nullptr);
  pid = fork();
  if (pid < 0) throw std::system_error(errno, std::generic_category(), "fork");
  close(ends[pid == 0 ? 0 : 1]);
  if (pid == 0) run_child(body, ends[1]);
  return ends[0];
}

int wait_for(pid_t pid, int options) {
  int status = 0;
  while (waitpid(pid, &status, options) < 0 && errno == EINTR) {
  }
  return status;
}

}  // namespace

Channel::~Channel() { close(socket_); }

void Channel::send(std::uint64_t word) const {
  if (::send(socket_, &word, sizeof word, MSG_NOSIGNAL) != sizeof word) {
    throw std::runtime_error("the other process has gone");
  }
}

std::uint64_t Channel::receive() const {
  pollfd waiting{socket_, POLLIN, 0};
  while (poll(&waiting, 1, 60'000) < 0 && errno == EINTR) {
  }
  std::uint64_t word = 0;
  if (recv(socket_, &word, sizeof word, MSG_DONTWAIT) != sizeof word) {
    throw std::runtime_error("the other process ended or fell silent");
  }
  return word;
}

Child::Child(const std::function<void(const Channel&)>& body) : channel_(start_child(body, pid_)) {}

void Child::kill() {
  if (ended_) return;
  ::kill(pid_, SIGKILL);
  // The presets make a sanitizer's report end in SIGABRT.
  const int signal = wait() - 128;
  for (const int crash : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV}) {
    EXPECT_NE(signal, crash) << "child " << pid_ << " had crashed before it was to be killed";
  }
}

void Child::stop() const {
  ::kill(pid_, SIGSTOP);
  wait_for(pid_, WUNTRACED);
}

void Child::resume() const { ::kill(pid_, SIGCONT); }

int Child::wait() {
  while (!ended_) {
    status_ = wait_for(pid_, 0);
    ended_ = !WIFSTOPPED(status_);  // A traced child reports its stops too.
  }
  return WIFEXITED(status_) ? WEXITSTATUS(status_) : 128 + WTERMSIG(status_);
}

void report_and_hang(const Channel& parent) {
  parent.send();
  for (;;) pause();
}

}  // namespace latchbus::test
