#include "log/log_files.hpp"

#include <algorithm>
#include <charconv>

#include "base/messages.hpp"

namespace latchbus::detail {
namespace {

constexpr std::string_view kSegmentSuffix = ".log";
constexpr std::size_t kOffsetDigits = 15;  // Enough for 48 bits, so that names sort as numbers do.

std::string state_name(const std::string& directory) { return directory + "/state"; }

}  // namespace

LogFiles::LogFiles(const Disk& disk, const Catalog& catalog, const StoredLog& log)
    : disk_(&disk), directory_(log.directory()), seed_(catalog.seed_of(log)) {
  const std::string name = state_name(directory_);
  const File file = disk.open(name);
  if (!file || file.size() < sizeof(LogState))
    disk.fail_damaged(name, "it is missing or cut short");
  state_ = std::make_shared<Mapping>(file, kPageBytes);
  if (state().magic != LogState::kMagic || !state().first.is_whole() ||
      !state().synced.is_whole() || state().first.load() == 0) {
    disk.fail_damaged(name, "it is overwritten from offset 0");
  }
}

void LogFiles::write_state(const Disk& disk, const StoredLog& log, Offset first, Offset synced) {
  LogState state{LogState::kMagic, {}, {}};
  state.first.reset(first);
  state.synced.reset(synced);
  const std::string name = state_name(log.directory());
  disk.replace(name, name + ".new", {reinterpret_cast<const char*>(&state), sizeof state});
}

void LogFiles::sync_state() const {
  const std::string name = state_name(directory_);
  disk_->sync(disk_->open(name), name);
}

std::vector<Offset> LogFiles::segments_in(const Disk& disk, const std::string& directory) {
  std::vector<Offset> firsts;
  for (const std::string& name : disk.list(directory)) {
    Offset first = 0;
    const char* const end = std::from_chars(name.data(), name.data() + name.size(), first).ptr;
    if (first != 0 && end == name.data() + kOffsetDigits && end == kSegmentSuffix) {
      firsts.push_back(first);
    }
  }
  std::ranges::sort(firsts);
  return firsts;
}

std::string LogFiles::segment_name(Offset first) const {
  std::string digits = std::to_string(first);
  digits.insert(0, kOffsetDigits - std::min(kOffsetDigits, digits.size()), '0');
  return (directory_ + '/' + digits).append(kSegmentSuffix);
}

std::size_t LogFiles::disk_bytes() const {
  std::size_t bytes = 0;
  for (const Offset first : segments()) bytes += disk_->size_of(segment_name(first));
  return bytes;
}

void LogFiles::remove_segments_before(Offset first, Offset active) const {
  const std::vector<Offset> all = segments();
  const Offset oldest_kept = std::min(segment_holding(all, first), active);
  for (const Offset each : all) {
    if (each < oldest_kept) disk_->remove(segment_name(each));
  }
}

Offset segment_holding(const std::vector<Offset>& segments, Offset offset) noexcept {
  const auto after = std::ranges::upper_bound(segments, offset);
  return after != segments.begin() ? *std::prev(after) : 0;
}

}  // namespace latchbus::detail
