#include "log/ack_table.hpp"

#include <filesystem>

namespace latchbus::detail {

File AckTable::open_whole(const Disk& disk, const std::string& name, std::size_t size) {
  File file = disk.open(name);
  if (!file || file.size() != size) disk.fail_damaged(name, "it is missing or cut short");
  // A copy may have made holes of the zeroes, and writing to one on a full disk is a SIGBUS.
  if (static_cast<std::size_t>(file.status().st_blocks) * 512 < size) {
    if (const int error = file.grow(0, size)) disk.fail_on(error, "allocate", name);
  }
  return file;
}

AckTable::AckTable(const Disk& disk, const std::string& name, std::size_t max_pending)
    : mapping_(open_whole(disk, name, file_bytes(max_pending)), file_bytes(max_pending)),
      max_pending_(max_pending),
      ring_bits_(std::countr_zero(ring_size(max_pending))) {
  if (header().magic != AckHeader::kMagic || !header().floor.is_whole()) {
    disk.fail_damaged(name, "its header, at offset 0, is overwritten");
  }
}

void AckTable::create(const Disk& disk, const std::string& name, std::size_t max_pending,
                      Offset floor) {
  AckHeader header;
  std::memset(static_cast<void*>(&header), 0, sizeof header);
  header.magic = AckHeader::kMagic;
  header.floor.reset(floor);
  disk.sync(disk.create(name, bytes_of(header), file_bytes(max_pending)), name);
  disk.sync_directory(std::filesystem::path(name).parent_path());
}

void AckTable::raise_floor() const noexcept {
  for (Offset from = floor();;) {
    Offset to = from;
    while (in_ring(to + 1).phase() == Standing::kSettled) ++to;
    if (to != from) header().floor.raise_to(to);
    // If another has moved it meanwhile, we may have stopped at a word that is already reused.
    from = floor();
    if (from == to) return;
  }
}

std::uint64_t AckTable::deadline_of(Offset offset, Standing held,
                                    std::uint64_t otherwise_ms) const noexcept {
  Word& deadline = entry(offset).deadline;
  const std::uint64_t seen = deadline.load();
  if (is_tied(seen, held)) return seen % (std::uint64_t{1} << kTimeBits);
  // If the message has moved on, the deadline is its next standing's, and must be left.
  if (in_ring(offset).word() == held.word()) replace_if(deadline, seen, tie(held, otherwise_ms));
  return otherwise_ms;
}

AckTable::Tally AckTable::tally(Offset floor, Offset last) const noexcept {
  Tally tally;
  for (Offset offset = floor + 1; offset <= std::min(last, floor + max_pending_); ++offset) {
    const Standing::Phase phase = in_ring(offset).phase();
    if (phase == Standing::kSettled) {
      ++tally.settled;
    } else if (phase != Standing::kFresh) {
      ++tally.handed_out;
    }
  }
  return tally;
}

void AckTable::recover(Offset last) const noexcept {
  const Offset kept = std::min(floor(), last);
  for (Offset offset = kept + 1; offset <= kept + (Offset{1} << ring_bits_); ++offset) {
    const Standing found = in_ring(offset);
    if (offset > last || found.phase() == Standing::kFresh) {
      if (found.word() != 0) entry(offset).standing.store(0);
    } else if (found.holder() != 0 || (found.phase() == Standing::kHeld &&
                                       !is_tied(entry(offset).deadline.load(), found))) {
      entry(offset).standing.store(found.then(Standing::kReturned).word());
    }
  }
  header().floor.reset(kept);
  header().stalled_at.store(0);
  raise_floor();
}

}  // namespace latchbus::detail
