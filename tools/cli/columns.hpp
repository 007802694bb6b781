// `sub --fields` and `sub --csv`: some fields of each update, as columns.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "commands.hpp"
#include "common/json.hpp"
#include "value_format.hpp"

namespace latchbus::tools::cli {

class ColumnWriter {
 public:
  /// Prints the header of a table, if the request names its fields.
  ColumnWriter(const Request& request, Bus bus, Output& output);

  /// Throws `std::invalid_argument` if the one key that is followed has a type that lacks a field.
  void write(const Update& update);

 private:
  using Cells = std::vector<std::optional<Json>>;

  Cells cells_of(const Update& update);
  void take_columns_from(const Update& update);
  void note_missing(const Update& update, const std::string& path,
                    const std::vector<std::string>& names);
  void write_header();
  void write_row(const Update& update, const Cells& cells);
  void write_csv(const std::vector<std::string>& cells);

  const Request& request_;
  Output& output_;
  ValueFormat format_;
  SchemaCache schemas_;
  std::vector<std::string> paths_;
  /// For each path, whether a value has had it, or its absence has been reported.
  std::vector<bool> accounted_for_;
  /// Read once, so that a step of the wall clock does not fold the plot.
  Duration wall_clock_lead_;
};

}  // namespace latchbus::tools::cli
