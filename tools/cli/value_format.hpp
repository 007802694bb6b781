// How a value is shown, to programs and to people. A typed one is shown by field name.
#pragma once

#include <string>
#include <string_view>
#include <utility>

#include <latchbus/bus.hpp>

#include "common/json_object.hpp"
#include "common/schema_cache.hpp"
#include "output.hpp"

namespace latchbus::tools::cli {

class ValueFormat {
 public:
  explicit ValueFormat(Bus bus) : schemas_(std::move(bus)) {}

  /// `key`, `seq`, `hash`, `size`, `value`, and `type` if it has one.
  JsonObject json(const Value& value);
  /// The same, with `kind` and `missed`. `keys_only` leaves out all that comes from the bytes.
  JsonObject update_json(const Update& update, bool keys_only = false);

  /// Key, number, kind and the whole value, with tabs between.
  std::string update_line(const Update& update, bool keys_only = false);
  /// The start of the value, on one line.
  std::string preview(const Value& value);
  /// For a terminal: fields, text with its lines and tabs, or else a hex dump.
  void display(Output& output, const Value& value);

 private:
  /// Null unless the value has fields, or is a number or the like.
  const Schema* described(const Value& value);

  SchemaCache schemas_;
};

/// Such as "created".
std::string kind_name(Kind kind);

/// The members of `ValueFormat::json` for an erase, whose `value` is null.
JsonObject erase_json(std::string_view key, Seq seq);

/// The start of a text on one line, or of other bytes in hex.
std::string preview(std::string_view bytes);

}  // namespace latchbus::tools::cli
