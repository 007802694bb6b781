#include "common/struct_json.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <limits>
#include <span>
#include <vector>

#include "common/array_json.hpp"
#include "common/encoded/encoded_json.hpp"
#include "common/half_float.hpp"
#include "common/json_object.hpp"
#include "common/text.hpp"

namespace latchbus::tools {
namespace {

using Type = Json::Type;

template <class... Numbers>
bool visit_of_size(std::size_t size, const auto& visit) {
  return ((sizeof(Numbers) == size && (visit(Numbers{}), true)) || ...);
}

/// Calls `visit` with a zero of the C++ type that has this kind and size, if there is one.
bool visit_number(FieldKind kind, std::size_t size, const auto& visit) {
  switch (kind) {
    case FieldKind::signed_integer:
      return visit_of_size<std::int8_t, std::int16_t, std::int32_t, std::int64_t>(size, visit);
    case FieldKind::unsigned_integer:
      return visit_of_size<std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t>(size, visit);
    case FieldKind::floating:
      return visit_of_size<float, double, long double>(size, visit);
    default:
      return false;
  }
}

template <class Number>
std::string number_to_json(Number number) {
  std::array<char, 64> digits{};
  std::string text(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
  if constexpr (std::floating_point<Number>) {
    if (std::isnan(number)) return R"("NaN")";
    if (std::isinf(number)) return number > 0 ? R"("Infinity")" : R"("-Infinity")";
    // JSON's readers refuse a number that no double can hold.
    if (std::abs(number) > std::numeric_limits<double>::max()) return quote(text);
  }
  return text;
}

template <class Number>
bool read_all(std::string_view text, Number& number) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end();
}

/// Numbers may come as strings, which is how JavaScript keeps 64 bits whole.
template <std::integral Number>
Number number_from_json(const Json& json) {
  using Limits = std::numeric_limits<Number>;
  if (Number number = 0; read_all(json.text, number)) return number;
  // Such as 3.0 or 1e6, within the range where a double has lost no digit.
  constexpr long double kExact = 0x1p53L;
  if (long double real = 0; read_all(json.text, real) && std::abs(real) < kExact &&
                            std::trunc(real) == real && real >= Limits::min() &&
                            real <= Limits::max()) {
    return static_cast<Number>(real);
  }
  throw JsonError(json.excerpt() + " is not a whole number from " + std::to_string(Limits::min()) +
                  " to " + std::to_string(Limits::max()));
}

template <std::floating_point Number>
Number number_from_json(const Json& json) {
  if (Number number = 0; read_all(json.text, number)) return number;
  long double real = 0;
  if (!read_all(json.text, real)) throw JsonError(json.excerpt() + " is not a number");
  if (std::abs(real) < 1) return static_cast<Number>(real);  // Too small to tell from 0.
  throw JsonError(json.excerpt() + " is too large for a float of " +
                  std::to_string(8 * sizeof(Number)) + " bits");
}

bool is_half(const Field& field) { return field.kind == FieldKind::floating && field.size == 2; }

const HalfFormat& half_format(const Field& field) {
  return field.unit == kBFloat16Unit ? kBFloat16 : kFloat16;
}

std::uint16_t half_from_json(const Field& field, const Json& json) {
  const auto number = number_from_json<double>(json);
  const std::uint16_t bits = half_format(field).encode(number);
  if (std::isfinite(number) && std::isinf(half_format(field).decode(bits))) {
    throw JsonError(json.excerpt() + " is too large for a float of 16 bits");
  }
  return bits;
}

/// Whether a leaf holds that enumerator. A narrower number is the first bytes of a wider one.
bool holds(std::string_view bytes, const Enumerator& enumerator) {
  static_assert(std::endian::native == std::endian::little);
  return std::memcmp(bytes.data(), &enumerator.value, bytes.size()) == 0;
}

std::string names_of(const auto& named) {
  std::string names;
  for (const auto& each : named) names.append(names.empty() ? "" : ", ").append(each.name);
  return names;
}

/// False if the JSON is no name, and so may be a value that the enumeration has no name for.
bool write_enumerator(const Field& field, const Json& json, std::span<char> target) {
  if (field.enumerators.empty() || json.type != Type::string) return false;
  const auto found = std::ranges::find(field.enumerators, json.text, &Enumerator::name);
  if (found != field.enumerators.end()) {
    std::memcpy(target.data(), &found->value, target.size());
    return true;
  }
  long double number = 0;
  if (field.kind == FieldKind::character ? json.text.size() <= 1 : read_all(json.text, number)) {
    return false;
  }
  throw JsonError(json.excerpt() + " is not one of " + names_of(field.enumerators));
}

void write_leaf(const Field& field, const Json& json, std::span<char> target) {
  const FieldKind kind = field.kind;
  std::ranges::fill(target, '\0');
  if (write_enumerator(field, json, target)) return;
  if (kind == FieldKind::boolean) {
    if (json.type != Type::boolean) throw JsonError(json.excerpt() + " is not true or false");
    target.front() = json.text == "true" ? 1 : 0;
    return;
  }
  const auto write_number = [&]<class Number>(Number number) {
    number = number_from_json<Number>(json);
    // Of the 16 bytes of an x87 long double, 6 are padding.
    constexpr bool kIsX87 =
        std::floating_point<Number> && std::numeric_limits<Number>::digits == 64;
    std::memcpy(target.data(), &number, kIsX87 ? 10 : sizeof number);
  };
  if (visit_number(kind, target.size(), write_number)) return;
  if (is_half(field) && json.type != Type::object) {
    const std::uint16_t bits = half_from_json(field, json);
    std::memcpy(target.data(), &bits, sizeof bits);
    return;
  }

  const std::string bytes = bytes_from_json(json);
  const bool may_be_shorter = kind == FieldKind::character;
  if (may_be_shorter ? bytes.size() > target.size() : bytes.size() != target.size()) {
    throw JsonError(json.excerpt() + " has " + std::to_string(bytes.size()) +
                    " bytes, and the field holds " + std::to_string(target.size()));
  }
  std::ranges::copy(bytes, target.begin());
}

using Shape = std::span<const std::size_t>;

/// Stops soon after the text passes `limit`, so that a preview of a large value is cheap.
class StructPrinter {
 public:
  explicit StructPrinter(std::size_t limit) : limit_(limit) {}

