// A key that takes parts of its name from a message's fields, as in "ticks/{symbol}".
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <latchbus/schema.hpp>

#include "keys/key.hpp"

namespace latchbus::detail {

class KeyTemplate {
 public:
  /// Throws `Errc::invalid_argument` for a stray brace, or a field that is absent or unsuitable.
  KeyTemplate(std::string_view text, const Schema& schema);

  [[nodiscard]] bool has_fields() const noexcept { return pieces_.size() > 1; }
  /// The key, if it has no fields.
  [[nodiscard]] const std::string& literal() const noexcept { return pieces_.back().literal; }

  /// False if the message's fields do not make a valid key.
  [[nodiscard]] bool fill(const std::byte* message, KeyName& name) const noexcept;

 private:
  /// Text, and then a field. The last piece has none.
  struct Piece {
    std::string literal;
    Field field;
  };

  std::vector<Piece> pieces_;
};

}  // namespace latchbus::detail
