// Cuts a filter's text into tokens, and words its syntax errors.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "filter/point.hpp"

namespace latchbus::detail {

enum class TokenKind : std::uint8_t { end, symbol, word, quoted_name, number, string };

struct Token {
  TokenKind kind = TokenKind::end;
  std::size_t position = 0;  ///< In bytes.
  std::string_view spelling;
  std::string text;  ///< Of a string or a quoted name, with its escapes undone.
  PointView number;

  /// Whether it is this symbol, or this keyword in any case.
  [[nodiscard]] bool is(std::string_view wanted) const noexcept;
};

class Lexer {
 public:
  explicit Lexer(std::string_view text) : text_(text) { advance(); }

  [[nodiscard]] const Token& token() const noexcept { return token_; }
  void advance();
  /// Advances if the token `is` that.
  bool accept(std::string_view wanted);

  [[noreturn]] void fail_at(std::size_t position, std::string_view complaint) const;
  [[noreturn]] void fail_expecting(std::string_view wanted) const;

 private:
  [[nodiscard]] char peek(std::size_t ahead = 0) const noexcept;
  void read_word();
  void read_subscript();
  void read_number();
  [[nodiscard]] PointView integer_from(std::string_view digits, int base, bool negative) const;
  [[nodiscard]] PointView double_from(std::string_view digits, bool negative) const;
  void read_quoted();
  char read_escape();
  void read_symbol();

  std::string_view text_;
  std::size_t next_ = 0;
  Token token_;
};

}  // namespace latchbus::detail
