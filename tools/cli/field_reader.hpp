// Reads only the fields that are asked for, so a frame's number costs nothing for its pixels.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <latchbus/schema.hpp>
#include <latchbus/value.hpp>

#include "common/json.hpp"

namespace latchbus::tools::cli {

/// As a path, it stands for the whole of a value that has no fields.
inline constexpr const char* kWholeValue = "value";

class FieldReader {
 public:
  /// Plain bytes are taken as JSON if they are that. With no `paths`, all of a value is read.
  FieldReader(const Schema* schema, const Value& value, std::span<const std::string> paths);

  [[nodiscard]] std::optional<Json> at(const std::string& path) const;
  /// What a path may start with. Empty if the type does not say.
  [[nodiscard]] std::vector<std::string> names() const;

  [[nodiscard]] const std::optional<Json>& whole() const { return whole_; }
  /// Why a malformed value has no fields.
  [[nodiscard]] const std::string& fault() const { return fault_; }

 private:
  const Schema* schema_;
  std::string_view bytes_;
  std::optional<Json> whole_;
  std::optional<Schema> layout_;
  std::string fault_;
};

}  // namespace latchbus::tools::cli
