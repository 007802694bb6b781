#include "keys/type_table.hpp"

#include <algorithm>

#include "base/messages.hpp"
#include "data/compatibility.hpp"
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
  if (wanted.schema.evolves && planned_conversion(tag(id), wanted.tag) != nullptr) return false;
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

std::string TypeTable::conflict(TypeId left, TypeId right) const {
  return left != 0 && right != 0 ? version_conflict(schema(left), schema(right)) : "";
}

bool TypeTable::are_versions(TypeId left, TypeId right) const noexcept {
  const auto [earlier, later] = std::minmax(left, right);
  const std::string_view text = description(later).text;
  const std::size_t place = text.size() + earlier / 8;
  const Ref block = segment_.header().types[later].schema.load();
  if (text.empty() || !segment_.contains(block, sizeof(BlockHeader) + place + 1)) return false;
  return (reinterpret_cast<const std::uint8_t*>(text.data())[place] >> (earlier % 8) & 1) != 0;
}

std::vector<TypeId> TypeTable::versions_of(const TypeInfo& type) const {
  std::vector<TypeId> versions;
  const auto count = std::min<std::size_t>(segment_.header().type_count.load(), kMaxTypes);
  for (auto id = static_cast<TypeId>(count); id != 0; --id) {
    if (may_be_versions(description(id).text, type) && can_share_key(schema(id), type.schema)) {
      versions.push_back(id);
    }
  }
  return versions;
}

TypeId TypeTable::add(const TypeInfo& type) const {
  if (const TypeId known = find(type.tag)) return known;
  Header& header = segment_.header();
  const auto id = static_cast<TypeId>(header.type_count.load() + 1);
  if (id > kMaxTypes) {
    fail(Errc::limit, "bus ", in_quotes(segment_.name()), " has reached its limit of ", kMaxTypes,
         " types. Publish ", type.schema.name, " as bytes, or on another bus");
  }
  std::string body = type.text + std::string(id / 8 + 1, '\0');
  for (const TypeId version : versions_of(type)) {
    char& bits = body[type.text.size() + version / 8];
    bits = static_cast<char>(bits | 1 << (version % 8));
  }
  const Block block = heap_.allocate(sizeof(BlockHeader) + body.size());
  if (!block) return 0;
  auto* const start = segment_.at<BlockHeader>(block.ref());
  start->alias.store(type.alias);
  body.copy(reinterpret_cast<char*>(start + 1), body.size());

  TypeSlot& slot = header.types[id];
  slot.tag.store(type.tag);
  slot.schema_bytes.store(static_cast<std::uint32_t>(type.text.size()));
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
