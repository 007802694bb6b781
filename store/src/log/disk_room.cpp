#include "log/disk_room.hpp"

#include <sys/statvfs.h>

#include <algorithm>

#include "log/disk_format.hpp"

namespace latchbus::detail {
namespace {

constexpr std::uint64_t kRoomForErases = std::uint64_t{64} << 10;

std::uint64_t free_bytes_on(const Disk& disk) {
  struct statvfs found{};
  // A tmpfs with no limit reports no blocks.
  const bool is_known = fstatvfs(disk.root().descriptor(), &found) == 0 && found.f_blocks != 0;
  return is_known ? found.f_bavail * found.f_frsize : UINT64_MAX;
}

/// With an eighth to spare, since padding depends on where a record lies.
constexpr std::uint64_t room_to_copy(std::uint64_t live_bytes) {
  return live_bytes + live_bytes / 8 + 2 * kPageBytes;
}

constexpr std::uint64_t less_or_zero(std::uint64_t whole, std::uint64_t part) {
  return whole - std::min(whole, part);
}

}  // namespace

std::optional<std::size_t> grant_room(StoreControl& control, const Disk& disk, LogNumber log,
                                      RoomFor purpose, std::size_t needed, std::size_t wanted) {
  const LogSlot& keys = control.logs[kKeysLog];
  if (keys.id.load() == 0) return wanted;
  const std::uint64_t live = control.live_key_bytes.load(kRelaxed);
  // What the log has allocated can become live with nobody asking here again.
  const std::uint64_t unused =
      less_or_zero(keys.allocated.load(kRelaxed), keys.position.load(kRelaxed));
  const std::uint64_t free = free_bytes_on(disk);
  std::uint64_t spare = less_or_zero(free, room_to_copy(live + unused) + kRoomForErases);
  if (log == kKeysLog) spare = spare / 9 * 4;  // What it takes will need room for its copy too.

  // A deleted segment keeps its space until each idle publisher has closed it, so dead weight may
  // take only half of the room.
  const std::uint64_t dead = less_or_zero(control.kept_key_bytes.load(kRelaxed), live);
  if (log == kKeysLog && dead > std::max({live, free, kRoomForErases})) spare = 0;

  if (spare >= needed) return std::min<std::uint64_t>(spare, wanted);
  if (purpose == RoomFor::compaction) return needed;
  if (dead > live / 16 + kPageBytes) set_bits(control.compaction_wanted, 1);
  if (purpose == RoomFor::erase && free >= room_to_copy(live) + needed) return needed;
  return std::nullopt;
}

bool has_room_to_copy(const Disk& disk, std::uint64_t live_bytes) {
  return free_bytes_on(disk) >= room_to_copy(live_bytes);
}

}  // namespace latchbus::detail
