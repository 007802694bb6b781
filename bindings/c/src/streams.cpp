// Stored keys, streams and durables.
#include <limits>

#include "base/messages.hpp"
#include "handles.hpp"
#include "options.hpp"
#include "report.hpp"

using namespace latchbus;
using namespace latchbus::c;

struct latchbus_stream {
  Stream stream;
};

struct latchbus_stream_reader {
  StreamReader source;
};

struct latchbus_durable {
  Durable source;
};

namespace {

template <class Handle>
auto& stream_of(Handle* handle) {
  return given(handle, "stream").stream;
}

const Message& message_of(const latchbus_value* value) {
  const auto* const message = content_as<Message>(&given(value, "message"));
  if (message == nullptr) {
    detail::fail(Errc::invalid_argument, "this value has no message from a durable in it");
  }
  return *message;
}

From place_from(const latchbus_from* from) {
  if (from == nullptr) return From::oldest();
  if (from->wall_time_ns == 0) return From::at(from->offset);
  if (from->offset != 0) {
    detail::fail(Errc::invalid_argument, "a place in a stream is an offset or a time, not both");
  }
  return From::at(WallClock::time_point(Duration(from->wall_time_ns)));
}

StreamOptions options_from(const latchbus_stream_options* from) {
  const latchbus_stream_options chosen = read_options(from);
  const Flags flags(chosen.flags, LATCHBUS_STREAM_NOT_UNTIL_ACKNOWLEDGED);
  StreamOptions options;
  options.pattern = text_option(chosen.pattern);
  if (const auto always =
          flags.choice(LATCHBUS_STREAM_SYNC_ALWAYS, LATCHBUS_STREAM_SYNC_INTERVAL)) {
    options.sync = *always ? Sync::always : Sync::interval;
  }
  options.max_bytes = amount_option(chosen.max_bytes, "max_bytes");
  options.max_age = duration_option(chosen.max_age_ns, "max_age_ns");
  options.until_acknowledged =
      flags.choice(LATCHBUS_STREAM_UNTIL_ACKNOWLEDGED, LATCHBUS_STREAM_NOT_UNTIL_ACKNOWLEDGED);
  options.segment_bytes = size_option(chosen.segment_bytes);
  options.create = !flags.has(LATCHBUS_STREAM_MUST_EXIST);
  return options;
}

DurableOptions options_from(const latchbus_durable_options* from) {
  const latchbus_durable_options chosen = read_options(from);
  const Flags flags(chosen.flags, LATCHBUS_DURABLE_NOT_ORDERED_BY_KEY);
  if (chosen.max_deliveries > std::numeric_limits<std::uint32_t>::max()) {
    detail::fail(Errc::invalid_argument, "max_deliveries is ", chosen.max_deliveries,
                 ", over 32 bits. For no limit give LATCHBUS_NONE");
  }
  DurableOptions options;
  options.pattern = text_option(chosen.pattern);
  options.where = text_option(chosen.where);
  options.from = place_from(&chosen.from);
  options.ack_wait = duration_option(chosen.ack_wait_ns, "ack_wait_ns");
  options.max_deliveries = amount_option(chosen.max_deliveries, "max_deliveries");
  options.dead_letter = text_option(chosen.dead_letter);
  options.ordered_by_key =
      flags.choice(LATCHBUS_DURABLE_ORDERED_BY_KEY, LATCHBUS_DURABLE_NOT_ORDERED_BY_KEY);
  options.max_pending = size_option(chosen.max_pending);
  options.create = !flags.has(LATCHBUS_DURABLE_MUST_EXIST);
  return options;
}

const char* text_field(Report& report, const std::optional<std::string>& text) {
  return text ? report.text(*text) : nullptr;
}

std::uint64_t either_flag(bool choice, std::uint64_t yes, std::uint64_t no) {
  return choice ? yes : no;
}

latchbus_stream_options options_for(Report& report, const StreamOptions& options) {
  return {.struct_size = sizeof(latchbus_stream_options),
          .flags = either_flag(options.sync == Sync::always, LATCHBUS_STREAM_SYNC_ALWAYS,
                               LATCHBUS_STREAM_SYNC_INTERVAL) |
                   either_flag(options.until_acknowledged.value_or(false),
                               LATCHBUS_STREAM_UNTIL_ACKNOWLEDGED,
                               LATCHBUS_STREAM_NOT_UNTIL_ACKNOWLEDGED),
          .pattern = text_field(report, options.pattern),
          .max_bytes = amount_field(options.max_bytes),
          .max_age_ns = duration_field(options.max_age),
          .segment_bytes = options.segment_bytes.value_or(0)};
}

latchbus_durable_options options_for(Report& report, const DurableOptions& options) {
  return {
      .struct_size = sizeof(latchbus_durable_options),
      .flags = either_flag(options.ordered_by_key.value_or(false), LATCHBUS_DURABLE_ORDERED_BY_KEY,
                           LATCHBUS_DURABLE_NOT_ORDERED_BY_KEY),
      .pattern = text_field(report, options.pattern),
      .where = text_field(report, options.where),
      .from = {},
      .ack_wait_ns = duration_field(options.ack_wait),
      .max_deliveries = amount_field(options.max_deliveries),
      .dead_letter = text_field(report, options.dead_letter),
      .max_pending = options.max_pending.value_or(0)};
}

latchbus_durable_info durable_for(Report& report, const DurableInfo& info) {
  return {.name = report.text(info.name),
          .options = report.copy(options_for(report, info.options)),
          .acknowledged = info.acknowledged,
          .lag = info.lag,
          .pending = info.pending,
          .redelivered = info.redelivered,
          .dead_letters = info.dead_letters,
          .lost = info.lost};
}

latchbus_stream_info stream_for(Report& report, const StreamInfo& info) {
  return {.name = report.text(info.name),
          .options = report.copy(options_for(report, info.options)),
          .first = info.first,
          .last = info.last,
          .synced = info.synced,
          .disk_bytes = info.disk_bytes,
          .durables = report.pointers(info.durables, durable_for),
          .durable_count = info.durables.size(),
          .failure = report.text(info.failure)};
}

latchbus_salvage_report salvage_for(Report& report, const SalvageReport& salvage) {
  return {report.strings(salvage.repairs), salvage.kept, salvage.lost};
}

}  // namespace

