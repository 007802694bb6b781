// iceoryx's daemon, for as long as one row runs.
//
// Its files have fixed names, so a machine has room for one. Someone else's is left alone.
#pragma once

#include <string>

#include "round_trip/link.hpp"
#include "support/process.hpp"
#include "support/scratch.hpp"

namespace bench {

class Roudi {
 public:
  /// Throws `Skipped` if another is running, or if it is not installed.
  Roudi();

  /// A name for a process to register under, which no other program has.
  [[nodiscard]] std::string client_name(Role role) const;

 private:
  Scratch scratch_;
  Server server_;
};

}  // namespace bench
