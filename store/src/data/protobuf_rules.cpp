// Protobuf's rules for updating a message. Fields go by number, and names do not matter.
#include <algorithm>
#include <array>
#include <cstdint>
#include <map>

#include "base/messages.hpp"
#include "data/descriptor_rules.hpp"

namespace latchbus::detail {
namespace {

// Reading a FileDescriptorSet ---------------------------------------------------------------------

/// Steps through the fields of a serialised message.
class ProtoCursor {
 public:
  explicit ProtoCursor(std::string_view message) : rest_(message) {}

  bool next() {
    if (rest_.empty()) return false;
    const std::uint64_t tag = take_varint();
    number_ = tag >> 3;
    integer_ = 0;
    bytes_ = {};
    switch (tag & 7) {
      case 0:
        integer_ = take_varint();
        break;
      case 1:
        take(8);
        break;
      case 2:
        bytes_ = take(take_varint());
        break;
      case 5:
        take(4);
        break;
      default:
        refuse_malformed_descriptor();
    }
    return true;
  }

  [[nodiscard]] bool is(std::uint64_t number) const { return number_ == number; }
  [[nodiscard]] std::int32_t integer() const { return static_cast<std::int32_t>(integer_); }
  [[nodiscard]] std::string_view bytes() const { return bytes_; }

  /// The last field of that number, or else one that is 0 and empty.
  static ProtoCursor find(std::string_view message, std::uint64_t number) {
    ProtoCursor found("");
    for (ProtoCursor each(message); each.next();) {
      if (each.is(number)) found = each;
    }
    return found;
  }

 private:
  std::string_view take(std::uint64_t size) {
    if (size > rest_.size()) refuse_malformed_descriptor();
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }
  std::uint64_t take_varint() {
    std::uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const auto byte = static_cast<std::uint8_t>(take(1).front());
      value |= std::uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return value;
    }
    refuse_malformed_descriptor();
  }

  std::string_view rest_;
  std::uint64_t number_ = 0;
  std::uint64_t integer_ = 0;
  std::string_view bytes_;
};

/// Types of one family can be read as each other. Bytes go with both strings and messages.
enum class ProtoFamily : std::uint8_t {
  varint,
  zigzag,
  fixed32,
  fixed64,
  real32,
  real64,
  group,
  string,
  bytes,
  message,
};

struct ProtoKind {
  std::string_view name;
  ProtoFamily family;
};

/// In the order of `FieldDescriptorProto.Type`, which starts at 1.
constexpr std::array<ProtoKind, 18> kProtoKinds{{
    {"double", ProtoFamily::real64},
    {"float", ProtoFamily::real32},
    {"int64", ProtoFamily::varint},
    {"uint64", ProtoFamily::varint},
    {"int32", ProtoFamily::varint},
    {"fixed64", ProtoFamily::fixed64},
    {"fixed32", ProtoFamily::fixed32},
    {"bool", ProtoFamily::varint},
    {"string", ProtoFamily::string},
    {"group", ProtoFamily::group},
    {"message", ProtoFamily::message},
    {"bytes", ProtoFamily::bytes},
    {"uint32", ProtoFamily::varint},
    {"enum", ProtoFamily::varint},
    {"sfixed32", ProtoFamily::fixed32},
    {"sfixed64", ProtoFamily::fixed64},
    {"sint32", ProtoFamily::zigzag},
    {"sint64", ProtoFamily::zigzag},
}};

struct ProtoField {
  std::string_view name;
  ProtoKind kind{};
  std::string_view type_name;  ///< Of a message or an enum, with a dot in front.
  bool is_required = false;
  bool is_repeated = false;
  std::int32_t oneof = -1;
};

/// A message, or an enum, which has no `fields`.
struct ProtoType {
  std::string_view name;
  std::map<std::int32_t, ProtoField> fields;
  std::map<std::string_view, std::int32_t> numbers;
  std::map<std::int32_t, std::string_view> names;
  std::vector<std::pair<std::int64_t, std::int64_t>> reserved;  ///< Each is [first, end).
};

/// The numbers here are those of descriptor.proto.
class ProtoTypes {
 public:
  explicit ProtoTypes(std::string_view set) {
    for (ProtoCursor file(set); file.next();) {
      if (!file.is(1)) continue;
      const std::string_view package = ProtoCursor::find(file.bytes(), 2).bytes();
      const std::string scope = package.empty() ? "" : join('.', package);
      for (ProtoCursor part(file.bytes()); part.next();) {
        if (part.is(4)) add_message(scope, part.bytes(), 0);
        if (part.is(5)) add_enum(scope, part.bytes());
      }
    }
  }

