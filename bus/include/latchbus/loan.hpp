// Memory in the bus that a publisher fills in place.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include <latchbus/describe.hpp>
#include <latchbus/export.hpp>

namespace latchbus {
namespace detail {
class Context;
class PublisherCore;
struct LoanAccess;
template <class T>
struct Lender;
}  // namespace detail

template <class T>
class Publisher;

/// Publish it, or drop it to give it back. It starts with zeroes, or with bytes that the same
/// publisher wrote to an earlier loan.
class LATCHBUS_API Loan {
 public:
  Loan() noexcept = default;
  Loan(Loan&& other) noexcept
      : bus_(std::move(other.bus_)), bytes_(std::exchange(other.bytes_, {})) {}
  Loan& operator=(Loan&& other) noexcept {
    Loan taken(std::move(other));
    bus_.swap(taken.bus_);
    std::swap(bytes_, taken.bytes_);
    return *this;
  }
  ~Loan() {
    if (bus_) give_back();
  }

  /// 64-byte aligned. Empty once published.
  [[nodiscard]] std::span<std::byte> bytes() const noexcept { return bytes_; }
  [[nodiscard]] std::size_t size() const noexcept { return bytes_.size(); }

  /// Keeps only the first `size` bytes, for a value whose length is known once it is written. The
  /// value still takes the memory that was loaned.
  void shrink(std::size_t size);

  /// False once published or moved from.
  explicit operator bool() const noexcept { return bus_ != nullptr; }

 private:
  friend class detail::PublisherCore;
  friend struct detail::LoanAccess;
  template <class T>
  friend class Publisher;

  /// False too in a forked child, where the memory is still the parent's.
  [[nodiscard]] bool writable() const noexcept;
  void give_back() noexcept;

  std::shared_ptr<detail::Context> bus_;
  std::span<std::byte> bytes_;
};

/// A loan that is one `T`. No constructor has run, so write every field.
template <class T>
class TypedLoan {
 public:
  TypedLoan() noexcept = default;

  [[nodiscard]] T* get() const noexcept { return reinterpret_cast<T*>(loan_.bytes().data()); }
  T* operator->() const noexcept { return get(); }
  T& operator*() const noexcept { return *get(); }
  [[nodiscard]] std::span<std::byte> bytes() const noexcept { return loan_.bytes(); }
  explicit operator bool() const noexcept { return static_cast<bool>(loan_); }

 private:
  friend class Publisher<T>;
  friend struct detail::Lender<T>;
  explicit TypedLoan(Loan loan) noexcept : loan_(std::move(loan)) {}

  Loan loan_;
};

}  // namespace latchbus
