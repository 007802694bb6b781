// What the user can do to a playback while it runs: by the keyboard, if the program has the
// terminal, and by SIGUSR1, which pauses it or lets it go on.
#pragma once

#include <termios.h>

#include <cstddef>
#include <optional>

#include <latchbus/types.hpp>

namespace latchbus::tools::cli {

class Controls {
 public:
  explicit Controls(bool is_paused);
  Controls(const Controls&) = delete;
  Controls& operator=(const Controls&) = delete;
  ~Controls();

  /// Ends early at a key or a signal, and acts on it.
  void wait(Duration timeout);

  [[nodiscard]] bool has_keyboard() const { return terminal_.has_value(); }
  [[nodiscard]] bool is_paused() const;
  [[nodiscard]] bool must_quit() const;
  /// Whether the user has asked for one more message, while it is paused.
  bool take_step();
  /// Whether the process has been stopped and continued since the last call, as by Ctrl-Z and `fg`.
  bool take_continuation();

 private:
  void take_keyboard();

  std::optional<termios> terminal_;  ///< Its settings, as they were.
  std::size_t steps_ = 0;
  bool has_quit_ = false;
};

}  // namespace latchbus::tools::cli
