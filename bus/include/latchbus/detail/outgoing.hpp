// How a request, a reply or a progress report of any type gets into the bus, and out of it. Nothing
// here is promised.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstring>
#include <memory>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>

#include <latchbus/describe.hpp>
#include <latchbus/loan.hpp>
#include <latchbus/tensor_layout.hpp>
#include <latchbus/value.hpp>

namespace latchbus::detail {

/// What an untyped handle takes: text, bytes, or a value's bytes.
struct AnyBytes {
  template <std::convertible_to<std::string_view> Text>
  AnyBytes(const Text& text) noexcept {
    const std::string_view view = text;
    bytes = std::as_bytes(std::span(view));
  }
  template <class Range>
    requires std::convertible_to<const Range&, std::span<const std::byte>>
  AnyBytes(const Range& range) noexcept : bytes(range) {}
  AnyBytes(const Value& value) noexcept : bytes(value.bytes()) {}

  std::span<const std::byte> bytes;
};

/// What a handle for `T` takes, and what it gives as a copy.
template <class T>
using Sent = std::conditional_t<std::is_void_v<T>, AnyBytes, T>;
template <class T>
using Copied = std::conditional_t<std::is_void_v<T>, Value, T>;

struct LoanAccess {
  static Loan make(std::shared_ptr<Context> bus, std::span<std::byte> bytes) noexcept {
    Loan loan;
    loan.bus_ = std::move(bus);
    loan.bytes_ = bytes;
    return loan;
  }
  static const Context* bus_of(const Loan& loan) noexcept { return loan.bus_.get(); }
  static bool is_writable(const Loan& loan) noexcept { return loan.writable(); }
  /// For one whose block has been passed on.
  static void forget(Loan& loan) noexcept {
    loan.bus_.reset();
    loan.bytes_ = {};
  }
};

/// The loans of a type: `make` one from a function that lends bytes, and `finish` it.
template <class T>
struct Lender {
  using Type = TypedLoan<T>;
  struct Extent;  ///< What says how large a loan is. A struct needs none.

  static Type make(const auto& lend) {
    static_assert(!VariableSize<T>, "this type has no loans: it is written straight into the bus");
    return Type(lend(sizeof(T)));
  }
  static Loan& finish(Type& loan) noexcept {
    if (LoanAccess::is_writable(loan.loan_)) reflect::clear_padding(loan.get());
    return loan.loan_;
  }
};

template <>
struct Lender<void> {
  using Type = Loan;
  using Extent = std::size_t;

  static Loan make(const auto& lend, std::size_t size) { return lend(size); }
  static Loan& finish(Loan& loan) noexcept { return loan; }
};

/// A message that its sender still has: in a loan, or else as an object that can write itself.
struct Outgoing {
  static Outgoing of(AnyBytes any) noexcept {
    const auto copy = [](const void* from, std::span<std::byte> into) {
      std::copy_n(static_cast<const std::byte*>(from), into.size(), into.begin());
    };
    return {any.bytes.size(), any.bytes.data(), copy, nullptr, false};
  }

  template <class T>
  static Outgoing typed(const T& value) {
    const auto copy = [](const void* from, std::span<std::byte> into) {
      std::memcpy(into.data(), from, sizeof(T));
      reflect::clear_padding(reinterpret_cast<T*>(into.data()));
    };
    return {sizeof(T), std::addressof(value), copy, nullptr, true};
  }

  template <VariableSize T>
  static Outgoing typed(const T& value) {
    const auto write = [](const void* from, std::span<std::byte> into) {
      MessageTraits<T>::write(*static_cast<const T*>(from), into);
    };
    return {MessageTraits<T>::size(value), std::addressof(value), write, nullptr, true};
  }

  /// For a handle of that type.
  template <class T>
  static Outgoing as(const Sent<T>& value) {
    if constexpr (std::is_void_v<T>) {
      return of(value);
    } else {
      return typed(value);
    }
  }
  template <class T>
  static Outgoing in(typename Lender<T>::Type& draft) noexcept {
    Loan& lent = Lender<T>::finish(draft);
    return {lent.size(), lent.bytes().data(), nullptr, &lent, !std::is_void_v<T>};
  }

  std::size_t size;
  const void* source;
  void (*write)(const void* source, std::span<std::byte> into);
  Loan* loan;
  bool is_typed;  ///< Otherwise `source` is its bytes, which may not suit the service's type.
};

/// Gives a handle the `loan` calls that a `Publisher<T>` has. They go to its `lend`.
template <class Handle, class T>
class Lending {
  using Extent = typename Lender<T>::Extent;

 public:
  /// Of a struct.
  [[nodiscard]] auto loan() const { return Lender<T>::make(source()); }
  /// Of so many bytes, of so many items of an array, or of a tensor of that shape.
  [[nodiscard]] auto loan(const Extent& extent) const { return Lender<T>::make(source(), extent); }
  /// Of a `Tensor<>`.
  [[nodiscard]] auto loan(DType dtype, const Extent& shape) const {
    return Lender<T>::make(source(), dtype, shape);
  }

 private:
  friend Handle;
  Lending() noexcept = default;

  [[nodiscard]] auto source() const noexcept {
    return [this](std::size_t size) { return static_cast<const Handle&>(*this).lend(size); };
  }
};

template <class T>
Copied<T> copy_out(const Value& value) {
  if constexpr (std::is_void_v<T>) {
    return value;
  } else {
    return value.as<T>();
  }
}

/// With no copy, where the type allows.
template <class T>
decltype(auto) view_in(const Value& value) {
  if constexpr (std::is_void_v<T>) {
    return value;
  } else if constexpr (!Evolving<T> && requires { value.view<T>(); }) {
    return value.view<T>();
  } else {
    return value.as<T>();
  }
}

}  // namespace latchbus::detail
