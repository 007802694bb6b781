#include "output.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <system_error>

#include "common/text.hpp"

namespace latchbus::tools::cli {
namespace {

constexpr std::size_t kBufferBytes = std::size_t{64} << 10;

/// Returns 0, or the `errno` of the failure.
int write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno == EAGAIN) {
      pollfd writable{descriptor, POLLOUT, 0};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return errno;
    }
  }
  return 0;
}

void write_out(std::string_view bytes) {
  const int error = write_all(STDOUT_FILENO, bytes);
  if (error == EPIPE) throw OutputClosed();
  if (error != 0) {
    throw std::system_error(error, std::generic_category(), "cannot write to standard output");
  }
}

}  // namespace

Output::Output() : is_terminal_(isatty(STDOUT_FILENO) == 1) {
  // Were a standard stream closed, a file of the bus would take its number and be printed into.
  // The stand-in is opened the wrong way round, so that using the stream still fails.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) {
      open("/dev/null", (stream == STDIN_FILENO ? O_WRONLY : O_RDONLY) | O_CLOEXEC);
    }
  }
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

void Output::write(std::string_view bytes) {
  if (buffer_.size() + bytes.size() > kBufferBytes) flush();
  if (bytes.size() > kBufferBytes) {
    write_out(bytes);
  } else {
    buffer_ += bytes;
  }
}

void Output::line(std::string_view text) {
  write(text);
  buffer_ += '\n';
}

void Output::flush() {
  write_out(buffer_);
  buffer_.clear();
}

void write_to_standard_error(std::string_view bytes) { write_all(STDERR_FILENO, bytes); }

void report(std::string_view message) {
  write_to_standard_error("latchbus: " + printable(message) + '\n');
}

}  // namespace latchbus::tools::cli
