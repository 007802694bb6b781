// What the tests of request and reply share.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <thread>
#include <utility>

#include "support/child.hpp"
#include "support/readable.hpp"
#include "support/scratch_bus.hpp"

namespace latchbus::test {

using namespace std::chrono_literals;
using testing::HasSubstr;

/// One for each way in which bytes travel, and for the edges between them.
inline constexpr std::size_t kSizes[] = {0, 1, 32, 33, 1024, 1025, 5000, 300 * kKiB};

/// Answers each request with its own bytes, in a thread, for as long as it lives.
class Echo {
 public:
  explicit Echo(Server<> server)
      : server_(std::move(server)), thread_([this] {
          while (std::optional<Request<>> request = server_.next())
            request->reply(request->value());
        }) {}
  Echo(const Echo&) = delete;
  Echo& operator=(const Echo&) = delete;
  ~Echo() { server_.interrupt(); }

 private:
  Server<> server_;
  std::jthread thread_;
};

/// The request that must be waiting.
template <class Question, class Answer>
Request<Question, Answer> take(Server<Question, Answer>& server) {
  return server.try_next().value();
}

/// For a child process, which under TSan may start no thread.
inline Bus open_unattended(const ScratchBus& bus) {
  BusOptions options = bus.options();
  options.housekeeping_thread = false;
  return Bus::open(ScratchBus::kName, options);
}

inline std::size_t used_bytes(ScratchBus& bus) { return bus->stats().used_bytes; }

}  // namespace latchbus::test
