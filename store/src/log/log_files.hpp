// The files of one log: a `state`, and segments that are named for their first offsets.
//
// A first offset is known only under the log's lock, and naming a file can take as long as the disk
// is busy. So a segment may start under a *provisional* name, which has a random ticket. It is part
// of the log from when its preamble has its first offset, and anyone may then rename it.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "log/catalog.hpp"
#include "log/disk_format.hpp"

namespace latchbus::detail {

/// The start of a `SegmentHeader`, as plain data.
struct Preamble {
  Preamble() = default;
  Preamble(std::uint64_t seed, Offset first_offset, std::size_t capacity_bytes) noexcept;
  bool operator==(const Preamble&) const = default;

  std::uint64_t magic = 0;
  Offset first = 0;
  std::uint64_t capacity = 0;
  std::uint64_t checksum = 0;
};
static_assert(sizeof(Preamble) == offsetof(SegmentHeader, marks));

/// Copies share the mapping of the state. The disk must outlive them.
class LogFiles {
 public:
  /// Throws `Errc::damaged` if the state is missing or overwritten. `provisional` is the word of
  /// that name in the log's slot, if a bus is using it.
  LogFiles(const Disk& disk, const Catalog& catalog, const StoredLog& log,
           Word* provisional = nullptr);
  /// Writes a log's state anew, and makes it last.
  static void write_state(const Disk& disk, const StoredLog& log, Offset first, Offset synced);

  [[nodiscard]] const Disk& disk() const noexcept { return *disk_; }
  [[nodiscard]] const std::string& directory() const noexcept { return directory_; }
  [[nodiscard]] std::uint64_t seed() const noexcept { return seed_; }
  [[nodiscard]] LogState& state() const noexcept {
    return *reinterpret_cast<LogState*>(state_->base());
  }
  void sync_state() const;

  /// The first offset of each, in order. It gives each its final name.
  [[nodiscard]] std::vector<Offset> segments() const;
  static std::vector<Offset> segments_in(const Disk& disk, const std::string& directory);
  [[nodiscard]] std::string segment_name(Offset first) const;
  /// Where a segment is made, before it gets its name.
  [[nodiscard]] std::string draft_name() const { return directory_ + "/segment.new"; }
  [[nodiscard]] std::string provisional_name(std::uint64_t ticket) const;
  /// Gives the segment that last started under a provisional name its final one.
  void rename_provisional() const;
  /// By either name. Closed if there is no such segment.
  [[nodiscard]] File open_segment(Offset first) const;
  /// All zeroes unless it is whole. The name is for messages.
  [[nodiscard]] Preamble preamble_of(const File& segment, const std::string& name) const;
  /// Of all its segments.
  [[nodiscard]] std::size_t disk_bytes() const;

  /// Deletes the segments before `active` that have nothing from `first` on. The state must be
  /// synced before this, or a power cut could make them look lost.
  void remove_segments_before(Offset first, Offset active) const;

 private:
  /// Renames a provisional file that has a first offset, and returns whether it had. It deletes one
  /// that has none, and has lost its writer.
  bool settle(const std::string& name) const;

  const Disk* disk_;
  std::string directory_;
  std::uint64_t seed_;
  Word* provisional_;
  std::shared_ptr<const Mapping> state_;
};

/// The last of these segments that starts at `offset` or before, or 0.
Offset segment_holding(const std::vector<Offset>& segments, Offset offset) noexcept;

}  // namespace latchbus::detail