  [[nodiscard]] const ProtoType* find(std::string_view dotted_name) const {
    const auto found = types_.find(dotted_name);
    return found != types_.end() ? &found->second : nullptr;
  }

 private:
  std::pair<const std::string, ProtoType>& add(const std::string& scope, std::string_view type) {
    constexpr std::size_t kMaxNameBytes = 1024;  // Each nested type repeats its scope.
    const std::string_view name = ProtoCursor::find(type, 1).bytes();
    if (name.empty() || scope.size() + name.size() > kMaxNameBytes) refuse_malformed_descriptor();
    auto& added = *types_.insert_or_assign(scope + '.' + std::string(name), ProtoType()).first;
    added.second.name = std::string_view(added.first).substr(1);
    return added;
  }

  static void add_range(ProtoType& type, std::string_view range, int to_end) {
    type.reserved.emplace_back(ProtoCursor::find(range, 1).integer(),
                               std::int64_t{ProtoCursor::find(range, 2).integer()} + to_end);
  }

  static void add_field(ProtoType& type, std::string_view description) {
    ProtoField field;
    std::int32_t number = 0;
    std::int32_t kind = 0;
    for (ProtoCursor part(description); part.next();) {
      if (part.is(1)) field.name = part.bytes();
      if (part.is(3)) number = part.integer();
      if (part.is(4)) field.is_required = part.integer() == 2;
      if (part.is(4)) field.is_repeated = part.integer() == 3;
      if (part.is(5)) kind = part.integer();
      if (part.is(6)) field.type_name = part.bytes();
      if (part.is(9)) field.oneof = part.integer();
    }
    if (kind < 1 || kind > std::ssize(kProtoKinds)) refuse_malformed_descriptor();
    field.kind = kProtoKinds[static_cast<std::size_t>(kind - 1)];
    type.fields[number] = field;
    type.names[type.numbers[field.name] = number] = field.name;
  }

  void add_message(const std::string& scope, std::string_view description, int depth) {
    constexpr int kMaxNesting = 100;
    if (depth > kMaxNesting) refuse_malformed_descriptor();
    auto& [name, type] = add(scope, description);
    for (ProtoCursor part(description); part.next();) {
      if (part.is(2)) add_field(type, part.bytes());
      if (part.is(3)) add_message(name, part.bytes(), depth + 1);
      if (part.is(4)) add_enum(name, part.bytes());
      if (part.is(9)) add_range(type, part.bytes(), 0);
    }
  }

  void add_enum(const std::string& scope, std::string_view description) {
    ProtoType& type = add(scope, description).second;
    for (ProtoCursor part(description); part.next();) {
      if (part.is(4)) add_range(type, part.bytes(), 1);
      if (!part.is(2)) continue;
      const std::string_view name = ProtoCursor::find(part.bytes(), 1).bytes();
      type.names[type.numbers[name] = ProtoCursor::find(part.bytes(), 2).integer()] = name;
    }
  }

  std::map<std::string, ProtoType, std::less<>> types_;
};

// The rules ---------------------------------------------------------------------------------------

bool can_share_a_number(const ProtoField& left, const ProtoField& right) {
  const auto [low, high] = std::minmax(left.kind.family, right.kind.family);
  const bool is_delimited = low >= ProtoFamily::string;
  // Repeated numbers may be packed, which a reader of one number cannot parse.
  if (left.is_repeated != right.is_repeated && low < ProtoFamily::group) return false;
  return low == high || (is_delimited && (low == ProtoFamily::bytes || high == ProtoFamily::bytes));
}

std::string declaration_of(const ProtoField& field) {
  return join(field.is_repeated ? "repeated " : "", field.kind.name, ' ', in_quotes(field.name));
}

class ProtoComparison {
 public:
  ProtoComparison(std::string_view left, std::string_view right) : left_(left), right_(right) {}