  void print_field(const Field& field, std::string_view holder) {
    print(field, json_shape(field), holder.substr(field.offset, field.size * field.count));
  }

  std::string take() { return std::move(text_); }

 private:
  void print(const Field& field, Shape shape, std::string_view bytes) {
    if (!shape.empty()) {
      text_ += '[';
      for (std::size_t index = 0; index < shape.front() && text_.size() <= limit_; ++index) {
        if (index > 0) text_ += ',';
        const std::size_t size = bytes.size() / shape.front();
        print(field, shape.subspan(1), bytes.substr(index * size, size));
      }
      text_ += ']';
    } else if (field.kind == FieldKind::structure) {
      text_ += '{';
      for (const Field& member : field.fields) {
        text_.append(&member == field.fields.data() ? "" : ",").append(quote(member.name)) += ':';
        print_field(member, bytes);
      }
      text_ += '}';
    } else {
      text_ += leaf_to_json(field, bytes.substr(0, limit_));
    }
  }

  std::size_t limit_;
  std::string text_;
};

/// Writes JSON over a value's bytes. A path starts with the name of the type.
class StructWriter {
 public:
  explicit StructWriter(bool keeps_equal_leaves) : keeps_equal_leaves_(keeps_equal_leaves) {}

  void write_field(const Field& field, const std::string& path, const Json& json,
                   std::span<char> holder) const {
    std::vector<std::size_t> shape = json_shape(field);
    const bool is_array = json.type == Type::array;
    // Descriptions differ in their details, so an array may come flat, and one of one come bare.
    if (!is_string(field) && field.kind != FieldKind::opaque) {
      const bool is_flat = is_array && json.children.size() == field.count &&
                           (field.count == 0 || json.children.front().type != Type::array);
      if (is_flat) shape = {field.count};
      if (!is_array && field.count == 1) shape.clear();
    }
    write(field, shape, path, json, holder.subspan(field.offset, field.size * field.count));
  }

 private:
  [[noreturn]] static void refuse(const std::string& path, const std::string& fault) {
    throw JsonError(printable(path + ": " + fault));
  }

  void write(const Field& field, Shape shape, const std::string& path, const Json& json,
             std::span<char> target) const {
    if (shape.empty()) return write_element(field, path, json, target);
    if (json.type != Type::array || json.children.size() != shape.front()) {
      refuse(path, json.excerpt() + " is not an array of " + std::to_string(shape.front()));
    }
    std::size_t index = 0;
    for (const Json& element : json.children) {
      const std::size_t size = target.size() / shape.front();
      write(field, shape.subspan(1), element_path(path, index), element,
            target.subspan(index * size, size));
      ++index;
    }
  }

  void write_element(const Field& field, const std::string& path, const Json& json,
                     std::span<char> target) const {
    if (field.kind == FieldKind::structure) {
      write_members(field, path, json, target);
    } else if (!keeps_equal_leaves_ ||
               json.dump() != leaf_to_json(field, {target.data(), target.size()})) {
      try {
        write_leaf(field, json, target);
      } catch (const JsonError& error) {
        refuse(path, error.what());
      }
    }
  }

