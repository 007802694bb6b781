// Hearing of values: readers, subscribers and scans.
#include "handles.hpp"
#include "options.hpp"
#include "read/conversion.hpp"
#include "report.hpp"
#include "types.hpp"

using namespace latchbus;
using namespace latchbus::c;

struct latchbus_reader {
  Reader<> reader;
  std::string key;
  std::unique_ptr<const detail::TypeInfo> type;
};

struct latchbus_subscriber {
  Subscriber source;
};

struct latchbus_watch_set {
  WatchSet set;
  KeyText key;
};

namespace {

template <class Handle>
auto& subscriber_of(Handle* handle) {
  return given(handle, "subscriber").source;
}

template <class Handle>
auto& set_of(Handle* handle) {
  return given(handle, "set").set;
}

Kinds kinds_from(std::uint64_t bits) {
  const Flags checked(bits, LATCHBUS_STALE, "kinds");
  return static_cast<Kind>(bits);
}

SubscriberOptions options_from(const latchbus_subscriber_options* from) {
  const latchbus_subscriber_options chosen = read_options(from);
  const Flags flags(chosen.flags, LATCHBUS_SUBSCRIBER_REPORT_WRITER_LOST);
  SubscriberOptions options;
  if (flags.has(LATCHBUS_SUBSCRIBER_LATEST)) options.delivery = Delivery::latest;
  if (flags.has(LATCHBUS_SUBSCRIBER_START_NOW)) options.start = Start::now;
  if (chosen.queue_depth != 0) options.queue_depth = chosen.queue_depth;
  options.queue_bytes = chosen.queue_bytes;
  options.spin = duration_option(chosen.spin_ns, "spin_ns").value_or(options.spin);
  if (chosen.kinds != 0) options.kinds = kinds_from(chosen.kinds);
  options.keys_only = flags.has(LATCHBUS_SUBSCRIBER_KEYS_ONLY);
  options.known = key_hashes_of(chosen.known, chosen.known_count, "known");
  options.where = text_or_empty(chosen.where);
  options.report_unmatched = flags.has(LATCHBUS_SUBSCRIBER_REPORT_UNMATCHED);
  options.deadline = duration_option(chosen.deadline_ns, "deadline_ns").value_or(options.deadline);
  options.report_writer_lost = flags.has(LATCHBUS_SUBSCRIBER_REPORT_WRITER_LOST);
  return options;
}

const latchbus_changes* report_changes(const std::vector<KeyHash>& keys, std::string_view cursor,
                                       bool reset) {
  Report report;
  const auto pair_for = [&](const KeyHash& pair) {
    return latchbus_key_hash{report.text(pair.key), pair.hash};
  };
  return report.finish(
      latchbus_changes{report.array(keys, pair_for), keys.size(), report.text(cursor), reset});
}

}  // namespace

// Readers -----------------------------------------------------------------------------------------

latchbus_status latchbus_reader_open(const latchbus_bus* bus, const char* key,
                                     const latchbus_schema* schema, latchbus_reader** reader) {
  return create(reader, [&] {
    std::unique_ptr<const detail::TypeInfo> type;
    if (schema != nullptr) type = std::make_unique<detail::TypeInfo>(schema_from(schema));
    return new latchbus_reader{bus_of(bus).reader(text_of(key, "key")), key, std::move(type)};
  });
}

void latchbus_reader_close(latchbus_reader* reader) { delete reader; }

const char* latchbus_reader_key(const latchbus_reader* reader) {
  return reader != nullptr ? reader->key.c_str() : "";
}

latchbus_status latchbus_reader_read(latchbus_reader* reader, latchbus_value* into) {
  return read_into(into, [&] {
    std::optional<Value> last = given(reader, "reader").reader.read();
    if (last && reader->type) detail::conversion_for(summarise(*last), *reader->type);
    return last;
  });
}

latchbus_status latchbus_reader_writer_alive(latchbus_reader* reader, bool* alive) {
  return call([&] { give(alive, given(reader, "reader").reader.writer_alive()); });
}

// Subscribers -------------------------------------------------------------------------------------

latchbus_status latchbus_subscribe(const latchbus_bus* bus, const char* pattern,
                                   const latchbus_subscriber_options* options,
                                   latchbus_subscriber** subscriber) {
  return latchbus_subscribe_many(bus, &pattern, 1, options, subscriber);
}

latchbus_status latchbus_subscribe_many(const latchbus_bus* bus, const char* const* patterns,
                                        size_t count, const latchbus_subscriber_options* options,
                                        latchbus_subscriber** subscriber) {
  return create(subscriber, [&] {
    return new latchbus_subscriber{
        bus_of(bus).subscribe(strings_of(patterns, count, "a pattern"), options_from(options))};
  });
}

void latchbus_subscriber_close(latchbus_subscriber* subscriber) { delete subscriber; }

latchbus_status latchbus_subscriber_try_next(latchbus_subscriber* subscriber,
                                             latchbus_value* into) {
  return try_next_of(subscriber, into);
}

