#include "support/server.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <fstream>
#include <sstream>
#include <system_error>
#include <thread>

#include "bench_timing/descriptor.hpp"

namespace bench {
namespace {

using namespace std::chrono_literals;

constexpr auto kServerStartTimeout = 20s;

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
