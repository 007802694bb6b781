// What each format of input is turned into.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>

#include <latchbus/schema.hpp>

namespace latchbus::tools::cli {

struct Entry {
  std::size_t line = 0;
  std::string key;
  std::optional<std::string> bytes;  ///< Empty for an erase.
  const Schema* schema = nullptr;    ///< Null for bytes. Good until the next entry.
};

/// Hears one pass through the input.
struct EntryVisitor {
  std::function<void(const Entry& entry)> take;
  /// For what was left out or kept as text, but is no fault.
  std::function<void(std::size_t line, const std::string& remark)> note;
};

}  // namespace latchbus::tools::cli
