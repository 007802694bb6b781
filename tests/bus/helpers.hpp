#pragma once

#include "support/scratch_bus.hpp"

namespace latchbus::test {

/// For a test that calls `drop_erased_keys`.
inline constexpr std::size_t kSmallCapacity = 64 * kMiB;

/// Makes a bus of under 1 GiB drop its erased keys, as it does when a call finds it full.
inline void drop_erased_keys(Bus& bus) {
  EXPECT_THAT(thrown_by([&] { bus.publisher("huge").loan(kMaxValueBytes); }), Fails(Errc::full));
}

inline Hash hash_of_text(std::string_view text) { return hash_of(std::as_bytes(std::span(text))); }

}  // namespace latchbus::test
