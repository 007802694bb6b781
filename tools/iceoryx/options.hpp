// What latchbus-iceoryx was asked to do.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <latchbus/schema.hpp>

#include "bridge/options.hpp"
#include "names.hpp"

namespace latchbus::iceoryx {

struct Options : bridge::CommonOptions {
  Names names;
  /// By pattern. iceoryx carries no types, so they must be given.
  std::vector<std::pair<std::string, Schema>> types;
};

inline bool has_wildcard(const std::string& pattern) {
  return pattern.find_first_of("+#") != std::string::npos;
}

/// Empty if it printed the help or the version. Throws `bridge::UsageError`.
std::optional<Options> parse_options(std::span<char*> words);

}  // namespace latchbus::iceoryx
