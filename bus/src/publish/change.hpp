// What a transaction does to one key.
#pragma once

#include "publish/write.hpp"

namespace latchbus::detail {

struct Change {
  Target target;
  Draft draft{};
  bool writes = true;  ///< Or else it has only an expectation.
  Seq seq = 0;         ///< After a commit: the number that it took, or 0 if it changed nothing.
};

}  // namespace latchbus::detail
