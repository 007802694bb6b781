#include "data/schema_codec.hpp"

#include <algorithm>
#include <charconv>
#include <exception>

#include "base/hash.hpp"
#include "base/messages.hpp"
#include "data/compatibility.hpp"

namespace latchbus::detail {
namespace {

constexpr char kDimensionMark = 'd';
constexpr char kEnumeratorMark = 'e';
constexpr char kUnitMark = 'u';
constexpr char kEvolvesMark = 'v';
constexpr char kEncodingMark = 'c';
constexpr char kFormatMark = 'f';
constexpr char kDescriptorMark = 'b';

/// Well past what `validate_schema` allows, and well within a stack.
constexpr std::size_t kMaxDecodedDepth = 256;

/// Takes a text apart from its front. Past a fault it gives zeroes and empty texts.
class SchemaText {
 public:
  explicit SchemaText(std::string_view text) noexcept : rest_(text) {}

  [[nodiscard]] bool is_empty() const noexcept { return rest_.empty(); }
  [[nodiscard]] bool is_malformed() const noexcept { return malformed_; }

  template <class Number = std::size_t>
  Number number() noexcept {
    Number value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    skip(error == std::errc() ? static_cast<std::size_t>(end - rest_.data()) : rest_.size());
    return value;
  }

  std::string_view rest_of_line() noexcept {
    const std::string_view line = rest_.substr(0, rest_.find('\n'));
    skip(line.size());
    return line;
  }

  /// All the lines at the front that start with this mark.
  std::string_view lines_marked(char mark) noexcept {
    const std::string_view start = rest_;
    while (rest_.starts_with(mark)) rest_of_line();
    return start.substr(0, start.size() - rest_.size());
  }

  /// If the next line has this mark: the bytes that follow it, whose number it gives.
  std::string_view bytes_marked(char mark) noexcept {
    if (!rest_.starts_with(mark)) return {};
    skip(1);
    const std::size_t size = number();
    const std::string_view bytes = rest_.substr(0, size);
    skip(bytes.size());
    return bytes;
  }

  /// Steps over a line's mark, if a line is left.
  bool next_line() noexcept {
    if (rest_.empty()) return false;
    skip(1);
    return true;
  }

 private:
  /// And the space or newline that follows.
  void skip(std::size_t size) noexcept {
    malformed_ = malformed_ || size >= rest_.size();
    rest_.remove_prefix(std::min(size + 1, rest_.size()));
  }

  std::string_view rest_;
  bool malformed_ = false;
};

/// One field's lines, without its members'.
struct FieldLines {
  explicit FieldLines(SchemaText& text) noexcept
      : kind(text.number()),
        offset(text.number()),
        size(text.number()),
        count(text.number()),
        members(text.number()),
        name(text.rest_of_line()),
        dimensions(text.lines_marked(kDimensionMark)),
        enumerators(text.lines_marked(kEnumeratorMark)),
        unit(text.lines_marked(kUnitMark)),
        evolves(!text.lines_marked(kEvolvesMark).empty()),
        encoding(text.lines_marked(kEncodingMark)),
        format(text.lines_marked(kFormatMark)),
        descriptor(text.bytes_marked(kDescriptorMark)) {}

  [[nodiscard]] bool is(FieldKind wanted) const noexcept {
    return kind == static_cast<std::size_t>(wanted);
  }

