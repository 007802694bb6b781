// FlatBuffers' rules for evolving a schema. A table's fields go by id, and keep their types and
// defaults. A struct never changes. Names do not matter, but for one that has moved.
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <map>

#include "base/messages.hpp"
#include "data/descriptor_rules.hpp"

namespace latchbus::detail {
namespace {

// Reading a binary schema -------------------------------------------------------------------------

/// A table in a FlatBuffer. Its fields go by their ids.
class BufferTable {
 public:
  /// The one that the offset at `position` points to.
  BufferTable(std::string_view buffer, std::size_t position)
      : buffer_(buffer), start_(follow(position)) {}

  [[nodiscard]] bool has(int id) const { return position_of(id) != 0; }

  template <class Number>
  [[nodiscard]] Number number(int id, Number absent = 0) const {
    return has(id) ? read<Number>(position_of(id)) : absent;
  }
  [[nodiscard]] bool flag(int id) const { return number<std::uint8_t>(id) != 0; }
  [[nodiscard]] BufferTable table(int id) const { return {buffer_, required(id)}; }

  /// The length of a vector or a string.
  [[nodiscard]] std::size_t length(int id) const {
    return read<std::uint32_t>(follow(required(id)));
  }
  [[nodiscard]] std::string_view text(int id) const {
    return bytes_at(follow(required(id)) + 4, length(id));
  }
  [[nodiscard]] BufferTable element(int id, std::size_t index) const {
    if (index >= length(id)) refuse_malformed_descriptor();
    return {buffer_, follow(required(id)) + 4 + 4 * index};
  }

 private:
  [[nodiscard]] std::string_view bytes_at(std::size_t position, std::size_t size) const {
    if (position > buffer_.size() || size > buffer_.size() - position)
      refuse_malformed_descriptor();
    return buffer_.substr(position, size);
  }
  template <class Number>
  [[nodiscard]] Number read(std::size_t position) const {
    static_assert(std::endian::native == std::endian::little);
    Number value{};
    bytes_at(position, sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }
  [[nodiscard]] std::size_t follow(std::size_t position) const {
    return position + read<std::uint32_t>(position);
  }
  [[nodiscard]] std::size_t position_of(int id) const {
    const std::size_t vtable = start_ - static_cast<std::size_t>(read<std::int32_t>(start_));
    const std::size_t slot = 4 + 2 * static_cast<std::size_t>(id);
    if (slot >= read<std::uint16_t>(vtable)) return 0;
    const auto offset = read<std::uint16_t>(vtable + slot);
    return offset != 0 ? start_ + offset : 0;
  }
  [[nodiscard]] std::size_t required(int id) const {
    if (!has(id)) refuse_malformed_descriptor();
    return position_of(id);
  }

  std::string_view buffer_;
  std::size_t start_;
};

/// The ids and values of reflection.fbs. A name is field 0 of every table that has one.
namespace bfbs {
constexpr int kName = 0;
constexpr int kObjects = 0;  // Of a Schema.
constexpr int kEnums = 1;
constexpr int kMembers = 1;   // An Object's fields, or an Enum's values.
constexpr int kIsStruct = 2;  // Of an Object.
constexpr int kAlignment = 3;
constexpr int kSize = 4;
constexpr int kType = 1;  // Of a Field.
constexpr int kId = 2;
constexpr int kOffset = 3;
constexpr int kDefaultInteger = 4;
constexpr int kDefaultReal = 5;
constexpr int kDeprecated = 6;
constexpr int kRequired = 7;
constexpr int kOptional = 11;
constexpr int kValue = 1;  // Of an EnumVal.
constexpr int kUnionType = 3;
constexpr int kBase = 0;  // Of a Type.
constexpr int kElement = 1;
constexpr int kIndex = 2;
constexpr int kLength = 3;
constexpr std::uint8_t kLastScalar = 12;  // Of BaseType.
constexpr std::uint8_t kObject = 15;
}  // namespace bfbs

// The rules ---------------------------------------------------------------------------------------

class FlatComparison {
 public:
  FlatComparison(std::string_view left, std::string_view right)
      : left_(left, 0), right_(right, 0) {}

  void compare(std::string_view root) {
    pairs_.add({bfbs::kObjects, index_of(left_, root)}, {bfbs::kObjects, index_of(right_, root)});
    while (!pairs_.empty()) {
      const auto [left_id, right_id] = pairs_.take();
      const BufferTable left = left_.element(left_id.first, left_id.second);
      const BufferTable right = right_.element(right_id.first, right_id.second);
      type_ = left.text(bfbs::kName);
      pairs_.spend(1 + left.length(bfbs::kMembers) + right.length(bfbs::kMembers));
      if (left_id.first == bfbs::kEnums) {
        compare_enums(left, right);
      } else {
        compare_objects(left, right);
      }
    }
  }

 private:
  /// A list of the schema, and a place in it.
  using TypeId = std::pair<int, std::size_t>;
  using Members = std::map<std::int64_t, BufferTable>;

  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    throw DescriptorConflict{join("in ", in_quotes(type_), ", ", parts...)};
  }

  static std::string name_of(const BufferTable& member) {
    return in_quotes(member.text(bfbs::kName));
  }

  static std::size_t index_of(const BufferTable& schema, std::string_view name) {
    std::size_t index = 0;
    while (schema.element(bfbs::kObjects, index).text(bfbs::kName) != name) ++index;
    return index;
  }

  template <class Number>
  static Members members_of(const BufferTable& type, int numbered_by) {
    Members members;
    for (std::size_t index = 0; index < type.length(bfbs::kMembers); ++index) {
      const BufferTable member = type.element(bfbs::kMembers, index);
      members.emplace(member.number<Number>(numbered_by), member);
    }
    return members;
  }

