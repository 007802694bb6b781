// Finds which of a fixed set of keys changed since the last look, keeping no state in the bus.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include <latchbus/export.hpp>
#include <latchbus/types.hpp>
#include <latchbus/value.hpp>

namespace latchbus {

class Bus;
namespace detail {
class Watcher;
}

/// Keys need not exist yet, and may be erased and made again. Each starts as absent.
class LATCHBUS_API WatchSet {
 public:
  WatchSet(WatchSet&&) noexcept;
  WatchSet& operator=(WatchSet&&) noexcept;
  ~WatchSet();

  /// The positions, in rising order, of the keys that differ from the previous scan. The span is
  /// good until the next `scan`, `add` or `remove`.
  std::span<const std::size_t> scan();

  [[nodiscard]] std::string_view key(std::size_t position) const;
  /// The key's value now, which may be newer than the one that the scan saw.
  [[nodiscard]] std::optional<Value> get(std::size_t position) const;
  /// The hash that the last scan saw, or under `Compare::sequences` the number. 0 if absent.
  [[nodiscard]] Hash hash(std::size_t position) const;

  /// Returns the new key's position, which may be one that `remove` freed. Others do not move.
  std::size_t add(std::string_view key);
  void remove(std::size_t position);
  /// How many keys are watched.
  [[nodiscard]] std::size_t size() const;

 private:
  friend class Bus;
  explicit WatchSet(std::unique_ptr<detail::Watcher> watcher) noexcept;

  std::unique_ptr<detail::Watcher> watcher_;
};

/// The instructions that scans use: "avx512", "avx2", "neon" or "portable". The best that the
/// processor has, unless `$LATCHBUS_SIMD` names another that it has.
LATCHBUS_API std::string_view scan_instructions() noexcept;

}  // namespace latchbus
