// Whether iox-roudi is there. Left to itself, iceoryx waits a minute for it and then aborts.
#pragma once

namespace latchbus::iceoryx {

class Daemon {
 public:
  /// Throws `std::runtime_error` if it is not running, or may not be used.
  Daemon();
  Daemon(const Daemon&) = delete;
  Daemon& operator=(const Daemon&) = delete;
  ~Daemon();

  /// False once it has ended, even if another has taken its place.
  [[nodiscard]] bool is_running() const;

 private:
  unsigned long long inode_ = 0;
  int file_ = -1;  ///< Keeps the inode's number from being reused.
};

}  // namespace latchbus::iceoryx
