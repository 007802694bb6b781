// Walks a bus's keys, measures their rates, and keeps the first few in some order.
//
// It reads sequence numbers and nothing else: no subscriber to feed and no hash to compute, so
// publishers do nothing for it. A sweep goes in slices, so that a million keys stall no keystroke.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <latchbus/bus.hpp>

#include "top/options.hpp"

namespace latchbus::tools::cli {

struct KeyRate {
  std::string key;
  std::optional<double> rate;  ///< Versions a second. Empty until it has been seen twice.
};

struct SweepResult {
  std::vector<KeyRate> first;
  std::size_t keys = 0;  ///< All that matched.
  std::optional<double> rate;

  /// The keys of so many rows of `first`.
  [[nodiscard]] std::vector<std::string> names(std::size_t from, std::size_t count) const;
};

class KeySweep {
 public:
  /// Rates are measured over `interval`, or at least half of it.
  KeySweep(Bus bus, Duration interval) : bus_(std::move(bus)), interval_(interval) {}

  /// Drops any sweep that is under way.
  void begin(const KeyQuery& query);
  [[nodiscard]] bool is_under_way() const { return listing_.has_value(); }
  /// Works for about that long. Empty unless that ends the sweep.
  std::optional<SweepResult> advance(Duration budget);

 private:
  struct Sample {
    Seq seq = 0;
    Clock::time_point time;
    float rate = -1;  ///< Negative if unknown.
    std::uint32_t name_size = 0;
  };

  /// Every key of one sweep, in the listing's order, so that the next needs no look-ups.
  struct Census {
    std::string pattern;
    Clock::time_point time;
    std::string names;
    std::vector<Sample> samples;
  };

  struct Ranked {
    double rank = 0;  ///< The least comes first.
    std::size_t place = 0;
    KeyRate row;

    bool operator<(const Ranked& other) const {
      return rank != other.rank ? rank < other.rank : place < other.place;
    }
  };

  const Sample* earlier_sample(std::string_view key);
  Sample measure(const Value& value, Clock::time_point now);
  void rank(const Value& value, const Sample& sample);
  SweepResult finish();

  Bus bus_;
  Duration interval_;
  KeyQuery query_;
  std::optional<Listing> listing_;
  Listing::Iterator next_;

  Census earlier_;
  std::size_t earlier_index_ = 0;
  std::size_t earlier_name_offset_ = 0;
  Census present_;
  std::vector<Ranked> heap_;
  std::optional<double> total_rate_;
};

}  // namespace latchbus::tools::cli
