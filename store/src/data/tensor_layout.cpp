#include <latchbus/schema.hpp>
#include <latchbus/tensor_layout.hpp>

#include "base/messages.hpp"

namespace latchbus {
namespace {

/// In the order of `DType`, from 1.
constexpr std::array<std::string_view, 15> kDTypeNames{
    "bool",   "int8",    "int16",   "int32",   "int64",    "uint8",     "uint16",    "uint32",
    "uint64", "float16", "float32", "float64", "bfloat16", "complex64", "complex128"};

}  // namespace

std::string_view to_string(DType dtype) noexcept {
  return size_of(dtype) != 0 ? kDTypeNames[static_cast<std::size_t>(dtype) - 1] : "unknown";
}

std::optional<DType> dtype_named(std::string_view name) noexcept {
  const auto* const found = std::ranges::find(kDTypeNames, name);
  if (found == kDTypeNames.end()) return std::nullopt;
  return static_cast<DType>(found - kDTypeNames.begin() + 1);
}

void detail::throw_too_many_dimensions() {
  fail(Errc::invalid_argument, "a tensor has at most ", kMaxRank, " dimensions");
}

void detail::throw_bad_shape(DType dtype, const Shape& shape) {
  if (size_of(dtype) == 0) {
    fail(Errc::invalid_argument, static_cast<int>(dtype), " is not the number of a DType");
  }
  std::string extents;
  for (const std::size_t extent : shape) {
    extents += join(extents.empty() ? "" : ", ", static_cast<std::int32_t>(extent));
  }
  fail(Errc::too_large, "a tensor of ", to_string(dtype), " cannot have the shape [", extents,
       "]: no extent may be negative, and a value has at most ", in_units(kMaxValueBytes));
}

void detail::throw_other_dtype(DType actual, DType wanted) {
  fail(Errc::type_mismatch, "this tensor holds ", to_string(actual), ", not ", to_string(wanted),
       ". To take any element type, use Tensor<>");
}

Schema tensor_schema() {
  const auto number = [](const char* name, std::size_t offset, std::size_t size) {
    return Field{name, FieldKind::unsigned_integer, offset, size, 1, {}};
  };
  Field dtype = number("dtype", offsetof(TensorHeader, dtype), sizeof(DType));
  for (const std::string_view name : kDTypeNames) {
    dtype.enumerators.push_back({std::string(name), std::ssize(dtype.enumerators) + 1});
  }
  Field shape = number("shape", offsetof(TensorHeader, shape), sizeof(std::uint32_t));
  shape.count = kMaxRank;
  return {"Tensor",
          FieldKind::tensor,
          0,
          sizeof(TensorHeader),
          1,
          {dtype, number("rank", offsetof(TensorHeader, rank), sizeof(std::uint8_t)),
           number("count", offsetof(TensorHeader, count), sizeof(std::uint32_t)), shape}};
}

}  // namespace latchbus
