// Making, moving and dropping keys, under the set-up lock.
//
// Meanwhile, the key's lock reads `kUnsettled`, so no writer can enter, and a note says
// what to do should the caller die: drop the key, or let it be. A new key comes to life with the
// one store that frees its lock.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "keys/key.hpp"
#include "keys/key_order.hpp"
#include "keys/name_index.hpp"
#include "keys/rules.hpp"

namespace latchbus::detail {

/// What the layer above keeps for each key.
class KeyCompanion {
 public:
  /// False if the bus has no room, or the slice lacks a block.
  [[nodiscard]] virtual bool on_make(const Key& key, std::string_view name,
                                     Slice& slice) const noexcept = 0;
  /// Must be safe to repeat, and after half an `on_make`.
  virtual void on_drop(const Key& key, std::string_view name) const noexcept = 0;
  /// Gives `copy` what `key` has, before anyone can find it. Must be safe to repeat.
  virtual void on_move(const Key& key, const Key& copy, std::string_view name) const noexcept = 0;

 protected:
  ~KeyCompanion() = default;
};

class KeyTable {
 public:
  KeyTable(const Segment& segment, const Heap& heap, const NameIndex& index, const Rules& rules,
           const KeyCompanion& companion) noexcept
      : segment_(segment), heap_(heap), index_(index), rules_(rules), companion_(companion) {}

  /// Makes a key with no value, for a name that has none. No key if the bus has no room, or the
  /// slice lacks a block.
  [[nodiscard]] Key make(std::string_view name, Slice& slice) const noexcept;

  /// Drops a key that has no value, if no writer is in it and `may_drop` then agrees.
  template <class Predicate>
  bool drop_if(const Key& key, Predicate&& may_drop) const {
    note(key.number(), Intent::examine);
    const bool locked = key.pass_lock(0, Key::kUnsettled);
    const bool dropping = locked && !key.current().present() && may_drop();
    if (dropping) {
      note(key.number(), Intent::drop);
      drop(key);
    } else if (locked) {
      key.unlock();
    }
    note(0, Intent::none);
    return dropping;
  }

  /// Moves a key that has a value to a free cell of a higher chunk, if no writer is in it and
  /// `may_move` then agrees. See key_moves.cpp.
  bool move_if(const Key& key, KeyNumber target, const std::function<bool()>& may_move) const;

  /// The same for its extension alone, to a block that this participant has taken.
  bool move_extension_if(const Key& key, const Block& to,
                         const std::function<bool()>& may_move) const;

  /// 0 if that chunk is full, or is no page.
  [[nodiscard]] KeyNumber free_cell_in(std::uint32_t chunk) const noexcept;
  /// Makes a page of a chunk that this participant has taken, and returns a cell of it.
  [[nodiscard]] KeyNumber make_page(const Block& page) const noexcept;
  void free_page_if_empty(std::uint32_t chunk) const noexcept;

  /// Finishes or undoes what the set-up lock's last holder noted.
  void settle() const noexcept;

 private:
  enum class Intent : std::uint8_t { none = 0, examine = 1, drop = 2, copy = 3, move = 4 };

  void note(KeyNumber number, Intent intent) const noexcept {
    // [noted] Pairs with the load in `settle`. No later store may overtake it either, which the
    // release operations that follow see to.
    segment_.header().setup.noted_key.store(static_cast<std::uint64_t>(intent) << 32 | number,
                                            kRelease);
  }
  [[nodiscard]] KeyNumber find_free_cell() const noexcept;
  [[nodiscard]] bool fill_cell(const Key& key, std::string_view name) const noexcept;
  void announce_birth(NameTag tag) const noexcept;
  void drop(const Key& key) const noexcept;
  /// Its last step, which is the one that is not safe to repeat.
  void empty_cell(const Key& key) const noexcept;
  /// Gives `copy`, which may be the key itself, that block for its extension.
  void copy_extension(const Key& key, const Key& copy, const Block& to) const noexcept;
  /// Fills a cell that stays free so far. False if the bus has no room.
  [[nodiscard]] bool copy_cell(const Key& key, const Key& copy) const noexcept;
  void finish_move(KeyNumber source, KeyNumber target) const noexcept;

  const Segment& segment_;
  const Heap& heap_;
  const NameIndex& index_;
  const Rules& rules_;
  const KeyCompanion& companion_;
};

}  // namespace latchbus::detail
