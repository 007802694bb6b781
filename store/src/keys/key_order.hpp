// All keys in the byte order of their names: a skip list threaded through their cells, read with no
// lock and written under the set-up lock.
//
// Each link changes by one store, so the list is whole at any instruction. A reader confirms each
// hop against the generations at both ends, and if either key has gone it starts again by name.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include "keys/key.hpp"

namespace latchbus::detail {

class KeyOrder {
 public:
  explicit KeyOrder(const Segment& segment) noexcept : segment_(segment) {}

  /// How many levels a key is on: one in four reaches each next one.
  static std::size_t height_for(std::uint32_t generation) noexcept;

  // Under the set-up lock. Erasing is safe to repeat, and after half an insertion.
  void insert(const Key& key, std::string_view name) const noexcept;
  void erase(const Key& key, std::string_view name) const noexcept;
  /// `copy` has the key's links. It is safe to repeat.
  void replace(const Key& key, const Key& copy, std::string_view name) const noexcept;

 private:
  friend class KeyWalk;
  using Path = std::array<HalfWord*, kMaxKeyHeight>;

  /// No key stands for the head of the list. Without the lock, confirm `from` before using it.
  [[nodiscard]] HalfWord& link(const Key& from, std::size_t level) const noexcept;
  /// Follows a link, giving no key at the end of the list. False if `from` has gone
  /// or moved.
  [[nodiscard]] bool hop(const Key& from, std::size_t level, Key& to, KeyName& name) const noexcept;
  [[nodiscard]] Key last_before(std::string_view name) const noexcept;
  /// Under the set-up lock: on each level, the link that leads to that name or past it.
  [[nodiscard]] Path links_before(std::string_view name) const noexcept;

  const Segment& segment_;
};

/// Walks the keys under a pattern, with values or not. It touches only keys that share the
/// pattern's literal prefix. The pattern must outlive it.
class KeyWalk {
 public:
  KeyWalk(const Segment& segment, std::string_view pattern) noexcept;

  /// False at the end.
  [[nodiscard]] bool next() noexcept;
  /// The same, but it stops too at those that share the prefix and do not match.
  [[nodiscard]] bool next_with_prefix() noexcept;
  /// Under the set-up lock: carries on from a key that an earlier walk came to.
  void resume_after(const Key& key) noexcept;

  [[nodiscard]] const Key& key() const noexcept { return key_; }
  [[nodiscard]] std::string_view name() const noexcept { return names_[current_].view(); }

 private:
  /// Moves to the first key whose name is after the present one, and not before the prefix.
  [[nodiscard]] bool advance() noexcept;

  KeyOrder order_;
  std::string_view pattern_;
  std::string_view prefix_;
  Key key_;
  std::array<KeyName, 2> names_;
  std::size_t current_ = 0;
};

}  // namespace latchbus::detail
