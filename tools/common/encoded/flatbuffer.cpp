// Checks a binary schema, and turns it into a `FlatSchema`.
#include "common/encoded/flatbuffer.hpp"

#include <flatbuffers/reflection_generated.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>
#include <limits>

#include <latchbus/error.hpp>

#include "common/text.hpp"

namespace latchbus::tools {
namespace {

namespace fb = ::reflection;

void require_of_schema(bool holds, const std::string& name, const char* otherwise) {
  if (!holds) throw JsonError(quote(name) + ' ' + otherwise);
}

/// The verifier wants its bytes aligned.
class VerifiedSchema {
 public:
  explicit VerifiedSchema(std::string_view descriptor) : words_(descriptor.size() / 8 + 1) {
    descriptor.copy(reinterpret_cast<char*>(words_.data()), descriptor.size());
    flatbuffers::Verifier verifier(reinterpret_cast<const std::uint8_t*>(words_.data()),
                                   descriptor.size());
    if (fb::VerifySchemaBuffer(verifier)) schema_ = fb::GetSchema(words_.data());
  }

  /// Null if the bytes are no binary schema.
  [[nodiscard]] const fb::Schema* get() const { return schema_; }

 private:
  std::vector<std::uint64_t> words_;
  const fb::Schema* schema_ = nullptr;
};

/// The kind and size of a scalar. The size is 0 for any other type.
Field scalar_field(fb::BaseType type) {
  const auto of = [](FieldKind kind, std::size_t size) {
    Field field;
    field.name = "scalar";
    field.kind = kind;
    field.size = size;
    return field;
  };
  if (type == fb::UType) return of(FieldKind::unsigned_integer, 1);
  if (type == fb::Bool) return of(FieldKind::boolean, 1);
  if (type == fb::Float) return of(FieldKind::floating, sizeof(float));
  if (type == fb::Double) return of(FieldKind::floating, sizeof(double));
  if (type < fb::Byte || type > fb::ULong) return of(FieldKind::opaque, 0);
  const int rank = type - fb::Byte;  // They go Byte, UByte, Short, UShort and so on.
  return of(rank % 2 == 0 ? FieldKind::signed_integer : FieldKind::unsigned_integer,
            std::size_t{1} << (rank / 2));
}

std::string default_bytes_of(const fb::Field& field, const Field& scalar) {
  const auto bytes = [&](auto number) {
    return std::string(reinterpret_cast<const char*>(&number), scalar.size);
  };
  if (scalar.kind != FieldKind::floating) return bytes(field.default_integer());
  return scalar.size == sizeof(float) ? bytes(static_cast<float>(field.default_real()))
                                      : bytes(field.default_real());
}

/// A descriptor has `force_align` only if flatc was asked to keep such attributes. A vector of
/// bytes may hold another buffer, so it gets the alignment of any scalar.
std::size_t vector_alignment_of(const fb::Field& field, const FlatType& element) {
  std::size_t alignment = element.inline_size() == 1 ? sizeof(double) : element.alignment;
  if (field.attributes() == nullptr) return alignment;
  for (const fb::KeyValue* attribute : *field.attributes()) {
    if (attribute->key()->str() != "force_align" || attribute->value() == nullptr) continue;
    const std::string digits = attribute->value()->str();
    std::uint8_t forced = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), forced);
    if (std::has_single_bit(forced)) alignment = std::max<std::size_t>(alignment, forced);
  }
  return alignment;
}

class SchemaLoader {
 public:
  SchemaLoader(const fb::Schema& source, FlatSchema& target) : source_(source), target_(target) {}

