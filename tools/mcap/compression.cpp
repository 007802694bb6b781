#include "mcap/compression.hpp"

#include <libdeflate.h>
#include <lz4frame.h>
#include <zstd.h>

#include <new>
#include <string>

namespace latchbus::tools::mcap {
namespace {

/// A recorder must keep up, and the higher levels gain little on sensors' data.
constexpr int kZstdLevel = 1;

/// The best that each format can do: zstd spells a run of 128 KiB in 4 bytes.
constexpr std::uint64_t kBestZstdRatio = 32768;
constexpr std::uint64_t kBestLz4Ratio = 255;

[[noreturn]] void refuse_chunk(const std::string& cause) {
  throw Malformed("a chunk cannot be unpacked: " + cause);
}

void check_claim(const Chunk& chunk, std::uint64_t best_ratio) {
  const std::string claim = "a chunk claims to hold " + std::to_string(chunk.unpacked_size);
  if (chunk.unpacked_size > kMaxRecordBytes) throw Malformed(claim + " bytes, which is over 2 GiB");
  if (chunk.unpacked_size > chunk.packed.size() * best_ratio) {
    throw Malformed(claim + " bytes in only " + std::to_string(chunk.packed.size()));
  }
}

// Each returns how many bytes it wrote.

std::size_t unpack_zstd(std::string_view packed, char* room, std::size_t size) {
  const std::size_t result = ZSTD_decompress(room, size, packed.data(), packed.size());
  if (ZSTD_isError(result) != 0) refuse_chunk(ZSTD_getErrorName(result));
  return result;
}

std::size_t unpack_lz4(std::string_view packed, char* room, std::size_t size) {
  LZ4F_dctx* context = nullptr;
  if (LZ4F_isError(LZ4F_createDecompressionContext(&context, LZ4F_VERSION)) != 0) {
    throw std::bad_alloc();
  }
  const std::shared_ptr<LZ4F_dctx> owner(context, LZ4F_freeDecompressionContext);
  std::size_t done = 0;
  for (std::size_t wanted = 0; !packed.empty() || wanted != 0;) {
    std::size_t written = size - done;
    std::size_t taken = packed.size();
    wanted = LZ4F_decompress(context, room + done, &written, packed.data(), &taken, nullptr);
    if (LZ4F_isError(wanted) != 0) refuse_chunk(LZ4F_getErrorName(wanted));
    if (written == 0 && taken == 0) refuse_chunk("it is cut short, or is longer than it claims");
    done += written;
    packed.remove_prefix(taken);
  }
  return done;
}

}  // namespace

std::uint32_t crc32_of(std::string_view bytes, std::uint32_t crc) {
  return bytes.empty() ? crc : libdeflate_crc32(crc, bytes.data(), bytes.size());
}

std::string_view Packer::pack(Compression compression, std::string_view records) {
  if (compression == Compression::none) return records;
  // With room for the worst case, a codec can fail only for want of memory.
  if (compression == Compression::lz4) {
    const std::size_t most = LZ4F_compressFrameBound(records.size(), nullptr);
    const std::size_t size =
        LZ4F_compressFrame(packed_.resize(most), most, records.data(), records.size(), nullptr);
    if (LZ4F_isError(size) != 0) throw std::bad_alloc();
    return packed_.view().substr(0, size);
  }
  if (!zstd_) zstd_.reset(ZSTD_createCCtx(), ZSTD_freeCCtx);
  if (!zstd_) throw std::bad_alloc();
  const std::size_t most = ZSTD_compressBound(records.size());
  const std::size_t size = ZSTD_compressCCtx(zstd_.get(), packed_.resize(most), most,
                                             records.data(), records.size(), kZstdLevel);
  if (ZSTD_isError(size) != 0) throw std::bad_alloc();
  return packed_.view().substr(0, size);
}

std::string_view unpack(const Chunk& chunk, Buffer& room) {
  std::string_view records = chunk.packed;
  if (!chunk.compression.empty()) {
    const bool is_zstd = chunk.compression == name_of(Compression::zstd);
    if (!is_zstd && chunk.compression != name_of(Compression::lz4)) {
      refuse_chunk("its compression is '" + std::string(chunk.compression.substr(0, 20)) +
                   "', not zstd or lz4");
    }
    check_claim(chunk, is_zstd ? kBestZstdRatio : kBestLz4Ratio);
    char* const start = room.resize(chunk.unpacked_size);
    const auto codec = is_zstd ? unpack_zstd : unpack_lz4;
    records = {start, codec(chunk.packed, start, chunk.unpacked_size)};
  }
  if (records.size() != chunk.unpacked_size) {
    throw Malformed("a chunk claims to hold " + std::to_string(chunk.unpacked_size) +
                    " bytes, but has " + std::to_string(records.size()));
  }
  if (chunk.crc != 0 && crc32_of(records) != chunk.crc) {
    throw Malformed("a chunk does not match its CRC");
  }
  return records;
}

}  // namespace latchbus::tools::mcap
