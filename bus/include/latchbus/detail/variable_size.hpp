// What the handles of types whose values vary in size have in common. Their members are promised as
// those handles'.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <latchbus/detail/publisher_core.hpp>
#include <latchbus/error.hpp>
#include <latchbus/loan.hpp>

namespace latchbus::detail {

// An array or a tensor lies in a storage, which is anything with `bytes()`: one of these two, a
// `Loan` or a `Value`.

class BorrowedBytes {
 public:
  explicit BorrowedBytes(std::span<const std::byte> bytes) noexcept : bytes_(bytes) {}

  [[nodiscard]] std::span<const std::byte> bytes() const noexcept { return bytes_; }

 private:
  std::span<const std::byte> bytes_;
};

/// On the heap, and aligned as a loan is.
class OwnedBytes {
 public:
  /// Zeroes.
  explicit OwnedBytes(std::size_t size) : lines_(size / sizeof(Line) + 1), size_(size) {}
  explicit OwnedBytes(std::span<const std::byte> from) : OwnedBytes(from.size()) {
    std::ranges::copy(from, bytes().begin());
  }

  [[nodiscard]] std::span<std::byte> bytes() noexcept {
    return {reinterpret_cast<std::byte*>(lines_.data()), lines_.empty() ? 0 : size_};
  }
  [[nodiscard]] std::span<const std::byte> bytes() const noexcept {
    return {reinterpret_cast<const std::byte*>(lines_.data()), lines_.empty() ? 0 : size_};
  }

 private:
  struct alignas(64) Line {
    std::array<std::byte, 64> bytes;
  };

  std::vector<Line> lines_;  // Empty only once moved from.
  std::size_t size_;
};

/// The whole `T`s that follow an offset, read-only if the bytes are.
template <class T, class Byte>
auto objects_in(std::span<Byte> bytes, std::size_t offset = 0) noexcept {
  using Object = std::conditional_t<std::is_const_v<Byte>, const T, T>;
  if (bytes.size() < offset) return std::span<Object>();
  return std::span(reinterpret_cast<Object*>(bytes.data() + offset),
                   (bytes.size() - offset) / sizeof(T));
}

/// The base of a `Publisher` of a type that has `MessageTraits`.
template <class T>
class VariablePublisher {
 public:
  /// Writes the value straight into a loan.
  Seq publish(const T& value) {
    Loan loan = core_.loan(MessageTraits<T>::size(value));
    MessageTraits<T>::write(value, loan.bytes());
    return core_.publish(loan);
  }
  Result<Seq> try_publish(const T& value) noexcept {
    Result<Loan> loan = core_.try_loan(MessageTraits<T>::size(value));
    if (!loan) return loan.error();
    MessageTraits<T>::write(value, loan->bytes());
    return core_.try_publish(*loan);
  }

  /// How many subscribers would hear of a publish now.
  [[nodiscard]] std::size_t subscriber_count() const { return core_.subscriber_count(); }
  [[nodiscard]] std::string_view key() const noexcept { return core_.key(); }

 protected:
  explicit VariablePublisher(PublisherCore core) noexcept : core_(std::move(core)) {}

  PublisherCore& core() noexcept { return core_; }

 private:
  PublisherCore core_;
};

}  // namespace latchbus::detail
