// Gathers a bus's free memory, which erases may have left in pieces too small to use.
//
// Values move down, each to the lowest place that is free, and keys move up. That empties the slabs
// and pages in between. A block's address only falls while it holds one version, so a reader that
// finds the address unchanged has read whole bytes.
//
// It waits for no key, and leaves whatever is in use. Any number may run at once.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "context/context.hpp"

namespace latchbus::detail {

class Defragmenter {
 public:
  /// It stops after working for about that long.
  Defragmenter(Context& bus, Writer& writer, Duration budget) noexcept
      : bus_(bus), cache_(bus.cache), writer_(writer), budget_(budget) {}

  /// False if it ran out of time, or could not have the set-up lock.
  bool run();

 private:
  /// Each returns whether anything moved.
  bool lower_values();
  bool raise_keys();
  void lower_index();
  void in_slices(const std::function<bool(Slice&)>& step);

  bool lower_extension(const Block& block, KeyNumber owner);
  bool lower(const Block& block, KeyNumber owner);
  [[nodiscard]] Block allocate_below(const Block& block);
  /// Runs `step` under the key's lock, if that is free.
  template <class Step>
  void if_unlocked(const Key& key, const Step& step) const;

  void find_subscribers_behind();
  [[nodiscard]] bool is_at_rest(const Key& key, Slice& slice) const;
  /// The highest free cell above that chunk, or 0.
  [[nodiscard]] KeyNumber cell_above(std::uint32_t chunk);

  void note_move() noexcept;
  [[nodiscard]] bool has_time() const noexcept;

  Context& bus_;
  const Cache& cache_;
  Writer& writer_;
  Duration budget_;
  bool is_locked_out_ = false;  // Of the set-up lock, which it then waits for no more.
  Clock::time_point deadline_ = Clock::time_point::max();

  /// By capacity: no block of it is free below this chunk.
  std::map<std::size_t, std::uint32_t> lowest_free_;
  std::uint32_t top_ = 0;           // No cell is free from this chunk up.
  std::set<std::uint32_t> behind_;  // The subscribers that had frames to take.
};

/// For a bus that has refused an allocation. It does nothing if too little is free to be worth
/// gathering, or has been freed since the last time.
void defragment_if_worthwhile(Context& bus, Duration budget);

}  // namespace latchbus::detail
