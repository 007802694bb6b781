#include "common/input_file.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <new>
#include <stdexcept>
#include <system_error>
#include <utility>

#include "common/quantities.hpp"

namespace latchbus::tools {
namespace {

[[noreturn]] void fail_to_read(const std::string& path) {
  const int error = errno;
  throw std::system_error(error, std::generic_category(), "cannot read " + input_name(path));
}

}  // namespace

std::string input_name(const std::string& path) { return path == "-" ? "standard input" : path; }

Input::Input(std::string path)
    : path_(std::move(path)),
      descriptor_(path_ == "-" ? STDIN_FILENO : open(path_.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (descriptor_ < 0) fail_to_read(path_);
}

Input::~Input() {
  if (descriptor_ != STDIN_FILENO) close(descriptor_);
}

bool Input::append_to(std::string& bytes) const {
  std::array<char, std::size_t{64} << 10> block;
  for (;;) {
    if (const ssize_t count = read(descriptor_, block.data(), block.size()); count >= 0) {
      bytes.append(block.data(), static_cast<std::size_t>(count));
      return count > 0;
    }
    if (errno != EINTR && errno != EAGAIN) fail_to_read(path_);
    pollfd readable{descriptor_, POLLIN, 0};
    poll(&readable, 1, -1);
  }
}

std::string read_file(const std::string& path, std::size_t limit) {
  const Input input(path);
  const auto require_within_limit = [&](std::size_t size) {
    if (size <= limit) return;
    throw std::runtime_error(input_name(path) + " is over the limit of " + size_text(limit));
  };
  std::size_t size = 0;
  struct stat status{};
  if (fstat(input.descriptor(), &status) == 0 && S_ISREG(status.st_mode)) {
    const off_t left = status.st_size - lseek(input.descriptor(), 0, SEEK_CUR);
    size = static_cast<std::size_t>(std::max<off_t>(left, 0));
    require_within_limit(size);
  }
  std::string bytes;
  bytes.reserve(size);
  std::string piece;
  try {
    for (size = 0; input.append_to(piece); piece.clear()) {
      require_within_limit(size += piece.size());
      bytes += piece;
    }
  } catch (const std::bad_alloc&) {
    // More memory would not help a pipe that is over the limit, so find out whether it is.
    for (piece.clear(); input.append_to(piece); piece.clear()) {
      require_within_limit(size += piece.size());
    }
    throw;
  }
  return bytes;
}

}  // namespace latchbus::tools
