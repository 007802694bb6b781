// Files of `HASH KEY` lines, which say what a client already holds.
#pragma once

#include <string>
#include <vector>

#include <latchbus/types.hpp>

namespace latchbus::tools::cli {

/// Skips blank lines and `#` comments. Throws `LineError` at the first malformed line.
std::vector<KeyHash> read_hash_list(const std::string& path);

/// A line that `read_hash_list` reads back as `entry`, whatever its key.
std::string hash_line(const KeyHash& entry);

}  // namespace latchbus::tools::cli
