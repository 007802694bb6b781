#include "stream/inspection.hpp"

#include "disk/ack_table.hpp"
#include "disk/archive.hpp"
#include "disk/log_cursor.hpp"
#include "messages.hpp"

namespace latchbus::detail {
namespace {

void inspect_log(Archive& archive, const Log& log) {
  log.require_healthy();
  LogCursor cursor(log.files());
  const Offset last = log.last();
  for (Offset offset = log.first(); offset <= last; offset = std::max(offset + 1, log.first())) {
    log.read(cursor, offset);
  }
  const std::shared_ptr<const Catalog> catalog = archive.catalog();
  const StoredLog& stored = stored_form_of(log, *catalog);
  for (const StoredDurable& durable : stored.durables) {
    const std::string name = stored.file_of(durable);
    const Offset floor = AckTable(archive.disk(), name, *durable.options.max_pending).floor();
    if (floor > log.last()) archive.disk().fail_damaged(name, "it is ahead of its stream");
  }
}

}  // namespace

void inspect_store(Attachment& bus, CheckReport& report) {
  const StoreControl* const control = bus.disk.control();
  for (LogNumber number = 0; control != nullptr && number < control->log_limit.load(); ++number) {
    const std::uint64_t version = control->catalog_version.load();
    try {
      Archive& archive = bus.disk.archive();
      if (const std::shared_ptr<const Log> log = archive.log_in(number)) inspect_log(archive, *log);
    } catch (const Error& error) {
      const bool is_damage = (error.code() == Errc::damaged || error.code() == Errc::io) &&
                             control->catalog_version.load() == version;
      if (is_damage) {
        report.damage.emplace_back(error.what());
      } else {
        report.unchecked.push_back(join("a log, since ", error.what()));
      }
      if (!bus.disk.is_open()) return;
    }
  }
}

}  // namespace latchbus::detail