  void load() {
    for (const fb::Object* object : *source_.objects()) {
      target_.tables.push_back(object->is_struct() ? FlatTable() : table_of(*object));
    }
    for (const fb::Enum* type : *source_.enums()) {
      auto& members = target_.unions.emplace_back();
      if (!type->is_union()) continue;
      for (const fb::EnumVal* member : *type->values()) {
        if (member->value() == 0) continue;
        const std::string name = name_of(*member);
        const fb::Type* const held = member->union_type();
        require_of_schema(
            held != nullptr && (held->base_type() == fb::Obj || held->base_type() == fb::String),
            name, "is a member of a union, but is no table, struct or string");
        members[static_cast<std::uint8_t>(member->value())] =
            type_of(name, held->base_type(), held->index());
      }
    }
  }

 private:
  /// Each use of a struct or an enumeration copies it, so a small descriptor could take any room.
  std::string name_of(const auto& part) {
    constexpr std::size_t kMaxBytes = std::size_t{64} << 20;
    spent_bytes_ += sizeof(FlatField) + part.name()->size();
    if (spent_bytes_ > kMaxBytes) throw JsonError("its types take over 64 MiB to describe");
    return part.name()->str();
  }

  static const auto& at(const auto* list, int index, const std::string& user) {
    require_of_schema(index >= 0 && static_cast<unsigned>(index) < list->size(), user,
                      "has a type that the schema lacks");
    return *list->Get(static_cast<unsigned>(index));
  }

  static std::vector<const fb::Field*> fields_by_id(const fb::Object& object) {
    std::vector<const fb::Field*> fields;
    for (const fb::Field* field : *object.fields()) fields.push_back(field);
    std::ranges::sort(fields, {}, &fb::Field::id);
    return fields;
  }

  Field fixed_of(const std::string& user, fb::BaseType base, int index, std::size_t depth) {
    Field field = scalar_field(base);
    if (base != fb::Obj) {
      if (index < 0) return field;
      for (const fb::EnumVal* value : *at(source_.enums(), index, user).values()) {
        field.enumerators.push_back({name_of(*value), value->value()});
      }
      return field;
    }
    const fb::Object& object = at(source_.objects(), index, user);
    require_of_schema(object.is_struct() && depth < kMaxFlatDepth, user,
                      "is in a struct, but is a table or is nested too deep");
    field.name = name_of(object);
    field.kind = FieldKind::structure;
    field.size = static_cast<std::uint16_t>(object.bytesize());
    for (const fb::Field* member : fields_by_id(object)) {
      const fb::Type& type = *member->type();
      const bool is_array = type.base_type() == fb::Array;
      const std::string name = name_of(*member);
      Field& added = field.fields.emplace_back(
          fixed_of(name, is_array ? type.element() : type.base_type(), type.index(), depth + 1));
      added.name = name;
      added.offset = member->offset();
      if (is_array) added.dimensions = {added.count = type.fixed_length()};
      if (member->key()) target_.struct_keys[field.name] = name;
    }
    return field;
  }

  FlatType type_of(const std::string& user, fb::BaseType base, int index) {
    const auto position = static_cast<std::size_t>(index);
    if (base == fb::String) return {.kind = FlatType::Kind::string};
    if (base == fb::Union) {
      require_of_schema(at(source_.enums(), index, user).is_union(), user, "is of no union");
      return {.kind = FlatType::Kind::union_member, .index = position};
    }
    if (base == fb::Obj && !at(source_.objects(), index, user).is_struct()) {
      return {.kind = FlatType::Kind::table, .index = position};
    }
    FlatType type{.fixed = fixed_of(user, base, index, 0)};
    try {
      validate_schema(type.fixed);
    } catch (const Error& error) {
      throw JsonError(quote(user) + " has a type that cannot be: " + error.what());
    }
    type.alignment = base == fb::Obj
                         ? static_cast<std::size_t>(at(source_.objects(), index, user).minalign())
                         : type.fixed.size;
    require_of_schema(std::has_single_bit(type.alignment) && type.fixed.size % type.alignment == 0,
                      user, "has an alignment that its size does not allow");
    return type;
  }

