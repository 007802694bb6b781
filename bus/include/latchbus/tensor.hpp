// An array of numbers in several dimensions, such as an image. Each value carries its element type
// and its shape, so all tensors are one type to a key.
//
//   Publisher<Tensor<std::uint8_t>> camera = bus.publisher<Tensor<std::uint8_t>>("camera");
//   auto loan = camera.loan({720, 1280, 3});            // loan(y, x, channel) or loan.elements()
//   auto frame = value.view<Tensor<std::uint8_t>>();    // The same, read in place.
//
// `Tensor<>` takes any element type.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <new>
#include <span>
#include <type_traits>
#include <utility>

#include <latchbus/describe.hpp>
#include <latchbus/detail/outgoing.hpp>
#include <latchbus/detail/variable_size.hpp>
#include <latchbus/publisher.hpp>
#include <latchbus/tensor_layout.hpp>
#include <latchbus/value.hpp>

namespace latchbus {

template <class Element = void>
class Tensor;

/// What every form of a tensor has. Its elements can be written in a loan, and in a `Tensor`.
template <class Element, class Storage>
class BasicTensor {
 public:
  [[nodiscard]] DType dtype() const noexcept { return header().dtype(); }
  [[nodiscard]] std::size_t rank() const noexcept { return header().rank(); }
  [[nodiscard]] Shape shape() const {
    std::array<std::size_t, kMaxRank> extents{};
    const std::size_t axes = std::min(rank(), kMaxRank);
    for (std::size_t axis = 0; axis < axes; ++axis) extents[axis] = header().extent(axis);
    return std::span(extents).first(axes);
  }
  /// How many elements it has.
  [[nodiscard]] std::size_t size() const noexcept { return header().count(); }

  /// A `std::span` of all the elements, in C order. Of a `Tensor<>`, ask for `elements<float>()`,
  /// which throws `Errc::type_mismatch` if it holds another type.
  template <class As = Element>
  [[nodiscard]] auto elements() {
    require<As>();
    return detail::objects_in<As>(data());
  }
  template <class As = Element>
  [[nodiscard]] auto elements() const {
    require<As>();
    return detail::objects_in<As>(data());
  }

  /// One element, by an index for each dimension. They are not checked.
  auto& operator()(std::integral auto... index) noexcept {
    return detail::objects_in<Element>(data())[position(index...)];
  }
  auto& operator()(std::integral auto... index) const noexcept {
    return detail::objects_in<Element>(data())[position(index...)];
  }

  /// The elements' bytes, whatever their type.
  [[nodiscard]] auto data() noexcept {
    return detail::objects_in<std::byte>(storage_.bytes(), sizeof(TensorHeader));
  }
  [[nodiscard]] auto data() const noexcept {
    return detail::objects_in<std::byte>(storage_.bytes(), sizeof(TensorHeader));
  }
  /// The whole value, as the bus has it.
  [[nodiscard]] std::span<const std::byte> bytes() const noexcept { return storage_.bytes(); }

 protected:
  explicit BasicTensor(Storage storage) noexcept : storage_(std::move(storage)) {}
  /// `make_room(size)` gives the storage, so that it is made in place: a move shows in a round
  /// trip.
  BasicTensor(const auto& make_room, const TensorHeader& first)
      : storage_(make_room(first.value_bytes())) {
    // Field by field: a wide load of what was just stored piecemeal would wait for every earlier
    // store, and some of those wait for another core.
    TensorHeader& header = *new (storage_.bytes().data()) TensorHeader();
    header.dtype = first.dtype;
    header.rank = first.rank;
    header.count = first.count;
    for (std::size_t axis = 0; axis < first.rank; ++axis) header.shape[axis] = first.shape[axis];
  }

  Storage& storage() noexcept { return storage_; }
  [[nodiscard]] const Storage& storage() const noexcept { return storage_; }

