// Turns signals into a request to stop. Every tool handles its stop signals here.
#pragma once

#include <poll.h>

#include <csignal>
#include <cstdint>
#include <map>
#include <vector>

#include <latchbus/types.hpp>

namespace latchbus::tools {

/// What a request to stop does to standard output. A write to a full pipe might never end, even
/// one that has yet to begin; once the output is `cut`, it fails instead.
enum class OutputOnStop : std::uint8_t { kept, cut };

/// Catches SIGINT and SIGTERM for the rest of the process's life. A forked child dies of them.
void catch_stop_signals(OutputOnStop output = OutputOnStop::kept);
bool stop_was_requested();

/// Waits until one of `sources` is ready, the time is up, or a stop is first requested. Returns
/// them with their `revents`.
std::vector<pollfd> wait_or_stop(std::vector<pollfd> sources, Duration timeout);

/// Delays the signals that would end the program until this object goes, so that the program can
/// clean up first. Signals that are ignored, as under `nohup`, stay ignored.
class DeferredStop {
 public:
  DeferredStop();
  DeferredStop(const DeferredStop&) = delete;
  DeferredStop& operator=(const DeferredStop&) = delete;
  ~DeferredStop();

  /// Readable once one of the signals has come.
  [[nodiscard]] static int descriptor();

 private:
  std::map<int, struct sigaction> earlier_actions_;
};

}  // namespace latchbus::tools
