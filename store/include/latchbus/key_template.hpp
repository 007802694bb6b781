// A key that takes parts of its name from the fields of a value, as in "ticks/{symbol}".
//
//   {symbol}     A field. It fills one level of the key, or part of one.
//   {venue.id}   A nested field.
//   {path...}    A field that may contain `/`, and so fill several levels.
//   {{ and }}    The braces themselves.
//
// `Bus::publisher` fills a template from a struct. This class is for values of any other form.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <latchbus/export.hpp>

namespace latchbus {

class LATCHBUS_API KeyTemplate {
 public:
  struct Placeholder {
    std::string before;  ///< The text between the previous placeholder and this one.
    std::string field;
    bool spans_levels = false;
  };

  /// Throws `Errc::invalid_argument` for a stray brace, or if no value could make a valid key.
  explicit KeyTemplate(std::string_view text);

  [[nodiscard]] const std::vector<Placeholder>& placeholders() const noexcept {
    return placeholders_;
  }
  /// The text after the last placeholder. With no placeholders, it is the key.
  [[nodiscard]] const std::string& ending() const noexcept { return ending_; }
  /// The field of each placeholder.
  [[nodiscard]] std::vector<std::string> fields() const;

  /// Makes a key. `text_of` gives the text for the placeholder at each position. Throws
  /// `Errc::invalid_argument` if a text is empty or adds a level, or if the key is not valid.
  [[nodiscard]] std::string fill(const std::function<std::string(std::size_t)>& text_of) const;

 private:
  std::vector<Placeholder> placeholders_;
  std::string ending_;
};

}  // namespace latchbus