// The store ---------------------------------------------------------------------------------------

latchbus_status latchbus_persist(latchbus_bus* bus, const char* pattern, latchbus_sync_mode sync) {
  return call([&] {
    bus_of(bus).persist(text_of(pattern, "pattern"),
                        sync == LATCHBUS_SYNC_INTERVAL ? Sync::interval : Sync::always);
  });
}

latchbus_status latchbus_unpersist(latchbus_bus* bus, const char* pattern) {
  return call([&] { return bus_of(bus).unpersist(text_of(pattern, "pattern")); });
}

latchbus_status latchbus_persisted(const latchbus_bus* bus, const latchbus_strings** patterns) {
  return create(patterns, [&] { return report_of(bus_of(bus).persisted()); });
}

latchbus_status latchbus_sync(latchbus_bus* bus) {
  return call([&] { bus_of(bus).sync(); });
}

latchbus_status latchbus_sync_own_writes(latchbus_bus* bus) {
  return call([&] { bus_of(bus).sync_own_writes(); });
}

latchbus_status latchbus_backup(const latchbus_bus* bus, const char* directory) {
  return call([&] { bus_of(bus).backup(text_of(directory, "directory")); });
}

latchbus_status latchbus_salvage(const char* store_dir, const latchbus_salvage_report** report) {
  return create(report, [&] {
    return report_of(Bus::salvage(text_of(store_dir, "store_dir")), salvage_for);
  });
}

// Streams -----------------------------------------------------------------------------------------

latchbus_status latchbus_stream_open(latchbus_bus* bus, const char* name,
                                     const latchbus_stream_options* options,
                                     latchbus_stream** stream) {
  return create(stream, [&] {
    return new latchbus_stream{bus_of(bus).stream(text_of(name, "name"), options_from(options))};
  });
}

void latchbus_stream_close(latchbus_stream* stream) { delete stream; }

latchbus_status latchbus_remove_stream(latchbus_bus* bus, const char* name) {
  return call([&] { return bus_of(bus).remove_stream(text_of(name, "name")); });
}

