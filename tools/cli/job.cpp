#include "job.hpp"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <future>
#include <memory>
#include <system_error>

#include "value_format.hpp"

namespace latchbus::tools::cli {
namespace {

using Stdio = std::unique_ptr<FILE, int (*)(FILE*)>;

/// A file and not a pipe, so that the command may read as much or as little as it likes.
Stdio file_holding(std::string_view bytes) {
  Stdio file(fdopen(memfd_create("message", MFD_CLOEXEC), "w+"), std::fclose);
  if (!file || (!bytes.empty() && std::fwrite(bytes.data(), bytes.size(), 1, file.get()) != 1) ||
      std::fseek(file.get(), 0, SEEK_SET) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot pass a message on");
  }
  return file;
}

std::vector<std::string> environment_for(const Message& message) {
  std::vector<std::string> variables{"LATCHBUS_KEY=" + std::string(message.key()),
                                     "LATCHBUS_KIND=" + kind_name(message.kind()),
                                     "LATCHBUS_SEQ=" + std::to_string(message.seq()),
                                     "LATCHBUS_OFFSET=" + std::to_string(message.offset()),
                                     "LATCHBUS_DELIVERIES=" + std::to_string(message.deliveries())};
  const auto own = std::ssize(variables);
  for (char** inherited = environ; *inherited != nullptr; ++inherited) {
    const std::string_view variable = *inherited;
    const auto replaces_it = [name = variable.substr(0, variable.find('=') + 1)](
                                 const std::string& each) { return each.starts_with(name); };
    if (std::none_of(variables.begin(), variables.begin() + own, replaces_it)) {
      variables.emplace_back(variable);
    }
  }
  return variables;
}

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  return pointers;
}

pid_t spawn(std::vector<std::string> command, std::vector<std::string> environment, int input) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
  // This program ignores these, which the command would inherit.
  sigset_t restored;
  sigemptyset(&restored);
  for (const int signal : {SIGPIPE, SIGXFSZ}) sigaddset(&restored, signal);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigdefault(&attributes, &restored);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);

  pid_t child = 0;
  const int error = posix_spawnp(&child, command.front().c_str(), &actions, &attributes,
                                 pointers_to(command).data(), pointers_to(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error == 0) return child;
  throw std::system_error(error, std::generic_category(), "cannot run '" + command.front() + "'");
}

int status_of(pid_t child) {
  int status = 0;
  while (waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) throw std::system_error(errno, std::generic_category(), "cannot wait");
  }
  return status;
}

}  // namespace

std::optional<std::string> run_job(const std::vector<std::string>& command, const Message& message,
                                   std::string_view input, Duration ack_wait) {
  std::signal(SIGCHLD, SIG_DFL);  // If our parent left it ignored, there would be no status.
  const pid_t child = spawn(command, environment_for(message), fileno(file_holding(input).get()));
  std::future<int> ended = std::async(std::launch::async, status_of, child);
  const Duration interval = std::min<Duration>(ack_wait / 4, std::chrono::seconds(1));
  while (ended.wait_for(interval) == std::future_status::timeout) message.extend();

  const int status = ended.get();
  if (WIFSIGNALED(status)) return "was ended by signal " + std::to_string(WTERMSIG(status));
  if (WEXITSTATUS(status) != 0) return "exited with " + std::to_string(WEXITSTATUS(status));
  return std::nullopt;
}

}  // namespace latchbus::tools::cli
