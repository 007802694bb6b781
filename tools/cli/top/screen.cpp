#include "top/screen.hpp"

#define NCURSES_NOMACROS
#define NCURSES_WIDECHAR 1
#include <curses.h>

#include <algorithm>
#include <array>
#include <cwchar>
#include <stdexcept>
#include <utility>

#include "common/unicode.hpp"

namespace latchbus::tools::cli {
namespace {

using Name = Keystroke::Name;
using Binding = std::pair<wint_t, Name>;

constexpr std::array<Binding, 6> kControlKeys{{{'\n', Name::enter},
                                               {'\r', Name::enter},
                                               {'\t', Name::tab},
                                               {'\x1b', Name::escape},
                                               {'\b', Name::backspace},
                                               {'\x7f', Name::backspace}}};

constexpr std::array<Binding, 8> kFunctionKeys{{{KEY_ENTER, Name::enter},
                                                {KEY_BACKSPACE, Name::backspace},
                                                {KEY_UP, Name::up},
                                                {KEY_DOWN, Name::down},
                                                {KEY_PPAGE, Name::page_up},
                                                {KEY_NPAGE, Name::page_down},
                                                {KEY_HOME, Name::home},
                                                {KEY_END, Name::end}}};

Name name_among(const auto& bindings, wint_t code) {
  const auto found = std::ranges::find(bindings, code, &Binding::first);
  return found == bindings.end() ? Name::other : found->second;
}

/// What the locale cannot show becomes a question mark.
std::wstring widened(std::string_view text) {
  std::wstring wide;
  while (const std::optional<Character> character = first_character(text)) {
    const auto code = static_cast<wchar_t>(character->code);
    wide += wcwidth(code) < 0 ? L'?' : code;
    text.remove_prefix(character->size);
  }
  return wide;
}

attr_t attributes_of(ScreenLine::Style style) {
  if (style == ScreenLine::Style::inverse) return A_REVERSE;
  return style == ScreenLine::Style::bold ? A_BOLD : A_NORMAL;
}

}  // namespace

Screen::Screen() {
  const bool is_known = newterm(nullptr, stdout, stdin) != nullptr;
  if (!is_known || tigetstr("cup") == nullptr) {
    if (is_known) endwin();
    throw std::runtime_error("$TERM names no terminal that top can draw on. Try --once");
  }
  constexpr int kEscapeMilliseconds = 50;
  set_escdelay(kEscapeMilliseconds);
  cbreak();
  noecho();
  curs_set(0);
  keypad(stdscr, true);
  nodelay(stdscr, true);
}

Screen::~Screen() { endwin(); }

std::size_t Screen::height() const { return static_cast<std::size_t>(getmaxy(stdscr)); }
std::size_t Screen::width() const { return static_cast<std::size_t>(getmaxx(stdscr)); }

void Screen::draw(const std::vector<ScreenLine>& lines) {
  erase();
  for (std::size_t index = 0; index < std::min(lines.size(), height()); ++index) {
    const auto row = static_cast<int>(index);
    mvaddwstr(row, 0, widened(lines[index].text).c_str());
    mvchgat(row, 0, -1, attributes_of(lines[index].style), 0, nullptr);
  }
  refresh();
}

std::optional<Keystroke> Screen::read_keystroke() {
  wint_t code = 0;
  const int result = get_wch(&code);
  if (result == ERR) return std::nullopt;
  if (result == KEY_CODE_YES) return Keystroke{name_among(kFunctionKeys, code)};
  if (code < ' ' || code == '\x7f') return Keystroke{name_among(kControlKeys, code)};
  Keystroke keystroke{Name::text};
  append_utf8(keystroke.text, code);
  return keystroke;
}

}  // namespace latchbus::tools::cli