latchbus_status latchbus_get_streams(const latchbus_bus* bus, const latchbus_streams** streams) {
  return create(streams, [&] {
    const std::vector<StreamInfo> found = bus_of(bus).streams();
    Report report;
    return report.finish(latchbus_streams{report.pointers(found, stream_for), found.size()});
  });
}

const char* latchbus_stream_name(const latchbus_stream* stream) {
  return stream != nullptr ? stream->stream.name().c_str() : "";
}

latchbus_status latchbus_stream_append(latchbus_stream* stream, const char* key, const void* data,
                                       size_t size, uint64_t* offset) {
  return call(
      [&] { give(offset, stream_of(stream).append(bytes_of(data, size), text_or_empty(key))); });
}

latchbus_status latchbus_stream_sync(latchbus_stream* stream) {
  return call([&] { stream_of(stream).sync(); });
}

latchbus_status latchbus_stream_get_info(const latchbus_stream* stream,
                                         const latchbus_stream_info** info) {
  return create(info, [&] { return report_of(stream_of(stream).info(), stream_for); });
}

latchbus_status latchbus_stream_rewind(latchbus_stream* stream, const char* durable,
                                       const latchbus_from* from) {
  return call([&] { stream_of(stream).rewind(text_of(durable, "durable"), place_from(from)); });
}

latchbus_status latchbus_stream_remove_durable(latchbus_stream* stream, const char* name) {
  return call([&] { return stream_of(stream).remove_durable(text_of(name, "name")); });
}

// Stream readers ----------------------------------------------------------------------------------

latchbus_status latchbus_stream_reader_open(const latchbus_stream* stream,
                                            const latchbus_from* from,
                                            latchbus_stream_reader** reader) {
  return create(
      reader, [&] { return new latchbus_stream_reader{stream_of(stream).read(place_from(from))}; });
}

void latchbus_stream_reader_close(latchbus_stream_reader* reader) { delete reader; }

latchbus_status latchbus_stream_reader_try_next(latchbus_stream_reader* reader,
                                                latchbus_value* into) {
  return try_next_of(reader, into);
}

latchbus_status latchbus_stream_reader_next(latchbus_stream_reader* reader, int64_t timeout_ns,
                                            latchbus_value* into) {
  return next_of(reader, timeout_ns, into);
}

void latchbus_stream_reader_interrupt(latchbus_stream_reader* reader) { interrupt(reader); }

latchbus_status latchbus_stream_reader_fd(latchbus_stream_reader* reader, int* fd) {
  return descriptor_of(reader, fd);
}

// Durables ----------------------------------------------------------------------------------------

latchbus_status latchbus_durable_open(latchbus_stream* stream, const char* name,
                                      const latchbus_durable_options* options,
                                      latchbus_durable** durable) {
  return create(durable, [&] {
    return new latchbus_durable{
        stream_of(stream).durable(text_of(name, "name"), options_from(options))};
  });
}

void latchbus_durable_close(latchbus_durable* durable) { delete durable; }

const char* latchbus_durable_name(const latchbus_durable* durable) {
  return durable != nullptr ? durable->source.name().c_str() : "";
}

latchbus_status latchbus_durable_try_next(latchbus_durable* durable, latchbus_value* into) {
  return try_next_of(durable, into);
}

latchbus_status latchbus_durable_next(latchbus_durable* durable, int64_t timeout_ns,
                                      latchbus_value* into) {
  return next_of(durable, timeout_ns, into);
}

void latchbus_durable_interrupt(latchbus_durable* durable) { interrupt(durable); }

latchbus_status latchbus_durable_fd(latchbus_durable* durable, int* fd) {
  return descriptor_of(durable, fd);
}

latchbus_status latchbus_durable_get_info(const latchbus_durable* durable,
                                          const latchbus_durable_info** info) {
  return create(info,
                [&] { return report_of(given(durable, "durable").source.info(), durable_for); });
}

latchbus_status latchbus_ack(const latchbus_value* message) {
  return call([&] { return message_of(message).ack(); });
}

latchbus_status latchbus_nack(const latchbus_value* message, int64_t delay_ns) {
  return call([&] { return message_of(message).nack(duration_of(delay_ns, "delay_ns")); });
}

latchbus_status latchbus_extend(const latchbus_value* message) {
  return call([&] { return message_of(message).extend(); });
}
