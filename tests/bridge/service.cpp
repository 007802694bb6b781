#include "bridge/service.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <iostream>
#include <sstream>

#include "common/json.hpp"

namespace latchbus::test {
namespace {

[[noreturn]] void become(const Arguments& command, const std::filesystem::path& log) {
  const int output = open(log.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  dup2(output, STDOUT_FILENO);
  dup2(output, STDERR_FILENO);
  Arguments words = Arguments{"env", "-u", "LATCHBUS_MQTT_PASSWORD"} + command;
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  execvp("env", pointers.data());
  _exit(127);
}

bool has_ended(pid_t pid) {
  siginfo_t ending{};
  return waitid(P_PID, static_cast<id_t>(pid), &ending, WEXITED | WNOHANG | WNOWAIT) != 0 ||
         ending.si_pid != 0;
}

}  // namespace

Service::Service(const Arguments& command)
    : child_([&](const Channel& /*parent*/) { become(command, directory_.path() / "log"); }) {}

Service::~Service() {
  if (testing::Test::HasFailure()) std::cerr << "Process " << child_.pid() << ":\n" << output();
}

std::string Service::output() const { return contents_of(directory_.path() / "log"); }

testing::AssertionResult Service::says(const std::string& words) const {
  const auto has_said = [&] { return output().find(words) != std::string::npos; };
  eventually([&] { return has_said() || has_ended(child_.pid()); });
  if (has_said()) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "it said only: " << output();
}

testing::AssertionResult Service::ends(int status, const std::string& words) {
  if (!eventually([&] { return has_ended(child_.pid()); })) {
    return testing::AssertionFailure() << "it is still running: " << output();
  }
  if (child_.wait() == status) return says(words);
  return testing::AssertionFailure() << "its status is " << child_.wait() << ": " << output();
}

int Service::terminate() {
  if (!has_ended(child_.pid())) kill(child_.pid(), SIGTERM);
  if (!eventually([&] { return has_ended(child_.pid()); })) child_.kill();
  return child_.wait();
}

Arguments bridge_command(const std::string& program, const ScratchBus& bus) {
  return {"LATCHBUS_DIR=" + bus.options().directory.string(), program, "--bus", ScratchBus::kName};
}

std::string member_of(const std::optional<Value>& value, const std::string& member) {
  if (!value) return "";
  const tools::Json object = tools::parse_json(value->text());
  const tools::Json* found = object.find(member);
  return found != nullptr ? found->text : "";
}

testing::AssertionResult comes_to_hold(const Bus& bus, const std::string& key,
                                       const std::string& text) {
  if (eventually([&] { return text_of(bus.get(key)) == text; })) return testing::AssertionSuccess();
  return testing::AssertionFailure() << key << " holds " << text_of(bus.get(key)).substr(0, 200);
}

std::string contents_of(const std::filesystem::path& path) {
  return (std::ostringstream() << std::ifstream(path).rdbuf()).str();
}

std::string write_file(const std::filesystem::path& path, const std::string& bytes) {
  std::ofstream(path) << bytes;
  return path;
}

}  // namespace latchbus::test
