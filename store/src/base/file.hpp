// Open files, and mappings that reach past a file's end so that it can grow with no remap.
#pragma once

#include <sys/stat.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace boost::interprocess {
class mapped_region;
}

namespace latchbus::detail {

class File {
 public:
  File() noexcept = default;
  /// Takes over what `open` returned. If that is -1 the file is closed, and `errno` is untouched.
  explicit File(int descriptor) noexcept;
  File(File&& other) noexcept
      : descriptor_(std::exchange(other.descriptor_, -1)),
        device_(other.device_),
        inode_(other.inode_) {}
  File& operator=(File&& other) noexcept;
  ~File() { close(); }

  explicit operator bool() const noexcept { return descriptor_ >= 0; }
  [[nodiscard]] int descriptor() const noexcept { return descriptor_; }
  [[nodiscard]] std::uint64_t inode() const noexcept { return inode_; }
  [[nodiscard]] struct stat status() const noexcept;
  [[nodiscard]] std::uint64_t size() const noexcept {
    return static_cast<std::uint64_t>(status().st_size);
  }

  /// False if the program closed the descriptor behind our back; its number may be another file's.
  [[nodiscard]] bool is_ours() const noexcept;
  [[nodiscard]] bool was_deleted() const noexcept;

  /// Backs the file with memory up to `size`, leaving no holes. Returns 0 or an `errno`. Safe from
  /// any number of processes at once.
  [[nodiscard]] int grow(std::uint64_t from, std::uint64_t size) const noexcept;

  /// Gives a stretch's memory back, leaving a hole. Returns 0 or an `errno`.
  [[nodiscard]] int punch(std::uint64_t from, std::uint64_t to) const noexcept;

  /// For a directory that has not been read from: adds its entries. Returns 0 or an `errno`.
  [[nodiscard]] int list(std::vector<std::string>& names) const;

  void close() noexcept;

 private:
  [[nodiscard]] bool is(const struct stat& found) const noexcept {
    return found.st_ino == inode_ && found.st_dev == device_;
  }

  int descriptor_ = -1;
  std::uint64_t device_ = 0;
  std::uint64_t inode_ = 0;
};

class Mapping {
 public:
  Mapping(const File& file, std::size_t size);
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping();

  [[nodiscard]] std::byte* base() const noexcept { return base_; }

  /// Maps a stretch now, so that touching it takes no page fault.
  void populate(std::size_t from, std::size_t to) const noexcept;
  /// The same for a stretch of a file on disk. False if writing there would raise a signal.
  [[nodiscard]] bool prepare_for_writing(std::size_t from, std::size_t to) const noexcept;
  /// Without it, the kernel caches what is faulted in from now on a page at a time.
  void set_read_ahead(bool is_on) const noexcept;
  /// Asks for the whole huge pages between two offsets to be made so. Returns 0 or an `errno`.
  int prefer_huge_pages(std::size_t from, std::size_t to) const noexcept;
  /// Keeps a stretch in memory. Returns 0 or an `errno`.
  [[nodiscard]] int lock(std::size_t from, std::size_t to) const noexcept;

 private:
  std::unique_ptr<boost::interprocess::mapped_region> region_;
  std::byte* base_ = nullptr;
};

}  // namespace latchbus::detail
