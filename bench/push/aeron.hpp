// Aeron's C client over IPC, with a media driver of its own.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "bench_timing/link.hpp"
#include "support/rows.hpp"

namespace bench {

struct Contender {
  std::string name;
  /// It owns whatever the link needs, such as files or a daemon.
  Connect connect;
};

/// One for each length of term, for messages of 32, 64, 256 or 1,024 bytes. Throws `Skipped` if
/// Aeron cannot be had.
#if BENCH_HAS_AERON
std::vector<Contender> aeron_contenders(std::size_t bytes);
#else
inline std::vector<Contender> aeron_contenders(std::size_t /*bytes*/) {
  throw Skipped("built without Aeron");
}
#endif

}  // namespace bench
