// A FlatBuffer as the JSON that flatc takes. Every read is checked against the buffer's end.
#include <cstring>
#include <utility>

#include "common/encoded/flatbuffer.hpp"
#include "common/json_object.hpp"
#include "common/struct_json.hpp"
#include "common/summary.hpp"

namespace latchbus::tools {
namespace {

class FlatPrinter {
 public:
  FlatPrinter(const FlatSchema& schema, std::string_view bytes, bool summary)
      : schema_(schema),
        bytes_(bytes),
        summary_(summary),
        budget_(kBaseBudget + 64 * bytes.size()) {}

  std::string print_root(const Selection& selection) {
    return print_table(schema_.tables[schema_.root], follow(0), selection);
  }

 private:
  /// Offsets may share what they point to, so a small buffer could stand for endless JSON.
  static constexpr std::size_t kBaseBudget = std::size_t{16} << 20;

  [[noreturn]] void refuse(const char* fault) const {
    refuse_at("the value is not a well-formed " + schema_.name, fault);
  }

  [[nodiscard]] std::string_view bytes_at(std::size_t position, std::size_t size) const {
    if (position > bytes_.size() || size > bytes_.size() - position) {
      refuse("it points past its end");
    }
    return bytes_.substr(position, size);
  }

  std::string_view take(std::size_t position, std::size_t size) {
    const std::string_view taken = bytes_at(position, size);
    if (size > budget_) refuse("it repeats its parts too often");
    budget_ -= size;
    return taken;
  }

  template <class Number>
  Number read(std::size_t position) {
    if (position % sizeof(Number) != 0) refuse("a part of it is not aligned");
    Number number = 0;
    take(position, sizeof number).copy(reinterpret_cast<char*>(&number), sizeof number);
    return number;
  }

  std::size_t follow(std::size_t position) {
    const auto offset = read<std::uint32_t>(position);
    if (offset == 0) refuse("an offset points to itself");
    return position + offset;
  }

  /// 0 if it is absent.
  std::size_t position_of(const FlatField& field, std::size_t table) {
    const std::size_t vtable = table - static_cast<std::size_t>(read<std::int32_t>(table));
    if (field.slot >= read<std::uint16_t>(vtable)) return 0;
    const auto offset = read<std::uint16_t>(vtable + field.slot);
    return offset != 0 ? table + offset : 0;
  }

  std::string print_table(const FlatTable& type, std::size_t table, const Selection& selection) {
    if (++depth_ > kMaxFlatDepth) refuse("it is nested too deep");
    std::string text = "{";
    std::size_t before = 0;
    for (const FlatField& field : type.fields) {
      const std::size_t position = position_of(field, table);
      const std::size_t union_types = std::exchange(before, position);
      if (position == 0 && field.is_required) refuse("it lacks a required field");
      if (!selection.takes(field.name) || (summary_ && text.size() > kMaxSummaryBytes)) continue;
      if (position == 0) {
        if (field.default_bytes) {
          add_member(text, field.name, leaf_to_json(field.type.fixed, *field.default_bytes));
        }
      } else if (field.is_vector) {
        add_member(text, field.name, print_vector(field.type, position, union_types));
      } else {
        add_member(text, field.name, print_inline(field.type, position, union_types));
      }
    }
    --depth_;
    return text + '}';
  }

  std::string print_vector(const FlatType& element, std::size_t position, std::size_t union_types) {
    const std::size_t vector = follow(position);
    const std::size_t count = read<std::uint32_t>(vector);
    const std::size_t first = vector + sizeof(std::uint32_t);
    static_cast<void>(bytes_at(first, count * element.inline_size()));
    std::size_t first_type = 0;
    if (element.kind == FlatType::Kind::union_member) {
      if (union_types == 0 || read<std::uint32_t>(follow(union_types)) != count) {
        refuse("a vector of unions has not one type for each");
      }
      first_type = follow(union_types) + sizeof(std::uint32_t);
    }
    return array_to_json(count, summary_, [&](std::size_t index) {
      return print_inline(element, first + index * element.inline_size(), first_type + index);
    });
  }

  /// For what lies in a table or a vector. `union_type` is where a union's type is, or else 0.
  std::string print_inline(const FlatType& type, std::size_t position, std::size_t union_type) {
    if (type.kind == FlatType::Kind::fixed) return print_at(type, position);
    if (type.kind != FlatType::Kind::union_member) return print_at(type, follow(position));
    const auto& members = schema_.unions[type.index];
    const auto member = members.find(union_type != 0 ? read<std::uint8_t>(union_type) : 0);
    return member != members.end() ? print_at(member->second, follow(position)) : "null";
  }

  std::string print_at(const FlatType& type, std::size_t position) {
    if (type.kind == FlatType::Kind::table) {
      return print_table(schema_.tables[type.index], position, {});
    }
    if (type.kind == FlatType::Kind::string) {
      const std::size_t size = read<std::uint32_t>(position);
      const std::string_view text = take(position + sizeof(std::uint32_t), size + 1);
      if (text.back() != '\0') refuse("a string does not end where it should");
      return summary_ ? text_summary(text.substr(0, size)) : json_bytes(text.substr(0, size));
    }
    const std::string_view bytes = take(position, type.fixed.size);
    if (type.fixed.kind != FieldKind::structure) return leaf_to_json(type.fixed, bytes);
    return summary_ ? struct_summary(type.fixed, bytes) : struct_to_json(type.fixed, bytes);
  }

  const FlatSchema& schema_;
  std::string_view bytes_;
  bool summary_;
  std::size_t budget_;
  std::size_t depth_ = 0;
};

}  // namespace

std::string flatbuffer_to_json(const FlatSchema& schema, std::string_view bytes,
                               const Selection& selection) {
  return FlatPrinter(schema, bytes, selection.summary).print_root(selection);
}

}  // namespace latchbus::tools
