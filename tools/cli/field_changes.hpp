// Compares two values field by field.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include <latchbus/schema.hpp>

namespace latchbus::tools::cli {

struct FieldChange {
  std::string path;                   ///< Such as `arm.joints[2].angle`.
  std::optional<std::string> before;  ///< As JSON. Empty if the field was added.
  std::optional<std::string> after;   ///< As JSON. Empty if the field was removed.
};

using ChangeVisitor = std::function<void(const FieldChange&)>;

/// Visits nothing unless each schema describes its value, and they are versions of one type.
void visit_struct_changes(const Schema& old_type, std::string_view before, const Schema& new_type,
                          std::string_view after, const ChangeVisitor& visit);

/// Visits nothing unless both values are JSON objects, or both JSON arrays.
void visit_json_changes(std::string_view before, std::string_view after,
                        const ChangeVisitor& visit);

}  // namespace latchbus::tools::cli
