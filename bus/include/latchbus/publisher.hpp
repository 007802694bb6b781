// Writes one key, without looking it up each time.
//
// `publish` and `loan` wait for locks, grow the bus, and throw `Error`. Their `try_` forms never
// wait: they return `Errc::busy` or `Errc::full` instead. A failed publish changes nothing, and
// leaves its loan with the caller.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstring>
#include <memory>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>

#include <latchbus/describe.hpp>
#include <latchbus/error.hpp>
#include <latchbus/export.hpp>
#include <latchbus/loan.hpp>
#include <latchbus/options.hpp>
#include <latchbus/types.hpp>

namespace latchbus {

class Bus;

namespace detail {

class LATCHBUS_API PublisherCore {
 public:
  PublisherCore(const std::shared_ptr<Attachment>& bus, std::string_view key, const TypeInfo* type,
                const PublisherOptions& options);
  PublisherCore(PublisherCore&&) noexcept;
  PublisherCore& operator=(PublisherCore&&) noexcept;
  ~PublisherCore();

  Seq publish(std::span<const std::byte> bytes);
  Seq publish(Loan& loan);
  Loan loan(std::size_t size);
  Result<Seq> try_publish(std::span<const std::byte> bytes) noexcept;
  Result<Seq> try_publish(Loan& loan) noexcept;
  Result<Loan> try_loan(std::size_t size) noexcept;
  [[nodiscard]] std::string_view key() const noexcept;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace detail

/// Publishes values of type `T`. If `T` is described, the key may take levels from its fields, as
/// in "ticks/{symbol}"; `{{` and `}}` then stand for braces.
template <class T = void>
class Publisher {
  static_assert(Publishable<T>, "a published type must be trivially copyable, and not a pointer");

 public:
  Seq publish(const T& value) {
    if constexpr (kFitsOnStack) {
      return core_.publish(Unpadded(value).bytes);
    } else {
      return publish(filled(loan(), value));
    }
  }
  Result<Seq> try_publish(const T& value) noexcept {
    if constexpr (kFitsOnStack) {
      return core_.try_publish(Unpadded(value).bytes);
    } else {
      Result<TypedLoan<T>> draft = try_loan();
      return draft ? try_publish(filled(*std::move(draft), value)) : draft.error();
    }
  }

  TypedLoan<T> loan() { return TypedLoan<T>(core_.loan(sizeof(T))); }
  Result<TypedLoan<T>> try_loan() noexcept {
    Result<Loan> loan = core_.try_loan(sizeof(T));
    if (!loan) return loan.error();
    return TypedLoan<T>(*std::move(loan));
  }

  // Templates, so that `publish({})` can only mean a value.
  Seq publish(std::same_as<TypedLoan<T>> auto&& loan) { return core_.publish(unpadded(loan)); }
  Result<Seq> try_publish(std::same_as<TypedLoan<T>> auto&& loan) noexcept {
    return core_.try_publish(unpadded(loan));
  }

  [[nodiscard]] std::string_view key() const noexcept { return core_.key(); }

 private:
  friend class Bus;
  explicit Publisher(detail::PublisherCore core) noexcept : core_(std::move(core)) {}

  static constexpr bool kFitsOnStack = sizeof(T) <= 1024;

  struct Unpadded {
    explicit Unpadded(const T& value) noexcept {
      std::memcpy(bytes, &value, sizeof(T));
      detail::clear_padding(reinterpret_cast<T*>(bytes));
    }
    alignas(T) std::byte bytes[sizeof(T)];
  };

  static TypedLoan<T> filled(TypedLoan<T> loan, const T& value) noexcept {
    std::memcpy(loan.bytes().data(), &value, sizeof(T));
    return loan;
  }

  static Loan& unpadded(TypedLoan<T>& loan) noexcept {
    if (loan.loan_.writable()) detail::clear_padding(loan.get());
    return loan.loan_;
  }

  detail::PublisherCore core_;
};

/// Publishes bytes of any size.
template <>
class Publisher<void> {
 public:
  Seq publish(std::span<const std::byte> bytes) { return core_.publish(bytes); }
  Seq publish(std::string_view text) { return publish(std::as_bytes(std::span(text))); }
  Seq publish(Loan&& loan) { return core_.publish(loan); }
  Loan loan(std::size_t size) { return core_.loan(size); }

  Result<Seq> try_publish(std::span<const std::byte> bytes) noexcept {
    return core_.try_publish(bytes);
  }
  Result<Seq> try_publish(std::string_view text) noexcept {
    return try_publish(std::as_bytes(std::span(text)));
  }
  Result<Seq> try_publish(Loan&& loan) noexcept { return core_.try_publish(loan); }
  Result<Loan> try_loan(std::size_t size) noexcept { return core_.try_loan(size); }

  [[nodiscard]] std::string_view key() const noexcept { return core_.key(); }

 private:
  friend class Bus;
  explicit Publisher(detail::PublisherCore core) noexcept : core_(std::move(core)) {}

  detail::PublisherCore core_;
};

}  // namespace latchbus
