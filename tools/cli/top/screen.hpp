// The terminal, through ncurses, whose many macros stay in screen.cpp.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace latchbus::tools::cli {

struct Keystroke {
  enum class Name : std::uint8_t {
    text,
    enter,
    escape,
    backspace,
    tab,
    up,
    down,
    page_up,
    page_down,
    home,
    end,
    other,  ///< Such as a resize, which calls only for drawing again.
  };

  Name name = Name::other;
  std::string text{};  ///< One character, in UTF-8.
};

struct ScreenLine {
  enum class Style : std::uint8_t { plain, bold, inverse };

  std::string text;
  Style style = Style::plain;
};

/// Takes the terminal over, and puts it back as it was.
class Screen {
 public:
  /// Throws if `$TERM` names no terminal that can be drawn on.
  Screen();
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;
  ~Screen();

  [[nodiscard]] std::size_t height() const;
  [[nodiscard]] std::size_t width() const;

  void draw(const std::vector<ScreenLine>& lines);
  /// Never waits.
  std::optional<Keystroke> read_keystroke();
};

}  // namespace latchbus::tools::cli
