// A process's handle on one key: its cell's number, and the generation that was in it.
//
// The key may be dropped at any time, and its page may become something else. So a reader confirms
// each read with `exists`, and a writer enters only by a compare-exchange from a lock word that no
// other key, and in practice no other data, ever equals.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <string_view>

#include "heap/block.hpp"
#include "keys/key_layout.hpp"
#include "segment/segment.hpp"

namespace latchbus::detail {

/// A copy of a key's name, on the stack.
struct KeyName {
  KeyName() noexcept {}  // NOLINT(modernize-use-equals-default): must not zero the buffer.
  [[nodiscard]] std::string_view view() const noexcept { return {bytes.data(), size}; }

  std::size_t size = 0;
  alignas(8) std::array<char, kMaxKeyBytes> bytes;
};

/// Where a name lies in the segment.
struct NamePlace {
  const void* bytes;
  std::size_t size;
  Ref block;  // 0 if it is in the cell.
};

struct Snapshot {
  Seq seq;
  Version version;
};

class Key {
 public:
  /// Stands as the lock's holder while the set-up lock's holder is making or dropping the key.
  static constexpr ParticipantId kUnsettled = ~ParticipantId{0};

  Key() noexcept = default;
  Key(const Segment& segment, KeyNumber number, std::uint32_t generation) noexcept
      : segment_(&segment),
        cell_(&page_in(segment, chunk_of(number)).cells[place_of(number)]),
        number_(number),
        generation_(generation) {}

  /// Whichever key has that number now, if any. The number may be garbage.
  static Key at(const Segment& segment, KeyNumber number) noexcept {
    const std::uint32_t chunk = chunk_of(number);
    if (chunk >= segment.chunk_count() || place_of(number) >= kKeysPerPage) return {};
    if (!is_page(segment, chunk)) return {};
    Key key(segment, number, 0);
    key.generation_ = static_cast<std::uint32_t>(key.cell_->lock.load() >> 32);
    return key.generation_ != 0 ? key : Key{};
  }
  static Key from_id(const Segment& segment, std::uint64_t id) noexcept {
    return id != 0 ? Key(segment, static_cast<KeyNumber>(id), static_cast<std::uint32_t>(id >> 32))
                   : Key{};
  }

  static KeyPage& page_in(const Segment& segment, std::uint32_t chunk) noexcept {
    return *segment.at_offset<KeyPage>(chunk * kChunkBytes);
  }
  static bool is_page(const Segment& segment, std::uint32_t chunk) noexcept {
    return segment.chunk(chunk).state.load() == BlockState(Role::key_page).bits();
  }

  // These start fetching a cell, or part of it. The number may be garbage.
  static void prefetch(const Segment& segment, KeyNumber number) noexcept {
    prefetch_name(segment, number);
    prefetch_value(segment, number);
  }
  static void prefetch_value(const Segment& segment, KeyNumber number) noexcept {
    prefetch_for_reading(address_of(segment, number));
    prefetch_for_reading(address_of(segment, number) + 64);
  }
  static void prefetch_number(const Segment& segment, KeyNumber number) noexcept {
    prefetch_for_reading(address_of(segment, number));
  }
  static void prefetch_name(const Segment& segment, KeyNumber number) noexcept {
    prefetch_for_reading(address_of(segment, number) + offsetof(KeyCell, origin));
  }

  explicit operator bool() const noexcept { return cell_ != nullptr; }
  [[nodiscard]] KeyNumber number() const noexcept { return number_; }
  [[nodiscard]] std::uint32_t generation() const noexcept { return generation_; }
  /// The half of the lock word that has the generation, for as long as the key exists.
  [[nodiscard]] const std::uint32_t* generation_word() const noexcept {
    return reinterpret_cast<const std::uint32_t*>(&cell_->lock) + 1;
  }
  [[nodiscard]] std::uint64_t id() const noexcept {
    return std::uint64_t{generation_} << 32 | number_;
  }
  [[nodiscard]] const Segment& segment() const noexcept { return *segment_; }
  [[nodiscard]] KeyCell& cell() const noexcept { return *cell_; }
  /// Whether it has a value, as its page has that. It follows the commit.
  [[nodiscard]] Flag& presence() const noexcept { return page().present[place_of(number_)]; }
  [[nodiscard]] Flag& has_had_several_claims() const noexcept {
    return page().several_claims[place_of(number_)];
  }
  [[nodiscard]] Flag& has_been_in_transaction() const noexcept {
    return page().in_transactions[place_of(number_)];
  }
  [[nodiscard]] Word& stamp() const noexcept { return page().stamps[place_of(number_)]; }
  /// [route] A writer locks the key and then reads this. Whoever sets it and must have every
  /// version then looks at the lock.
  [[nodiscard]] Route route() const noexcept { return {route_word().load()}; }
  [[nodiscard]] std::atomic<std::uint8_t>& route_word() const noexcept {
    return page().routes[place_of(number_)];
  }
  void set_route(Route route) const noexcept {
    if (route.bits != this->route().bits) route_word().store(route.bits);
  }
  /// The state of the blocks that it owns.
  [[nodiscard]] BlockState as_parent() const noexcept { return {Role::of_key, number_}; }

