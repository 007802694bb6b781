#include "stream/inspection.hpp"

#include <unordered_set>

#include "base/messages.hpp"
#include "log/ack_table.hpp"
#include "log/log_cursor.hpp"
#include "log/store.hpp"
#include "log/stored_types.hpp"

namespace latchbus::detail {
namespace {

void inspect_log(Store& store, const Log& log) {
  log.require_healthy();
  LogCursor cursor(log.files());
  std::unordered_set<TypeTag> types;
  const Offset last = log.last();
  for (Offset offset = log.first(); offset <= last; offset = std::max(offset + 1, log.first())) {
    const Record* const record = log.read(cursor, offset);
    if (record != nullptr && record->type != 0 && types.insert(record->type).second) {
      load_named_type(store.disk(), record->type);
    }
  }
  const std::shared_ptr<const Catalog> catalog = store.catalog();
  const StoredLog& stored = stored_form_of(log, *catalog);
  for (const StoredDurable& durable : stored.durables) {
    const std::string name = stored.file_of(durable);
    const Offset floor = AckTable(store.disk(), name, *durable.options.max_pending).floor();
    if (floor > log.last()) store.disk().fail_damaged(name, "it is ahead of its stream");
  }
}

/// Runs one inspection, and reports what it throws.
template <class Inspect>
void report_on(const char* subject, Context& bus, CheckReport& report, Inspect&& inspect) {
  const Word& catalog_version = bus.store.control()->catalog_version;
  const std::uint64_t version = catalog_version.load();
  try {
    inspect(bus.store.get());
  } catch (const Error& error) {
    const bool is_damage = (error.code() == Errc::damaged || error.code() == Errc::io) &&
                           catalog_version.load() == version;
    if (is_damage) {
      report.damage.emplace_back(error.what());
    } else {
      report.unchecked.push_back(join(subject, ", since ", error.what()));
    }
  }
}

}  // namespace

void inspect_store(Context& bus, CheckReport& report) {
  const StoreControl* const control = bus.store.control();
  if (control == nullptr) return;
  // From the file, since the store has only the copy that it read at the last change.
  report_on("the store", bus, report, [](const Store& store) { Catalog::read(store.disk()); });
  for (LogNumber number = 0; bus.store.is_open() && number < control->log_limit.load(); ++number) {
    report_on("a log", bus, report, [&](Store& store) {
      if (const std::shared_ptr<const Log> log = store.log_in(number)) inspect_log(store, *log);
    });
  }
}

}  // namespace latchbus::detail
