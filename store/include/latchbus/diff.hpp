// The difference between two byte strings, compact enough to send in place of the second.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include <latchbus/export.hpp>
#include <latchbus/types.hpp>

namespace latchbus {

class LATCHBUS_API Diff {
 public:
  /// `removed` bytes at `base_offset` give way to `inserted` bytes at `target_offset`.
  struct Edit {
    std::size_t base_offset = 0;
    std::size_t removed = 0;
    std::size_t target_offset = 0;
    std::size_t inserted = 0;

    friend bool operator==(const Edit&, const Edit&) = default;
  };

  static Diff between(std::span<const std::byte> base, std::span<const std::byte> target);

  /// Reads what `bytes()` gave. Throws `Errc::invalid_argument`, naming the offset of any fault.
  static Diff from_bytes(std::span<const std::byte> encoded);

  /// The diff as it is sent or stored.
  [[nodiscard]] std::span<const std::byte> bytes() const noexcept { return encoded_; }

  /// Rebuilds the target. Throws `Errc::conflict` if `base` is not what the diff was made from.
  [[nodiscard]] std::vector<std::byte> apply(std::span<const std::byte> base) const;

  /// What changed, in order of offset. Empty if the two were equal.
  [[nodiscard]] std::vector<Edit> edits() const;

  [[nodiscard]] Hash base_hash() const;
  [[nodiscard]] Hash target_hash() const;

 private:
  explicit Diff(std::vector<std::byte> encoded) : encoded_(std::move(encoded)) {}

  std::vector<std::byte> encoded_;
};

}  // namespace latchbus
