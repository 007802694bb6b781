// Gives a rebuild the records as they stood, and then every change since, while changes go on.
//
// The table is copied a slice at a time. A change is written down only if its slot has been copied
// already, since otherwise the copy will show it. A record that is removed stays alive in here for
// as long as the rebuild may read it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
#include <utility>
#include <vector>

#include "filter/record_table.hpp"

namespace latchbus::detail {

class Journal {
 public:
  struct Change {
    const Record* record;
    Record::Owner removed;  ///< Null if it was added.
  };

  /// True once `records` has them all.
  bool copy_slice(const RecordTable& table, std::vector<const Record*>& records) {
    constexpr std::size_t kSlice = 8192;
    if (copied_slots_ == 0) records.clear();
    const auto rest = table.slots().subspan(copied_slots_);
    std::ranges::copy_if(rest.first(std::min(rest.size(), kSlice)), std::back_inserter(records),
                         [](const Record* record) { return record != nullptr; });
    copied_slots_ = rest.size() <= kSlice ? kAll : copied_slots_ + kSlice;
    return copied_slots_ == kAll;
  }

  /// Records have moved to other slots, so an unfinished copy starts again.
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
