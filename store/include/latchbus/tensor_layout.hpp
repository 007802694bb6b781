// The bytes of a tensor: a header that gives its element type and shape, and then its elements in
// C order. tensor.hpp has the handles that most programs want.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>

#include <latchbus/error.hpp>
#include <latchbus/export.hpp>
#include <latchbus/types.hpp>

namespace latchbus {

/// The type of a tensor's elements, by NumPy's names. Enumerators keep their numbers.
enum class DType : std::uint8_t {
  boolean = 1,
  int8 = 2,
  int16 = 3,
  int32 = 4,
  int64 = 5,
  uint8 = 6,
  uint16 = 7,
  uint32 = 8,
  uint64 = 9,
  float16 = 10,
  float32 = 11,
  float64 = 12,
  bfloat16 = 13,
  complex64 = 14,
  complex128 = 15,
};

/// The bytes of one element, or 0 if that is no `DType`.
constexpr std::size_t size_of(DType dtype) noexcept {
  constexpr std::array<std::uint8_t, 16> kSizes{0, 1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 4, 8, 2, 8, 16};
  const auto number = static_cast<std::size_t>(dtype);
  return number < kSizes.size() ? kSizes[number] : 0;
}

/// Such as "uint8" or "bool".
LATCHBUS_API std::string_view to_string(DType dtype) noexcept;
LATCHBUS_API std::optional<DType> dtype_named(std::string_view name) noexcept;

/// For `bool`, integers, `float`, `double` and `std::complex`.
template <class Element>
consteval DType dtype_of() {
  using enum DType;
  if constexpr (std::is_same_v<Element, bool>) {
    return boolean;
  } else if constexpr (std::is_integral_v<Element>) {
    constexpr std::size_t kWidth = sizeof(Element) == 8 ? 3 : sizeof(Element) / 2;
    return (std::is_signed_v<Element> ? std::array{int8, int16, int32, int64}
                                      : std::array{uint8, uint16, uint32, uint64})[kWidth];
  } else if constexpr (requires(Element each) { each.imag(); }) {
    return dtype_of<typename Element::value_type>() == float32 ? complex64 : complex128;
  } else {
    static_assert(std::is_same_v<Element, float> || std::is_same_v<Element, double>,
                  "a tensor holds bool, integers, float, double or std::complex. For a struct, "
                  "use Array; for float16 or bfloat16, use Tensor<> and a DType");
    return sizeof(Element) == 4 ? float32 : float64;
  }
}

inline constexpr std::size_t kMaxRank = 14;

class Shape;

namespace detail {
[[noreturn]] LATCHBUS_API void throw_too_many_dimensions();
[[noreturn]] LATCHBUS_API void throw_bad_shape(DType dtype, const Shape& shape);
[[noreturn]] LATCHBUS_API void throw_other_dtype(DType actual, DType wanted);
}  // namespace detail

/// The extents of a tensor, outermost first, as in `Shape{720, 1280, 3}`. `Shape{}` is a scalar's.
class Shape {
 public:
  template <std::integral... Extent>
    requires(sizeof...(Extent) <= kMaxRank)
  constexpr Shape(Extent... extents) noexcept
      : extents_{static_cast<std::size_t>(extents)...}, rank_(sizeof...(Extent)) {}

  /// From a range of integers. Throws `Errc::invalid_argument` if it has more than `kMaxRank`.
  template <class Extents>
    requires requires(const Extents& all) {
      { *all.begin() + 0 } -> std::integral;
    }
  Shape(const Extents& extents) {
    for (const auto extent : extents) {
      if (rank_ == kMaxRank) detail::throw_too_many_dimensions();
      extents_[rank_++] = static_cast<std::size_t>(extent);
    }
  }

  [[nodiscard]] constexpr std::size_t size() const noexcept { return rank_; }
  constexpr std::size_t operator[](std::size_t axis) const noexcept { return extents_[axis]; }
  [[nodiscard]] constexpr const std::size_t* begin() const noexcept { return extents_.data(); }
  [[nodiscard]] constexpr const std::size_t* end() const noexcept { return begin() + rank_; }

  friend constexpr bool operator==(const Shape&, const Shape&) = default;

 private:
  std::array<std::size_t, kMaxRank> extents_{};
  std::size_t rank_ = 0;
};

struct TensorHeader {
  /// `Errc::invalid_argument` if that is no `DType`, and `Errc::too_large` if an extent is negative
  /// or the value would pass `kMaxValueBytes`.
  static Result<TensorHeader> try_make(DType dtype, const Shape& shape) noexcept {
    if (size_of(dtype) == 0) return Errc::invalid_argument;
    TensorHeader header{dtype, static_cast<std::uint8_t>(shape.size())};
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      header.shape[axis] = static_cast<std::uint32_t>(std::min(shape[axis], kMaxValueBytes));
    }
    const std::optional<std::uint32_t> count = header.count_by_shape();
    if (!count) return Errc::too_large;
    header.count = *count;
    return header;
  }

  /// The same, but it throws.
  static TensorHeader make(DType dtype, const Shape& shape) {
    const Result<TensorHeader> header = try_make(dtype, shape);
    if (!header) detail::throw_bad_shape(dtype, shape);
    return *header;
  }

  /// Whether the bytes are a header, and exactly the elements that it tells of.
  static bool describes(std::span<const std::byte> value) noexcept {
    TensorHeader header;
    if (value.size() < sizeof header) return false;
    std::memcpy(&header, value.data(), sizeof header);
    return size_of(header.dtype) != 0 && header.rank <= kMaxRank &&
           header.count_by_shape() == header.count && header.value_bytes() == value.size();
  }

  /// Of the header and the elements together.
  [[nodiscard]] std::size_t value_bytes() const noexcept {
    return sizeof(TensorHeader) + count * size_of(dtype);
  }

  DType dtype{};
  std::uint8_t rank = 0;
  std::uint16_t reserved = 0;
  std::uint32_t count = 0;                      ///< Of elements: the product of the extents.
  std::array<std::uint32_t, kMaxRank> shape{};  ///< Zeroes follow the first `rank`.

 private:
  /// Empty if it is too large. An extent of 0 does not excuse the others, so no stride overflows.
  [[nodiscard]] std::optional<std::uint32_t> count_by_shape() const noexcept {
    std::uint64_t product = 1;
    bool is_empty = false;
    for (const std::uint32_t extent : std::span(shape).first(rank)) {
      is_empty = is_empty || extent == 0;
      product *= std::max<std::uint64_t>(extent, 1);
      if (product > kMaxValueBytes) return std::nullopt;
    }
    if (product * size_of(dtype) > kMaxValueBytes - sizeof(TensorHeader)) return std::nullopt;
    return static_cast<std::uint32_t>(is_empty ? 0 : product);
  }
};
static_assert(sizeof(TensorHeader) == 64 && offsetof(TensorHeader, shape) == 8,
              "stored tensors have this layout");

}  // namespace latchbus
