#include "support/child.hpp"

#include <gtest/gtest.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <iostream>
#include <stdexcept>
#include <system_error>

namespace latchbus::test {
namespace {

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
  if (!ended_) ::kill(pid_, SIGKILL);
  wait();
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
