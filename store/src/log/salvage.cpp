#include "log/salvage.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <set>

#include "base/messages.hpp"
#include "log/ack_table.hpp"
#include "log/log_recovery.hpp"
#include "log/stored_types.hpp"

namespace latchbus::detail {
namespace {

constexpr Offset kNoLimit = Offset{1} << 48;
/// Stands as a state's `synced` while that is being worked out. No log can be opened with it.
constexpr Offset kUnknownOffset = kNoLimit - 1;

using TypeTags = std::set<TypeTag>;

template <class Call>
bool finds_damage(Call&& call) {
  try {
    call();
    return false;
  } catch (const Error& error) {
    if (error.code() != Errc::damaged) throw;
    return true;
  }
}

/// Gives a file a second name that nothing reads, so that replacing it loses nothing.
void set_aside(const Disk& disk, const std::string& name) {
  const int root = disk.root().descriptor();
  for (int copy = 1;; ++copy) {
    const std::string aside = join(name, kSetAsideSuffix, copy > 1 ? join('.', copy) : "");
    if (linkat(root, name.c_str(), root, aside.c_str(), 0) == 0 || errno == ENOENT) return;
    if (errno != EEXIST) disk.fail_on(errno, "create", aside);
  }
}

/// Writes the records of one segment anew, with gaps for those that are missing.
class SegmentCopy {
 public:
  /// `before` is the time of the last record in the segments before it.
  SegmentCopy(const LogFiles& files, Offset first, std::size_t capacity, Moment before)
      : files_(files),
        segment_(LogSegment::draft(files, first, capacity)),
        end_{first},
        latest_(before) {}

  void fill_up_to(Offset offset) {
    // A gap has its neighbour's time, so that searches by time still work.
    while (end_.offset < offset) {
      add({.kind = RecordKind::gap, .time_ns = latest_.time_ns, .wall_ns = latest_.wall_ns});
    }
  }

  void add(const Record& record) {
    const std::size_t end =
        LogSegment::end_of(end_.position, record.key.size(), record.bytes.size());
    if (end > allocated_) {
      const std::size_t size = std::min(end + (std::size_t{1} << 20), segment_.mapped_bytes());
      const int error = end <= size ? segment_.file().grow(allocated_, size) : EFBIG;
      if (error != 0) files_.disk().fail_on(error, "write", files_.draft_name());
      allocated_ = size;
    }
    segment_.write(end_, record);
    latest_ = {record.time_ns, record.wall_ns};
  }

  void finish() const {
    if (ftruncate(segment_.file().descriptor(), static_cast<off_t>(end_.position)) != 0) {
      files_.disk().fail_on(errno, "write", files_.draft_name());
    }
    files_.disk().sync(segment_.file(), files_.draft_name());
    set_aside(files_.disk(), segment_.name());
    segment_.publish();
    files_.disk().sync_directory(files_.directory());
  }

 private:
  const LogFiles& files_;
  LogSegment segment_;
  Place end_;
  std::size_t allocated_ = sizeof(SegmentHeader);
  Moment latest_;
};

class LogSalvager {
 public:
  LogSalvager(const LogFiles& files, const StoredLog& log, TypeTags& types, SalvageReport& report)
      : files_(files), log_(log), types_(types), report_(report) {}

  /// Makes every record that was synced readable or a gap. What follows is left to recovery.
  void run() {
    const Offset first = files_.state().first.load();
    const Offset end = files_.state().synced.load() + 1;
    std::vector<Offset> segments = files_.segments();
    const Offset oldest = segment_holding(segments, first);
    if (oldest == 0) segments.insert(segments.begin(), first);
    for (std::size_t index = 0; index < segments.size() && first < end; ++index) {
      const Offset next = index + 1 < segments.size() ? segments[index + 1] : kNoLimit;
      if (segments[index] >= oldest && segments[index] < end) {
        mend(segments[index], std::min(next, end), next);
      }
    }
  }

 private:
  /// Calls `visit(offset, record)` on each whole record before `limit`, and `lost(place, offset)`
  /// on each stretch before `end` that has none.
  static void walk(std::optional<LogSegment>& segment, Offset first, Offset end, Offset limit,
                   auto&& visit, auto&& lost) {
    Place place{first};
    while (segment && place.offset < limit) {
      if (Record record; segment->read(place, record)) {
        visit(place.offset - 1, record);
        continue;
      }
      const std::optional<Place> found =
          segment->search(place, std::min(limit, end + 1));  // Past that, it is a torn tail.
      if (!found || place.offset >= end) break;
      lost(place, found->offset);
      place = *found;
    }
    if (place.offset < end) lost(place, end);
  }

