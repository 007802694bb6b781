// How much of a bus one process can touch with no page fault.
#pragma once

#include <cstddef>
#include <string>

namespace latchbus {

/// All zero unless the bus was opened with `preallocate_bytes`. Housekeeping extends it as the bus
/// grows, as far as the system allows.
struct Residency {
  std::size_t mapped_bytes = 0;
  std::size_t locked_bytes = 0;     ///< With `lock_memory`.
  std::size_t huge_page_bytes = 0;  ///< Those that the kernel agreed to keep in huge pages.
  std::string huge_page_refusal;    ///< The cause and the remedy, if it refused any.
};

}  // namespace latchbus
