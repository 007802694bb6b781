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

namespace detail {
inline constexpr std::array<std::uint8_t, 16> kDTypeSizes{0, 1, 1, 2, 4, 8, 1, 2,
                                                          4, 8, 2, 4, 8, 2, 8, 16};
}

/// The bytes of one element, or 0 if that is no `DType`.
constexpr std::size_t size_of(DType dtype) noexcept {
  const auto number = static_cast<std::size_t>(dtype);
  return number < detail::kDTypeSizes.size() ? detail::kDTypeSizes[number] : 0;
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
      : extents_{narrowed(extents)...}, rank_(sizeof...(Extent)) {}

  /// From a range of integers. Throws `Errc::invalid_argument` if it has more than `kMaxRank`.
  template <class Extents>
    requires requires(const Extents& all) {
      { *all.begin() + 0 } -> std::integral;
    }
  Shape(const Extents& extents) {
    for (const auto extent : extents) {
      if (rank_ == kMaxRank) detail::throw_too_many_dimensions();
      extents_[rank_++] = narrowed(extent);
    }
  }

  [[nodiscard]] constexpr std::size_t size() const noexcept { return rank_; }
  constexpr std::size_t operator[](std::size_t axis) const noexcept { return extents_[axis]; }
  [[nodiscard]] constexpr const std::uint32_t* begin() const noexcept { return extents_.data(); }
  [[nodiscard]] constexpr const std::uint32_t* end() const noexcept { return begin() + rank_; }

  friend constexpr bool operator==(const Shape&, const Shape&) = default;

 private:
  /// One that is negative or huge stays too large for any tensor.
  static constexpr std::uint32_t narrowed(std::integral auto extent) noexcept {
    const auto wide = static_cast<std::int64_t>(extent);
    return static_cast<std::uint32_t>(std::clamp<std::int64_t>(wide, INT32_MIN, INT32_MAX));
  }

  std::array<std::uint32_t, kMaxRank> extents_{};
  std::uint32_t rank_ = 0;
};

struct TensorHeader {
  /// Throws `Errc::invalid_argument` if that is no `DType`, and `Errc::too_large` if an extent is
  /// negative or the value would pass `kMaxValueBytes`.
  static TensorHeader make(DType type, const Shape& extents) {
    TensorHeader header;
    // A copy, so that the usual way can keep the shape in registers.
    if (!header.assign(type, extents)) detail::throw_bad_shape(type, Shape(extents));
    return header;
  }

  /// The same, for a hot call.
  static Result<TensorHeader> try_make(DType type, const Shape& extents) noexcept {
    Result<TensorHeader> header = TensorHeader();
    if (!header->assign(type, extents)) {
      header = size_of(type) != 0 ? Errc::too_large : Errc::invalid_argument;
    }
    return header;
  }

  /// Whether the bytes are a header, and exactly the elements that it tells of.
  static bool describes(std::span<const std::byte> value) noexcept;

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
  static constexpr std::uint64_t kNoCount = ~std::uint64_t{0};

  /// On a header of zeroes, in place, since copying one slows a round trip. False if it cannot be.
  bool assign(DType type, const Shape& extents) noexcept {
    const std::uint64_t elements =
        count_for(type, extents.size(), [&](std::size_t axis) { return extents[axis]; });
    dtype = type;
    rank = static_cast<std::uint8_t>(extents.size());
    count = static_cast<std::uint32_t>(elements);
    for (std::size_t axis = 0; axis < rank; ++axis) {
      shape[axis] = extents.begin()[axis];
    }
    return elements != kNoCount;
  }

  /// An extent of 0 does not excuse the others from the limit, so no stride overflows.
  static std::uint64_t count_for(DType type, std::size_t axes, const auto& extent_of) noexcept {
    if (size_of(type) == 0 || axes > kMaxRank) return kNoCount;
    std::uint64_t product = 1;
    bool is_empty = false;
    for (std::size_t axis = 0; axis < axes; ++axis) {
      const std::uint64_t extent = extent_of(axis);
      is_empty = is_empty || extent == 0;
      product *= std::max<std::uint64_t>(extent, 1);
      if (extent > kMaxValueBytes || product > kMaxValueBytes) return kNoCount;
    }
    if (product * size_of(type) > kMaxValueBytes - sizeof(TensorHeader)) return kNoCount;
    return is_empty ? 0 : product;
  }
};
static_assert(sizeof(TensorHeader) == 64 && offsetof(TensorHeader, shape) == 8,
              "stored tensors have this layout");

namespace detail {

/// Reads a header where it lies, at any alignment. Copying it whole would slow a round trip.
class TensorFields {
 public:
  explicit TensorFields(const std::byte* header) noexcept : header_(header) {}

  [[nodiscard]] DType dtype() const noexcept { return at<DType>(offsetof(TensorHeader, dtype)); }
  [[nodiscard]] std::size_t rank() const noexcept {
    return at<std::uint8_t>(offsetof(TensorHeader, rank));
  }
  [[nodiscard]] std::size_t count() const noexcept {
    return at<std::uint32_t>(offsetof(TensorHeader, count));
  }
  [[nodiscard]] std::size_t extent(std::size_t axis) const noexcept {
    return at<std::uint32_t>(offsetof(TensorHeader, shape) + axis * sizeof(std::uint32_t));
  }

 private:
  template <class T>
  [[nodiscard]] T at(std::size_t offset) const noexcept {
    T field{};
    std::memcpy(&field, header_ + offset, sizeof field);
    return field;
  }

  const std::byte* header_;
};

}  // namespace detail

inline bool TensorHeader::describes(std::span<const std::byte> value) noexcept {
  if (value.size() < sizeof(TensorHeader)) return false;
  const detail::TensorFields fields(value.data());
  const auto extent_of = [&](std::size_t axis) { return fields.extent(axis); };
  return count_for(fields.dtype(), fields.rank(), extent_of) == fields.count() &&
         sizeof(TensorHeader) + fields.count() * size_of(fields.dtype()) == value.size();
}

}  // namespace latchbus
