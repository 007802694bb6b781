#include "publish/write.hpp"

#include "channel/publisher_filter.hpp"

namespace latchbus::detail {
namespace {

Status try_make(Context& bus, Target& target, Slice& slice) {
  const SetupScope setup(bus.cache);
  if (!setup) return Status(Status::setup_locked, setup.blocker());
  // Only making keys takes more memory for them, so this is where dropping must keep pace.
  bus.maintenance.drop_some_erased_keys(slice);
  target.key = bus.cache.index.find(target.name);
  if (!target.key) target.key = bus.cache.keys.make(target.name, slice);
  return target.key ? Status::done : Status::no_room;
}

}  // namespace

Status resolve(Context& bus, Target& target, bool create) noexcept {
  target.key = bus.cache.index.find(target.name);
  if (target.key) return Status::done;
  if (!create) return Status::unmet;

  return make_keys(bus, [&](Slice& slice) { return try_make(bus, target, slice); });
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
    std::uint32_t next_subscriber = 0;
    in_slices(bus, {key}, [&](Slice& slice) {
      if (id == 0) id = bus.cache.types.add(type);
      if (id == 0) return Status::no_room;
      return compile_publisher_filters_for(bus.channels.subscribers, id, next_subscriber, slice)
                 ? Status::done
                 : Status::unmet;
    });
  }
  bus.cache.types.add_alias(id, type);
  return id;
}

}  // namespace latchbus::detail
