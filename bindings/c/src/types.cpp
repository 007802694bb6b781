#include "types.hpp"

#include <cstring>

#include "base/messages.hpp"
#include "context/context.hpp"
#include "data/schema_codec.hpp"
#include "handles.hpp"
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
    result.fields.push_back(field_from(member, depth + 1));
  }
  return result;
}

latchbus_field field_for(Report& report, const Field& field) {
  const auto member_for = [&](const Field& member) { return field_for(report, member); };
  return {.name = report.text(field.name),
          .kind = static_cast<latchbus_field_kind>(field.kind),
          .offset = field.offset,
          .size = field.size,
          .count = field.count,
          .fields = report.array(field.fields, member_for),
          .field_count = field.fields.size()};
}

}  // namespace

Schema schema_from(const latchbus_schema* schema) {
  Schema result = field_from(given(schema, "schema"), 0);
  validate_schema(result);
  return result;
}

void require_type(const Value& value, const detail::TypeInfo& wanted) {
  const detail::TypeTag tag = value.type_tag();
  if (value.size() == wanted.schema.size * wanted.schema.count &&
      (tag == 0 || detail::same_type(tag, wanted.tag))) {
    return;
  }
  const std::optional<Schema> actual = detail::Context::find_schema(tag);
  fail(Errc::type_mismatch, "version ", value.seq(), " of ", in_quotes(value.key()), " is ",
       actual ? detail::summary_of(*actual) : detail::in_units(value.size()), ", not ",
       detail::summary_of(wanted.schema));
}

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
    return found ? report_of(*found, field_for) : nullptr;
  });
}

latchbus_status latchbus_value_as(const latchbus_value* value, const latchbus_schema* schema,
                                  void* into, size_t size) {
  return call([&] {
    const Value& content = value_of(value);
    require_type(content, detail::TypeInfo(schema_from(schema)));
    if (size != content.size()) {
      detail::fail(Errc::invalid_argument, "a ", schema->name, " takes ", content.size(),
                   " bytes, and the place for it has ", size);
    }
    std::memcpy(&given(static_cast<std::byte*>(into), "into"), content.bytes().data(), size);
  });
}
