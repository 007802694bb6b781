#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include <latchbus/types.hpp>

namespace latchbus::detail {

/// Spreads a number's bits. It is one-to-one.
constexpr std::uint64_t scramble(std::uint64_t number) noexcept {
  number *= 0x9E3779B97F4A7C15;
  number ^= number >> 32;
  return number * 0xD6E8FEB86659FD93;
}

/// `XXH3_64bits_withSeed`.
std::uint64_t checksum_of(std::span<const std::byte> bytes, std::uint64_t seed) noexcept;

/// A number that in practice differs from any other that is drawn, anywhere.
std::uint64_t random_identity() noexcept;

inline Hash hash_of_text(std::string_view text) noexcept {
  return hash_of(std::as_bytes(std::span(text)));
}

}  // namespace latchbus::detail
