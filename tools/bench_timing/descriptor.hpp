// File descriptors that close themselves.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <string>
#include <system_error>
#include <utility>

namespace latchbus::timing {

/// Passes on a system call's result, or throws if that is negative.
template <class Result>
Result checked(Result result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { close(); }

  [[nodiscard]] int number() const { return number_; }

  void close() noexcept {
    if (number_ >= 0) ::close(std::exchange(number_, -1));
  }

  /// Waits until every writer has gone.
  [[nodiscard]] std::string read_to_end() const {
    std::string text;
    std::array<char, 512> buffer{};
    while (const auto size = checked(::read(number_, buffer.data(), buffer.size()), "read")) {
      text.append(buffer.begin(), buffer.begin() + size);
    }
    return text;
  }

 private:
  int number_ = -1;
};

struct Pipe {
  Descriptor reading;
  Descriptor writing;
};

inline Pipe make_pipe(int flags = O_CLOEXEC) {
  std::array<int, 2> ends{};
  checked(::pipe2(ends.data(), flags), "pipe2");
  return {.reading = Descriptor(ends[0]), .writing = Descriptor(ends[1])};
}

}  // namespace latchbus::timing