latchbus_status latchbus_subscriber_next(latchbus_subscriber* subscriber, int64_t timeout_ns,
                                         latchbus_value* into) {
  return next_of(subscriber, timeout_ns, into);
}

latchbus_status latchbus_subscriber_poll(latchbus_subscriber* subscriber, latchbus_handler handler,
                                         void* context, size_t most, size_t* count) {
  std::size_t handled = 0;
  const latchbus_status status = call([&] {
    if (handler == nullptr) throw_null("handler");
    latchbus_value lent;
    const auto lend_to_handler = [&](const UpdateView& view) {
      lent.content = &view;
      lent.key.assign(view.key());
      ++handled;
      handler(&lent, context);
    };
    return subscriber_of(subscriber).poll(lend_to_handler, most) != 0;
  });
  give(count, handled);
  return status;
}

void latchbus_subscriber_interrupt(latchbus_subscriber* subscriber) { interrupt(subscriber); }

latchbus_status latchbus_subscriber_fd(latchbus_subscriber* subscriber, int* fd) {
  return descriptor_of(subscriber, fd);
}

latchbus_status latchbus_subscriber_add(latchbus_subscriber* subscriber, const char* pattern) {
  return call([&] { subscriber_of(subscriber).add(text_of(pattern, "pattern")); });
}

latchbus_status latchbus_subscriber_add_filter(latchbus_subscriber* subscriber, const char* filter,
                                               latchbus_filter_id* id) {
  return call([&] { give(id, subscriber_of(subscriber).add_filter(text_of(filter, "filter"))); });
}

latchbus_status latchbus_subscriber_remove_filter(latchbus_subscriber* subscriber,
                                                  latchbus_filter_id id) {
  return call([&] { return subscriber_of(subscriber).remove_filter(id); });
}

latchbus_status latchbus_subscriber_caught_up(const latchbus_subscriber* subscriber,
                                              bool* caught_up) {
  return call([&] { give(caught_up, subscriber_of(subscriber).caught_up()); });
}

uint64_t latchbus_subscriber_missed(const latchbus_subscriber* subscriber) {
  return subscriber != nullptr ? subscriber->source.missed() : 0;
}

latchbus_status latchbus_subscriber_restart(latchbus_subscriber* subscriber) {
  return call([&] { subscriber_of(subscriber).restart(); });
}

// Scans -------------------------------------------------------------------------------------------

latchbus_status latchbus_changed(const latchbus_bus* bus, const latchbus_key_hash* seen,
                                 size_t count, const latchbus_changes** changes) {
  return create(changes, [&] {
    return report_changes(bus_of(bus).changed(key_hashes_of(seen, count, "seen")), "", false);
  });
}

latchbus_status latchbus_changes_since(const latchbus_bus* bus, const char* cursor,
                                       const char* pattern, const latchbus_changes** changes) {
  return create(changes, [&] {
    const Changes found = bus_of(bus).changes_since(
        cursor != nullptr ? Cursor::parse(cursor) : Cursor(), text_of(pattern, "pattern"));
    return report_changes(found.keys, found.cursor.text(), found.reset);
  });
}

latchbus_status latchbus_watch(const latchbus_bus* bus, const char* const* keys, size_t count,
                               const latchbus_watch_options* options, latchbus_watch_set** set) {
  return create(set, [&] {
    const Flags flags(read_options(options).flags, LATCHBUS_WATCH_SEQUENCES);
    const WatchOptions chosen{flags.has(LATCHBUS_WATCH_SEQUENCES) ? Compare::sequences
                                                                  : Compare::hashes};
    return new latchbus_watch_set{bus_of(bus).watch(strings_of(keys, count, "a key"), chosen), {}};
  });
}

void latchbus_watch_set_close(latchbus_watch_set* set) { delete set; }

latchbus_status latchbus_watch_set_scan(latchbus_watch_set* set, const size_t** positions,
                                        size_t* count) {
  return lend(positions, count, [&] { return set_of(set).scan(); });
}

latchbus_status latchbus_watch_set_key(latchbus_watch_set* set, size_t position, const char** key) {
  return create(key, [&] {
    const std::string_view name = set_of(set).key(position);
    set->key.assign(name);
    return set->key.text();
  });
}

latchbus_status latchbus_watch_set_get(const latchbus_watch_set* set, size_t position,
                                       latchbus_value* into) {
  return read_into(into, [&] { return set_of(set).get(position); });
}

latchbus_status latchbus_watch_set_hash(const latchbus_watch_set* set, size_t position,
                                        uint64_t* hash) {
  return call([&] { give(hash, set_of(set).hash(position)); });
}

latchbus_status latchbus_watch_set_add(latchbus_watch_set* set, const char* key, size_t* position) {
  return call([&] { give(position, set_of(set).add(text_of(key, "key"))); });
}

latchbus_status latchbus_watch_set_remove(latchbus_watch_set* set, size_t position) {
  return call([&] { set_of(set).remove(position); });
}

size_t latchbus_watch_set_size(const latchbus_watch_set* set) {
  return set != nullptr ? set->set.size() : 0;
}

const char* latchbus_scan_instructions() {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the names are literals.
  return scan_instructions().data();
}
