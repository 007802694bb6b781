#include "context/context.hpp"

#include "data/remembered_types.hpp"

namespace latchbus::detail {
namespace {

/// In this order, so that a fork locks from the upper layer down, whatever the order of linking.
[[maybe_unused]] const auto& lock_files_first = ProcessList<LockFile>::instance();
[[maybe_unused]] const auto& early_contexts = ProcessList<Context>::instance();

}  // namespace

Context::Context(std::string_view name, const BusOptions& options, Maintenance& maintainer)
    : cache(BusAddress(name, options.directory),
            {options.capacity_bytes, options.preallocate_bytes, options.group, options.lock_timeout,
             options.create},
            options.node, channels.queued_values, channels.subscribers, channels.announcer),
      channels(cache),
      store(cache.segment, self(), options.lock_timeout),
      maintenance(maintainer),
      list_(ProcessList<Context>::instance()),
      lock_timeout_(options.lock_timeout),
      has_threads_(options.housekeeping_thread),
      locks_memory_(options.lock_memory) {
  const auto no_forks = list_.lock();
  list_.members().push_back(this);
}

Context::~Context() {
  cache.types.remember_all();
  const auto no_forks = list_.lock();
  std::erase(list_.members(), this);
}

void Context::withdraw_all_removed() {
  ProcessList<Context>& list = ProcessList<Context>::instance();
  const auto no_forks = list.lock();
  for (Context* bus : list.members()) {
    bus->cache.segment.notice_deletion();
    if (bus->header().status.load() != BusStatus::open) bus->store.withdraw();
  }
}

std::optional<Schema> Context::find_schema(TypeTag tag) {
  ProcessList<Context>& list = ProcessList<Context>::instance();
  const auto no_forks = list.lock();
  for (const Context* bus : list.members()) {
    if (const TypeId id = bus->cache.types.find(tag)) return bus->cache.types.schema(id);
  }
  const std::string_view text = remembered_type(tag).text;
  return text.empty() ? std::nullopt : std::optional(decode_schema(text));
}

}  // namespace latchbus::detail
