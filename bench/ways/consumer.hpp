// A process that keeps a copy of every key's version, in one of the ways that a bus offers.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <latchbus/latchbus.hpp>

#include "keys/population.hpp"
#include "support/rows.hpp"
#include "ways/ways.hpp"

namespace bench {

class Consumer {
 public:
  Consumer(latchbus::Bus bus, Way way, Mix mix) : bus_(std::move(bus)), versions_(kWaysKeys) {
    if (way == Way::every) {
      // With room for a whole turn, or this would be measuring conflation too.
      const std::size_t depth = std::max(latchbus::SubscriberOptions{}.queue_depth, mix.updates);
      subscriber_ = bus_.subscribe(kPattern, {.queue_depth = depth});
    } else if (way == Way::latest) {
      subscriber_ = bus_.subscribe(kPattern, {.delivery = latchbus::Delivery::latest});
    } else if (way == Way::watch_set) {
      std::vector<std::string> names;
      for (const Key& key : keys_from(0, kWaysKeys)) names.emplace_back(key.name());
      watch_set_ = bus_.watch(names);
    }
    read();
  }

  /// Fetches the value of each key that changed.
  void read() {
    if (subscriber_) {
      while (const std::optional<latchbus::Update> update = subscriber_->try_next()) note(*update);
    } else if (watch_set_) {
      for (const std::size_t position : watch_set_->scan()) note(watch_set_->get(position));
    } else {
      const latchbus::Changes changes = bus_.changes_since(cursor_, kPattern);
      cursor_ = changes.cursor;
      for (const latchbus::KeyHash& change : changes.keys) note(bus_.get(change.key));
    }
  }

  [[nodiscard]] std::uint64_t version(std::size_t index) const { return versions_[index]; }
  [[nodiscard]] std::uint64_t missed() const { return subscriber_ ? subscriber_->missed() : 0; }

 private:
  static constexpr const char* kPattern = "plant/#";

  void note(const latchbus::Value& value) {
    const auto reading = value.as<Reading>();
    versions_.at(reading.index) = reading.version;
  }

  void note(const std::optional<latchbus::Value>& value) {
    require(value.has_value(), "a key that changed has no value");
    if (value) note(*value);
  }

  latchbus::Bus bus_;
  std::optional<latchbus::Subscriber> subscriber_;
  std::optional<latchbus::WatchSet> watch_set_;
  latchbus::Cursor cursor_;
  std::vector<std::uint64_t> versions_;
};

}  // namespace bench
