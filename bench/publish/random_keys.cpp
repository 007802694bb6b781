// Publishing at random over a million keys, beside publishing one of them again and again: by name
// with `put`, and through a `Publisher` for each key. One process does it all, with no subscriber.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <random>
#include <span>
#include <vector>

#include <latchbus/latchbus.hpp>

#include "keys/population.hpp"
#include "publish/rows.hpp"
#include "support/scratch.hpp"

namespace bench {
namespace {

constexpr std::size_t kRandomRounds = 15;
constexpr std::size_t kRandomPublishesATrial = 50'000;
constexpr std::size_t kCheckedATrial = 1000;

class Versions {
 public:
  explicit Versions(latchbus::Bus bus) : bus_(std::move(bus)) {}

  /// Gives the time for one publish, and then checks some of the keys.
  double time_publishes_ns(const std::vector<Key>& keys, const auto& publish) {
    Reading reading{.index = 0, .version = ++trial_};
    const double trial_ns = time_ns([&] {
      for (const Key& key : keys) {
        reading.index = key.index();
        publish(key, bytes_of(reading));
      }
    });
    for (const Key& key : std::span(keys).first(kCheckedATrial)) {
      const auto held = bus_.get(key.name()).value().as_unchecked<Reading>();
      require(held.index == key.index() && held.version == trial_,
              "a key does not hold what was last published");
    }
    return trial_ns / static_cast<double>(keys.size());
  }

 private:
  latchbus::Bus bus_;
  std::uint64_t trial_ = 0;
};

Figures measure_random_publishes() {
  const Scratch scratch;
  latchbus::Bus bus = scratch.open_bus();
  std::vector<latchbus::Publisher<>> publishers;
  publishers.reserve(kMillion);
  for (const Key& key : keys_from(0, kMillion)) {
    publishers.push_back(bus.publisher(key.name()));
    // Twice, since a key's second value may need room that its first did not.
    for (int time = 0; time < 2; ++time)
      publishers.back().publish(bytes_of({.index = key.index()}));
  }
  const auto put = [&](const Key& key, auto bytes) { bus.put(key.name(), bytes); };
  const auto publish = [&](const Key& key, auto bytes) { publishers[key.index()].publish(bytes); };

  Versions versions(bus);
  std::mt19937_64 random = make_random();
  const auto any_keys = [&] { return random_keys(kRandomPublishesATrial, kMillion, random); };
  const std::vector<Key> one_key(kRandomPublishesATrial, Key(0));
  Samples put_ns;
  Samples put_one_ns;
  Samples publisher_ns;
  Samples publisher_one_ns;
  for (std::size_t round = 0; round < kRandomRounds; ++round) {
    put_ns.push_back(versions.time_publishes_ns(any_keys(), put));
    put_one_ns.push_back(versions.time_publishes_ns(one_key, put));
    publisher_ns.push_back(versions.time_publishes_ns(any_keys(), publish));
    publisher_one_ns.push_back(versions.time_publishes_ns(one_key, publish));
  }
  return {.time_ns = median(put_ns),
          .named = {{"put_ns", median(put_ns)},
                    {"put_one_key_ns", median(put_one_ns)},
                    {"put_x_one_key", median_ratio(put_ns, put_one_ns)},
                    {"publisher_ns", median(publisher_ns)},
                    {"publisher_one_key_ns", median(publisher_one_ns)},
                    {"publisher_x_one_key", median_ratio(publisher_ns, publisher_one_ns)}}};
}

}  // namespace

void add_random_publish_row(Rows& rows) {
  rows.add("publish/random_keys", measure_random_publishes);
}

}  // namespace bench
