#include "bench_timing/process.hpp"

#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <string>
#include <utility>

#include "bench_timing/require.hpp"

namespace latchbus::timing {
namespace {

// A lost message leaves both sides of a pair polling for ever.
constexpr std::chrono::milliseconds kPairTimeout = std::chrono::seconds(120);

[[noreturn]] void be_child(pid_t parent, const std::function<void()>& work,
                           const Descriptor& complaint) noexcept {
  std::signal(SIGTERM, SIG_DFL);
  sigset_t ending;
  sigemptyset(&ending);
  sigaddset(&ending, SIGTERM);
  ::sigprocmask(SIG_UNBLOCK, &ending, nullptr);
  ::prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (::getppid() != parent) ::_exit(1);
  int status = 0;
  try {
    work();
  } catch (const std::exception& error) {
    ::dprintf(complaint.number(), "%s", error.what());
    status = 1;
  }
  // Not _exit: iceoryx takes leave of its daemon in a static destructor.
  std::exit(status);
}

Child start_pinned(int cpu, const std::function<void()>& work) {
  return Child([&] {
    pin_to(cpu);
    work();
  });
}

}  // namespace

Child::Child(const std::function<void()>& work) {
  Pipe pipe = make_pipe();
  const pid_t parent = ::getpid();
  std::fflush(nullptr);  // Or the child would print what is buffered a second time.
  pid_ = checked(::fork(), "fork");
  if (pid_ == 0) be_child(parent, work, pipe.writing);
  complaint_ = std::move(pipe.reading);
}

Child::~Child() {
  if (pid_ == 0) return;
  ::kill(pid_, SIGTERM);
  ::kill(pid_, SIGCONT);
  ::waitpid(pid_, nullptr, 0);
}

bool Child::has_ended() const {
  siginfo_t ending{};
  checked(::waitid(P_PID, static_cast<id_t>(pid_), &ending, WEXITED | WNOHANG | WNOWAIT), "waitid");
  return ending.si_pid != 0;
}

void Child::join() {
  const std::string complaint = complaint_.read_to_end();
  int status = 0;
  checked(::waitpid(std::exchange(pid_, 0), &status, 0), "waitpid");
  if (!complaint.empty()) throw std::runtime_error(complaint);
  if (WIFSIGNALED(status)) {
    throw std::runtime_error("a process died of signal " + std::to_string(WTERMSIG(status)));
  }
  require(status == 0, "a process failed");
}

std::vector<int> allowed_cpus() {
  cpu_set_t allowed;
  checked(::sched_getaffinity(0, sizeof(allowed), &allowed), "sched_getaffinity");
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed)) cpus.push_back(cpu);
  }
  return cpus;
}

std::array<int, 2> choose_two_cpus() {
  const std::vector<int> cpus = allowed_cpus();
  if (cpus.size() < 2) throw OnlyOneCpu();
  return {cpus[cpus.size() - 2], cpus.back()};
}

void pin_to(int cpu) {
  cpu_set_t only;
  CPU_ZERO(&only);
  CPU_SET(cpu, &only);
  checked(::sched_setaffinity(0, sizeof(only), &only), "sched_setaffinity");
}

void run_pinned_pair(const std::function<void()>& first, const std::function<void()>& second,
                     int stop_descriptor) {
  const std::array<int, 2> cpus = choose_two_cpus();
  std::array<Child, 2> children = {start_pinned(cpus[0], first), start_pinned(cpus[1], second)};
  std::array<pollfd, 3> watched = {pollfd{children[0].descriptor(), POLLIN, 0},
                                   pollfd{children[1].descriptor(), POLLIN, 0},
                                   pollfd{stop_descriptor, POLLIN, 0}};
  while (watched[0].fd >= 0 || watched[1].fd >= 0) {
    const int ready = ::poll(watched.data(), watched.size(), kPairTimeout.count());
    require(checked(ready, "poll") > 0,
            "the two processes did not finish: their CPUs are busy, or a message was lost");
    require(watched[2].revents == 0, "interrupted");
    const std::size_t ended = watched[0].revents != 0 ? 0 : 1;
    children.at(ended).join();
    watched.at(ended).fd = -1;
  }
}

}  // namespace latchbus::timing
