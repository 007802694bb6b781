#include "filter/lexer.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>
#include <utility>

#include "base/messages.hpp"

namespace latchbus::detail {
namespace {

// The C library's versions of these depend on the locale.
bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
bool is_space(char letter) { return letter == ' ' || (letter >= '\t' && letter <= '\r'); }
char lowered(char letter) {
  return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}
bool starts_a_name(char letter) {
  return (lowered(letter) >= 'a' && lowered(letter) <= 'z') || letter == '_' ||
         static_cast<std::uint8_t>(letter) >= 0x80;
}
bool continues_a_name(char letter) { return starts_a_name(letter) || is_digit(letter); }

bool equal_in_any_case(std::string_view text, std::string_view lower_case) {
  return std::ranges::equal(text, lower_case, {}, lowered);
}

constexpr auto kSymbols =
    std::to_array<std::string_view>({"==", "!=", "<=", ">=", "<", ">", "(", ")", ","});

/// What other languages write, and what this one does.
constexpr auto kForeignSymbols = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{"<>", "!="}, {"=", "=="}, {"&&", "and"}, {"||", "or"}, {"!", "not"}, {"[", "("}});

}  // namespace

bool Token::is(std::string_view wanted) const noexcept {
  return equal_in_any_case(spelling, wanted);
}

void Lexer::advance() {
  while (is_space(peek())) ++next_;
  token_.position = next_;
  const char first = peek();
  if (next_ == text_.size()) {
    token_.kind = TokenKind::end;
  } else if (starts_a_name(first)) {
    read_word();
  } else if (is_digit(first) || first == '-' || first == '+' || first == '.') {
    read_number();
  } else if (first == '\'' || first == '"' || first == '`') {
    read_quoted();
  } else {
    read_symbol();
  }
  token_.spelling = text_.substr(token_.position, next_ - token_.position);
}

bool Lexer::accept(std::string_view wanted) {
  if (!token_.is(wanted)) return false;
  advance();
  return true;
}

void Lexer::fail_at(std::size_t position, std::string_view complaint) const {
  const auto starts_a_character = [](char byte) { return (byte & 0xC0) != 0x80; };
  const auto column = 1 + std::ranges::count_if(text_.substr(0, position), starts_a_character);
  fail(Errc::invalid_argument, "in the filter ", in_quotes(text_), ", at column ", column, ": ",
       complaint);
}

void Lexer::fail_expecting(std::string_view wanted) const {
  fail_at(token_.position,
          join("expected ", wanted, ", but found ",
               token_.kind == TokenKind::end ? "the end" : in_quotes(token_.spelling)));
}

char Lexer::peek(std::size_t ahead) const noexcept {
  return next_ + ahead < text_.size() ? text_[next_ + ahead] : '\0';
}

void Lexer::read_word() {
  token_.kind = TokenKind::word;
  for (;;) {
    while (continues_a_name(peek())) ++next_;
    // "in[" is a list in the wrong brackets, which has a better message.
    if (equal_in_any_case(text_.substr(token_.position, next_ - token_.position), "in") &&
        peek() == '[') {
      return;
    }
    while (peek() == '[') read_subscript();
    if (peek() != '.') return;
    ++next_;
    if (!continues_a_name(peek())) fail_at(next_, "expected a name after '.'");
  }
}

void Lexer::read_subscript() {
  const std::size_t start = ++next_;
  while (is_digit(peek())) ++next_;
  const bool padded = next_ - start > 1 && text_[start] == '0';
  if (next_ == start || padded || peek() != ']') {
    fail_at(start, "expected an element's number and then ']', as in list[2]");
  }
  ++next_;
}

void Lexer::read_number() {
  token_.kind = TokenKind::number;
  const bool negative = peek() == '-';
  if (negative || peek() == '+') ++next_;
  const bool hexadecimal = peek() == '0' && lowered(peek(1)) == 'x';
  if (hexadecimal) next_ += 2;

  // Letters that follow are taken too, so that "10ms" is one bad number.
  const std::size_t start = next_;
  while (continues_a_name(peek()) || peek() == '.') {
    const bool signed_exponent = lowered(peek()) == 'e' && (peek(1) == '-' || peek(1) == '+');
    next_ += signed_exponent ? 2 : 1;
  }
  const std::string_view digits = text_.substr(start, next_ - start);
  token_.number = hexadecimal || std::ranges::all_of(digits, is_digit)
                      ? integer_from(digits, hexadecimal ? 16 : 10, negative)
                      : double_from(digits, negative);
}

PointView Lexer::integer_from(std::string_view digits, int base, bool negative) const {
  std::uint64_t magnitude = 0;
  const auto [stop, error] = std::from_chars(digits.begin(), digits.end(), magnitude, base);
  if (stop != digits.end() || digits.empty()) fail_at(token_.position, "this is not a number");
  if (error != std::errc() || (negative && magnitude > std::uint64_t{1} << 63)) {
    fail_at(token_.position, "this integer does not fit in 64 bits. Add '.0' to make it a double");
  }
  return negative ? point_of_signed(static_cast<std::int64_t>(0 - magnitude))
                  : point_of_unsigned(magnitude);
}

PointView Lexer::double_from(std::string_view digits, bool negative) const {
  double magnitude = std::numeric_limits<double>::infinity();
  if (!equal_in_any_case(digits, "inf")) {
    const auto [stop, error] = std::from_chars(digits.begin(), digits.end(), magnitude);
    if (stop != digits.end() || starts_a_name(digits.front())) {
      fail_at(token_.position, "this is not a number");
    }
    if (error != std::errc()) fail_at(token_.position, "this number is beyond a double's range");
  }
  return point_of_double(negative ? -magnitude : magnitude);
}

void Lexer::read_quoted() {
  const char quote = text_[next_++];
  token_.kind = quote == '`' ? TokenKind::quoted_name : TokenKind::string;
  token_.text.clear();
  while (peek() != quote) {
    if (next_ == text_.size()) fail_at(token_.position, "this quote is never closed");
    token_.text += peek() == '\\' ? read_escape() : text_[next_++];
  }
  ++next_;
}

char Lexer::read_escape() {
  constexpr std::string_view kWritten = "\\'\"`nrt0";
  constexpr std::string_view kMeant{"\\'\"`\n\r\t\0", kWritten.size()};
  if (const std::size_t which = kWritten.find(peek(1)); which != std::string_view::npos) {
    next_ += 2;
    return kMeant[which];
  }
  const std::array digits = {peek(2), peek(3)};
  std::uint8_t byte = 0;
  if (peek(1) != 'x' ||
      std::from_chars(digits.begin(), digits.end(), byte, 16).ptr != digits.end()) {
    fail_at(next_, R"(expected one of the escapes \\ \' \" \` \n \r \t \0 \xFF)");
  }
  next_ += 4;
  return static_cast<char>(byte);
}

void Lexer::read_symbol() {
  token_.kind = TokenKind::symbol;
  const std::string_view rest = text_.substr(next_);
  for (const std::string_view symbol : kSymbols) {
    if (rest.starts_with(symbol) && !rest.starts_with("<>")) {
      next_ += symbol.size();
      return;
    }
  }
  for (const auto& [foreign, native] : kForeignSymbols) {
    if (rest.starts_with(foreign)) fail_at(next_, join("write '", native, "' for '", foreign, "'"));
  }
  fail_at(next_, join(in_quotes(rest.substr(0, 1)), " has no meaning here"));
}

}  // namespace latchbus::detail
