// An index's records, by id. An id's low bits are its slot, and ids whose slots are taken are
// skipped, so nothing ever collides.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "filter/record.hpp"
#include "filter/workspace.hpp"

namespace latchbus::detail {

class RecordTable {
 public:
  using Slots = std::vector<const Record*>;

  RecordTable() = default;
  RecordTable(const RecordTable&) = delete;
  RecordTable& operator=(const RecordTable&) = delete;
  ~RecordTable() { std::ranges::for_each(slots_, Record::Deleter()); }

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] std::size_t bytes() const noexcept {
    return record_bytes_ + (slots_.size() * sizeof(void*));
  }
  /// Null where there is no record.
  [[nodiscard]] std::span<const Record* const> slots() const noexcept { return slots_; }
  [[nodiscard]] std::size_t slot_of(FilterId id) const noexcept { return id & (slots_.size() - 1); }

  [[nodiscard]] const Record* find(FilterId id) const noexcept {
    const Record* const record = slots_[slot_of(id)];
    return record != nullptr && record->id() == id ? record : nullptr;
  }

  /// Appends to the event's `matches` by testing every record.
  void test_all(Workspace& event) const;
  /// Appends those of the event's `doubtful` that match, each once.
  void test_doubtful(Workspace& event) const;

  /// Growing is in two steps, so that matches need not wait for the slow one.
  [[nodiscard]] bool is_crowded() const noexcept { return size_ >= slots_.size() / 4 * 3; }
  [[nodiscard]] Slots doubled() const {
    Slots larger(2 * slots_.size());
    for (const Record* const record : slots_) {
      if (record != nullptr) larger[record->id() & (larger.size() - 1)] = record;
    }
    return larger;
  }
  void exchange(Slots& larger) noexcept { slots_.swap(larger); }

  [[nodiscard]] FilterId next_id() const noexcept {
    FilterId id = next_id_;
    while (slots_[slot_of(id)] != nullptr) ++id;
    return id;
  }

  /// The record bears `next_id()`.
  void insert(Record::Owner record) noexcept {
    next_id_ = record->id() + 1;
    ++size_;
    record_bytes_ += record->bytes();
    const std::size_t slot = slot_of(record->id());
    slots_[slot] = record.release();
  }

  Record::Owner take(const Record& record) noexcept {
    --size_;
    record_bytes_ -= record.bytes();
    return Record::Owner(std::exchange(slots_[slot_of(record.id())], nullptr));
  }

 private:
  Slots slots_ = Slots(4);
  std::size_t size_ = 0;
  std::size_t record_bytes_ = 0;
  FilterId next_id_ = 0;
};

}  // namespace latchbus::detail
