// What every transport carries: the message's number, in each 8 bytes that are touched.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "bench_timing/require.hpp"

namespace latchbus::timing {

inline constexpr std::size_t kKiB = 1024;
inline constexpr std::size_t kMiB = 1024 * kKiB;

inline void write_payload(void* payload, std::size_t touched_bytes, std::uint64_t number) {
  for (std::size_t offset = 0; offset < touched_bytes; offset += sizeof(number)) {
    std::memcpy(static_cast<std::byte*>(payload) + offset, &number, sizeof(number));
  }
}

inline void check_payload(const void* payload, std::size_t touched_bytes, std::uint64_t number) {
  // No early exit, so that the loop can use vector instructions.
  std::uint64_t difference = 0;
  for (std::size_t offset = 0; offset < touched_bytes; offset += sizeof(number)) {
    std::uint64_t word = 0;
    std::memcpy(&word, static_cast<const std::byte*>(payload) + offset, sizeof(word));
    difference |= word ^ number;
  }
  require(difference == 0, "a message arrived with the wrong bytes");
}

/// The same as a type.
template <std::size_t Bytes>
struct Payload {
  std::array<std::uint64_t, Bytes / sizeof(std::uint64_t)> words;

  static Payload of(std::uint64_t number) {
    Payload payload{};
    write_payload(&payload, Bytes, number);
    return payload;
  }

  void check(std::uint64_t number) const { check_payload(this, Bytes, number); }

  /// Throws if it is torn.
  [[nodiscard]] std::uint64_t number() const {
    check(words[0]);
    return words[0];
  }
};

}  // namespace latchbus::timing
