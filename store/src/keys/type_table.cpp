#include "keys/type_table.hpp"

#include "base/messages.hpp"
#include "data/schema_codec.hpp"

namespace latchbus::detail {

TypeId TypeTable::find(TypeTag wanted) const noexcept {
  for (auto id = static_cast<TypeId>(segment_.header().type_count.load()); id != 0; --id) {
    if (tag(id) == wanted) return id;
  }
  return 0;
}

Schema TypeTable::schema(TypeId id) const {
  const TypeSlot& slot = segment_.header().types[id];
  return decode_schema({segment_.at<char>(slot.schema.load()), slot.schema_bytes.load()});
}

std::string TypeTable::describe(TypeId id) const {
  return id != 0 ? summary_of(schema(id)) : "untyped bytes";
}

TypeId TypeTable::add(const TypeInfo& type) const {
  if (const TypeId known = find(type.tag)) return known;
  Header& header = segment_.header();
  const auto id = static_cast<TypeId>(header.type_count.load() + 1);
  if (id > kMaxTypes) {
    fail(Errc::limit, "bus ", in_quotes(segment_.name()), " has reached its limit of ", kMaxTypes,
         " types. Publish ", type.schema.name, " as bytes, or on another bus");
  }
  const std::string text = encode_schema(type.schema);
  const Block block = heap_.allocate(text.size());
  if (!block) return 0;
  std::memcpy(segment_.at<char>(block.ref()), text.data(), text.size());

  TypeSlot& slot = header.types[id];
  slot.tag.store(type.tag);
  slot.schema_bytes.store(static_cast<std::uint32_t>(text.size()));
  setup_.replace(slot.schema, block);
  header.type_count.store(id);  // Dying before this line leaves the slot for the next type.
  return id;
}

}  // namespace latchbus::detail