  /// Throws unless the bytes are a tensor of `Element`.
  void validate() const {
    if (!TensorHeader::describes(bytes())) [[unlikely]]
      validate_value(tensor_schema(), bytes());
    if constexpr (!std::is_void_v<Element>) require_dtype(dtype_of<Element>());
  }

 private:
  friend struct detail::MessageTraits<Tensor<Element>>;

  /// Zeroes if there are no bytes, as in a loan that was published.
  [[nodiscard]] detail::TensorFields header() const noexcept {
    static constexpr std::array<std::byte, sizeof(TensorHeader)> kZeroes{};
    return detail::TensorFields(bytes().empty() ? kZeroes.data() : bytes().data());
  }

  template <class As>
  void require() const {
    static_assert(!std::is_void_v<As>, "name the element type, as in elements<float>()");
    if constexpr (!std::is_same_v<As, Element>) require_dtype(dtype_of<As>());
  }
  void require_dtype(DType wanted) const {
    if (dtype() != wanted) detail::throw_other_dtype(dtype(), wanted);
  }

  [[nodiscard]] std::size_t position(std::integral auto... index) const noexcept {
    static_assert(sizeof...(index) <= kMaxRank);
    [[maybe_unused]] const detail::TensorFields fields(bytes().data());
    [[maybe_unused]] std::size_t axis = 0;
    std::size_t sum = 0;
    ((sum = sum * fields.extent(axis++) + static_cast<std::size_t>(index)), ...);
    return sum;
  }

  Storage storage_;
};

/// What `view` gives. It is good for as long as the value's `bytes()` are.
template <class Element = void>
class TensorView : public BasicTensor<Element, detail::BorrowedBytes> {
 public:
  /// Throws `Errc::type_mismatch` unless the bytes are a whole tensor of that element type.
  explicit TensorView(std::span<const std::byte> value)
      : TensorView::BasicTensor(detail::BorrowedBytes(value)) {
    this->validate();
  }
};

/// Names the type, and is also a copy in this process's own memory, as `as` gives.
template <class Element>
class Tensor : public BasicTensor<Element, detail::OwnedBytes> {
  using Typed = std::conditional_t<std::is_void_v<Element>, std::uint8_t, Element>;

 public:
  /// With no elements.
  Tensor() : Tensor(TensorHeader::make(dtype_of<Typed>(), {0})) {}
  /// Of zeroes.
  explicit Tensor(const Shape& extents)
    requires(!std::is_void_v<Element>)
      : Tensor(TensorHeader::make(dtype_of<Typed>(), extents)) {}
  /// Or g++ could not tell `Tensor({5})` from a copy of `Tensor{5}`.
  template <std::integral Extent>
  explicit Tensor(const Extent (&only)[1]) : Tensor(Shape(only[0])) {}
  Tensor(DType type, const Shape& extents)
    requires std::is_void_v<Element>
      : Tensor(TensorHeader::make(type, extents)) {}

  /// A copy of what is viewed.
  explicit Tensor(const TensorView<Element>& view)
      : Tensor::BasicTensor(detail::OwnedBytes(view.bytes())) {}

 private:
  template <std::same_as<TensorHeader> Header>  // So that braces never mean one.
  explicit Tensor(const Header& first)
      : Tensor::BasicTensor([](std::size_t room) { return detail::OwnedBytes(room); }, first) {}
};

/// Its elements start as a `Loan`'s bytes do, so write them all.
template <class Element = void>
class TensorLoan : public BasicTensor<Element, Loan> {
 public:
  TensorLoan() noexcept : TensorLoan::BasicTensor(Loan()) {}

  /// False once published or moved from.
  explicit operator bool() const noexcept { return static_cast<bool>(this->storage()); }

 private:
  template <class T>
  friend class Publisher;
  friend struct detail::Lender<Tensor<Element>>;
  TensorLoan(const auto& lend, const TensorHeader& first) : TensorLoan::BasicTensor(lend, first) {}
};

template <class Element>
struct detail::MessageTraits<Tensor<Element>> {
  static constexpr std::size_t kAlignment = alignof(double);

