// Finds a key by name: an open-addressed table of (name tag, key number), read with no lock and
// written under the set-up lock.
//
// It is resized by filling another table aside, a stretch at a time. Until that takes its place,
// readers use the old one alone, and each change goes to both.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "heap/setup_lock.hpp"
#include "heap/slice.hpp"
#include "keys/key.hpp"

namespace latchbus::detail {

using NameTag = std::uint32_t;

inline NameTag tag_of_name(std::string_view name) noexcept {
  return static_cast<NameTag>(hash_of_text(name) >> 32);
}

class NameIndex {
 public:
  NameIndex(const Segment& segment, const SetupLock& setup) noexcept
      : segment_(segment), setup_(setup) {}

  [[nodiscard]] Key find(std::string_view name, NameTag tag) const noexcept;
  [[nodiscard]] Key find(std::string_view name) const noexcept {
    return find(name, tag_of_name(name));
  }

  /// For a stream of look-ups, so that their cache misses overlap: starts fetching the entry of one
  /// that is far ahead, and the key of one whose entry should have come by now.
  void prefetch(NameTag far_ahead, NameTag ahead) const noexcept;

  // Under the set-up lock.

  /// Makes room for one more. False if the bus has none, or the slice lacks a block.
  [[nodiscard]] bool reserve(Slice& slice) const noexcept;
  void insert(NameTag tag, KeyNumber number) const noexcept;
  void erase(NameTag tag, KeyNumber number) const noexcept;
  /// For a key that is moving, while it is in both cells. It is safe to repeat.
  void replace(NameTag tag, KeyNumber from, KeyNumber to) const noexcept;
  void shrink_to_fit(Slice& slice) const noexcept;
  /// It needs no lock.
  [[nodiscard]] bool is_resizing() const noexcept { return state().next_index.load() != 0; }
  /// Starts putting the table as low in the bus as it can go, unless the slice lacks a block.
  void move_down(Slice& slice) const noexcept;
  /// A slice's worth.
  void continue_resizing() const noexcept;

 private:
  struct Table {
    std::span<Word> entries;
    std::uint64_t version = 0;

    /// Tags go to entries in order, so that resizing writes from start to end.
    [[nodiscard]] std::size_t home(NameTag tag) const noexcept {
      return std::uint64_t{tag} * entries.size() >> 32;
    }
    [[nodiscard]] std::size_t after(std::size_t index) const noexcept {
      return index + 1 != entries.size() ? index + 1 : 0;
    }
    /// Counts it in `filled` if it uses an entry that was empty. It is safe to repeat.
    void add(std::uint64_t entry, Word& filled) const noexcept;
    /// Returns where it was, or null.
    Word* replace(std::uint64_t entry, std::uint64_t by) const noexcept;
  };

  [[nodiscard]] SetupState& state() const noexcept { return segment_.header().setup; }
  /// It has no entries unless the index is being resized.
  [[nodiscard]] Table next_table() const noexcept;
  [[nodiscard]] Table table() const noexcept;
  void start_resizing(Slice& slice) const noexcept;
  void copy_to_next_table(std::size_t most_entries) const noexcept;
  /// Empties an erased entry, by moving back the later ones that a search reaches through it.
  void close_gap(const Table& within, std::size_t gap) const noexcept;
  [[nodiscard]] bool is_unchanged(const Table& table) const noexcept;

  const Segment& segment_;
  const SetupLock& setup_;
};

}  // namespace latchbus::detail
