// What latchbus-iceoryx was asked to do.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "bridge/options.hpp"
#include "common/text.hpp"
#include "names.hpp"

namespace latchbus::iceoryx {

struct Options : bridge::CommonOptions {
  Names names;
  bridge::Types types;  ///< iceoryx carries none, so they must be given.
};

/// Empty if it printed the help or the version. Throws `bridge::UsageError`.
std::optional<Options> parse_options(std::span<char*> words);

}  // namespace latchbus::iceoryx