  static Schema schema() { return tensor_schema(); }

  static std::size_t size(const Tensor<Element>& tensor) noexcept { return tensor.bytes().size(); }
  static void write(const Tensor<Element>& tensor, std::span<std::byte> bytes) noexcept {
    std::ranges::copy(tensor.bytes(), bytes.begin());
  }

  static TensorView<Element> view(std::span<const std::byte> bytes) {
    return TensorView<Element>(bytes);
  }
  static Tensor<Element> copy(std::span<const std::byte> bytes) {
    return Tensor<Element>(view(bytes));
  }
  static BasicTensor<Element, Value> hold(Value value) {
    BasicTensor<Element, Value> held(std::move(value));
    held.validate();
    return held;
  }
};

template <class Element>
struct detail::Lender<Tensor<Element>> {
  using Type = TensorLoan<Element>;
  using Extent = Shape;

  static Type make(const auto& lend, const Shape& shape) {
    return {lend, TensorHeader::make(dtype_of<Element>(), shape)};
  }
  static Type make(const auto& lend, DType dtype, const Shape& shape)
    requires std::is_void_v<Element>
  {
    return {lend, TensorHeader::make(dtype, shape)};
  }
  static Loan& finish(Type& draft) noexcept { return draft.storage(); }
};

template <class Element>
class Publisher<Tensor<Element>> : public detail::VariablePublisher<Tensor<Element>> {
  using Base = detail::VariablePublisher<Tensor<Element>>;
  static constexpr bool kTakesAny = std::is_void_v<Element>;

 public:
  /// A `Publisher<Tensor<>>` is told the element type, as in `loan<float>({3, 4})`.
  template <class As = Element>
    requires(kTakesAny != std::is_same_v<As, Element>)
  [[gnu::always_inline, gnu::flatten]] TensorLoan<As> loan(const Shape& shape) {
    return lend<As>(TensorHeader::make(dtype_of<As>(), shape));
  }
  template <class As = Element>
    requires(kTakesAny != std::is_same_v<As, Element>)
  Result<TensorLoan<As>> try_loan(const Shape& shape) noexcept {
    return try_lend<As>(TensorHeader::try_make(dtype_of<As>(), shape));
  }

  /// For an element type that is known only at run time, or that C++ does not have.
  TensorLoan<> loan(DType dtype, const Shape& shape)
    requires kTakesAny
  {
    return lend<void>(TensorHeader::make(dtype, shape));
  }
  Result<TensorLoan<>> try_loan(DType dtype, const Shape& shape) noexcept
    requires kTakesAny
  {
    return try_lend<void>(TensorHeader::try_make(dtype, shape));
  }

  using Base::publish;
  using Base::try_publish;
  template <class As>
    requires(kTakesAny || std::is_same_v<As, Element>)
  Seq publish(TensorLoan<As>&& draft) {
    return this->core().publish(draft.storage());
  }
  template <class As>
    requires(kTakesAny || std::is_same_v<As, Element>)
  Result<Seq> try_publish(TensorLoan<As>&& draft) noexcept {
    return this->core().try_publish(draft.storage());
  }

 private:
  friend class Bus;
  explicit Publisher(detail::PublisherCore made) noexcept : Base(std::move(made)) {}

  template <class As>
  TensorLoan<As> lend(const TensorHeader& header) {
    return {[this](std::size_t size) { return this->core().loan(size); }, header};
  }
  template <class As>
  Result<TensorLoan<As>> try_lend(const Result<TensorHeader>& header) noexcept {
    if (!header) return header.error();
    Result<Loan> lent = this->core().try_loan(header->value_bytes());
    if (!lent) return lent.error();
    return TensorLoan<As>([&](std::size_t /*size*/) { return *std::move(lent); }, *header);
  }
};

}  // namespace latchbus
