// A key that takes parts of its name from a record's fields, as in "ticks/{symbol}". A field fills
// one level, unless it is the whole key or is written `{path...}`. `{{` and `}}` stand for braces.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace latchbus::tools::cli {

class KeyTemplate {
 public:
  /// Throws `std::invalid_argument` for a stray brace, or if no record could make a valid key.
  explicit KeyTemplate(std::string_view text);

  [[nodiscard]] std::vector<std::string> fields() const;

  /// `text_of` is given a position in `fields`. Throws `std::runtime_error` if the key is not
  /// valid.
  [[nodiscard]] std::string fill(const std::function<std::string(std::size_t)>& text_of) const;

 private:
  struct Piece {
    std::string literal;  ///< What comes before the field.
    std::string field;
    bool spans_levels = false;
  };

  std::vector<Piece> pieces_;
  std::string ending_;
};

}  // namespace latchbus::tools::cli
