// What every `Publisher` is inside, whatever its type. Nothing here is promised.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <span>
#include <string_view>

#include <latchbus/describe.hpp>
#include <latchbus/error.hpp>
#include <latchbus/export.hpp>
#include <latchbus/loan.hpp>
#include <latchbus/options.hpp>

namespace latchbus::detail {

class LATCHBUS_API PublisherCore {
 public:
  PublisherCore(const std::shared_ptr<Context>& bus, std::string_view key, const TypeInfo* type,
                const PublisherOptions& options);
  PublisherCore(PublisherCore&&) noexcept;
  PublisherCore& operator=(PublisherCore&&) noexcept;
  ~PublisherCore();

  /// Knowing a value's class, the compiler copies a short one with no call.
  static constexpr std::size_t kSizeStep = 32;
  static constexpr std::size_t size_class(std::size_t size) noexcept {
    return size <= 3 * kSizeStep ? (size + kSizeStep - 1) / kSizeStep * kSizeStep : kMaxCopiedBytes;
  }
  /// For a value of the publisher's own type, with zeroes behind it up to `kSizeStep`. Returns 0,
  /// having done nothing, unless the way is clear.
  template <std::size_t SizeClass>
  Seq publish_fast(const std::byte* value, std::size_t size) noexcept;

  Seq publish(std::span<const std::byte> bytes);
  Seq publish(Loan& loan);
  Seq publish_batch(std::span<const std::byte> messages, std::size_t size);
  Loan loan(std::size_t size);
  bool erase();
  Result<Seq> try_publish(std::span<const std::byte> bytes) noexcept;
  Result<Seq> try_publish(Loan& loan) noexcept;
  Result<std::size_t> try_publish_batch(std::span<const std::byte> messages,
                                        std::size_t size) noexcept;
  Result<Loan> try_loan(std::size_t size) noexcept;
  [[nodiscard]] std::size_t subscriber_count() const;
  [[nodiscard]] std::string_view key() const noexcept;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace latchbus::detail
