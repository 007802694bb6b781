#include "log/ack_table.hpp"

#include <filesystem>

namespace latchbus::detail {

File AckTable::open_whole(const Disk& disk, const std::string& name, std::size_t max_pending) {
  const std::size_t size = file_bytes(max_pending);
  File file = disk.open(name);
  if (!file || file.size() < lasting_bytes(max_pending) || file.size() > size) {
    disk.fail_damaged(name, "it is missing or cut short");
  }
  // A copy may have made holes of the zeroes, and writing to one on a full disk is a SIGBUS.
  if (file.size() < size || static_cast<std::size_t>(file.status().st_blocks) * 512 < size) {
    if (const int error = file.grow(0, size)) disk.fail_on(error, "allocate", name);
  }
  return file;
}

AckTable::AckTable(const Disk& disk, const std::string& name, std::size_t max_pending)
    : mapping_(open_whole(disk, name, max_pending), file_bytes(max_pending)),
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
    while (in_ring(to + 1).phase() == AckState::kSettled) ++to;
    if (to != from) header().floor.raise_to(to);
    // If another has moved it meanwhile, we may have stopped at a word that is already reused.
    from = floor();
    if (from == to) return;
  }
}

void AckTable::set_deadline(Offset offset, AckState seen, AckState tied,
                            std::uint64_t time_ms) const noexcept {
  Word& deadline = entry(offset).deadline;
  std::uint64_t before = deadline.load();
  while (in_ring(offset).word() == seen.word() &&
         !deadline.compare_exchange_weak(before, tie(tied, time_ms))) {
  }
}

void AckTable::extend_deadline(Offset offset, AckState seen, std::uint64_t time_ms) const noexcept {
  Word& deadline = entry(offset).deadline;
  std::uint64_t before = deadline.load();
  while (is_tied(before, seen) && !deadline.compare_exchange_weak(before, tie(seen, time_ms))) {
  }
}

std::uint64_t AckTable::deadline_of(Offset offset, AckState seen,
                                    std::uint64_t otherwise_ms) const noexcept {
  Word& deadline = entry(offset).deadline;
  const std::uint64_t found = deadline.load();
  // Its delay has then begun. Once the count has stopped, that could be the last delay instead.
  const bool is_being_given_back =
      seen.deliveries() != kMaxDeliveries && is_tied(found, seen.then(AckState::kHeld));
  if (is_tied(found, seen) || is_being_given_back) return found % (std::uint64_t{1} << kTimeBits);
  if (in_ring(offset).word() == seen.word()) replace_if(deadline, found, tie(seen, otherwise_ms));
  return otherwise_ms;
}

// An entry is the offset above 16 bits of its lap. Dying between the two steps leaves the entry of
// an earlier lap, so consumers look at everything.
void AckTable::note_change(Offset offset) const noexcept {
  const std::span<Word> ring = changes();
  const std::uint64_t number = header().changes.fetch_add(1);  // [sleep]
  ring[number % ring.size()].store(offset << 16 | number / ring.size() % 65536);
}

Offset AckTable::changed_by(std::uint64_t number) const noexcept {
  const std::span<Word> ring = changes();
  const std::uint64_t entry = ring[number % ring.size()].load();
  const bool is_recent = header().changes.load() - number <= ring.size();
  return is_recent && entry % 65536 == number / ring.size() % 65536 ? entry >> 16 : kAnyOffset;
}

AckTable::Tally AckTable::tally(Offset floor, Offset last) const noexcept {
  Tally tally;
  for (Offset offset = floor + 1; offset <= std::min(last, floor + max_pending_); ++offset) {
    const AckState::Phase phase = in_ring(offset).phase();
    if (phase == AckState::kSettled) {
      ++tally.settled;
    } else if (phase != AckState::kFresh) {
      ++tally.handed_out;
    }
  }
  return tally;
}

std::vector<std::uint64_t> AckTable::copy() const {
  std::vector<std::uint64_t> words(file_bytes(max_pending_) / sizeof(std::uint64_t));
  load_words(words.data(), mapping_.base(), file_bytes(max_pending_));
  return words;
}

void AckTable::recover(Offset last) const noexcept {
  const Offset kept = std::min(floor(), last);
  for (Offset offset = kept + 1; offset <= kept + (Offset{1} << ring_bits_); ++offset) {
    const AckState found = in_ring(offset);
    if (offset > last || found.phase() == AckState::kFresh) {
      if (found.word() != 0) entry(offset).state.store(0);
    } else if (found.holder() != 0 || (found.phase() == AckState::kHeld &&
                                       !is_tied(entry(offset).deadline.load(), found))) {
      entry(offset).state.store(found.then(AckState::kReturned).word());
    }
  }
  header().floor.reset(kept);
  header().stalled_at.store(0);
  for (Word& change : changes()) {
    if (change.load() != 0) change.store(0);
  }
  raise_floor();
}

}  // namespace latchbus::detail
