#include "keys/population.hpp"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <optional>
#include <random>
#include <span>
#include <string_view>
#include <vector>

#include <latchbus/latchbus.hpp>

#include "support/rows.hpp"

namespace bench {
namespace {

constexpr std::size_t kNames = 100'000'000;
// The golden section of `kNames`, with which it shares no factor: its multiples spread evenly.
constexpr std::size_t kScatter = 61'803'399;

void write_digits(std::span<char> field, std::size_t number) {
  for (auto digit = field.rbegin(); digit != field.rend(); ++digit, number /= 10) {
    *digit = static_cast<char>('0' + (number % 10));
  }
}

}  // namespace

Key::Key(std::size_t index) : index_(index) {
  constexpr std::string_view kForm = "plant/PPPP/sensor/SSSSSSSS/value";
  static_assert(kForm.size() == sizeof(name_));
  const std::size_t sensor = index * kScatter % kNames;
  std::ranges::copy(kForm, name_.begin());
  write_digits(std::span(name_).subspan(kForm.find('P'), 4), sensor / 10'000);
  write_digits(std::span(name_).subspan(kForm.find('S'), 8), sensor);
}

void check_value(const Key& key, std::span<const std::byte> bytes) {
  const Reading expected{.index = key.index()};
  require(bytes.size() == sizeof(expected) &&
              std::memcmp(bytes.data(), &expected, sizeof(expected)) == 0,
          "a key gave the wrong value");
}

std::vector<Key> keys_from(std::size_t first, std::size_t count) {
  std::vector<Key> keys;
  keys.reserve(count);
  while (keys.size() < count) keys.emplace_back(first + keys.size());
  return keys;
}

std::vector<Key> keys_in_name_order(std::size_t population) {
  std::vector<Key> keys = keys_from(0, population);
  std::ranges::sort(keys, {}, &Key::name);
  return keys;
}

std::vector<Key> random_keys(std::size_t count, std::size_t population, std::mt19937_64& random) {
  std::vector<Key> keys;
  keys.reserve(count);
  while (keys.size() < count) keys.emplace_back(random() % population);
  return keys;
}

void create(latchbus::Bus& bus, std::span<const Key> keys) {
  for (const Key& key : keys) bus.put(key.name(), bytes_of({.index = key.index()}));
}

void get_and_check(const latchbus::Bus& bus, std::span<const Key> keys) {
  for (const Key& key : keys) {
    const std::optional<latchbus::Value> value = bus.get(key.name());
    check_value(key, value ? value->bytes() : std::span<const std::byte>());
  }
}

}  // namespace bench
