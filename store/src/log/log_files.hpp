// The files of one log: a `state`, and segments that are named for their first offsets.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "log/catalog.hpp"
#include "log/disk_format.hpp"

namespace latchbus::detail {

/// Copies share the mapping of the state. The disk must outlive them.
class LogFiles {
 public:
  /// Throws `Errc::damaged` if the state is missing or overwritten.
  LogFiles(const Disk& disk, const Catalog& catalog, const StoredLog& log);
  /// Writes a log's state anew, and makes it last.
  static void write_state(const Disk& disk, const StoredLog& log, Offset first, Offset synced);

  [[nodiscard]] const Disk& disk() const noexcept { return *disk_; }
  [[nodiscard]] const std::string& directory() const noexcept { return directory_; }
  [[nodiscard]] std::uint64_t seed() const noexcept { return seed_; }
  [[nodiscard]] LogState& state() const noexcept {
    return *reinterpret_cast<LogState*>(state_->base());
  }
  void sync_state() const;

  /// The first offset of each, in order.
  [[nodiscard]] std::vector<Offset> segments() const { return segments_in(*disk_, directory_); }
  static std::vector<Offset> segments_in(const Disk& disk, const std::string& directory);
  [[nodiscard]] std::string segment_name(Offset first) const;
  /// Where a segment is made, before it gets its name.
  [[nodiscard]] std::string draft_name() const { return directory_ + "/segment.new"; }
  /// Of all its segments.
  [[nodiscard]] std::size_t disk_bytes() const;

  /// Deletes the segments before `active` that have nothing from `first` on. The state must be
  /// synced before this, or a power cut could make them look lost.
  void remove_segments_before(Offset first, Offset active) const;

 private:
  const Disk* disk_;
  std::string directory_;
  std::uint64_t seed_;
  std::shared_ptr<const Mapping> state_;
};

/// The last of these segments that starts at `offset` or before, or 0.
Offset segment_holding(const std::vector<Offset>& segments, Offset offset) noexcept;

}  // namespace latchbus::detail
