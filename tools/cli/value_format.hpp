// How a value is shown, to programs and to people. A typed one is shown by field name.
#pragma once

#include <string>
#include <string_view>
#include <utility>

#include <latchbus/bus.hpp>

#include "common/encoded/encoded_json.hpp"
#include "common/json_object.hpp"
#include "common/schema_cache.hpp"
#include "output.hpp"

namespace latchbus::tools::cli {

struct FormatOptions {
  bool summarises = false;  ///< `update_line` gives only a summary of a large value.
  /// An encoded value that is malformed throws. Otherwise it is shown as bytes, with its fault.
  bool refuses_malformed = false;
};

class ValueFormat {
 public:
  explicit ValueFormat(Bus bus, FormatOptions options = {})
      : schemas_(std::move(bus)), options_(options) {}

  /// `key`, `seq`, `hash`, `size`, `value`, `type` if it has one, and `error` if it is malformed.
  JsonObject json(const Value& value);
  /// The same, with `kind` and `missed`. `keys_only` leaves out all that comes from the bytes.
  JsonObject update_json(const Update& update, bool keys_only = false);

  /// Key, number, kind and the value, with tabs between.
  std::string update_line(const Update& update, bool keys_only = false);
  /// All of the value, on one line.
  std::string whole(const Value& value);
  /// The start of the value, on one line.
  std::string preview(const Value& value);
  /// The same, but a large value shows every field, with only the start of each long one.
  std::string summary(const Value& value);
  /// For a terminal: fields, text with its lines and tabs, or else a hex dump.
  void display(Output& output, const Value& value);

 private:
  /// Null unless the value has fields, or is a number or the like.
  const Schema* described(const Value& value);
  [[nodiscard]] Decoded decoded(const Schema& schema, const Value& value,
                                bool summary = false) const;
  /// JSON or a summary, on one line.
  [[nodiscard]] std::string fields(const Schema& schema, const Value& value,
                                   bool summary = false) const;

  SchemaCache schemas_;
  FormatOptions options_;
};

/// Such as "created".
std::string kind_name(Kind kind);

/// The columns of `ValueFormat::update_line` that come before the value.
std::string update_heading(const Update& update);

/// The members of `ValueFormat::json` for an erase, whose `value` is null.
JsonObject erase_json(std::string_view key, Seq seq);

/// The start of a text on one line, or of other bytes in hex.
std::string preview(std::string_view bytes);

}  // namespace latchbus::tools::cli
