// Opening a bus, and using it as a map.
#include "handles.hpp"
#include "options.hpp"
#include "report.hpp"
#include "types.hpp"

using namespace latchbus;
using namespace latchbus::c;

struct latchbus_listing {
  Listing listing;
  std::optional<Listing::Iterator> position;
};

namespace {

BusOptions options_from(const latchbus_bus_options* from) {
  const latchbus_bus_options chosen = read_options(from);
  const Flags flags(chosen.flags, LATCHBUS_BUS_LOCK_MEMORY);
  BusOptions options;
  options.capacity_bytes = chosen.capacity_bytes;
  options.preallocate_bytes = chosen.preallocate_bytes;
  options.store_dir = text_or_empty(chosen.store_dir);
  options.sync_interval = duration_option(chosen.sync_interval_ns, "sync_interval_ns");
  options.lock_timeout =
      duration_option(chosen.lock_timeout_ns, "lock_timeout_ns").value_or(options.lock_timeout);
  options.group = text_or_empty(chosen.group);
  options.housekeeping_thread = !flags.has(LATCHBUS_BUS_NO_HOUSEKEEPING_THREAD);
  options.create = !flags.has(LATCHBUS_BUS_MUST_EXIST);
  options.directory = text_or_empty(chosen.directory);
  options.remove_store = flags.has(LATCHBUS_BUS_REMOVE_STORE);
  options.lock_memory = flags.has(LATCHBUS_BUS_LOCK_MEMORY);
  options.wake_interval =
      duration_option(chosen.wake_interval_ns, "wake_interval_ns").value_or(options.wake_interval);
  options.node = text_or_empty(chosen.node);
  return options;
}

bool give_if_won(uint64_t* seq, std::optional<Seq> won) noexcept {
  if (won) give(seq, *won);
  return won.has_value();
}

}  // namespace

uint64_t latchbus_hash_of(const void* data, size_t size) {
  return hash_of({static_cast<const std::byte*>(data), data != nullptr ? size : 0});
}

latchbus_status latchbus_validate_key(const char* key) {
  return call([&] { validate_key(text_of(key, "key")); });
}

latchbus_status latchbus_validate_pattern(const char* pattern) {
  return call([&] { validate_pattern(text_of(pattern, "pattern")); });
}

bool latchbus_matches(const char* pattern, const char* key) {
  return pattern != nullptr && key != nullptr && matches(pattern, key);
}

latchbus_status latchbus_open(const char* name, const latchbus_bus_options* options,
                              latchbus_bus** bus) {
  return create(bus, [&] {
    return new latchbus_bus{Bus::open(text_of(name, "name"), options_from(options))};
  });
}

void latchbus_close(latchbus_bus* bus) { delete bus; }

latchbus_status latchbus_remove(const char* name, const latchbus_bus_options* options) {
  return call([&] { return Bus::remove(text_of(name, "name"), options_from(options)); });
}

latchbus_status latchbus_names(const char* directory, const latchbus_strings** names) {
  return create(names, [&] { return report_of(Bus::names(text_or_empty(directory))); });
}

const char* latchbus_name(const latchbus_bus* bus) {
  return bus != nullptr ? bus->bus.name().c_str() : "";
}

latchbus_status latchbus_identity(const latchbus_bus* bus, uint64_t* identity) {
  return call([&] { give(identity, bus_of(bus).identity()); });
}

latchbus_status latchbus_put(latchbus_bus* bus, const char* key, const void* data, size_t size,
                             uint64_t* seq) {
  return call([&] { give(seq, bus_of(bus).put(text_of(key, "key"), bytes_of(data, size))); });
}

latchbus_status latchbus_put_if(latchbus_bus* bus, const char* key, const void* data, size_t size,
                                uint64_t expected, uint64_t* seq) {
  return call([&] {
    return give_if_won(seq,
                       bus_of(bus).put_if(text_of(key, "key"), bytes_of(data, size), expected));
  });
}

latchbus_status latchbus_put_as(latchbus_bus* bus, const char* key, const latchbus_schema* schema,
                                const void* data, size_t size, uint64_t* seq) {
  return call([&] {
    give(seq, bus_of(bus).put_as(text_of(key, "key"), schema_from(schema), bytes_of(data, size)));
  });
}

latchbus_status latchbus_put_as_if(latchbus_bus* bus, const char* key,
                                   const latchbus_schema* schema, const void* data, size_t size,
                                   uint64_t expected, uint64_t* seq) {
  return call([&] {
    return give_if_won(seq, bus_of(bus).put_as_if(text_of(key, "key"), schema_from(schema),
                                                  bytes_of(data, size), expected));
  });
}

latchbus_status latchbus_erase(latchbus_bus* bus, const char* key) {
  return call([&] { return bus_of(bus).erase(text_of(key, "key")); });
}

latchbus_status latchbus_erase_if(latchbus_bus* bus, const char* key, uint64_t expected) {
  return call([&] { return bus_of(bus).erase_if(text_of(key, "key"), expected); });
}

latchbus_status latchbus_get(const latchbus_bus* bus, const char* key, latchbus_value* into) {
  return read_into(into, [&] { return bus_of(bus).get(text_of(key, "key")); });
}

latchbus_status latchbus_alive(const latchbus_bus* bus, uint32_t writer, bool* alive) {
  return call([&] { give(alive, bus_of(bus).alive(WriterId{writer})); });
}

latchbus_status latchbus_listing_open(const latchbus_bus* bus, const char* pattern,
                                      latchbus_listing** listing) {
  return create(listing, [&] {
    return new latchbus_listing{bus_of(bus).list(text_of(pattern, "pattern")), std::nullopt};
  });
}

void latchbus_listing_close(latchbus_listing* listing) { delete listing; }

latchbus_status latchbus_listing_next(latchbus_listing* listing, latchbus_value* into) {
  return read_into(into, [&]() -> std::optional<Value> {
    auto& [values, position] = given(listing, "listing");
    if (!position) {
      position = values.begin();
    } else if (*position != values.end()) {
      ++*position;
    }
    return *position != values.end() ? std::optional(**position) : std::nullopt;
  });
}
