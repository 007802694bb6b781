// A message of any length: a header, which may be left out, and any number of items.
//
//   using Scan = Array<Point, ScanHeader>;
//   auto loan = lidar.loan(count);     // Fill loan.header() and loan.items(), and publish it.
//   auto scan = value.view<Scan>();    // The same two, read in place.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstring>
#include <initializer_list>
#include <limits>
#include <span>
#include <type_traits>
#include <utility>

#include <latchbus/describe.hpp>
#include <latchbus/detail/outgoing.hpp>
#include <latchbus/detail/variable_size.hpp>
#include <latchbus/publisher.hpp>
#include <latchbus/value.hpp>

namespace latchbus {

template <class Item, class Header = void>
class Array;

namespace detail {

template <class Item, class Header>
struct ArrayLayout {
  static_assert(reflect::check_publishable<Item>());

  static constexpr bool kHasHeader = !std::is_void_v<Header>;
  using HeaderOrByte = std::conditional_t<kHasHeader, Header, std::byte>;
  static_assert(reflect::check_publishable<HeaderOrByte>());

  static constexpr std::size_t kItemsOffset =
      items_offset(kHasHeader ? sizeof(HeaderOrByte) : 0, sizeof(Item));

  /// A size that overflows becomes one that is refused as too large.
  static constexpr std::size_t bytes_for(std::size_t count) noexcept {
    constexpr std::size_t kMost = std::numeric_limits<std::size_t>::max() / 2;
    return std::min(count, kMost / sizeof(Item)) * sizeof(Item) + kItemsOffset;
  }

  static void clear_padding(std::span<std::byte> bytes, bool of_items) noexcept {
    if constexpr (kHasHeader) reflect::clear_padding(reinterpret_cast<Header*>(bytes.data()));
    if constexpr (!reflect::has_no_padding<Item>()) {
      if (!of_items) return;
      for (Item& item : objects_in<Item>(bytes, kItemsOffset)) reflect::clear_padding(&item);
    }
  }
};

}  // namespace detail

/// What every form of an array has. Its parts can be written in a loan, and in an `Array`.
template <class Item, class Header, class Storage>
class BasicArray {
  using Layout = detail::ArrayLayout<Item, Header>;

 public:
  [[nodiscard]] auto& header() noexcept
    requires Layout::kHasHeader
  {
    return *detail::objects_in<Header>(storage_.bytes()).data();
  }
  [[nodiscard]] auto& header() const noexcept
    requires Layout::kHasHeader
  {
    return *detail::objects_in<Header>(storage_.bytes()).data();
  }

  /// A `std::span`.
  [[nodiscard]] auto items() noexcept {
    return detail::objects_in<Item>(storage_.bytes(), Layout::kItemsOffset);
  }
  [[nodiscard]] auto items() const noexcept {
    return detail::objects_in<Item>(storage_.bytes(), Layout::kItemsOffset);
  }

  /// How many items it has.
  [[nodiscard]] std::size_t size() const noexcept { return items().size(); }
  /// The whole value, as the bus has it.
  [[nodiscard]] std::span<const std::byte> bytes() const noexcept { return storage_.bytes(); }

 protected:
  explicit BasicArray(Storage storage) noexcept : storage_(std::move(storage)) {}

  Storage& storage() noexcept { return storage_; }
  [[nodiscard]] const Storage& storage() const noexcept { return storage_; }

 private:
  friend struct detail::MessageTraits<Array<Item, Header>>;

  Storage storage_;
};

/// What `view` gives. It is good for as long as the value's `bytes()` are.
template <class Item, class Header = void>
using ArrayView = BasicArray<Item, Header, detail::BorrowedBytes>;

/// Names the type, and is also a copy in this process's own memory, as `as` gives.
template <class Item, class Header>
class Array : public BasicArray<Item, Header, detail::OwnedBytes> {
  using Layout = detail::ArrayLayout<Item, Header>;

 public:
  Array() : Array(0) {}
  /// That many items, and a header, all zeroes.
  explicit Array(std::size_t count) : Array(detail::OwnedBytes(Layout::bytes_for(count))) {}

  explicit Array(std::span<const Item> all) : Array(all.size()) {
    std::ranges::copy(std::as_bytes(all), std::as_writable_bytes(this->items()).begin());
  }
  Array(const typename Layout::HeaderOrByte& first, std::span<const Item> all)
    requires Layout::kHasHeader
      : Array(all) {
    std::memcpy(this->storage().bytes().data(), &first, sizeof first);
  }

 private:
  friend struct detail::MessageTraits<Array>;
  explicit Array(detail::OwnedBytes owned) noexcept : Array::BasicArray(std::move(owned)) {}
};

/// Its header starts as zeroes. No constructor has run for its items, so write every field.
template <class Item, class Header = void>
class ArrayLoan : public BasicArray<Item, Header, Loan> {
  using Layout = detail::ArrayLayout<Item, Header>;

