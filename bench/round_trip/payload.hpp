// What every transport carries: the message's number, in each 8 bytes that are touched.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "support/rows.hpp"

namespace bench {

inline constexpr std::size_t kKiB = 1024;
inline constexpr std::size_t kMiB = 1024 * kKiB;

template <std::size_t TouchedBytes>
void write_payload(void* payload, std::uint64_t number) {
  for (std::size_t offset = 0; offset < TouchedBytes; offset += sizeof(number)) {
    std::memcpy(static_cast<std::byte*>(payload) + offset, &number, sizeof(number));
  }
}

template <std::size_t TouchedBytes>
void check_payload(const void* payload, std::uint64_t number) {
  // No early exit, so that the loop can use vector instructions.
  std::uint64_t difference = 0;
  for (std::size_t offset = 0; offset < TouchedBytes; offset += sizeof(number)) {
    std::uint64_t word = 0;
    std::memcpy(&word, static_cast<const std::byte*>(payload) + offset, sizeof(word));
    difference |= word ^ number;
  }
  require(difference == 0, "a message arrived with the wrong bytes");
}

}  // namespace bench
