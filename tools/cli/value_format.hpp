// How a value is shown, to programs and to people.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include <latchbus/value.hpp>

#include "common/json_object.hpp"
#include "output.hpp"

namespace latchbus::tools::cli {

/// `key`, `seq`, `hash`, `size` and `value`.
JsonObject value_json(const Value& value);

/// The same members for an erase, whose `value` is null.
JsonObject erase_json(std::string_view key, Seq seq);

/// Text in full and on one line, or the start of other bytes in hex.
std::string one_line(std::string_view bytes);

/// Like `one_line`, but long text is cut short too.
std::string preview(std::string_view bytes);

/// For a terminal: text with its lines and tabs, or else a hex dump.
void display(Output& output, std::string_view bytes);

}  // namespace latchbus::tools::cli
