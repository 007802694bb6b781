// Which conversion a value needs, to be read as a struct that evolves.
#pragma once

#include <latchbus/conversion.hpp>
#include <latchbus/detail/typed_access.hpp>

namespace latchbus::detail {

/// Null if the value is of that very type. Throws `Errc::type_mismatch` if it is no version of it.
/// Only the first call for a pair of versions allocates.
const Conversion* conversion_for(const ValueSummary& value, const TypeInfo& wanted);

}  // namespace latchbus::detail
