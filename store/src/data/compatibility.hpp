// Which different descriptions are versions of one type: those of an evolving struct, and those of
// an encoded message. These calls decode and allocate, so their callers keep the answers.
#pragma once

#include <string>

#include <latchbus/conversion.hpp>
#include <latchbus/describe.hpp>

namespace latchbus::detail {

/// For two encoded types with one name and one encoding: why a reader of one would misread the
/// other's messages. Empty if it would not, or if that cannot be told.
std::string descriptor_conflict(const Schema& left, const Schema& right);

/// Why two versions of one type cannot share a key, naming the field. Empty if they can, and also
/// if they are not versions of one type.
std::string version_conflict(const Schema& left, const Schema& right);

/// The conversion that `plan_conversion` has made for these, or null. Lock-free.
const Conversion* planned_conversion(TypeTag from, TypeTag to) noexcept;
/// Makes it and keeps it for ever. Throws as `Conversion` does.
const Conversion& plan_conversion(TypeTag tag, const Schema& from, const TypeInfo& to);

}  // namespace latchbus::detail