  /// A field that was put in before the end moves those after it, whose values it then takes.
  void require_names_in_place(const Members& left, const Members& right, bool are_fields) {
    std::map<std::string_view, std::int64_t> places;
    const auto name = [&](const BufferTable& member) {
      pairs_.spend(member.length(bfbs::kName) / 64);
      return member.text(bfbs::kName);
    };
    const auto is_deprecated = [&](const Members& members, std::int64_t id) {
      return are_fields && members.contains(id) && members.at(id).flag(bfbs::kDeprecated);
    };
    for (const auto& [number, member] : right) places.emplace(name(member), number);
    for (const auto& [number, member] : left) {
      const auto place = places.find(name(member));
      if (place == places.end() || place->second == number || is_deprecated(right, number) ||
          is_deprecated(left, place->second)) {
        continue;
      }
      refuse(name_of(member), are_fields ? " has the id " : " has the value ", number,
             " in one version and ", place->second, " in the other");
    }
  }

  void compare_types(const BufferTable& member, const BufferTable& left, const BufferTable& right) {
    const auto base = left.number<std::uint8_t>(bfbs::kBase);
    const auto element = left.number<std::uint8_t>(bfbs::kElement);
    if (base != right.number<std::uint8_t>(bfbs::kBase) ||
        element != right.number<std::uint8_t>(bfbs::kElement) ||
        left.number<std::uint16_t>(bfbs::kLength) != right.number<std::uint16_t>(bfbs::kLength)) {
      refuse(name_of(member), " has another type in each version");
    }
    const auto left_index = left.number<std::int32_t>(bfbs::kIndex, -1);
    const auto right_index = right.number<std::int32_t>(bfbs::kIndex, -1);
    if (left_index < 0 || right_index < 0) return;  // An integer may become an enum.
    const int list =
        base == bfbs::kObject || element == bfbs::kObject ? bfbs::kObjects : bfbs::kEnums;
    pairs_.add({list, left_index}, {list, right_index});
  }

  void compare_enums(const BufferTable& left_type, const BufferTable& right_type) {
    const Members left = members_of<std::int64_t>(left_type, bfbs::kValue);
    const Members right = members_of<std::int64_t>(right_type, bfbs::kValue);
    require_names_in_place(left, right, /*are_fields=*/false);
    for (const auto& [value, member] : left) {
      const auto other = right.find(value);
      if (other != right.end() && member.has(bfbs::kUnionType) &&
          other->second.has(bfbs::kUnionType)) {
        compare_types(member, member.table(bfbs::kUnionType),
                      other->second.table(bfbs::kUnionType));
      }
    }
  }

  /// A scalar that equals its default is not stored, so a reader supplies its own.
  void compare_defaults(const BufferTable& left, const BufferTable& right) const {
    if (left.table(bfbs::kType).number<std::uint8_t>(bfbs::kBase) > bfbs::kLastScalar) return;
    const auto left_real = left.number<double>(bfbs::kDefaultReal);
    const auto right_real = right.number<double>(bfbs::kDefaultReal);
    if ((left_real != right_real && !(std::isnan(left_real) && std::isnan(right_real))) ||
        left.flag(bfbs::kOptional) != right.flag(bfbs::kOptional) ||
        left.number<std::int64_t>(bfbs::kDefaultInteger) !=
            right.number<std::int64_t>(bfbs::kDefaultInteger)) {
      refuse(name_of(left), " has another default in each version");
    }
  }

  void require_required(const Members& fields, const Members& others) const {
    for (const auto& [id, field] : fields) {
      if (!field.flag(bfbs::kRequired) || field.flag(bfbs::kDeprecated)) continue;
      if (others.contains(id) && !others.at(id).flag(bfbs::kDeprecated)) continue;
      refuse(name_of(field), " is required in one version, and absent from the other");
    }
  }

  void compare_objects(const BufferTable& left_type, const BufferTable& right_type) {
    const bool is_struct = left_type.flag(bfbs::kIsStruct);
    if (is_struct != right_type.flag(bfbs::kIsStruct))
      refuse("one version is a struct, and one a table");
    const Members left = members_of<std::uint16_t>(left_type, bfbs::kId);
    const Members right = members_of<std::uint16_t>(right_type, bfbs::kId);
    const auto differs = [&](int id) {
      return left_type.number<std::int32_t>(id) != right_type.number<std::int32_t>(id);
    };
    if (is_struct &&
        (left.size() != right.size() || differs(bfbs::kSize) || differs(bfbs::kAlignment))) {
      refuse("the layout differs, and a struct cannot change");
    }
    require_names_in_place(left, right, /*are_fields=*/true);
    require_required(left, right);
    require_required(right, left);
    for (const auto& [id, field] : left) {
      const auto found = right.find(id);
      if (found == right.end()) continue;
      const BufferTable& other = found->second;
      if (field.flag(bfbs::kDeprecated) || other.flag(bfbs::kDeprecated)) continue;
      compare_types(field, field.table(bfbs::kType), other.table(bfbs::kType));
      if (field.number<std::uint16_t>(bfbs::kOffset) !=
          other.number<std::uint16_t>(bfbs::kOffset)) {
        refuse(name_of(field), " is at another offset in each version");
      }
      if (!is_struct) compare_defaults(field, other);
    }
  }

  BufferTable left_;
  BufferTable right_;
  TypePairs<TypeId> pairs_;
  std::string_view type_;  ///< The name of the one that is being compared.
};

}  // namespace

std::string flatbuffer_conflict(std::string_view type, std::string_view left,
                                std::string_view right) try {
  FlatComparison(left, right).compare(type);
  return "";
} catch (const DescriptorConflict& conflict) {
  return conflict.reason;
}

}  // namespace latchbus::detail
