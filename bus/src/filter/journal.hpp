// Gives a rebuild the predicates as they stood, and then every change since, while changes go on.
//
// The table is copied a slice at a time. A change is written down only if its slot has been copied
// already, since otherwise the copy will show it. A predicate that is removed stays alive in here
// for as long as the rebuild may read it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
#include <utility>
#include <vector>

#include "filter/predicate_table.hpp"

namespace latchbus::detail {

class Journal {
 public:
  struct Change {
    const Predicate* predicate;
    Predicate::Owner removed;  ///< Null if it was added.
  };

  /// True once `predicates` has them all.
  bool copy_slice(const PredicateTable& table, std::vector<const Predicate*>& predicates) {
    constexpr std::size_t kSlice = 8192;
    if (copied_slots_ == 0) predicates.clear();
    const auto rest = table.slots().subspan(copied_slots_);
    std::ranges::copy_if(rest.first(std::min(rest.size(), kSlice)), std::back_inserter(predicates),
                         [](const Predicate* predicate) { return predicate != nullptr; });
    copied_slots_ = rest.size() <= kSlice ? kAll : copied_slots_ + kSlice;
    return copied_slots_ == kAll;
  }

  /// Predicates have moved to other slots, so an unfinished copy starts again.
  void note_table_grew() noexcept {
    if (copied_slots_ != kAll) close();
  }

  /// Comes before each `note`, which then cannot fail.
  void make_room() {
    if (copied_slots_ != 0 && changes_.size() == changes_.capacity()) {
      changes_.reserve((2 * changes_.size()) + 1);
    }
  }
  void note(std::size_t slot, Change change) noexcept {
    if (slot < copied_slots_) changes_.push_back(std::move(change));
  }

  std::vector<Change> take_changes() noexcept { return std::exchange(changes_, {}); }

  void close() noexcept {
    copied_slots_ = 0;
    take_changes();
  }

 private:
  static constexpr std::size_t kAll = std::numeric_limits<std::size_t>::max();

  std::size_t copied_slots_ = 0;
  std::vector<Change> changes_;
};

}  // namespace latchbus::detail
