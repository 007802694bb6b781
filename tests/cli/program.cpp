#include "cli/program.hpp"

#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <fstream>
#include <iomanip>
#include <sstream>
#include <system_error>

namespace latchbus::test {
namespace {

template <class Number>
Number checked(Number result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

int memory_file(const std::string& bytes) {
  const int file = checked(memfd_create("stream", MFD_CLOEXEC), "memfd_create");
  checked(pwrite(file, bytes.data(), bytes.size(), 0), "pwrite");
  return file;
}

std::string contents_of(int file) {
  std::string bytes(static_cast<std::size_t>(checked(lseek(file, 0, SEEK_END), "lseek")), '\0');
  checked(pread(file, bytes.data(), bytes.size(), 0), "pread");
  return bytes;
}

/// A terminal that passes bytes through unchanged.
std::array<int, 2> open_terminal() {
  termios raw{};
  cfmakeraw(&raw);
  std::array<int, 2> ends{};
  checked(openpty(ends.data(), &ends[1], nullptr, &raw, nullptr), "openpty");
  for (const int end : ends) fcntl(end, F_SETFD, FD_CLOEXEC);
  return ends;
}

[[noreturn]] void execute(Words words, const std::filesystem::path& bus_directory) {
  setenv("LATCHBUS_DIR", bus_directory.c_str(), 1);
  setenv("LATCHBUS_BUS", ScratchBus::kName, 1);
  std::vector<char*> pointers(words.size() + 1);
  for (std::size_t index = 0; index < words.size(); ++index) pointers[index] = words[index].data();
  execvp(pointers.front(), pointers.data());
  throw std::system_error(errno, std::generic_category(), "cannot run " + words.front());
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome) {
  return stream << "status " << outcome.status << ", out "
                << testing::PrintToString(outcome.out.substr(0, 2000)) << ", err "
                << testing::PrintToString(outcome.err);
}

testing::Matcher<Outcome> Prints(const testing::Matcher<std::string>& out) {
  return testing::FieldsAre(0, out, "");
}

testing::Matcher<Outcome> Exits(int status, const std::string& words) {
  return testing::FieldsAre(status, "", testing::HasSubstr(words));
}

Program::Streams Program::open_streams(const std::string& input, Sink sink) {
  std::array<int, 2> ends{-1, -1};
  if (sink == Sink::pipe) checked(pipe2(ends.data(), O_CLOEXEC), "pipe2");
  if (sink == Sink::terminal) ends = open_terminal();
  if (sink == Sink::full_disk) ends[1] = checked(open("/dev/full", O_WRONLY | O_CLOEXEC), "open");
  return {memory_file(input), ends[0], ends[1], memory_file("")};
}

Program::Program(const Words& words, const std::filesystem::path& bus_directory,
                 const std::string& input, Sink sink)
    : streams_(open_streams(input, sink)), child_([&](const Channel& /*parent*/) {
        dup2(streams_.input, STDIN_FILENO);
        dup2(streams_.errors, STDERR_FILENO);
        if (sink == Sink::closed) {
          close(STDOUT_FILENO);
        } else {
          dup2(streams_.output_writer, STDOUT_FILENO);
        }
        execute(words, bus_directory);
      }) {
  close(streams_.input);
  if (streams_.output_writer >= 0) close(streams_.output_writer);
}

Program::~Program() {
  close_output();
  close(streams_.errors);
}

bool Program::read_more() {
  if (streams_.output_reader < 0) return false;
  pollfd readable{streams_.output_reader, POLLIN, 0};
  if (poll(&readable, 1, static_cast<int>(kLongWait / std::chrono::milliseconds(1))) == 0) {
    throw std::runtime_error("the program neither printed nor ended");
  }
  std::array<char, 16 * kKiB> block{};
  const ssize_t count = read(streams_.output_reader, block.data(), block.size());
  if (count <= 0) return false;  // A terminal reports its end as an error.
  unread_.append(block.data(), static_cast<std::size_t>(count));
  return true;
}

std::string Program::read_line() {
  while (unread_.find('\n') == std::string::npos) {
    if (!read_more()) throw std::runtime_error("no more lines: " + contents_of(streams_.errors));
  }
  std::string line = unread_.substr(0, unread_.find('\n'));
  unread_.erase(0, line.size() + 1);
  return line;
}

bool Program::output_is_full() const {
  int waiting = 0;
  checked(ioctl(streams_.output_reader, FIONREAD, &waiting), "ioctl");
  return waiting == fcntl(streams_.output_reader, F_GETPIPE_SZ);
}

void Program::close_output() {
  if (streams_.output_reader >= 0) close(std::exchange(streams_.output_reader, -1));
}

Outcome Program::finish() {
  while (read_more()) {
  }
  const int status = child_.wait();
  return {status, unread_, contents_of(streams_.errors)};
}

Program CommandLine::start(Words words, const std::string& input, Sink sink) const {
  words.insert(words.begin(), LATCHBUS_PROGRAM);
  return {words, bus.options().directory, input, sink};
}

Outcome CommandLine::run(const Words& words, const std::string& input, Sink sink) const {
  return start(words, input, sink).finish();
}

Outcome CommandLine::run_other(const Words& words, const std::string& input) const {
  return Program(words, bus.options().directory, input, Sink::pipe).finish();
}

void CommandLine::expect_promtool_to_accept(const std::string& metrics) const {
  if (run_other({"sh", "-c", "command -v promtool"}).status != 0) {
    GTEST_SKIP() << "promtool is not in $PATH; ./dev test fetches it";
  }
  EXPECT_THAT(run_other({"promtool", "check", "metrics"}, metrics), Prints(""));
}

std::string CommandLine::write_file(const std::string& name, const std::string& bytes) const {
  const std::filesystem::path path = files.path() / name;
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

std::string hash_digits(const std::string& text) {
  std::ostringstream digits;
  digits << std::hex << std::setfill('0') << std::setw(16)
         << hash_of(std::as_bytes(std::span(text)));
  return digits.str();
}

}  // namespace latchbus::test
