#include "keys/type_table.hpp"

#include "base/messages.hpp"
#include "data/remembered_types.hpp"

namespace latchbus::detail {

TypeId TypeTable::find(TypeTag wanted) const noexcept {
  for (auto id = static_cast<TypeId>(segment_.header().type_count.load()); id != 0; --id) {
    if (tag(id) == wanted) return id;
  }
  return 0;
}

Description TypeTable::description(TypeId id) const noexcept {
  const TypeSlot& slot = segment_.header().types[id];
  const Ref block = slot.schema.load();
  const std::size_t size = slot.schema_bytes.load();
  if (id == 0 || !segment_.contains(block, sizeof(BlockHeader) + size)) return {tag(id)};
  const BlockHeader* const header = segment_.at<BlockHeader>(block);
  return {tag(id), header->alias.load(), {reinterpret_cast<const char*>(header + 1), size}};
}

bool TypeTable::holds(TypeId id, const TypeInfo& wanted) const noexcept {
  if (wanted.is_known_as(tag(id))) return true;
  Description found = description(id);
  found.alias = 0;  // The bus has it only once some program has given it, so reads do not count it.
  if (!agree(found, description_of(wanted))) return false;
  wanted.note_known_as(found.tag);
  return true;
}

Schema TypeTable::schema(TypeId id) const { return decode_schema(description(id).text); }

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
  const std::string& text = type.text;
  const Block block = heap_.allocate(sizeof(BlockHeader) + text.size());
  if (!block) return 0;
  auto* const start = segment_.at<BlockHeader>(block.ref());
  start->alias.store(type.alias);
  text.copy(reinterpret_cast<char*>(start + 1), text.size());

  TypeSlot& slot = header.types[id];
  slot.tag.store(type.tag);
  slot.schema_bytes.store(static_cast<std::uint32_t>(text.size()));
  setup_.replace(slot.schema, block);
  header.type_count.store(id);  // Dying before this line leaves the slot for the next type.
  return id;
}

void TypeTable::add_alias(TypeId id, const TypeInfo& type) const noexcept {
  if (type.alias == 0 || description(id).text.empty()) return;
  segment_.at<BlockHeader>(segment_.header().types[id].schema.load())->alias.store(type.alias);
}

void TypeTable::remember_all() const noexcept {
  const auto count = std::min<std::size_t>(segment_.header().type_count.load(), kMaxTypes);
  for (auto id = static_cast<TypeId>(count); id != 0; --id)
    remember_type(tag(id), description(id).text);
}

}  // namespace latchbus::detail