  std::size_t kind;
  std::size_t offset;
  std::size_t size;
  std::size_t count;
  std::size_t members;
  std::string_view name;
  std::string_view dimensions;
  std::string_view enumerators;
  std::string_view unit;
  bool evolves;
  std::string_view encoding;
  std::string_view format;
  std::string_view descriptor;
};

FieldLines first_lines_of(SchemaText text) noexcept { return FieldLines(text); }

/// What a marked line says, or nothing if there is no line.
std::string word_in(SchemaText line) {
  return std::string(line.next_line() ? line.rest_of_line() : "");
}

Field read_field(SchemaText& text, std::size_t depth) {
  const FieldLines lines(text);
  if (text.is_malformed() || lines.kind > static_cast<std::size_t>(FieldKind::encoded) ||
      depth > kMaxDecodedDepth) {
    fail(Errc::damaged, "a type's description in the bus is malformed");
  }
  Field field{std::string(lines.name),
              static_cast<FieldKind>(lines.kind),
              lines.offset,
              lines.size,
              lines.count,
              {}};
  for (SchemaText each(lines.dimensions); each.next_line();) {
    field.dimensions.push_back(each.number());
  }
  for (SchemaText each(lines.enumerators); each.next_line();) {
    const auto value = each.number<std::int64_t>();
    field.enumerators.push_back({std::string(each.rest_of_line()), value});
  }
  field.unit = word_in(SchemaText(lines.unit));
  field.evolves = lines.evolves;
  field.encoding = {word_in(SchemaText(lines.encoding)), word_in(SchemaText(lines.format)),
                    std::string(lines.descriptor)};
  while (field.fields.size() < lines.members) field.fields.push_back(read_field(text, depth + 1));
  return field;
}

/// Either may have enumerators that the other lacks, but a name that both have keeps its number,
/// and a number that both have keeps a name.
bool enumerators_agree(std::string_view left, std::string_view right) noexcept {
  if (left == right) return true;
  for (SchemaText ours(left); ours.next_line();) {
    const auto value = ours.number<std::int64_t>();
    const std::string_view name = ours.rest_of_line();
    bool has_name = false;
    bool has_value = false;
    for (SchemaText theirs(right); theirs.next_line();) {
      const bool same_value = theirs.number<std::int64_t>() == value;
      const bool same_name = theirs.rest_of_line() == name;
      if (same_name && !same_value) return false;
      has_name = has_name || same_name;
      has_value = has_value || same_value;
    }
    if (has_value && !has_name) return false;
  }
  return true;
}

void skip_members(SchemaText& text, std::size_t members) noexcept {
  while (members != 0 && !text.is_malformed()) members += FieldLines(text).members - 1;
}

/// Both texts list their fields depth first, so they stay in step for as long as they agree.
bool texts_agree(SchemaText left, SchemaText right) noexcept {
  const auto detail_agrees = [](std::string_view one, std::string_view other) {
    return one.empty() || other.empty() || one == other;
  };
  for (bool is_whole_type = true; !left.is_empty() || !right.is_empty(); is_whole_type = false) {
    const FieldLines ours(left);
    const FieldLines theirs(right);
    if (left.is_malformed() || right.is_malformed() || ours.offset != theirs.offset ||
        (ours.name != theirs.name && !is_whole_type) ||
        ours.size * ours.count != theirs.size * theirs.count) {
      return false;
    }
    if (ours.is(FieldKind::opaque) || theirs.is(FieldKind::opaque)) {
      skip_members(left, ours.members);
      skip_members(right, theirs.members);
    } else if (ours.kind != theirs.kind || ours.size != theirs.size ||
               ours.members != theirs.members ||
               !detail_agrees(ours.dimensions, theirs.dimensions) ||
               !detail_agrees(ours.unit, theirs.unit) ||
               !enumerators_agree(ours.enumerators, theirs.enumerators) ||
               !enumerators_agree(theirs.enumerators, ours.enumerators)) {
      return false;
    }
  }
  return true;
}

/// For encoded types whose tags show one name and one encoding.
bool descriptors_agree(std::string_view left, std::string_view right) noexcept try {
  const Schema ours = decode_schema(left);
  const Schema theirs = decode_schema(right);
  return ours.name == theirs.name && ours.encoding.name == theirs.encoding.name &&
         descriptor_conflict(ours, theirs).empty();
} catch (const std::exception&) {
  return false;
}

std::string enumerator_lines(const Field& field) {
  std::string text;
  for (const auto& [name, value] : field.enumerators) {
    text += join(kEnumeratorMark, ' ', value, ' ', name, '\n');
  }
  return text;
}

std::uint32_t half_tag(const std::string& text) {
  return static_cast<std::uint32_t>(hash_of_text(text) >> 32 | 1);
}

std::uint32_t name_tag(std::string_view name, const Schema& schema) {
  if (has_fixed_size(schema)) return half_tag(join(name, ' ', schema.size * schema.count));
  return half_tag(join(name, '\n', static_cast<int>(schema.kind), ' ', schema.encoding.name));
}

TypeTag tag_by_text(const Schema& schema, const std::string& text) {
  const bool is_one_line = text.find('\n') + 1 == text.size();
  return TypeTag{name_tag(schema.name, schema)} << 32 | (is_one_line ? 0 : half_tag(text));
}

}  // namespace

std::string encode_schema(const Schema& schema) {
  std::string text = join(static_cast<int>(schema.kind), ' ', schema.offset, ' ', schema.size, ' ',
                          schema.count, ' ', schema.fields.size(), ' ', schema.name, '\n');
  for (const std::size_t extent : schema.dimensions) {
    text += join(kDimensionMark, ' ', extent, '\n');
  }
  text += enumerator_lines(schema);
  const auto add_word = [&](char mark, std::string_view word) {
    if (!word.empty()) text += join(mark, ' ', word, '\n');
  };
  add_word(kUnitMark, schema.unit);
  add_word(kEvolvesMark, schema.evolves ? "evolves" : "");
  add_word(kEncodingMark, schema.encoding.name);
  add_word(kFormatMark, schema.encoding.descriptor_format);
  if (const std::string& descriptor = schema.encoding.descriptor; !descriptor.empty()) {
    text.append(join(kDescriptorMark, ' ', descriptor.size(), '\n')).append(descriptor) += '\n';
  }
  for (const Field& field : schema.fields) text += encode_schema(field);
  return text;
}

Schema decode_schema(std::string_view text) {
  SchemaText lines(text);
  return read_field(lines, 0);
}

TypeTag tag_of(const Schema& schema) { return tag_by_text(schema, encode_schema(schema)); }

TypeInfo::TypeInfo(Schema described, std::string_view spelling)
    : schema(std::move(described)),
      text(encode_schema(schema)),
      tag(tag_by_text(schema, text)),
      alias(spelling.empty() || spelling == schema.name ? 0 : name_tag(spelling, schema)) {}

bool TypeInfo::is_known_as(TypeTag other) const noexcept {
  return other == tag || (other != 0 && std::find(other_tags_.begin(), other_tags_.end(), other) !=
                                            other_tags_.end());
}

void TypeInfo::note_known_as(TypeTag other) const noexcept {
  std::find(other_tags_.begin(), other_tags_.end() - 1, TypeTag{0})->store(other);
}

bool agree(const Description& left, const Description& right) noexcept {
  if (left.tag == right.tag) return true;
  if (left.tag == 0 || right.tag == 0) return false;
  const TypeTag left_name = left.tag >> 32;
  const TypeTag right_name = right.tag >> 32;
  if (left_name != right_name && left_name != right.alias && left.alias != right_name) return false;
  const auto has_only_a_name = [](TypeTag tag) { return static_cast<std::uint32_t>(tag) == 0; };
  if (has_only_a_name(left.tag) || has_only_a_name(right.tag)) return true;
  if (left.text.empty()) return false;
  return first_lines_of(SchemaText(left.text)).is(FieldKind::encoded)
             ? descriptors_agree(left.text, right.text)
             : texts_agree(SchemaText(left.text), SchemaText(right.text));
}

bool may_be_versions(std::string_view text, const TypeInfo& type) noexcept {
  const Schema& schema = type.schema;
  // Most are ruled out unparsed, since each new type is compared with all that a bus has.
  if (!text.substr(0, text.find('\n')).ends_with(schema.name)) return false;
  const FieldLines other = first_lines_of(SchemaText(text));
  return other.name == schema.name &&
         (other.evolves || schema.evolves || schema.kind == FieldKind::encoded);
}

bool meanings_agree(const Field& left, const Field& right) {
  const std::string ours = enumerator_lines(left);
  const std::string theirs = enumerator_lines(right);
  return (left.unit.empty() || right.unit.empty() || left.unit == right.unit) &&
         enumerators_agree(ours, theirs) && enumerators_agree(theirs, ours);
}

}  // namespace latchbus::detail