  /// The segment must have the records from `first` up to `end`, and may have those up to `limit`.
  void mend(Offset first, Offset end, Offset limit) {
    std::optional<LogSegment> segment = LogSegment::open(files_, first);
    const std::filesystem::path path = files_.disk().path() / files_.segment_name(first);
    const std::size_t repairs = report_.repairs.size();
    if (segment && !segment->has_valid_header()) {
      report_.repairs.push_back(join(path.string(), ": rewrote the header at offset 0"));
    }
    std::size_t gap_bytes = 0;
    const Moment before = latest_;
    const auto count = [&](Offset, const Record& record) {
      latest_ = {record.time_ns, record.wall_ns};
      if (record.kind != RecordKind::gap) ++report_.kept;
      if (record.type != 0) types_.insert(record.type);
    };
    walk(segment, first, end, limit, count, [&](Place from, Offset to) {
      if (to == from.offset) {
        return report_.repairs.push_back(
            join(path.string(), ": dropped an extent's damaged header, at offset ", from.position));
      }
      report_.lost += to - from.offset;
      gap_bytes += (to - from.offset) * (sizeof(RecordHeader) + 64);  // With any new padding.
      report_.repairs.push_back(
          join(path.string(), ": lost records ", from.offset, " to ", to - 1, ", at offset ",
               from.position, log_.holds_keys() ? "; their keys may have older values" : ""));
    });
    if (report_.repairs.size() == repairs) return;

    const std::size_t old_bytes = segment ? segment->file().size() : 0;
    SegmentCopy copy(files_, first,
                     std::max(*log_.options.segment_bytes, old_bytes + gap_bytes + kPageBytes),
                     before);
    walk(
        segment, first, end, limit, [&](Offset, const Record& record) { copy.add(record); },
        [&](Place, Offset to) { copy.fill_up_to(to); });
    copy.finish();
  }

  const LogFiles& files_;
  const StoredLog& log_;
  TypeTags& types_;  // Those that the records name.
  SalvageReport& report_;
  Moment latest_;
};

/// With no word of what was synced, everything up to the last whole record is taken to be.
void rebuild_state(const Disk& disk, const Catalog& catalog, const StoredLog& log) {
  disk.make_directory(log.directory());
  const std::vector<Offset> segments = LogFiles::segments_in(disk, log.directory());
  const Offset first = segments.empty() ? 1 : segments.front();
  LogFiles::write_state(disk, log, first, kUnknownOffset);
  const LogFiles files(disk, catalog, log);
  Place end{segments.empty() ? first : segments.back()};
  if (std::optional<LogSegment> segment = LogSegment::open(files, end.offset)) {
    for (Place next = end; const std::optional<Place> found = segment->search(next, kNoLimit);) {
      next = end = *found;
      segment->read_to_end(end);
      for (Record record; segment->read(next, record);) {  // Past a transaction with no end, too.
      }
    }
  }
  LogFiles::write_state(disk, log, first, end.offset - 1);
}

void salvage_log(const Disk& disk, const Catalog& catalog, const StoredLog& log, TypeTags& types,
                 SalvageReport& report) {
  Offset synced = 0;
  if (finds_damage([&] { synced = LogFiles(disk, catalog, log).state().synced.load(); }) ||
      synced == kUnknownOffset) {
    rebuild_state(disk, catalog, log);
    report.repairs.push_back(join((disk.path() / log.directory()).string(), ": rebuilt the state"));
  }
  const LogFiles files(disk, catalog, log);
  LogSalvager(files, log, types, report).run();

  for (const StoredDurable& durable : log.durables) {
    const std::string name = log.file_of(durable);
    const std::size_t max_pending = *durable.options.max_pending;
    if (!finds_damage([&] { const AckTable acks(disk, name, max_pending); })) continue;
    set_aside(disk, name);
    AckTable::create(disk, name, max_pending, files.state().first.load() - 1);
    report.repairs.push_back(
        join((disk.path() / name).string(), ": the durable starts again from the oldest message"));
  }
}

void salvage_types(const Disk& disk, TypeTags types, SalvageReport& report) {
  disk.make_directory(kTypesDirectory);
  for (const std::string& file : disk.list(kTypesDirectory)) {
    TypeTag tag = 0;
    const char* const end = file.data() + file.size();
    if (std::from_chars(file.data(), end, tag, 16).ptr == end) types.insert(tag);
  }
  for (const TypeTag tag : types) {
    if (!finds_damage([&] { load_named_type(disk, tag); })) continue;
    const std::string name = type_file(tag);
    if (!disk.open(name)) disk.create(name, {}, 0);  // What is set aside shows it was given up.
    set_aside(disk, name);
    disk.remove(name);
    report.repairs.push_back(
        join((disk.path() / name).string(), ": lost a type, whose values are now plain bytes"));
  }
  disk.sync_directory(kTypesDirectory);
}

}  // namespace

SalvageReport salvage_store(const Disk& disk) {
  SalvageReport report;
  bool whole = true;
  const std::optional<Catalog> catalog = Catalog::read_either_copy(disk, whole);
  if (!catalog) fail(Errc::not_found, "there is no store in ", disk.path());
  if (!whole) {
    catalog->write(disk);
    report.repairs.push_back(
        join(disk.path().string(), ": rewrote the catalog from its good copy"));
  }
  disk.make_directory(kStreamsDirectory);
  TypeTags types;
  for (const StoredLog& log : catalog->logs) salvage_log(disk, *catalog, log, types, report);
  salvage_types(disk, std::move(types), report);
  // Directories may have been made anew.
  disk.sync_directory(kStreamsDirectory);
  disk.sync_directory("");
  return report;
}

}  // namespace latchbus::detail
