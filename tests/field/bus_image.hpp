// A bus's files, mapped behind the library's back so that a test can damage them.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <span>
#include <stdexcept>
#include <string_view>

#include "block.hpp"
#include "field/environment.hpp"
#include "key_layout.hpp"
#include "push_layout.hpp"

namespace latchbus::test {

class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& path) {
    const std::size_t size = std::filesystem::file_size(path);
    const int file = open(path.c_str(), O_RDWR | O_CLOEXEC);
    void* const start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    must(start != MAP_FAILED, "mmap");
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
  explicit BusImage(const Site& site)
      : segment(site.path() / "segment"), chunks(site.path() / "chunks") {}

  [[nodiscard]] detail::Header& header() const { return segment.at<detail::Header>(0); }
  [[nodiscard]] detail::Annex& annex() const {
    return segment.at<detail::Annex>(offsetof(detail::Header, annex));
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

/// An idle process on a bus that has some of everything. It is killed rather than let to detach,
/// so it never sees the damage.
class Resident : public Child {
 public:
  static constexpr std::size_t kLongKeyBytes = 200;

  explicit Resident(const Site& site)
      : Child([&](const Channel& parent) {
          Bus bus = site.open({.preallocate_bytes = 3 * kMiB, .housekeeping_thread = false});
          bus.configure("versions", {.history = 4});
          bus.configure("small", {.ttl = std::chrono::hours(1)});
          const Subscriber every = bus.subscribe("#", {.queue_depth = 16});
          const Subscriber latest = bus.subscribe("many/+", {.delivery = Delivery::latest});
          bus.put("small", "value");
          bus.put("medium", patterned(64, 1));
          bus.put("large", patterned(200 * kKiB, 2));
          bus.put(std::string(kLongKeyBytes, 'k'), "value");
          bus.publisher<double>("typed").publish(1.5);
          for (int seq = 1; seq <= 6; ++seq) bus.put("versions", patterned(300, seq));
          for (int key = 0; key < 40; ++key) bus.put("many/" + std::to_string(key), "value");
          const std::optional<Value> held = bus.get("large");
          const Loan loan = bus.publisher("large").loan(1000);
          report_and_hang(parent);
        }) {
    receive();
  }
};

}  // namespace latchbus::test
