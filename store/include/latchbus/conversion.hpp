// Turns one version of a struct into another, by field name. `Value::as` does this by itself for a
// struct that has `LATCHBUS_EVOLVES`; this class is for types that are known only at run time.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include <latchbus/export.hpp>
#include <latchbus/schema.hpp>

namespace latchbus {

/// A plan, made once. It may be copied, and shared between threads.
class LATCHBUS_API Conversion {
 public:
  /// Throws `Errc::type_mismatch` unless both are structs of one name. So it does, naming the
  /// field, if one has changed in a way that no value survives, such as from a number to a string.
  Conversion(const Schema& from, const Schema& to);

  /// `to` comes filled with the defaults, which stay in the fields that `from` lacks. Throws
  /// `Errc::type_mismatch`, naming the field, if this value does not fit it exactly; `to` is then
  /// partly written. It allocates only to throw.
  void apply(std::span<const std::byte> from, std::span<std::byte> to) const;

 private:
  struct Plan;
  std::shared_ptr<const Plan> plan_;
};

}  // namespace latchbus