 public:
  ArrayLoan() noexcept : ArrayLoan::BasicArray(Loan()) {}

  /// Keeps only the first `count` items, for a number that is known once they are written.
  void shrink(std::size_t count) { this->storage().shrink(Layout::bytes_for(count)); }

  /// False once published or moved from.
  explicit operator bool() const noexcept { return static_cast<bool>(this->storage()); }

 private:
  friend class Publisher<Array<Item, Header>>;
  friend struct detail::Lender<Array<Item, Header>>;
  explicit ArrayLoan(Loan loan) noexcept : ArrayLoan::BasicArray(std::move(loan)) {
    std::memset(this->storage().bytes().data(), 0, Layout::kItemsOffset);
  }
};

template <class Item, class Header>
struct detail::MessageTraits<Array<Item, Header>> {
  using Layout = ArrayLayout<Item, Header>;
  static constexpr std::size_t kAlignment =
      std::max(alignof(Item), alignof(typename Layout::HeaderOrByte));

  static Schema schema() {
    if constexpr (Layout::kHasHeader) {
      return array_schema(schema_of<Item>(), schema_of<Header>());
    } else {
      return array_schema(schema_of<Item>());
    }
  }

  static std::size_t size(const Array<Item, Header>& array) noexcept {
    return array.bytes().size();
  }
  static void write(const Array<Item, Header>& array, std::span<std::byte> bytes) noexcept {
    std::ranges::copy(array.bytes(), bytes.begin());
    if (!bytes.empty()) Layout::clear_padding(bytes, true);
  }

  static ArrayView<Item, Header> view(std::span<const std::byte> bytes) {
    if (bytes.size() < Layout::kItemsOffset ||
        (bytes.size() - Layout::kItemsOffset) % sizeof(Item) != 0) [[unlikely]] {
      validate_value(schema(), bytes);
    }
    return ArrayView<Item, Header>(BorrowedBytes(bytes));
  }
  static Array<Item, Header> copy(std::span<const std::byte> bytes) {
    return Array<Item, Header>(OwnedBytes(view(bytes).bytes()));
  }
  static BasicArray<Item, Header, Value> hold(Value value) {
    view(value.bytes());
    return BasicArray<Item, Header, Value>(std::move(value));
  }
};

template <class Item, class Header>
struct detail::Lender<Array<Item, Header>> {
  using Layout = ArrayLayout<Item, Header>;
  using Type = ArrayLoan<Item, Header>;
  using Extent = std::size_t;

  static Type make(const auto& lend, std::size_t count) {
    return Type(lend(Layout::bytes_for(count)));
  }
  /// The items of a large loan are left alone, so that sending takes the same time at any size.
  static Loan& finish(Type& draft) noexcept {
    Loan& lent = draft.storage();
    if (LoanAccess::is_writable(lent))
      Layout::clear_padding(lent.bytes(), lent.size() <= kMaxCopiedBytes);
    return lent;
  }
};

/// Its key may take levels from the header's fields, as in "lidar/{sensor}".
template <class Item, class Header>
class Publisher<Array<Item, Header>> : public detail::VariablePublisher<Array<Item, Header>> {
  using Base = detail::VariablePublisher<Array<Item, Header>>;
  using Layout = detail::ArrayLayout<Item, Header>;
  using Lender = detail::Lender<Array<Item, Header>>;
  using Draft = ArrayLoan<Item, Header>;

 public:
  Draft loan(std::size_t count) { return Draft(this->core().loan(Layout::bytes_for(count))); }
  Result<Draft> try_loan(std::size_t count) noexcept {
    Result<Loan> lent = this->core().try_loan(Layout::bytes_for(count));
    if (!lent) return lent.error();
    return Draft(*std::move(lent));
  }

  using Base::publish;
  using Base::try_publish;
  Seq publish(std::same_as<Draft> auto&& draft) {
    return this->core().publish(Lender::finish(draft));
  }
  Result<Seq> try_publish(std::same_as<Draft> auto&& draft) noexcept {
    return this->core().try_publish(Lender::finish(draft));
  }

  /// Copies the items, from any contiguous range, into a loan.
  Seq publish(std::span<const Item> items)
    requires(!Layout::kHasHeader)
  {
    return publish(filled(items));
  }
  Seq publish(const typename Layout::HeaderOrByte& header, std::span<const Item> items)
    requires Layout::kHasHeader
  {
    Draft draft = filled(items);
    std::memcpy(draft.storage().bytes().data(), &header, sizeof header);
    return publish(std::move(draft));
  }

 private:
  friend class Bus;
  explicit Publisher(detail::PublisherCore made) noexcept : Base(std::move(made)) {}

  Draft filled(std::span<const Item> items) {
    Draft draft = loan(items.size());
    std::ranges::copy(std::as_bytes(items), std::as_writable_bytes(draft.items()).begin());
    Layout::clear_padding(draft.storage().bytes(), true);
    return draft;
  }
};

}  // namespace latchbus
