#include "log/log_files.hpp"

#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>

#include "base/messages.hpp"

namespace latchbus::detail {
namespace {

constexpr std::string_view kSegmentSuffix = ".log";
constexpr std::string_view kProvisionalSuffix = ".next";
constexpr std::size_t kOffsetDigits = 15;  // Enough for 48 bits, so that names sort as numbers do.

std::string state_name(const std::string& directory) { return directory + "/state"; }

std::vector<Offset> segments_among(const std::vector<std::string>& names) {
  std::vector<Offset> firsts;
  for (const std::string& name : names) {
    Offset first = 0;
    const char* const end = std::from_chars(name.data(), name.data() + name.size(), first).ptr;
    if (first != 0 && end == name.data() + kOffsetDigits && end == kSegmentSuffix) {
      firsts.push_back(first);
    }
  }
  std::ranges::sort(firsts);
  return firsts;
}

}  // namespace

Preamble::Preamble(std::uint64_t seed, Offset first_offset, std::size_t capacity_bytes) noexcept
    : magic(SegmentHeader::kMagic), first(first_offset), capacity(capacity_bytes) {
  checksum = checksum_of(bytes_of(*this).first(offsetof(Preamble, checksum)), seed);
}

LogFiles::LogFiles(const Disk& disk, const Catalog& catalog, const StoredLog& log,
                   Word* provisional)
    : disk_(&disk),
      directory_(log.directory()),
      seed_(catalog.seed_of(log)),
      provisional_(provisional) {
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
  return segments_among(disk.list(directory));
}

std::vector<Offset> LogFiles::segments() const {
  rename_provisional();  // First, since a listing may miss a file that is renamed meanwhile.
  const std::vector<std::string> names = disk_->list(directory_);
  bool has_renamed = false;
  for (const std::string& name : names) {
    if (name.ends_with(kProvisionalSuffix) && settle(directory_ + '/' + name)) has_renamed = true;
  }
  return has_renamed ? segments_in(*disk_, directory_) : segments_among(names);
}

std::string LogFiles::provisional_name(std::uint64_t ticket) const {
  return join(directory_, '/', ticket, kProvisionalSuffix);
}

Preamble LogFiles::preamble_of(const File& segment, const std::string& name) const {
  Preamble found;
  if (pread(segment.descriptor(), &found, sizeof found, 0) < 0) disk_->fail_on(errno, "read", name);
  return found == Preamble(seed_, found.first, found.capacity) ? found : Preamble();
}

bool LogFiles::settle(const std::string& name) const {
  const File file = disk_->open(name);
  if (!file) return false;
  // In this order, since a writer may start the segment and then let go of it.
  const bool has_writer = flock(file.descriptor(), LOCK_SH | LOCK_NB) != 0;
  const Offset first = preamble_of(file, name).first;
  if (first != 0) disk_->rename_if_there(name, segment_name(first));
  // After a power cut it may have both names, and a rename then leaves both.
  if (first != 0 || !has_writer) disk_->remove(name);
  return first != 0;
}

void LogFiles::rename_provisional() const {
  const std::uint64_t ticket = provisional_ != nullptr ? provisional_->load() : 0;
  if (ticket != 0 && settle(provisional_name(ticket))) replace_if(*provisional_, ticket, 0);
}

File LogFiles::open_segment(Offset first) const {
  // In this order, since it may be renamed in between.
  if (const std::uint64_t ticket = provisional_ != nullptr ? provisional_->load() : 0) {
    const std::string name = provisional_name(ticket);
    if (File file = disk_->open(name); file && preamble_of(file, name).first == first && first != 0)
      return file;
  }
  return disk_->open(segment_name(first));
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
