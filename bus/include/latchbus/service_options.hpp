// The options and limits of request and reply. Every field has a default, and new fields go last.
#pragma once

#include <chrono>
#include <cstddef>

#include <latchbus/types.hpp>

namespace latchbus {

struct ServerOptions {
  /// How long `next` polls before it sleeps. 0 sleeps at once, and `kForever` never does.
  Duration spin = std::chrono::microseconds(20);
};

struct ClientOptions {
  /// Calls in flight at a time, rounded up to a power of two. One more is `Errc::full`. Each takes
  /// 200 bytes of the bus for as long as the client lasts.
  std::size_t max_calls = 256;
  /// How long a wait for a reply polls before it sleeps, as for a server.
  Duration spin = std::chrono::microseconds(20);
};

inline constexpr std::size_t kMaxServices = 4096;
inline constexpr std::size_t kMaxServersPerService = 256;
inline constexpr std::size_t kMaxClientsPerService = 1024;
inline constexpr std::size_t kMaxCallsPerClient = 65536;
/// How many unread progress reports a call keeps. They are its newest.
inline constexpr std::size_t kProgressKept = 16;

}  // namespace latchbus
