// What one cell of a table could mean, before its column and its file are taken into account.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace latchbus::tools::cli {

struct Cell {
  enum class Kind : std::uint8_t {
    absent,      ///< Empty, or such as `n/a`.
    truth,       ///< `true` or `false`, in any letter case.
    number,      ///< It has one reading or both.
    identifier,  ///< Digits that a number would not keep, such as `007`.
    sequence,    ///< Digits with points or commas that make no number, such as `1,2,3`.
    text,
  };

  explicit Cell(std::string_view written);

  [[nodiscard]] bool is_number() const { return kind == Kind::number; }

  Kind kind = Kind::text;
  /// As JSON, if the decimal mark is a point, and if it is a comma: `1,250` is 1250 or 1.250.
  std::optional<std::string> with_point;
  std::optional<std::string> with_comma;
  /// Digits, a letter E and digits, as in `92343E102`. Many codes are spelled so by chance.
  bool could_be_code = false;
};

/// Whether a spreadsheet would run the text of a cell.
bool is_formula(std::string_view text);

}  // namespace latchbus::tools::cli
