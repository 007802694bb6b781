// Room for bytes that a read or a codec is about to write.
#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

namespace latchbus::tools::mcap {

/// It is never cleared, so a page costs nothing until it is written.
class Buffer {
 public:
  /// What it held is lost.
  char* resize(std::size_t size) {
    if (size > capacity_ || !bytes_) {
      bytes_ = std::make_unique_for_overwrite<char[]>(size);
      capacity_ = size;
    }
    size_ = size;
    return bytes_.get();
  }

  [[nodiscard]] std::string_view view() const { return {bytes_.get(), size_}; }
  [[nodiscard]] std::size_t capacity() const { return capacity_; }

 private:
  std::unique_ptr<char[]> bytes_;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

}  // namespace latchbus::tools::mcap
