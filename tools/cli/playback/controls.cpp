#include "playback/controls.hpp"

#include <unistd.h>

#include <atomic>
#include <csignal>

#include "common/stop_signal.hpp"

namespace latchbus::tools::cli {
namespace {

std::atomic<unsigned> pause_toggles = 0;  // It is paused while this is odd.
std::atomic<bool> was_continued = false;

/// A job in the background is stopped if it touches the terminal.
bool is_in_foreground() { return tcgetpgrp(STDIN_FILENO) == getpgrp(); }

}  // namespace

Controls::Controls(bool is_paused) {
  pause_toggles = is_paused ? 1 : 0;
  std::signal(SIGUSR1, [](int /*signal*/) { ++pause_toggles; });
  std::signal(SIGCONT, [](int /*signal*/) { was_continued = true; });
  take_keyboard();
}

Controls::~Controls() {
  if (terminal_ && is_in_foreground()) tcsetattr(STDIN_FILENO, TCSANOW, &*terminal_);
}

void Controls::take_keyboard() {
  termios settings{};
  if (!is_in_foreground() || tcgetattr(STDIN_FILENO, &settings) != 0) return;
  if (!terminal_) terminal_ = settings;
  settings.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
  settings.c_cc[VMIN] = 0;
  settings.c_cc[VTIME] = 0;
  tcsetattr(STDIN_FILENO, TCSANOW, &settings);
}

void Controls::wait(Duration timeout) {
  const int keyboard = terminal_ && is_in_foreground() ? STDIN_FILENO : -1;
  if (wait_or_stop({{keyboard, POLLIN, 0}}, timeout).front().revents == 0) return;
  char key = 0;
  if (!is_in_foreground() || read(keyboard, &key, 1) != 1) return;
  if (key == ' ') ++pause_toggles;
  if (key == 'n' && is_paused()) ++steps_;
  if (key == 'q') has_quit_ = true;
}

bool Controls::is_paused() const { return pause_toggles % 2 != 0; }

bool Controls::must_quit() const { return has_quit_ || stop_was_requested(); }

bool Controls::take_step() {
  if (steps_ == 0) return false;
  --steps_;
  return true;
}

bool Controls::take_continuation() {
  if (!was_continued || !was_continued.exchange(false)) return false;
  take_keyboard();  // The shell has put its own settings back meanwhile.
  return true;
}

}  // namespace latchbus::tools::cli