  void write_members(const Field& structure, const std::string& path, const Json& json,
                     std::span<char> target) const {
    if (json.type != Type::object) {
      refuse(path,
             json.excerpt() + " is not an object with the fields " + names_of(structure.fields));
    }
    std::vector<bool> given(structure.fields.size());
    for (const Json& member : json.children) {
      const auto field = std::ranges::find(structure.fields, member.name, &Field::name);
      if (field == structure.fields.end()) {
        refuse(path,
               "there is no field " + quote(member.name) + " among " + names_of(structure.fields));
      }
      auto is_given = given[static_cast<std::size_t>(field - structure.fields.begin())];
      if (is_given) refuse(path, "the field " + quote(member.name) + " is given twice");
      is_given = true;
      write_field(*field, member_path(path, member.name), member, target);
    }
    for (std::size_t index = 0; index < given.size(); ++index) {
      if (given[index]) continue;
      refuse(path, "the field " + quote(structure.fields[index].name) + " is missing");
    }
  }

  bool keeps_equal_leaves_;
};

void require_fit(const Schema& schema, std::string_view bytes) {
  if (fits(schema, bytes_of(bytes))) return;
  const std::string size = std::to_string(bytes.size());
  if (!has_fixed_size(schema)) throw JsonError(size + " bytes are no " + printable(schema.name));
  throw JsonError(printable(schema.name) + " has " + std::to_string(schema.size * schema.count) +
                  " bytes, not " + size);
}

std::string print_value(const Schema& schema, std::string_view bytes, std::size_t limit) {
  require_fit(schema, bytes);
  if (schema.kind == FieldKind::encoded) return decode(schema, bytes).text;
  StructPrinter printer(limit);
  if (is_array_or_tensor(schema)) {
    printer.print_field(layout_of(schema, bytes), bytes);
  } else {
    printer.print_field(schema, bytes);
  }
  return printer.take();
}

/// `former` is empty, or fits.
std::string write_variable(const Schema& schema, const Json& json, std::string former) {
  if (schema.kind == FieldKind::array) return array_from_json(schema, json, std::move(former));
  if (schema.kind == FieldKind::tensor) return tensor_from_json(json, std::move(former));
  return encode(schema, json, std::move(former));
}

}  // namespace

std::vector<std::size_t> json_shape(const Field& field) {
  if (field.kind == FieldKind::opaque) return {};
  std::vector<std::size_t> shape = field.dimensions;
  if (shape.empty() && field.count != 1) shape.push_back(field.count);
  if (is_string(field) && !shape.empty()) shape.pop_back();
  return shape;
}

std::string leaf_to_json(const Field& field, std::string_view bytes) {
  for (const Enumerator& enumerator : field.enumerators) {
    if (holds(bytes, enumerator)) return quote(enumerator.name);
  }
  const FieldKind kind = field.kind;
  if (kind == FieldKind::boolean) return bytes.front() != 0 ? "true" : "false";
  if (kind == FieldKind::character) return json_bytes(bytes.substr(0, bytes.find('\0')));
  if (std::uint16_t bits = 0; is_half(field)) {
    bytes.copy(reinterpret_cast<char*>(&bits), sizeof bits);
    return number_to_json(half_format(field).decode(bits));
  }
  std::string text;
  const auto read_number = [&](auto number) {
    bytes.copy(reinterpret_cast<char*>(&number), sizeof number);
    text = number_to_json(number);
  };
  return visit_number(kind, bytes.size(), read_number) ? text : json_base64(bytes);
}

std::string struct_to_json(const Schema& schema, std::string_view bytes) {
  return print_value(schema, bytes, std::string::npos);
}

std::string struct_preview(const Schema& schema, std::string_view bytes) {
  constexpr std::size_t kMaxBytes = 200;
  // A leaf is cut too, but out of sight.
  return shortened(print_value(schema, bytes, 2 * kMaxBytes), kMaxBytes);
}

std::string struct_from_json(const Schema& schema, const Json& json) {
  if (!has_fixed_size(schema)) return write_variable(schema, json, "");
  std::string bytes(schema.size * schema.count, '\0');
  StructWriter(false).write_field(schema, schema.name, json, bytes);
  return bytes;
}

std::string struct_from_json(const Schema& schema, const Json& json, std::string bytes) {
  require_fit(schema, bytes);
  if (!has_fixed_size(schema)) return write_variable(schema, json, std::move(bytes));
  StructWriter(true).write_field(schema, schema.name, json, bytes);
  return bytes;
}

}  // namespace latchbus::tools
