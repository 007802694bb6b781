#include "process.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <stdexcept>
#include <system_error>
#include <utility>

namespace demo {
namespace {

constexpr std::chrono::milliseconds kPollPeriod{1};

sigset_t ending_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGPIPE}) sigaddset(&signals, signal);
  return signals;
}

}  // namespace

void defer_signals() {
  const sigset_t signals = ending_signals();
  sigprocmask(SIG_BLOCK, &signals, nullptr);
}

void pause_for(latchbus::Duration duration) {
  const sigset_t signals = ending_signals();
  const auto seconds = std::chrono::floor<std::chrono::seconds>(duration);
  const timespec timeout{.tv_sec = seconds.count(), .tv_nsec = (duration - seconds).count()};
  if (const int signal = sigtimedwait(&signals, nullptr, &timeout); signal > 0) {
    throw Interrupted{signal};
  }
}

Process::Process(std::string name, void (*role)(latchbus::Bus&), const std::string& bus_name)
    : name_(std::move(name)) {
  std::fflush(stdout);  // Or the child would print it again.
  pid_ = fork();
  if (pid_ < 0) throw std::system_error(errno, std::generic_category(), "fork");
  if (pid_ > 0) return;

  prctl(PR_SET_PDEATHSIG, SIGKILL);
  prctl(PR_SET_NAME, name_.c_str());
  int status = 0;
  try {
    latchbus::Bus bus = latchbus::Bus::open(bus_name, {.create = false, .node = name_});
    role(bus);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s: %s\n", name_.c_str(), error.what());
    status = 1;
  }
  std::fflush(stdout);
  _exit(status);
}

void Process::await_write(const latchbus::Bus& bus, const char* key) {
  // A value left by a dead predecessor does not count.
  for (latchbus::Reader<> reader = bus.reader(key); !reader.writer_alive();
       pause_for(kPollPeriod)) {
    if (has_ended()) throw std::runtime_error("the " + name_ + " ended too soon");
  }
}

void Process::join() {
  while (!has_ended()) pause_for(kPollPeriod);
}

void Process::kill() {
  if (std::exchange(ended_, true)) return;
  ::kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

bool Process::has_ended() {
  int status = 0;
  if (!ended_) ended_ = waitpid(pid_, &status, WNOHANG) != 0;
  if (status != 0) throw std::runtime_error("the " + name_ + " failed");
  return ended_;
}

}  // namespace demo
