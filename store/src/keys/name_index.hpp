// Finds a key by name: an open-addressed table of (name tag, key number), read with no lock and
// written under the set-up lock. It is resized by building another aside.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "heap/setup_lock.hpp"
#include "keys/key.hpp"

namespace latchbus::detail {

using NameTag = std::uint32_t;

inline NameTag tag_of_name(std::string_view name) noexcept {
  return static_cast<NameTag>(hash_of_text(name) >> 32);
}

class NameIndex {
 public:
  NameIndex(const Segment& segment, const Heap& heap, const SetupLock& setup) noexcept
      : segment_(segment), heap_(heap), setup_(setup) {}

  [[nodiscard]] Key find(std::string_view name, NameTag tag) const noexcept;
  [[nodiscard]] Key find(std::string_view name) const noexcept {
    return find(name, tag_of_name(name));
  }

  /// For a stream of look-ups, so that their cache misses overlap: starts fetching the entry of one
  /// that is far ahead, and the key of one whose entry should have come by now.
  void prefetch(NameTag far_ahead, NameTag ahead) const noexcept;

  // Under the set-up lock.

  /// Makes room for one more. False if the bus has none.
  [[nodiscard]] bool reserve() const noexcept;
  void insert(NameTag tag, KeyNumber number) const noexcept;
  void erase(NameTag tag, KeyNumber number) const noexcept;
  void shrink_to_fit() const noexcept;

 private:
  struct Table {
    std::span<Word> entries;
    std::uint64_t version = 0;

    /// Tags go to entries in order, so that a rebuild writes from start to end.
    [[nodiscard]] std::size_t home(NameTag tag) const noexcept {
      return std::uint64_t{tag} * entries.size() >> 32;
    }
    [[nodiscard]] std::size_t after(std::size_t index) const noexcept {
      return index + 1 != entries.size() ? index + 1 : 0;
    }
    /// Returns whether it used an entry that was empty.
    bool add(std::uint64_t entry) const noexcept;
  };

  [[nodiscard]] Table table() const noexcept;
  [[nodiscard]] bool is_unchanged(const Table& table) const noexcept;
  bool rebuild() const noexcept;

  const Segment& segment_;
  const Heap& heap_;
  const SetupLock& setup_;
};

}  // namespace latchbus::detail
