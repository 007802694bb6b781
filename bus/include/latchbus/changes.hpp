// Following a bus with a cursor that the client keeps.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <latchbus/export.hpp>
#include <latchbus/types.hpp>

namespace latchbus {

class Bus;

/// A point in one bus's life. The default cursor is before any bus's, so it gives a `reset`.
class LATCHBUS_API Cursor {
 public:
  Cursor() noexcept = default;

  /// Reads what `text` gave. Throws `Errc::invalid_argument`, naming the column of any fault.
  static Cursor parse(std::string_view text);
  [[nodiscard]] std::string text() const;

  friend bool operator==(const Cursor&, const Cursor&) = default;

 private:
  friend class Bus;

  std::uint64_t bus_identity_ = 0;
  std::uint64_t epoch_ = 0;
};

struct Changes {
  /// Each key that changed, once, in key order, with its present hash: 0 if it was erased.
  std::vector<KeyHash> keys;
  /// Where to go on from.
  Cursor cursor;
  /// The cursor was new, too old or another bus's. `keys` is every key: drop those not in it.
  bool reset = false;
};

}  // namespace latchbus
