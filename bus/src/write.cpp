#include "write.hpp"

#include "collector.hpp"
#include "screen.hpp"
#include "stream/appending.hpp"

namespace latchbus::detail {

Outcome resolve(Attachment& bus, Target& target, bool create) noexcept {
  target.key = bus.store.index.find(target.name);
  if (target.key) return Status::done;
  if (!create) return Status::unmet;

  const SetupScope setup(bus.store);
  if (!setup) return setup.refusal();
  // Only making keys takes more memory for them, so this is where dropping must keep pace.
  Collector(bus).step();
  target.key = bus.store.index.find(target.name);
  if (!target.key) target.key = bus.store.keys.make(target.name);
  return target.key ? Status::done : Status::no_room;
}

Outcome copy_into_draft(Attachment& bus, Draft& draft, TypeId type,
                        std::span<const std::byte> bytes) noexcept {
  Block block;
  if (const Outcome taken = allocate_value(bus, bytes.size(), block); !taken.ok()) return taken;
  copy_into_block(bus, block, bytes, hash_of(bytes));
  describe_bytes(bus, draft, type, bytes, block);
  return Status::done;
}

bool Patience::allows_retry(const Outcome& outcome) {
  const auto has_died = [&] { return !bus_.store.participants.is_alive(outcome.who); };
  switch (outcome.status) {
    case Status::key_locked:
    case Status::setup_locked:
      return (locks_.sleeping() && has_died()) || locks_.wait();
    case Status::log_locked:
      if (!locks_.sleeping() || !has_died()) return locks_.wait();
      release_orphaned_logs(bus_);
      // The log should now be free, which is worth a try even if the time is up.
      return !std::exchange(cleaned_, true) || locks_.wait();
    case Status::exclusive:
      return has_died();
    case Status::queue_full:
      locks_ = Backoff(bus_.lock_timeout);
      bus_.waker.pay_if_owing();  // The subscriber may be asleep, and this the thread to wake it.
      if (queues_.sleeping() && has_died()) maintain(bus_);
      return queues_.wait();
    case Status::type_mismatch:  // The key may be held to its type only by a dead publisher.
    case Status::no_writer:
    case Status::no_subscriber:
      if (std::exchange(cleaned_, true)) return false;
      maintain(bus_);
      return true;
    case Status::no_room:
      if (std::exchange(cleaned_, true)) return false;
      make_room(bus_);
      return true;
    default:
      return false;
  }
}

void in_setup(Attachment& bus, const Attempt& attempt, const std::function<Outcome()>& step) {
  persevere(bus, attempt, [&]() -> Outcome {
    if (const Status status = bus.usability(); status != Status::done) return status;
    const SetupScope setup(bus.store);
    return setup ? step() : setup.refusal();
  });
}

TypeId register_type(Attachment& bus, std::string_view key, const TypeInfo& type) {
  TypeId id = bus.store.types.find(type.tag);
  if (id != 0) return id;
  in_setup(bus, {key}, [&] {
    id = bus.store.types.find(type.tag);
    if (id == 0) {
      id = bus.store.types.add(type);
      if (id != 0) screen_new_type(bus, id);
    }
    return id != 0 ? Status::done : Status::no_room;
  });
  return id;
}

}  // namespace latchbus::detail
