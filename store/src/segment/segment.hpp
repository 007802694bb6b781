// A bus's files, checked and mapped. They only grow, so whatever was once a valid place can always
// be read without a fault. The one exception is a trimmed chunk: see heap/trimming.cpp.
#pragma once

#include <array>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <string>

#include "base/file.hpp"
#include "base/lock_file.hpp"
#include "segment/bus_directory.hpp"
#include "segment/layout.hpp"

namespace latchbus::detail {

struct SegmentOptions {
  std::size_t capacity_bytes = 0;
  std::size_t preallocate_bytes = 0;
  std::string group;
  Duration lock_timeout{};
  bool create = true;
};

/// The open files of one whole bus; see bus_files.cpp.
struct BusFiles {
  static BusFiles open(const BusAddress& address, const SegmentOptions& options);
  /// Whether the bus with that random identity is still in that directory, as far as we can see.
  static bool exists(const std::filesystem::path& directory, std::uint64_t identity);
  /// Returns whether there was a bus.
  static bool remove(const BusAddress& address, Duration lock_timeout);

  BusDirectory directory;
  std::unique_ptr<LockFile> locks;
  File segment;
  File chunks;
  File hazards;
  Identity identity;
};

/// HazardPointer tables made ahead of need, so that a process can attach to a full bus and make
/// room.
inline constexpr std::uint32_t kSpareHazardTables = 8;

/// How many chunks fit in a capacity, beside their table and some hold tables.
constexpr std::uint32_t chunks_within(std::size_t capacity_bytes) {
  const std::size_t reserved = sizeof(HazardTable) * kSpareHazardTables * 2;
  return static_cast<std::uint32_t>((capacity_bytes - reserved) /
                                    (kChunkBytes + sizeof(ChunkEntry)));
}

class Segment {
 public:
  Segment(const BusAddress& address, const SegmentOptions& options);

  [[nodiscard]] Header& header() const noexcept { return *at_offset<Header>(0); }
  [[nodiscard]] const BusDirectory& directory() const noexcept { return files_.directory; }
  [[nodiscard]] const LockFile& locks() const noexcept { return *files_.locks; }
  [[nodiscard]] const std::string& name() const noexcept { return directory().address().name; }
  [[nodiscard]] std::size_t capacity() const noexcept { return files_.identity.capacity_bytes; }
  [[nodiscard]] std::uint32_t chunk_limit() const noexcept { return chunks_within(capacity()); }
  [[nodiscard]] std::uint32_t chunk_count() const noexcept { return header().chunk_count.load(); }
  /// Less what is trimmed.
  [[nodiscard]] std::size_t file_bytes() const noexcept;
  /// The part of that which is in the two small files.
  [[nodiscard]] std::size_t table_bytes() const noexcept {
    return files_.chunks.size() + files_.hazards.size();
  }

  template <class T>
  [[nodiscard]] T* at_offset(std::size_t offset) const noexcept {
    return reinterpret_cast<T*>(segment_.base() + offset);
  }
  template <class T>
  [[nodiscard]] T* at(Ref ref) const noexcept {
    return at_offset<T>(std::size_t{ref} * kRefBytes);
  }
  [[nodiscard]] std::size_t offset_of(const void* place) const noexcept {
    return static_cast<std::size_t>(static_cast<const std::byte*>(place) - segment_.base());
  }
  [[nodiscard]] Ref ref_of(const void* place) const noexcept {
    return static_cast<Ref>(offset_of(place) / kRefBytes);
  }
  /// Whether that many bytes from `ref` are within the heap, and neither end is trimmed.
  [[nodiscard]] bool contains(Ref ref, std::size_t size) const noexcept {
    const std::size_t offset = std::size_t{ref} * kRefBytes;
    const auto is_backed = [this](std::size_t at) {
      return !chunk(static_cast<std::uint32_t>(at / kChunkBytes)).is_trimmed();
    };
    return offset >= kFirstChunk * kChunkBytes && offset + size <= chunk_count() * kChunkBytes &&
           (size == 0 || (is_backed(offset) && is_backed(offset + size - 1)));
  }

  [[nodiscard]] ChunkEntry& chunk(std::uint32_t index) const noexcept {
    return reinterpret_cast<ChunkEntry*>(chunks_.base())[index];
  }
  [[nodiscard]] HazardTable& hazard_table(std::uint32_t slot) const noexcept {
    return reinterpret_cast<HazardTable*>(hazards_.base())[slot];
  }

  /// Backs that many chunks with memory. It takes no lock. Returns 0 or an `errno`.
  [[nodiscard]] int grow(std::uint32_t chunk_count) const noexcept;
  /// These back chunks that the bus has, or give their memory back. They return 0 or an `errno`.
  [[nodiscard]] int back(std::uint32_t first, std::uint32_t end) const noexcept;
  [[nodiscard]] int punch(std::uint32_t first, std::uint32_t end) const noexcept {
    return files_.segment.punch(first * kChunkBytes, end * kChunkBytes);
  }
  /// Backs a participant's hold table with memory, or throws.
  void make_hazard_table(std::uint32_t slot) const;

  struct Extent {
    const Mapping& mapping;
    std::size_t bytes;  ///< That have memory behind them now.
  };
  /// The heap's file first.
  [[nodiscard]] std::array<Extent, 3> extents() const noexcept;

  /// Marks the bus as lost if any of its files has been deleted.
  void notice_deletion() const noexcept;

 private:
  BusFiles files_;
  Mapping segment_;
  Mapping chunks_;
  Mapping hazards_;
};

}  // namespace latchbus::detail
