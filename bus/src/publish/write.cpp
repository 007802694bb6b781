#include "publish/write.hpp"

#include "channel/publisher_filter.hpp"

namespace latchbus::detail {

Status resolve(Context& bus, Target& target, bool create) noexcept {
  target.key = bus.cache.index.find(target.name);
  if (target.key) return Status::done;
  if (!create) return Status::unmet;

  const SetupScope setup(bus.cache);
  if (!setup) return Status(Status::setup_locked, setup.blocker());
  // Only making keys takes more memory for them, so this is where dropping must keep pace.
  bus.maintenance.drop_some_erased_keys();
  target.key = bus.cache.index.find(target.name);
  if (!target.key) target.key = bus.cache.keys.make(target.name);
  return target.key ? Status::done : Status::no_room;
}

Status copy_into_draft(Context& bus, Draft& draft, TypeId type,
                       std::span<const std::byte> bytes) noexcept {
  Block block;
  const Status taken = allocate_value(bus, draft.recycler, bytes.size(), kAnyFiller, block);
  if (!taken.ok()) return taken;
  bus.cache.segment.at<ValueHeader>(block.ref())->fill(bytes.data(), bytes.size(), hash_of(bytes));
  describe_bytes(bus, draft, type, bytes, block);
  return Status::done;
}

TypeId register_type(Context& bus, std::string_view key, const TypeInfo& type) {
  TypeId id = bus.cache.types.find(type.tag);
  if (id == 0) {
    in_setup(bus, {key}, [&] {
      id = bus.cache.types.find(type.tag);
      if (id == 0) {
        id = bus.cache.types.add(type);
        if (id != 0) compile_publisher_filters_for(bus.channels.subscribers, id);
      }
      return id != 0 ? Status::done : Status::no_room;
    });
  }
  bus.cache.types.add_alias(id, type);
  return id;
}

}  // namespace latchbus::detail