  // Reading, with no lock -----------------------------------------------------------------------

  /// Confirms that what was read so far was read from this key.
  [[nodiscard]] bool exists() const noexcept {
    // [overwrite] Pairs with the fence in `stage`, and the release that frees a cell or block.
    std::atomic_thread_fence(kAcquire);
    return cell_->lock.load() >> 32 == generation_ && is_page(*segment_, chunk_of(number_));
  }
  /// The number of the current version.
  [[nodiscard]] Seq last_seq() const noexcept {
    const std::uint64_t word = cell_->seq.load();  // [commit]
    if (word >> kSeqBits != 0) [[unlikely]]
      return decided_seq(*segment_, *cell_);
    return word;
  }
  /// Confirms that what was read so far was read while this was the current version.
  [[nodiscard]] bool is_current(Seq seq) const noexcept {
    std::atomic_thread_fence(kAcquire);  // [overwrite]
    if (cell_->seq.load() != seq && decided_seq(*segment_, *cell_) != seq) [[unlikely]]
      return false;
    return exists();
  }
  /// The same for what was read from its block, which may have moved since.
  [[nodiscard]] bool is_current(const Snapshot& last) const noexcept {
    return cell_->versions[last.seq % 2].is_still_at(last.version.block()) && is_current(last.seq);
  }

  /// False if the key is gone.
  [[nodiscard]] bool read(Snapshot& into) const noexcept {
    for (;;) {
      into.seq = last_seq();
      load_words(&into.version, &cell_->versions[into.seq % 2], sizeof(Version));
      if (is_current(into.seq)) [[likely]]
        return true;
      if (!exists()) return false;
    }
  }

  /// Confirm a place in a block before reading from it, and any place afterwards.
  [[nodiscard]] NamePlace name_place() const noexcept {
    const std::size_t size =
        std::min<std::size_t>(cell_->origin.load(kRelaxed) % 65536, kMaxKeyBytes);
    if (size <= KeyCell::kShortNameBytes) [[likely]]
      return {cell_->name.data(), size, 0};
    const Ref block = cell_->extension.load(kRelaxed);
    return {segment_->at<KeyExtension>(block)->name(), size, block};
  }
  /// Confirms that its extension, if it has one, has not moved from there. [moved]
  [[nodiscard]] bool has_extension_at(Ref block) const noexcept {
    std::atomic_thread_fence(kAcquire);  // [overwrite]
    return block == 0 || cell_->extension.load() == block;
  }
  [[nodiscard]] bool copy_name(KeyName& into) const noexcept;
  [[nodiscard]] bool is_named(std::string_view name) const noexcept {
    for (;;) {
      const NamePlace place = name_place();
      if (place.size != name.size() || (place.block != 0 && !exists())) return false;
      const bool is_equal = equals_words(place.bytes, name.data(), name.size());
      if (has_extension_at(place.block)) [[likely]]
        return is_equal && exists();
    }
  }

  /// Every version of this key has a higher number.
  [[nodiscard]] Seq base_seq() const noexcept { return cell_->origin.load(kRelaxed) >> 16; }

  // The lock ------------------------------------------------------------------------------------

  /// Moves the lock from one holder to another, where 0 is nobody. Fails if the key is gone.
  [[nodiscard]] bool pass_lock(ParticipantId from, ParticipantId to) const noexcept {
    std::uint64_t expected = lock_word(from);
    return cell_->lock.compare_exchange_strong(expected, lock_word(to));  // [key lock]
  }
  /// For its holder, or for whoever is making the key.
  void set_lock(ParticipantId holder) const noexcept {
    // [key lock] Pairs with `pass_lock` and `holder`: they see all that was done under the lock.
    cell_->lock.store(lock_word(holder), kRelease);
  }
  void unlock() const noexcept { set_lock(0); }
  /// 0 if it is free or gone.
  [[nodiscard]] ParticipantId holder() const noexcept {
    const std::uint64_t difference = cell_->lock.load() ^ lock_word(0);
    return difference >> 32 == 0 && exists() ? static_cast<ParticipantId>(difference) : 0;
  }

  // Writing, under the lock ---------------------------------------------------------------------

  [[nodiscard]] Seq seq() const noexcept { return cell_->seq.load(kRelaxed); }
  [[nodiscard]] const Version& current() const noexcept { return cell_->versions[seq() % 2]; }