  void compare(const std::string& dotted_name) {
    if (!add_pair(dotted_name, dotted_name)) refuse_malformed_descriptor();
    while (!pairs_.empty()) {
      const auto [left, right] = pairs_.take();
      pairs_.spend(1 + left->numbers.size() + right->numbers.size());
      compare_fields(*left, *right);
      compare_numbers(*left, *right);
      require_required(*left, *right);
      require_required(*right, *left);
      compare_oneofs(*left, *right);
      compare_oneofs(*right, *left);
    }
  }

 private:
  template <class... Parts>
  [[noreturn]] static void refuse(const ProtoType& type, const Parts&... parts) {
    throw DescriptorConflict{join("in ", in_quotes(type.name), ", ", parts...)};
  }

  /// False if either is missing, as a well-known type may be.
  bool add_pair(std::string_view left_name, std::string_view right_name) {
    const ProtoType* const left = left_.find(left_name);
    const ProtoType* const right = right_.find(right_name);
    if (left != nullptr && right != nullptr) pairs_.add(left, right);
    return left != nullptr && right != nullptr;
  }

  void compare_fields(const ProtoType& left, const ProtoType& right) {
    for (const auto& [number, field] : left.fields) {
      const auto other = right.fields.find(number);
      if (other == right.fields.end()) continue;
      if (!can_share_a_number(field, other->second)) {
        refuse(left, "field ", number, " is ", declaration_of(field), " in one version and ",
               declaration_of(other->second), " in the other");
      }
      add_pair(field.type_name, other->second.type_name);
    }
  }

  /// Whether `type` has set a number of `former` aside: reserved it, or given it a new name.
  bool retires(const ProtoType& type, const ProtoType& former, std::int32_t number) {
    pairs_.spend(type.reserved.size());
    const auto holder = type.names.find(number);
    if (holder != type.names.end()) return !former.numbers.contains(holder->second);
    return std::ranges::any_of(type.reserved, [&](const auto& range) {
      return range.first <= number && number < range.second;
    });
  }

  void compare_numbers(const ProtoType& left, const ProtoType& right) {
    for (const auto& [name, number] : left.numbers) {
      const auto other = right.numbers.find(name);
      if (other == right.numbers.end() || other->second == number) continue;
      if (retires(right, left, number) || retires(left, right, other->second)) continue;
      refuse(left, in_quotes(name), " has the number ", number, " in one version and ",
             other->second, " in the other");
    }
  }

  static void require_required(const ProtoType& type, const ProtoType& other) {
    for (const auto& [number, field] : type.fields) {
      if (!field.is_required || other.fields.contains(number)) continue;
      refuse(type, in_quotes(field.name), " is required in one version, and absent from the other");
    }
  }

  /// A reader keeps one field of a oneof, so a writer must not be free to set two.
  static void compare_oneofs(const ProtoType& type, const ProtoType& other) {
    std::map<std::int32_t, const ProtoField*> first_members;
    for (const auto& [number, field] : type.fields) {
      const auto there = other.fields.find(number);
      if (field.oneof < 0 || there == other.fields.end()) continue;
      const auto [first, is_first] = first_members.emplace(field.oneof, &there->second);
      if (is_first || (there->second.oneof >= 0 && there->second.oneof == first->second->oneof)) {
        continue;
      }
      refuse(type, in_quotes(first->second->name), " and ", in_quotes(field.name),
             " share a oneof in only one version");
    }
  }

  ProtoTypes left_;
  ProtoTypes right_;
  TypePairs<const ProtoType*> pairs_;
};

}  // namespace

std::string protobuf_conflict(std::string_view type, std::string_view left,
                              std::string_view right) try {
  ProtoComparison(left, right).compare(join('.', type));
  return "";
} catch (const DescriptorConflict& conflict) {
  return conflict.reason;
}

}  // namespace latchbus::detail
