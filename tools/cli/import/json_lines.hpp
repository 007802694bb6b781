// JSON Lines, as `export` writes them or as records of any shape.
#pragma once

#include <string>

#include <latchbus/value.hpp>

#include "import/entry.hpp"
#include "import/key_template.hpp"
#include "line_reader.hpp"

namespace latchbus::tools::cli {

/// A line that `read_exported` restores exactly. `schema` is null for bytes.
std::string exported_line(const Value& value, const Schema* schema);

// These throw `LineError` at the first line that they cannot take.

void read_exported(LineReader& lines, const EntryVisitor& visitor);
/// Each record becomes the value of the key that its fields make.
void read_json_records(LineReader& lines, const KeyTemplate& keys, const EntryVisitor& visitor);

}  // namespace latchbus::tools::cli
