// iceoryx's daemon, for as long as one row runs.
//
// Its files have fixed names, so a machine has room for one. Someone else's is left alone.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "bench_timing/link.hpp"
#include "support/scratch.hpp"
#include "support/server.hpp"

namespace bench {

class Roudi {
 public:
  /// Has room for messages of these sizes, which must rise. Throws `Skipped` if another is running,
  /// or if it is not installed.
  explicit Roudi(const std::vector<std::size_t>& sizes);

  /// A name for a process to register under, which no other program has.
  [[nodiscard]] std::string client_name(Role role) const;

 private:
  Scratch scratch_;
  Server server_;
};

}  // namespace bench
