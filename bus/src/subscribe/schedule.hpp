// Items in the order of the times at which they are due. Only adding an item allocates.
#pragma once

#include <map>
#include <utility>

namespace latchbus::detail {

template <class Time, class Item>
class Schedule {
  using Entries = std::multimap<Time, Item*>;

 public:
  /// An item's place, which `set` keeps up to date.
  using Place = typename Entries::iterator;

  /// `never` is the time of an item that is not due.
  explicit Schedule(Time never) noexcept : never_(never) {}

  /// The item starts as not due.
  [[nodiscard]] Place add(Item& item) { return entries_.emplace(never_, &item); }
  void remove(Place place) noexcept { entries_.erase(place); }

  /// Among items of one time, it comes last.
  void set(Place& place, Time time) noexcept {
    if (place->first == time) return;
    auto node = entries_.extract(place);
    node.key() = time;
    place = entries_.insert(std::move(node));
  }
  void cancel(Place& place) noexcept { set(place, never_); }

  [[nodiscard]] Time first_time() const noexcept {
    return entries_.empty() ? never_ : entries_.begin()->first;
  }
  /// The first item, if it is due by then.
  [[nodiscard]] Item* due_by(Time time) const noexcept {
    return first_time() <= time ? entries_.begin()->second : nullptr;
  }

 private:
  Entries entries_;
  Time never_;
};

}  // namespace latchbus::detail