  FlatField field_of(const fb::Field& source) {
    const fb::Type& type = *source.type();
    FlatField field{.name = name_of(source),
                    .slot = source.offset(),
                    .is_vector = type.base_type() == fb::Vector,
                    .is_required = source.required(),
                    .is_key = source.key()};
    require_of_schema(field.slot == 4 + 2 * source.id(), field.name, "is not where its id says");
    field.type =
        type_of(field.name, field.is_vector ? type.element() : type.base_type(), type.index());
    if (field.is_vector) field.vector_alignment = vector_alignment_of(source, field.type);
    if (scalar_field(type.base_type()).size != 0 && !source.optional()) {
      field.default_bytes = default_bytes_of(source, field.type.fixed);
    }
    return field;
  }

  FlatTable table_of(const fb::Object& object) {
    FlatTable table;
    for (const fb::Field* source : fields_by_id(object)) {
      if (source->deprecated()) continue;
      FlatField field = field_of(*source);
      const FlatField* const before = table.fields.empty() ? nullptr : &table.fields.back();
      require_of_schema(before == nullptr || before->slot < field.slot, field.name,
                        "has the id of another field");
      require_of_schema(field.type.kind != FlatType::Kind::union_member ||
                            (before != nullptr && before->type.inline_size() == 1 &&
                             before->is_vector == field.is_vector),
                        field.name, "is a union with no field for its type");
      table.fields.push_back(std::move(field));
    }
    return table;
  }

  const fb::Schema& source_;
  FlatSchema& target_;
  std::size_t spent_bytes_ = 0;
};

class FlatbufferReflection final : public Reflection {
 public:
  FlatbufferReflection(const std::string& type, std::string_view descriptor)
      : schema_(type, descriptor) {}

  [[nodiscard]] std::string to_json(std::string_view bytes,
                                    const Selection& selection) const override {
    return flatbuffer_to_json(schema_, bytes, selection);
  }

  /// Without a schema for it, a field of a FlatBuffer cannot be moved to another.
  [[nodiscard]] std::string from_json(const Json& json,
                                      std::string_view /*former*/) const override {
    return flatbuffer_from_json(schema_, json);
  }

  [[nodiscard]] std::vector<std::string> field_names() const override {
    const std::vector<FlatField>& fields = schema_.tables[schema_.root].fields;
    std::vector<std::string> names(fields.size());
    std::ranges::transform(fields, names.begin(), &FlatField::name);
    return names;
  }

 private:
  FlatSchema schema_;
};

}  // namespace

FlatSchema::FlatSchema(const std::string& type, std::string_view descriptor) : name(type) {
  const VerifiedSchema verified(descriptor);
  const fb::Schema* const source = verified.get();
  if (source == nullptr) throw JsonError("it is no binary schema of FlatBuffers");
  const auto& objects = *source->objects();
  for (; root < objects.size(); ++root) {
    const fb::Object& object = *objects.Get(static_cast<unsigned>(root));
    if (!object.is_struct() && object.name()->string_view() == type) break;
  }
  if (root == objects.size()) throw JsonError("it has no table of that name");
  const flatbuffers::String* const identifier = source->file_ident();
  if (identifier != nullptr && identifier->size() == 4 && source->root_table() != nullptr &&
      source->root_table()->name()->string_view() == type && is_text(identifier->string_view())) {
    file_identifier = identifier->str();
  }
  SchemaLoader(*source, *this).load();
}

std::string flatbuffer_root_type(std::string_view descriptor) {
  const VerifiedSchema verified(descriptor);
  const fb::Object* const root = verified.get() != nullptr ? verified.get()->root_table() : nullptr;
  return root != nullptr ? root->name()->str() : "";
}

std::unique_ptr<Reflection> reflect_flatbuffer(const std::string& type,
                                               std::string_view descriptor) {
  return std::make_unique<FlatbufferReflection>(type, descriptor);
}

}  // namespace latchbus::tools
