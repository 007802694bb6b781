#include "segment/segment.hpp"

#include <algorithm>

#include "base/messages.hpp"

namespace latchbus::detail {

Segment::Segment(const BusAddress& address, const SegmentOptions& options)
    : files_(BusFiles::open(address, options)),
      segment_(files_.segment, chunk_limit() * kChunkBytes),
      chunks_(files_.chunks, chunk_limit() * sizeof(ChunkEntry)),
      hazards_(files_.hazards, kMaxAttachments * sizeof(HazardTable)) {}

std::size_t Segment::file_bytes() const noexcept {
  std::size_t bytes = table_bytes();
  for (std::uint32_t index = 0, end = chunk_count(); index < end; ++index) {
    if (!chunk(index).is_trimmed()) bytes += kChunkBytes;
  }
  return bytes;
}

int Segment::back(std::uint32_t first, std::uint32_t end) const noexcept {
  const int error = files_.segment.grow(first * kChunkBytes, end * kChunkBytes);
  // Among a million keys, a look-up spends more on missing the TLB than on missing the cache. This
  // is done before anyone uses the memory, so that it stalls nobody else.
  if (error == 0) segment_.prefer_huge_pages(first * kChunkBytes, end * kChunkBytes);
  return error;
}

int Segment::grow(std::uint32_t chunk_count) const noexcept {
  const std::uint32_t have = header().chunk_count.load();
  if (chunk_count <= have) return 0;
  int error = files_.chunks.grow(have * sizeof(ChunkEntry), chunk_count * sizeof(ChunkEntry));
  if (error == 0) error = back(have, chunk_count);
  if (error != 0) return error;
  // Dying before this line leaves the files longer than the count, for the next grower to use.
  raise_to(header().chunk_count, chunk_count);
  return 0;
}

void Segment::make_hazard_table(std::uint32_t slot) const {
  const auto grow_to = [&](std::size_t tables) {
    return files_.hazards.grow(files_.hazards.size(), tables * sizeof(HazardTable));
  };
  if (grow_to(std::min<std::size_t>(slot + kSpareHazardTables, kMaxAttachments)) == 0) return;
  if (files_.hazards.size() >= (slot + 1) * sizeof(HazardTable)) return;
  if (const int error = grow_to(slot + 1)) {
    fail_system(error, join("attach another process to bus ", in_quotes(name())));
  }
}

std::array<Segment::Extent, 3> Segment::extents() const noexcept {
  return {{{segment_, chunk_count() * kChunkBytes},
           {chunks_, chunk_count() * sizeof(ChunkEntry)},
           {hazards_, files_.hazards.is_ours() ? files_.hazards.size() : 0}}};
}

void Segment::notice_deletion() const noexcept {
  if (files_.segment.was_deleted() || files_.chunks.was_deleted() || files_.hazards.was_deleted() ||
      files_.locks->file().was_deleted()) {
    replace_if(header().status, BusStatus::open, BusStatus::lost);
  }
}

}  // namespace latchbus::detail
