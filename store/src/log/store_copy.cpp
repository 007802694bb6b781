#include "log/store_copy.hpp"

#include <algorithm>

#include "base/messages.hpp"
#include "log/ack_table.hpp"
#include "log/store_clock.hpp"

namespace latchbus::detail {
namespace {

namespace fs = std::filesystem;

void write_synced(const Disk& disk, const std::string& name, std::span<const std::byte> bytes) {
  disk.sync(disk.create(name, bytes, bytes.size()), name);
}

void copy_if_there(const Disk& from, const Disk& to, const std::string& name) {
  if (const std::optional<std::string> bytes = from.read(name)) {
    write_synced(to, name, std::as_bytes(std::span(*bytes)));
  }
}

void require_free_for_copy(const fs::path& directory) {
  std::error_code error;
  if (!fs::exists(directory, error) ||
      (fs::is_directory(directory, error) && fs::is_empty(directory, error))) {
    return;
  }
  fail(Errc::conflict, "cannot back up to ", directory,
       ", which is there already. Choose a directory that is new or empty");
}

fs::path place_for_copy(const Disk& source, const fs::path& directory) {
  if (directory.empty()) fail(Errc::invalid_argument, "a backup needs a directory");
  std::error_code error;
  const fs::path real = fs::weakly_canonical(fs::absolute(directory), error);
  if (error) source.fail_on(error.value(), "back up to", fs::absolute(directory));
  const fs::path place = (real / "").parent_path();
  const fs::path inside = place.lexically_relative(fs::weakly_canonical(source.path(), error));
  if (!inside.empty() && *inside.begin() != "..") {
    fail(Errc::invalid_argument, "cannot back up to ", place, ", which is within the store");
  }
  require_free_for_copy(place);
  return place;
}

Disk make_draft_for(const Disk& source, const fs::path& directory) {
  const fs::path draft =
      directory.parent_path() / ('.' + directory.filename().native() + ".latchbus-partial");
  Disk::make(draft, source.group());
  return {draft, source.group()};
}

}  // namespace

LogSnapshot::LogSnapshot(std::shared_ptr<const Log> log, const StoredLog& stored)
    : log_(std::move(log)) {
  for (const StoredDurable& durable : stored.durables) {
    const AckTable acks(log_->files().disk(), stored.file_of(durable),
                        *durable.options.max_pending);
    acks_.emplace(durable.id, acks.copy());
  }
}

void LogSnapshot::note_end() noexcept {
  const LogSlot& slot = log_->slot();
  first_ = log_->first();
  last_ = slot.last.load();
  active_ = slot.segment.load();
  // Later records may overwrite an extent that has no record before or after it.
  active_bytes_ = slot.has_no_record() ? sizeof(SegmentHeader) : slot.position.load();
}

// Segments are deleted oldest first, so if we get the oldest, the list had no hole.
bool LogSnapshot::map_segments() {
  const std::vector<Offset> all = log_->files().segments();
  const Offset oldest = segment_holding(all, first_);
  segments_.clear();
  for (const Offset first : all) {
    if (first < oldest || first > active_) continue;
    const std::optional<LogSegment> segment = LogSegment::open(log_->files(), first);
    if (!segment) return false;
    const std::size_t size = std::min<std::size_t>(segment->file().size(), segment->mapped_bytes());
    segments_[first] = {segment->mapping(),
                        first == active_ ? std::min(size, active_bytes_) : size};
  }
  // If none was dropped then one is missing, which reading the copy reports.
  return (oldest != 0 && segments_.contains(active_)) || log_->first() == first_;
}

void LogSnapshot::write_to(const Disk& disk, const Catalog& catalog) const {
  const StoredLog& stored = *find_by(catalog.logs, &StoredLog::id, log_->id());
  disk.make_directory(stored.directory());
  for (const auto& [first, file] : segments_) {
    write_synced(disk, log_->files().segment_name(first), {file.mapping->base(), file.size});
  }
  for (const StoredDurable& durable : stored.durables) {
    const std::string name = stored.file_of(durable);
    const std::span<const std::byte> bytes = std::as_bytes(std::span(acks_.at(durable.id)));
    const File file = disk.create(name, bytes, bytes.size());
    // Such a stream has dropped only what was acknowledged, though perhaps after we looked.
    if (*stored.options.until_acknowledged) {
      AckTable(disk, name, *durable.options.max_pending).header().floor.raise_to(first_ - 1);
    }
    disk.sync(file, name);
  }
  LogFiles::write_state(disk, stored, first_, last_);

  const LogFiles files(disk, catalog, stored);
  LogCursor cursor(files);
  for (Offset offset = first_; offset <= last_; ++offset) {
    try {
      cursor.read(offset);
    } catch (const Error& error) {
      if (error.code() != Errc::damaged) throw;
      log_->files().disk().fail_damaged(stored.directory(),
                                        join("record ", offset, " is not whole"));
    }
  }
}

StoreCopy::StoreCopy(const Disk& source, const fs::path& directory)
    : source_(source),
      directory_(place_for_copy(source, directory)),
      draft_(make_draft_for(source, directory_)),
      lock_(StoreLock::take(draft_, nullptr, Duration::zero())) {
  require_free_for_copy(directory_);  // Or what we opened is another's draft, since renamed.
}

StoreCopy::~StoreCopy() {
  std::error_code ignored;
  if (!is_whole_) fs::remove_all(draft_.path(), ignored);
}

void StoreCopy::write(const StoreSnapshot& snapshot) {
  for (const std::string& name : draft_.list(".")) {
    if (name != kLockFile) draft_.remove(name);
  }
  draft_.make_directory(kStreamsDirectory);
  draft_.make_directory(kTypesDirectory);
  for (const LogSnapshot& log : snapshot.logs) log.write_to(draft_, snapshot.catalog);
  // A type is saved before any record names it, and is never deleted.
  for (const std::string& name : source_.list(kTypesDirectory)) {
    if (!name.ends_with(".new")) copy_if_there(source_, draft_, join(kTypesDirectory, '/', name));
  }
  copy_if_there(source_, draft_, kClockFile);
  draft_.sync_directory(kStreamsDirectory);
  draft_.sync_directory(kTypesDirectory);
  snapshot.catalog.write(draft_);

  const Disk parent(directory_.parent_path(), std::nullopt);
  parent.rename(draft_.path().filename(), directory_.filename());
  is_whole_ = true;
  parent.sync_directory("");
}

}  // namespace latchbus::detail
