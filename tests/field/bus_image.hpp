// A bus's files, mapped behind the library's back so that a test can inspect or damage them.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <span>
#include <stdexcept>
#include <string_view>

#include "channel/layout.hpp"
#include "heap/block.hpp"
#include "keys/key_layout.hpp"

namespace latchbus::test {

class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& path) {
    const std::size_t size = std::filesystem::file_size(path);
    const int file = open(path.c_str(), O_RDWR | O_CLOEXEC);
    void* const start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (start == MAP_FAILED) throw std::runtime_error("cannot map " + path.string());
    bytes_ = {static_cast<std::byte*>(start), size};
  }
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile() { munmap(bytes_.data(), bytes_.size()); }

  template <class T>
  [[nodiscard]] T& at(std::size_t offset) const {
    return *reinterpret_cast<T*>(&bytes_[offset]);
  }
  [[nodiscard]] std::span<std::uint64_t> words() const {
    return {&at<std::uint64_t>(0), bytes_.size() / 8};
  }

 private:
  std::span<std::byte> bytes_;
};

struct BusImage {
  explicit BusImage(const std::filesystem::path& bus)
      : segment(bus / "segment"), chunks(bus / "chunks") {}

  [[nodiscard]] detail::Header& header() const { return segment.at<detail::Header>(0); }
  [[nodiscard]] detail::ChannelHeader& channel_header() const {
    return segment.at<detail::ChannelHeader>(offsetof(detail::Header, channels));
  }
  template <class T>
  [[nodiscard]] T& at(detail::Ref ref) const {
    return segment.at<T>(std::size_t{ref} * detail::kRefBytes);
  }
  [[nodiscard]] detail::ChunkEntry& chunk(std::uint32_t index) const {
    return chunks.at<detail::ChunkEntry>(index * sizeof(detail::ChunkEntry));
  }

  [[nodiscard]] std::uint32_t first_chunk_that_is(detail::Role role) const {
    for (std::uint32_t index = detail::kFirstChunk; index < header().chunk_count; ++index) {
      if (detail::BlockState::from_bits(chunk(index).state).role() == role) return index;
    }
    throw std::runtime_error("the bus has no such chunk");
  }
  [[nodiscard]] detail::KeyPage& first_key_page() const {
    return segment.at<detail::KeyPage>(first_chunk_that_is(detail::Role::key_page) *
                                       detail::kChunkBytes);
  }
  /// For a short name in the first page of keys.
  [[nodiscard]] detail::KeyCell& cell(std::string_view name) const {
    for (detail::KeyCell& each : first_key_page().cells) {
      const auto* const letters = reinterpret_cast<const char*>(each.name.data());
      if (each.origin % 65536 == name.size() && std::string_view(letters, name.size()) == name) {
        return each;
      }
    }
    throw std::runtime_error("the bus has no such key");
  }
  [[nodiscard]] detail::Version& current(std::string_view name) const {
    return cell(name).versions[cell(name).seq % 2];
  }

  MappedFile segment;
  MappedFile chunks;
};

}  // namespace latchbus::test
