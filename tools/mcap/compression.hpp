// Packs and unpacks the records of a chunk. The codecs' headers stay in compression.cpp.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string_view>

#include "mcap/buffer.hpp"
#include "mcap/records.hpp"

struct ZSTD_CCtx_s;

namespace latchbus::tools::mcap {

enum class Compression : std::uint8_t { zstd, lz4, none };

/// As a chunk spells it, so that of `none` is empty.
constexpr std::string_view name_of(Compression compression) {
  return std::array{"zstd", "lz4", ""}.at(static_cast<std::size_t>(compression));
}

/// Give the last result as `crc` to go on from there.
std::uint32_t crc32_of(std::string_view bytes, std::uint32_t crc = 0);

class Packer {
 public:
  /// The result lasts until the next call, and no longer than `records`.
  std::string_view pack(Compression compression, std::string_view records);

 private:
  std::shared_ptr<ZSTD_CCtx_s> zstd_;
  Buffer packed_;
};

/// A chunk's records, which are in `room` unless they were not compressed. Throws `Malformed`.
std::string_view unpack(const Chunk& chunk, Buffer& room);

}  // namespace latchbus::tools::mcap
