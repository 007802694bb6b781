#include "support/scratch.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <sstream>
#include <string>
#include <system_error>
#include <utility>

#include "bench_timing/descriptor.hpp"

namespace bench {
namespace {

Descriptor& pipe_to_janitor() {
  static Descriptor descriptor;
  return descriptor;
}

[[noreturn]] void sweep_when_closed(const Descriptor& requests) noexcept {
  // Signals meant for the run, by terminal, group or name, must not end its janitor.
  ::setsid();
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) std::signal(signal, SIG_IGN);

  std::istringstream paths(requests.read_to_end());
  for (std::string path; std::getline(paths, path, '\0');) {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }
  ::_exit(0);
}

pid_t start_janitor() {
  // Not close-on-exec: servers hold it too, so that nothing is deleted while they may still write.
  Pipe pipe = make_pipe(0);
  const pid_t pid = checked(::fork(), "fork");
  if (pid == 0) {
    pipe.writing.close();
    sweep_when_closed(pipe.reading);
  }
  pipe_to_janitor() = std::move(pipe.writing);
  return pid;
}

std::filesystem::path make_directory(const char* variable, const char* otherwise) {
  const char* chosen = ::secure_getenv(variable);
  const std::filesystem::path parent = chosen != nullptr && *chosen != '\0' ? chosen : otherwise;
  std::string path = std::filesystem::absolute(parent / "latchbus-bench-XXXXXX");
  if (::mkdtemp(path.data()) == nullptr) {
    throw std::system_error(errno, std::generic_category(), "cannot create " + path);
  }
  return path;
}

}  // namespace

Janitor::Janitor() : pid_(start_janitor()) {}

Janitor::~Janitor() {
  pipe_to_janitor().close();
  ::waitpid(pid_, nullptr, 0);
}

void Janitor::remove_at_end(const std::filesystem::path& path) {
  checked(::write(pipe_to_janitor().number(), path.c_str(), path.native().size() + 1), "write");
}

Scratch::Scratch(const char* variable, const char* otherwise)
    : path_(make_directory(variable, otherwise)) {
  Janitor::remove_at_end(path_);
}

Scratch::Scratch() : Scratch("LATCHBUS_DIR", "/dev/shm") {}

Scratch Scratch::on_disk() { return {"LATCHBUS_BENCH_DISK", "/var/tmp"}; }

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace bench