  /// The view may be into `version` itself.
  [[nodiscard]] std::span<const std::byte> bytes_of(const Version& version) const noexcept {
    if (version.block() == 0) return std::as_bytes(std::span(version.data)).first(version.size());
    return {segment_->at<ValueHeader>(version.block())->bytes(), version.size()};
  }

  /// Takes a filled block for the version to come. Dying after this and before the commit leaves a
  /// block that names the key in vain, for repair.
  void adopt(const Block& block, Seq seq, const Version& version) const noexcept {
    ValueHeader& header = *segment_->at<ValueHeader>(block.ref());
    header.seq.store(seq, kRelaxed);
    header.time_ns.store(version.time_ns, kRelaxed);
    header.seal.store(version.form == Form::held ? ValueHeader::seal_for(seq, version.time_ns) : 0,
                      kRelaxed);
    for (std::atomic<Ref>& channel : header.channels) channel.store(0, kRelaxed);
    block.set(as_parent());
  }

  /// Says that the current version's frame did not reach every subscriber after all.
  void note_loss() const noexcept {
    Version version = current();
    version.is_lossless = false;
    store_words(&cell_->versions[seq() % 2], &version, offsetof(Version, data));
  }

  /// The slot that readers are not using, to be filled.
  [[nodiscard]] Version& spare_for(Seq seq) const noexcept {
    // [overwrite] Pairs with the fences in `exists` and `is_current`: a reader that sees any of
    // these words also sees that the version it came for is no longer current.
    std::atomic_thread_fence(kRelease);
    return cell_->versions[seq % 2];
  }
  void stage(Seq seq, const Version& version) const noexcept {
    store_words(&spare_for(seq), &version, sizeof version);
  }
  void commit(Seq seq) const noexcept {
    // [commit] Pairs with the load in `read`: whoever sees the number sees the version and its
    // block. Dying before this line leaves the old value, and after it the new one.
    cell_->seq.store(seq, kRelease);
  }
  /// For a transaction, once the next version is staged. Until `commit`, readers take that version
  /// if `decision` is odd. It must be the first word of a cache line of the bus's header.
  void tie_to(const Word& decision) const noexcept {
    if (!has_been_in_transaction().load(kRelaxed)) has_been_in_transaction().store(true, kRelaxed);
    commit(segment_->offset_of(&decision) / 64 << kSeqBits | seq());
  }

 private:
  static constexpr int kSeqBits = 48;

  /// `last_seq`, for a key that may be tied.
  [[gnu::cold, gnu::noinline]] static Seq decided_seq(const Segment& segment,
                                                      const KeyCell& cell) noexcept;
  static const std::byte* address_of(const Segment& segment, KeyNumber number) noexcept {
    return segment.at_offset<std::byte>(chunk_of(number) * kChunkBytes +
                                        place_of(number) * sizeof(KeyCell));
  }
  [[nodiscard]] KeyPage& page() const noexcept { return page_in(*segment_, chunk_of(number_)); }
  [[nodiscard]] std::uint64_t lock_word(ParticipantId holder) const noexcept {
    return std::uint64_t{generation_} << 32 | (holder ^ generation_ * 0x9E3779B1U);
  }

  const Segment* segment_ = nullptr;
  KeyCell* cell_ = nullptr;
  KeyNumber number_ = 0;
  std::uint32_t generation_ = 0;
};

/// Calls `visit(chunk)` on each page of keys.
template <class Visit>
void for_each_key_page(const Segment& segment, Visit&& visit) {
  for (std::uint32_t chunk = kFirstChunk; chunk < segment.chunk_count(); ++chunk) {
    if (Key::is_page(segment, chunk)) visit(chunk);
  }
}

/// Calls `visit(key)` on each key in a page.
template <class Visit>
void for_each_key_in(const Segment& segment, std::uint32_t chunk, Visit&& visit) {
  for (std::uint32_t place = 0; place < kKeysPerPage; ++place) {
    if (const Key key = Key::at(segment, key_number(chunk, place))) visit(key);
  }
}

/// Calls `visit(key)` on each key that is kept on disk.
template <class Visit>
void for_each_stored_key(const Segment& segment, Visit&& visit) {
  for_each_key_page(segment, [&](std::uint32_t chunk) {
    for_each_key_in(segment, chunk, [&](const Key& key) {
      if (key.route().is_stored()) visit(key);
    });
  });
}

/// The hash of a small value, or the one cached for a held value, which may be 0. Confirm the
/// result as for any read.
Hash known_hash(const Segment& segment, const Version& version) noexcept;

/// Hashes a held block's bytes unless someone already has.
Hash hash_in_place(ValueHeader& header, std::size_t size) noexcept;

}  // namespace latchbus::detail
