#include "types.hpp"

#include <algorithm>
#include <cstring>
#include <vector>

#include "base/messages.hpp"
#include "handles.hpp"
#include "read/conversion.hpp"
#include "report.hpp"

namespace latchbus::c {
namespace {

using detail::fail;
using detail::in_quotes;

Field field_from(const latchbus_field& field, std::size_t depth) {
  constexpr std::size_t kSurelyACycle = 64;
  Field result{std::string(text_of(field.name, "a field's name")),
               static_cast<FieldKind>(field.kind),
               field.offset,
               field.size,
               field.count,
               {}};
  if (depth == kSurelyACycle) {
    fail(Errc::invalid_argument, "in a schema, ", in_quotes(result.name), " contains itself");
  }
  for (const latchbus_field& member : span_of(field.fields, field.field_count, "fields")) {
    if (member.kind == LATCHBUS_DIMENSION) {
      result.dimensions.push_back(member.count);
    } else if (member.kind == LATCHBUS_ENUMERATOR) {
      result.enumerators.push_back({std::string(text_of(member.name, "an enumerator's name")),
                                    static_cast<std::int64_t>(member.offset)});
    } else if (member.kind == LATCHBUS_UNIT) {
      result.unit = text_of(member.name, "a unit");
    } else if (member.kind == LATCHBUS_EVOLVING) {
      // A struct's members serve for other structs that hold it too, and there it is no whole type.
      result.evolves = depth == 0;
    } else if (member.kind == LATCHBUS_ENCODING) {
      result.encoding.name = text_of(member.name, "an encoding");
    } else if (member.kind == LATCHBUS_DESCRIPTOR_FORMAT) {
      result.encoding.descriptor_format = text_of(member.name, "a descriptor's format");
    } else if (member.kind == LATCHBUS_DESCRIPTOR) {
      const std::span<const char> bytes = span_of(member.name, member.size, "a descriptor");
      result.encoding.descriptor.assign(bytes.begin(), bytes.end());
    } else {
      result.fields.push_back(field_from(member, depth + 1));
    }
  }
  return result;
}

latchbus_field field_for(Report& report, const Field& field) {
  std::vector<latchbus_field> entries;
  entries.reserve(field.fields.size());
  const auto add_detail = [&](latchbus_field_kind kind, std::string_view name, std::int64_t value,
                              std::size_t count) {
    entries.push_back(
        {report.text(name), kind, static_cast<std::size_t>(value), 0, count, nullptr, 0});
  };
  for (const Field& member : field.fields) entries.push_back(field_for(report, member));
  for (const std::size_t extent : field.dimensions) add_detail(LATCHBUS_DIMENSION, "", 0, extent);
  for (const auto& [name, value] : field.enumerators)
    add_detail(LATCHBUS_ENUMERATOR, name, value, 0);
  if (!field.unit.empty()) add_detail(LATCHBUS_UNIT, field.unit, 0, 0);
  if (field.evolves) add_detail(LATCHBUS_EVOLVING, "", 0, 0);
  if (field.kind == FieldKind::encoded) {
    add_detail(LATCHBUS_ENCODING, field.encoding.name, 0, 0);
    add_detail(LATCHBUS_DESCRIPTOR_FORMAT, field.encoding.descriptor_format, 0, 0);
    add_detail(LATCHBUS_DESCRIPTOR, field.encoding.descriptor, 0, 0);
    entries.back().size = field.encoding.descriptor.size();
  }
  return {.name = report.text(field.name),
          .kind = static_cast<latchbus_field_kind>(field.kind),
          .offset = field.offset,
          .size = field.size,
          .count = field.count,
          .fields = report.array(entries, [](const latchbus_field& entry) { return entry; }),
          .field_count = entries.size()};
}

}  // namespace

latchbus_schema schema_for(Report& report, const Schema& schema) {
  return field_for(report, schema);
}

Schema schema_from(const latchbus_schema* schema) {
  Schema result = field_from(given(schema, "schema"), 0);
  validate_schema(result);
  return result;
}

const latchbus_schema* schema_for(const Schema& schema) { return report_of(schema, field_for); }

}  // namespace latchbus::c

using namespace latchbus;
using namespace latchbus::c;

latchbus_status latchbus_validate_schema(const latchbus_schema* schema) {
  return call([&] { schema_from(schema); });
}

latchbus_status latchbus_schema_of(const latchbus_bus* bus, const latchbus_value* value,
                                   const latchbus_schema** schema) {
  return create(schema, [&] {
    const std::optional<Schema> found = bus_of(bus).schema(value_of(value));
    if (!found) return static_cast<const latchbus_schema*>(nullptr);
    // A tensor's details are the names of its element types, which filters need.
    return schema_for(found->kind == FieldKind::tensor ? *found : without_details(*found));
  });
}

latchbus_status latchbus_detailed_schema_of(const latchbus_bus* bus, const latchbus_value* value,
                                            const latchbus_schema** schema) {
  return create(schema, [&] {
    const std::optional<Schema> found = bus_of(bus).schema(value_of(value));
    return found ? schema_for(*found) : nullptr;
  });
}

latchbus_status latchbus_value_as(const latchbus_value* value, const latchbus_schema* schema,
                                  void* into, size_t size) {
  return call([&] {
    const Value content = value_of(value);
    const detail::TypeInfo type(schema_from(schema));
    const bool converts = detail::conversion_for(summarise(content), type) != nullptr;
    if (const std::size_t needed = converts ? schema->size : content.size(); size != needed) {
      detail::fail(Errc::invalid_argument, "a ", schema->name, " takes ", needed,
                   " bytes, and the place for it has ", size);
    }
    // In a copy, so that a value that is refused leaves the defaults as they were.
    std::byte* const place = &given(static_cast<std::byte*>(into), "into");
    std::vector<std::byte> copy(size);
    if (converts) std::copy_n(place, size, copy.begin());
    detail::convert(summarise(content), content.bytes(), type, copy);
    std::ranges::copy(copy, place);
  });
}

latchbus_status latchbus_value_as_unchecked(const latchbus_value* value, void* into, size_t size) {
  return call([&] {
    const Value content = value_of(value);
    if (size != content.size()) {
      detail::fail(Errc::type_mismatch, "version ", content.seq(), " of ",
                   detail::in_quotes(content.key()), " has ", content.size(), " bytes, not ", size);
    }
    std::memcpy(&given(static_cast<std::byte*>(into), "into"), content.bytes().data(), size);
  });
}
