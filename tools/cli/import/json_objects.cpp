#include "import/json_objects.hpp"

#include <algorithm>
#include <new>
#include <utility>

#include "common/quantities.hpp"

namespace latchbus::tools::cli {
namespace {

class ObjectReader {
 public:
  ObjectReader(LineReader& lines, std::size_t max_bytes) : lines_(lines), max_bytes_(max_bytes) {}

  /// Moves past brackets and commas to the next value. False at the end.
  bool find_next() {
    for (;; array_line_ = 0) {
      if (array_line_ == 0) {
        if (!take('[')) return peek() != '\0';
        array_line_ = lines_.number();
        elements_ = 0;
        if (!take(']')) return true;
      } else if (take(',')) {
        return true;
      } else if (peek() == '\0') {
        throw LineError(lines_.path(), array_line_, "an array opens here and is never closed");
      } else if (!take(']')) {
        refuse_syntax(column() + 1, "expected ',' or ']' after an element of the array");
      }
    }
  }

  Json read() {
    peek();
    object_line_ = lines_.number();
    object_bytes_ = rest_.size();
    ++elements_;
    const std::function<bool()> refill_within_limit = [this] {
      require_within_limit();
      return refill();
    };
    try {
      Json json = take_json(rest_, refill_within_limit);
      require_within_limit();
      if (json.type != Json::Type::object) throw JsonError(json.excerpt() + " is not an object");
      return json;
    } catch (const JsonSyntaxError& error) {
      const std::string start = ", in the record that starts on line " + std::to_string(line());
      refuse_syntax(column() + (ended_ ? 1 : 0),
                    error.cause + (lines_.number() == line() ? "" : start));
    } catch (const std::bad_alloc&) {
      // More memory would not help a line that is over the limit, so find out whether it is.
      while (lines_.is_inside_line() && array_line_ == 0) {
        rest_ = {};
        refill_within_limit();
      }
      refuse("the record needs more memory than this process can have");
    }
  }

  /// Where the last object starts.
  [[nodiscard]] std::size_t line() const { return object_line_; }

  /// A whole array is often one line, so this names the element too.
  [[noreturn]] void refuse(const std::string& fault) const {
    const std::string element = "element " + std::to_string(elements_) + " of the array: ";
    throw LineError(lines_.path(), object_line_, (array_line_ != 0 ? element : "") + fault);
  }

 private:
  /// Gives `rest_` the next piece of a line, or the "\n" that comes before a line.
  bool refill() {
    while (waiting_.empty()) {
      const bool starts_line = !lines_.is_inside_line();
      const std::optional<std::string_view> piece = lines_.next_piece();
      ended_ = !piece;
      if (ended_) return false;
      waiting_ = *piece;
      object_bytes_ += waiting_.size() + (starts_line ? 1 : 0);
      if (!starts_line) continue;
      line_bytes_ = 0;
      rest_ = "\n";
      return true;
    }
    line_bytes_ += waiting_.size();
    rest_ = std::exchange(waiting_, {});
    return true;
  }

  /// The next character that is not blank, or NUL at the end.
  char peek() {
    for (;;) {
      rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\n"), rest_.size()));
      if (!rest_.empty()) return rest_.front();
      if (!refill()) return '\0';
    }
  }

  bool take(char letter) {
    if (peek() != letter) return false;
    rest_.remove_prefix(1);
    return true;
  }

  /// Of the last character that was taken.
  [[nodiscard]] std::size_t column() const { return line_bytes_ - rest_.size(); }

  void require_within_limit() const {
    if (object_bytes_ - rest_.size() - waiting_.size() <= max_bytes_) return;
    refuse("the record is over the limit of " + size_text(max_bytes_));
  }

  [[noreturn]] void refuse_syntax(std::size_t at_column, const std::string& cause) const {
    // With no column, the parser stopped at the break before this line, as inside a string.
    if (at_column == 0) {
      throw LineError(lines_.path(), lines_.number() - 1, "bad JSON at the line's end: " + cause);
    }
    throw LineError(lines_.path(), lines_.number(), JsonSyntaxError(at_column, cause).what());
  }

  LineReader& lines_;
  std::size_t max_bytes_;
  std::string_view rest_;
  std::string_view waiting_;  ///< A line's first piece, while `rest_` is the break before it.
  std::size_t line_bytes_ = 0;
  bool ended_ = false;

  std::size_t object_line_ = 0;
  std::size_t object_bytes_ = 0;  ///< From its start to the end of the last piece.
  std::size_t array_line_ = 0;    ///< 0 outside an array.
  std::size_t elements_ = 0;
};

}  // namespace

bool starts_like_json(LineReader& lines) {
  bool in_array = false;
  while (const std::optional<std::string_view> piece = lines.next_piece()) {
    for (const char letter : *piece) {
      if (letter == ' ' || letter == '\t') continue;
      // A table's header may start with a bracket too, as in `[id],[name]`.
      if (in_array || letter != '[') return letter == '{' || (in_array && letter == ']');
      in_array = true;
    }
    if (in_array && !lines.is_inside_line()) return true;
  }
  return false;
}

void for_each_object(LineReader& lines, std::size_t max_bytes,
                     const std::function<void(const Json& object, std::size_t line)>& use) {
  ObjectReader reader(lines, max_bytes);
  while (reader.find_next()) {
    try {
      const Json object = reader.read();
      use(object, reader.line());
    } catch (const LineError&) {
      throw;
    } catch (const std::runtime_error& error) {
      reader.refuse(error.what());
    }
  }
}

}  // namespace latchbus::tools::cli
