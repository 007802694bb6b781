// JSON objects as entries: the lines that `export` writes, or records of any shape.
#pragma once

#include <string>

#include <latchbus/key_template.hpp>
#include <latchbus/value.hpp>

#include "common/json.hpp"
#include "import/entry.hpp"
#include "line_reader.hpp"

namespace latchbus::tools::cli {

/// A line that `read_exported` restores exactly. `schema` is null for bytes.
std::string exported_line(const Value& value, const Schema* schema);

/// Fills in the key and value from such a line. A typed entry points to `schema`, which is set too.
void restore_exported(const Json& object, Entry& entry, Schema& schema);

// These throw `LineError` at the first line that they cannot take.

void read_exported(LineReader& lines, const EntryVisitor& visitor);
/// Each record becomes the value of the key that its fields make.
void read_json_records(LineReader& lines, const KeyTemplate& keys, const EntryVisitor& visitor);

}  // namespace latchbus::tools::cli
