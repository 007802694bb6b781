#include "support/process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <fstream>
#include <functional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "support/descriptor.hpp"
#include "support/rows.hpp"

namespace bench {
namespace {

using namespace std::chrono_literals;

// A lost message leaves both sides of a pair polling for ever.
constexpr std::chrono::milliseconds kPairTimeout = 120s;
constexpr auto kServerStartTimeout = 20s;

[[noreturn]] void be_child(pid_t parent, const std::function<void()>& work,
                           const Descriptor& complaint) noexcept {
  std::signal(SIGTERM, SIG_DFL);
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

std::array<int, 2> choose_two_cpus() {
  cpu_set_t allowed;
  checked(::sched_getaffinity(0, sizeof(allowed), &allowed), "sched_getaffinity");
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed)) cpus.push_back(cpu);
  }
  if (cpus.size() < 2) throw Skipped("it needs two CPUs");
  return {cpus[cpus.size() - 2], cpus.back()};
}

Child start_pinned(int cpu, const std::function<void()>& work) {
  return Child([&] {
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    checked(::sched_setaffinity(0, sizeof(only), &only), "sched_setaffinity");
    work();
  });
}

[[noreturn]] void become_server(std::vector<std::string>& command,
                                const std::filesystem::path& log) {
  // Out of the run's process group, it is always ended by SIGTERM, and so clears up after itself.
  ::setsid();
  const int output = checked(::open(log.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600), "open");
  ::dup2(output, STDOUT_FILENO);
  ::dup2(output, STDERR_FILENO);
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  ::execvp(arguments.front(), arguments.data());
  ::dprintf(output, "%s", std::generic_category().message(errno).c_str());
  ::_exit(1);
}

std::string contents_of(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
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

void run_pinned_pair(const std::function<void()>& first, const std::function<void()>& second) {
  const std::array<int, 2> cpus = choose_two_cpus();
  std::array<Child, 2> children = {start_pinned(cpus[0], first), start_pinned(cpus[1], second)};
  std::array<pollfd, 2> running = {pollfd{children[0].descriptor(), POLLIN, 0},
                                   pollfd{children[1].descriptor(), POLLIN, 0}};
  while (running[0].fd >= 0 || running[1].fd >= 0) {
    const int ready = ::poll(running.data(), running.size(), kPairTimeout.count());
    require(checked(ready, "poll") > 0, "the two processes did not finish: was a message lost?");
    const std::size_t ended = running[0].revents != 0 ? 0 : 1;
    children.at(ended).join();
    running.at(ended).fd = -1;
  }
}

Server::Server(std::vector<std::string> command, const std::filesystem::path& log,
               std::string_view ready_text)
    : child_([&] { become_server(command, log); }) {
  const auto deadline = std::chrono::steady_clock::now() + kServerStartTimeout;
  while (contents_of(log).find(ready_text) == std::string::npos) {
    if (child_.has_ended() || std::chrono::steady_clock::now() > deadline) {
      throw Skipped(command.front() + " did not start: " + contents_of(log));
    }
    std::this_thread::sleep_for(10ms);
  }
}

}  // namespace bench
