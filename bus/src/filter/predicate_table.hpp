// An index's predicates, by id. An id's low bits are its slot, and ids whose slots are taken are
// skipped, so nothing ever collides.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "filter/predicate.hpp"
#include "filter/workspace.hpp"

namespace latchbus::detail {

class PredicateTable {
 public:
  using Slots = std::vector<const Predicate*>;

  PredicateTable() = default;
  PredicateTable(const PredicateTable&) = delete;
  PredicateTable& operator=(const PredicateTable&) = delete;
  ~PredicateTable() { std::ranges::for_each(slots_, Predicate::Deleter()); }

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] std::size_t bytes() const noexcept {
    return predicate_bytes_ + (slots_.size() * sizeof(void*));
  }
  /// Null where there is no predicate.
  [[nodiscard]] std::span<const Predicate* const> slots() const noexcept { return slots_; }
  [[nodiscard]] std::size_t slot_of(FilterId id) const noexcept { return id & (slots_.size() - 1); }

  [[nodiscard]] const Predicate* find(FilterId id) const noexcept {
    const Predicate* const predicate = slots_[slot_of(id)];
    return predicate != nullptr && predicate->id() == id ? predicate : nullptr;
  }

  /// Appends to the event's `matches` by testing every predicate.
  void test_all(Workspace& event) const;
  /// Appends those of the event's `doubtful` that match, each once.
  void test_doubtful(Workspace& event) const;

  /// Growing is in two steps, so that matches need not wait for the slow one.
  [[nodiscard]] bool is_crowded() const noexcept { return size_ >= slots_.size() / 4 * 3; }
  [[nodiscard]] Slots doubled() const {
    Slots larger(2 * slots_.size());
    for (const Predicate* const predicate : slots_) {
      if (predicate != nullptr) larger[predicate->id() & (larger.size() - 1)] = predicate;
    }
    return larger;
  }
  void exchange(Slots& larger) noexcept { slots_.swap(larger); }

  [[nodiscard]] FilterId next_id() const noexcept {
    FilterId id = next_id_;
    while (slots_[slot_of(id)] != nullptr) ++id;
    return id;
  }

  /// The predicate bears `next_id()`.
  void insert(Predicate::Owner predicate) noexcept {
    next_id_ = predicate->id() + 1;
    ++size_;
    predicate_bytes_ += predicate->bytes();
    const std::size_t slot = slot_of(predicate->id());
    slots_[slot] = predicate.release();
  }

  Predicate::Owner take(const Predicate& predicate) noexcept {
    --size_;
    predicate_bytes_ -= predicate.bytes();
    return Predicate::Owner(std::exchange(slots_[slot_of(predicate.id())], nullptr));
  }

 private:
  Slots slots_ = Slots(4);
  std::size_t size_ = 0;
  std::size_t predicate_bytes_ = 0;
  FilterId next_id_ = 0;
};

}  // namespace latchbus::detail
