// latchbus-iceoryx: joins a bus to classic iceoryx. docs/iceoryx-bridge.md is the manual.
//
// The bus and iceoryx each have their own way to sleep, so each direction has a thread. The main
// thread watches the signals and the daemon, and reports.
#include <chrono>
#include <cstdlib>
#include <functional>
#include <future>
#include <optional>
#include <stop_token>
#include <utility>

#include "bridge/health.hpp"
#include "bridge/program.hpp"
#include "common/stop_signal.hpp"
#include "common/text.hpp"
#include "daemon.hpp"
#include "inbound.hpp"
#include "options.hpp"
#include "outbound.hpp"

namespace latchbus::iceoryx {
namespace {

constexpr Duration kTick = std::chrono::milliseconds(100);

/// One direction's thread, which is stopped when this goes.
class Worker {
 public:
  explicit Worker(std::function<void(const std::stop_token&)> work)
      : ended_(std::async(std::launch::async, std::move(work), stop_.get_token())) {}
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  ~Worker() {
    stop_.request_stop();
    // More than once, since its last send may be on a port that it has yet to make.
    while (ended_.wait_for(kTick) == std::future_status::timeout) Runtime::stop_waiting();
  }

 private:
  std::stop_source stop_;
  std::future<void> ended_;
};

class Bridge {
 public:
  explicit Bridge(const Options& options)
      : options_(options), bus_(Bus::open(options.bus)), health_(bus_, options.health_key) {
    health_.publish("connecting", figures());
    // Two buses may each have a bridge of one name, and iceoryx wants every client's to differ.
    const std::string place = bus_.stats().directory;
    runtime_.emplace(
        "latchbus-" + options.id + '-' + tools::hash_text(hash_of(tools::bytes_of(place))),
        [this](const std::string& cause) { die(cause); });
    if (!options.in.empty()) inbound_.emplace(bus_, options, health_);
    if (options.out.empty()) return;
    const std::optional<Value> own_value = bus_.get(options.health_key);
    if (!own_value) throw std::runtime_error("the bus has no room for the bridge's health key");
    outbound_.emplace(bus_, options, health_, own_value->writer(),
                      inbound_ ? inbound_->published_at_start() : std::set<std::string>());
  }

  void run() {
    bridge::log("joining bus '" + options_.bus + "' to iceoryx");
    {
      const Worker in = start(inbound_);
      const Worker out = start(outbound_);
      while (!tools::stop_was_requested()) {
        report(!outbound_ || outbound_->has_caught_up() ? "connected" : "synchronising");
        tools::wait_or_stop({}, kTick);
        // Its shared memory is no longer looked after, and taking leave of it would hang.
        if (!daemon_.is_running()) die("iox-roudi has ended");
      }
    }
    report("stopped");
  }

 private:
  template <class Direction>
  Worker start(std::optional<Direction>& direction) {
    return Worker([this, &direction](const std::stop_token& stop) {
      try {
        if (direction) direction->run(stop);
      } catch (const std::exception& error) {
        die(error.what());
      }
    });
  }

  void report(std::string_view state) { health_.publish(state, figures()); }

  /// The bus is made to survive a process that ends at any instruction, and the daemon reclaims our
  /// ports.
  [[noreturn]] void die(const std::string& cause) {
    bridge::log(cause);
    health_.fail(cause, figures());
    std::_Exit(bridge::kFailureStatus);
  }

  [[nodiscard]] tools::JsonObject figures() const {
    return tools::JsonObject()
        .number("sent", outbound_ ? outbound_->sent.load() : 0)
        .number("received", inbound_ ? inbound_->received.load() : 0)
        .number("conflated", outbound_ ? outbound_->conflated.load() : 0)
        .number("overflows", inbound_ ? inbound_->overflows.load() : 0)
        .number("publishers", outbound_ ? outbound_->services.load() : 0)
        .number("subscribers", inbound_ ? inbound_->services.load() : 0);
  }

  const Options& options_;
  Daemon daemon_;  ///< First, so that without one the bus is not so much as opened.
  Bus bus_;
  bridge::Health health_;
  std::optional<Runtime> runtime_;
  std::optional<Inbound> inbound_;
  std::optional<Outbound> outbound_;
};

}  // namespace
}  // namespace latchbus::iceoryx

int main(int count, char** words) {
  using namespace latchbus;
  return bridge::run_program([&] {
    const auto options = iceoryx::parse_options({words, static_cast<std::size_t>(count)});
    if (!options) return;
    iceoryx::Bridge(*options).run();
  });
}
