// Keys in the order of their arrival. Each is there at most once, which is what conflates them.
#pragma once

#include <cstddef>
#include <list>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

#include <latchbus/types.hpp>

namespace latchbus::mqtt {

class KeyQueue {
 public:
  [[nodiscard]] std::size_t size() const { return places_.size(); }
  [[nodiscard]] bool empty() const { return places_.empty(); }

  /// A key that is there already keeps its place.
  void push(const std::string& key) {
    if (places_.contains(key)) return;
    const auto place = items_.insert(items_.end(), {key, Clock::now()});
    places_.emplace(place->key, place);
  }

  void remove(std::string_view key) {
    if (auto node = places_.extract(key)) items_.erase(node.mapped());
  }

  /// The first key, if it has waited that long.
  std::optional<std::string> pop(Duration wait = Duration::zero()) {
    if (empty() || (wait != Duration::zero() && Clock::now() - items_.front().since < wait)) {
      return std::nullopt;
    }
    places_.erase(items_.front().key);
    std::string key = std::move(items_.front().key);
    items_.pop_front();
    return key;
  }

 private:
  struct Item {
    std::string key;
    Clock::time_point since;
  };

  std::list<Item> items_;
  std::unordered_map<std::string_view, std::list<Item>::iterator> places_;
};

}  // namespace latchbus::mqtt
