#include "stream/definitions.hpp"

#include <latchbus/filter.hpp>

#include "base/messages.hpp"
#include "log/ack_table.hpp"
#include "log/log_cursor.hpp"
#include "read/content.hpp"
#include "stream/administration.hpp"
#include "stream/settings.hpp"

namespace latchbus::detail {
namespace {

/// The catalog, unless a change to it is under way or was cut short.
std::shared_ptr<const Catalog> settled_catalog(Store& store) {
  std::shared_ptr<const Catalog> catalog = store.catalog();
  return store.is_current(*catalog) ? catalog : nullptr;
}

[[noreturn]] void throw_no_stream(const Context& bus, std::string_view name) {
  fail(Errc::not_found, "bus ", in_quotes(bus.cache.segment.name()), " has no stream ",
       in_quotes(name));
}

[[noreturn]] void throw_no_durable(const Log& log, std::string_view name) {
  fail(Errc::not_found, log.describe(), " has no durable ", in_quotes(name));
}

StoredLog& edit_stream(Administration& administration, const Log& log) {
  stored_form_of(log, administration.catalog());
  return *find_by(administration.edit().logs, &StoredLog::id, log.id());
}

/// Gives the durable a new file, in which all before `start` is settled.
void start_durable(Administration& administration, const Log& log, const StoredLog& stream,
                   StoredDurable& durable, const From& from) {
  const Offset start = offset_of(log, from);
  durable.id = administration.edit().next_id++;
  AckTable::create(administration.store().disk(), stream.file_of(durable),
                   *durable.options.max_pending, start - 1);
}

void require_room_for_durable(const Administration& administration) {
  std::size_t count = 0;
  for (const StoredLog& log : administration.catalog().logs) count += log.durables.size();
  if (count < kMaxDurables) return;
  fail(Errc::limit, "the store ", administration.store().disk().path(),
       " has reached its limit of ", kMaxDurables, " durables. Delete some");
}

void check_filter(Context& bus, const StoredLog& stream, const DurableOptions& options) {
  if (options.where->empty()) return;
  const Filter filter(*options.where);
  if (stream.options.pattern->empty()) return;
  for (const KnownType& known : types_under(bus, *stream.options.pattern, *options.pattern)) {
    check_against(known, [&](const Schema& schema) { filter.check(schema); });
  }
}

}  // namespace

Offset offset_of(const Log& log, const From& from) {
  const Offset first = log.first();
  const Offset last = log.last();
  if (from.time) {
    const auto is_late = [&](const Record& record) {
      return WallClock::time_point(Duration(record.wall_ns)) >= *from.time;
    };
    return LogCursor(log.files()).first_where(first, last, is_late);
  }
  if (from.offset == From::oldest().offset) return first;
  if (from.offset == From::end().offset) return last + 1;
  if (from.offset <= last + 1) return from.offset;
  fail(Errc::invalid_argument, "offset ", from.offset, " is past the end of ", log.describe(),
       ", whose next message will be ", last + 1);
}

std::shared_ptr<const Log> open_stream(Context& bus, std::string_view name,
                                       const StreamOptions& options) {
  validate_name("stream", name);
  Store& store = bus.store.get();
  const auto find = [&](const Catalog& catalog) {
    const StoredLog* const stream = find_by(catalog.logs, &StoredLog::name, name);
    if (stream == nullptr && !options.create) throw_no_stream(bus, name);
    return stream;
  };
  const auto is_as_asked = [&](const StoredLog* stream) {
    return stream != nullptr && settle_options(name, &stream->options, options) == stream->options;
  };
  if (const std::shared_ptr<const Catalog> catalog = settled_catalog(store)) {
    if (const StoredLog* const stream = find(*catalog); is_as_asked(stream)) {
      if (std::shared_ptr<const Log> log = store.find_log(stream->id)) return log;
    }
  }

  Administration administration(bus);
  if (const StoredLog* const stream = find(administration.catalog()); stream == nullptr) {
    const StreamOptions settled = settle_options(name, nullptr, options);
    administration.add_log(name, settled);
    administration.save(*settled.pattern);
  } else if (!is_as_asked(stream)) {
    const StreamOptions settled = settle_options(name, &stream->options, options);
    find_by(administration.edit().logs, &StoredLog::name, name)->options = settled;
    administration.save();
  }
  return store.find_log(find(administration.catalog())->id);
}

bool remove_stream(Context& bus, std::string_view name) {
  validate_name("stream", name);
  Administration administration(bus);
  const StoredLog* const stream = find_by(administration.catalog().logs, &StoredLog::name, name);
  if (stream == nullptr) return false;
  const std::string pattern = *stream->options.pattern;
  std::erase_if(administration.edit().logs, [&](const StoredLog& log) { return log.name == name; });
  administration.save(pattern);
  return true;
}

StoredDurable open_durable(Context& bus, const Log& log, std::string_view name,
                           const DurableOptions& options) {
  validate_name("durable", name);
  const auto find = [&](const Catalog& catalog) {
    const auto* const durable =
        find_by(stored_form_of(log, catalog).durables, &StoredDurable::name, name);
    if (durable == nullptr && !options.create) throw_no_durable(log, name);
    return durable;
  };
  const auto settle = [&](const StoredDurable* durable) {
    return settle_options(log.name(), name, durable != nullptr ? &durable->options : nullptr,
                          options);
  };
  if (const std::shared_ptr<const Catalog> catalog = settled_catalog(bus.store.get())) {
    const StoredDurable* const durable = find(*catalog);
    if (durable != nullptr && settle(durable) == durable->options) return *durable;
  }

  Administration administration(bus);
  const StoredDurable* const existing = find(administration.catalog());
  const DurableOptions settled = settle(existing);
  if (existing != nullptr && settled == existing->options) return *existing;
  if (existing == nullptr) {
    require_room_for_durable(administration);
    check_filter(bus, stored_form_of(log, administration.catalog()), settled);
  }
  StoredLog& stream = edit_stream(administration, log);
  if (existing == nullptr) {
    StoredDurable& durable = stream.durables.emplace_back(0, 0, std::string(name), settled);
    start_durable(administration, log, stream, durable, options.from);
    durable.first_id = durable.id;
  } else {
    find_by(stream.durables, &StoredDurable::name, name)->options = settled;
  }
  administration.save();
  return *find(administration.catalog());
}

void rewind_durable(Context& bus, const Log& log, std::string_view name, const From& from) {
  Administration administration(bus);
  StoredLog& stream = edit_stream(administration, log);
  StoredDurable* const durable = find_by(stream.durables, &StoredDurable::name, name);
  if (durable == nullptr) throw_no_durable(log, name);
  start_durable(administration, log, stream, *durable, from);
  administration.save();
}

bool remove_durable(Context& bus, const Log& log, std::string_view name) {
  Administration administration(bus);
  const StoredLog& stream = stored_form_of(log, administration.catalog());
  if (find_by(stream.durables, &StoredDurable::name, name) == nullptr) return false;
  std::erase_if(edit_stream(administration, log).durables,
                [&](const StoredDurable& durable) { return durable.name == name; });
  administration.save();
  return true;
}

}  // namespace latchbus::detail
