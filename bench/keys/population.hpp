// The keys that latchbus and its peers are filled with. Names and values are both 32 bytes.
//
// A key's index is its turn to be created. Names are scattered, so no store is filled in order.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <random>
#include <span>
#include <string_view>
#include <vector>

#include <latchbus/latchbus.hpp>

namespace bench {

inline constexpr std::size_t kMillion = 1'000'000;

class Key {
 public:
  /// Indexes below a hundred million have distinct names.
  explicit Key(std::size_t index);

  [[nodiscard]] std::size_t index() const { return index_; }
  /// Such as "plant/6180/sensor/61803399/value".
  [[nodiscard]] std::string_view name() const { return {name_.data(), name_.size()}; }

 private:
  std::size_t index_;
  std::array<char, 32> name_{};
};

/// A value, which says whose it is.
struct Reading {
  std::uint64_t index;
  std::uint64_t version = 0;
  std::array<std::uint64_t, 2> filler = {1, 2};
};

inline std::span<const std::byte> bytes_of(const Reading& reading) {
  return std::as_bytes(std::span(&reading, 1));
}

/// Throws unless `bytes` is the value that the key was created with.
void check_value(const Key& key, std::span<const std::byte> bytes);

/// Seeded alike in every run and every process.
inline std::mt19937_64 make_random() { return std::mt19937_64(1); }

/// These make the names beforehand, so that a timed trial spends nothing on them.
std::vector<Key> keys_from(std::size_t first, std::size_t count);
std::vector<Key> keys_in_name_order(std::size_t population);
std::vector<Key> random_keys(std::size_t count, std::size_t population, std::mt19937_64& random);

void create(latchbus::Bus& bus, std::span<const Key> keys);
void get_and_check(const latchbus::Bus& bus, std::span<const Key> keys);

}  // namespace bench
