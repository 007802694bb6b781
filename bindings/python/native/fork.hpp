// Keeps views true across `os.fork`.
//
// A child inherits its parent's views of the bus, but not the holds behind them. Left alone, what
// it reads would change once the parent lets go, and what it writes would land in the parent's
// loan. So the parent copies the pages before it forks, and the child maps the copies over the
// originals.
//
// The GIL guards all of this.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace latchbus::python {

/// While this lives, a forked child gets its own copy of these bytes. They must lie in a bus's
/// mapping, which is of no other use to the child, since whole pages are replaced.
class CopiedOnFork {
 public:
  explicit CopiedOnFork(std::span<const std::byte> bytes);
  CopiedOnFork(const CopiedOnFork&) = delete;
  CopiedOnFork& operator=(const CopiedOnFork&) = delete;
  ~CopiedOnFork();

  [[nodiscard]] std::span<const std::byte> bytes() const noexcept { return bytes_; }

 private:
  std::span<const std::byte> bytes_;
};

/// How many forks lie between this process and the one that imported the module.
std::uint64_t fork_generation() noexcept;

// For `os.register_at_fork`.
void before_fork();
void after_fork_in_parent() noexcept;
void after_fork_in_child();

}  // namespace latchbus::python
