#include "bridge.hpp"

#include <algorithm>
#include <chrono>
#include <future>
#include <thread>
#include <vector>

#include "common/stop_signal.hpp"

namespace latchbus::mqtt {
namespace {

using namespace std::chrono_literals;

/// How often timers are looked at, and the health key is refreshed.
constexpr Duration kTick = 50ms;
constexpr Duration kFirstBackOff = 100ms;
constexpr Duration kLastBackOff = 10s;
/// A connection that ends sooner does not reset the back-off.
constexpr Duration kStableTime = 5s;
/// How long a bridge that is told to stop goes on sending.
constexpr Duration kLeavingTime = 2s;

}  // namespace

Bridge::Bridge(const Options& options)
    : options_(options),
      bus_(Bus::open(options.bus)),
      health_(bus_, options.health_key),
      envelopes_(bus_, options),
      index_(options),
      forwarder_(bus_, options, envelopes_, health_),
      stamps_(bus_, open_stamp_bus(bus_), options.id),
      mirror_(bus_, options, forwarder_.patterns(), envelopes_, index_, stamps_, health_),
      back_off_(kFirstBackOff) {}

void Bridge::run() {
  bridge::log("joining bus '" + options_.bus + "' to " + options_.broker.url + " as " +
              options_.id);
  try {
    while (!tools::stop_was_requested()) connect_and_serve();
    report("stopped");
  } catch (const std::exception& error) {
    synchroniser_.reset();
    health_.fail(error.what(), figures());
    throw;
  }
}

void Bridge::connect_and_serve() {
  report("connecting");
  const Clock::time_point start = Clock::now();
  try {
    if (const std::shared_ptr<Connection> connection = dial()) serve(*connection);
  } catch (const LinkError& error) {
    const std::string cause = options_.broker.url + ": " + error.what();
    if (connections_ == 0 && dynamic_cast<const Rejection*>(&error) != nullptr) {
      throw std::runtime_error(cause);
    }
    health_.problem(cause);
  }
  if (synchroniser_ && Clock::now() - start > kStableTime) back_off_ = kFirstBackOff;
  synchroniser_.reset();

  // With jitter, so that a fleet does not return all at once.
  const Duration jitter(
      std::uniform_int_distribution<Duration::rep>(0, back_off_.count())(random_));
  const Clock::time_point end = Clock::now() + (back_off_ + jitter) / 2;
  back_off_ = std::min(2 * back_off_, kLastBackOff);
  while (!tools::stop_was_requested() && Clock::now() < end) idle(kTick);
}

/// Null if a signal came first. Nothing can interrupt a look-up of a name, so a thread does it.
std::shared_ptr<Connection> Bridge::dial() {
  auto connection = std::make_shared<Connection>(options_);
  std::packaged_task<void()> task([connection] { connection->dial(); });
  std::future<void> dialled = task.get_future();
  std::thread(std::move(task)).detach();
  while (dialled.wait_for(kTick) != std::future_status::ready) {
    idle(Duration::zero());
    if (tools::stop_was_requested()) return nullptr;
  }
  dialled.get();
  return connection;
}

/// With no broker it looks at the bus only now and then, so publishers never have to wake it.
void Bridge::idle(Duration time) {
  const bool drained = mirror_.watch_bus();
  report("connecting");
  tools::wait_or_stop({}, drained ? time : std::min(time, kTick / 10));
}

void Bridge::serve(Connection& connection) {
  connection.on_established = [&] {
    ++connections_;
    synchroniser_.emplace(options_, connection, mirror_, index_, health_);
    forwarder_.connected(connection.limits());
  };
  connection.on_packet = [this](const Packet& packet) {
    if (synchroniser_) synchroniser_->receive(packet);
  };
  while (!tools::stop_was_requested()) turn(connection);
  if (synchroniser_) leave(connection);
}

void Bridge::turn(Connection& connection) {
  // The bus comes first, so that a local erase has its own time before a packet is set against it.
  const bool drained = mirror_.watch_bus();
  connection.service();
  if (synchroniser_) synchroniser_->tick();
  const bool sending = synchroniser_ && synchroniser_->is_caught_up();
  if (sending) {
    // Each goes first in turn, or one that is always busy would shut out the other.
    streams_first_ = !streams_first_;
    if (streams_first_) forwarder_.send(connection);
    mirror_.send(connection);
    if (!streams_first_) forwarder_.send(connection);
  }

  if (!synchroniser_) {
    report("connecting");
  } else {
    report(sending ? "connected" : "synchronising");
  }
  std::vector<pollfd> interests = {connection.interest()};
  if (sending && connection.has_room()) {
    interests.push_back({mirror_.descriptor(), POLLIN, 0});
    forwarder_.add_interests(interests);
  }
  tools::wait_or_stop(interests, drained && !connection.has_backlog() ? kTick : Duration::zero());
}

void Bridge::leave(Connection& connection) {
  const Clock::time_point deadline = Clock::now() + kLeavingTime;
  const auto turn_until = [&](const auto& is_done) {
    while (!is_done() && Clock::now() < deadline) turn(connection);
  };
  mirror_.watch_bus();
  turn_until([&] { return mirror_.unsent() == 0 || Clock::now() + kLeavingTime / 2 > deadline; });
  synchroniser_->flush_index();
  synchroniser_->leave();
  turn_until([&] { return connection.is_idle(); });
  connection.disconnect();
}

void Bridge::report(std::string_view state) {
  if (state == reported_state_ && Clock::now() - reported_at_ < kTick) return;
  if (state != reported_state_ && state == "connected") bridge::log("connected");
  reported_state_ = state;
  reported_at_ = Clock::now();
  health_.publish(state, figures());
}

tools::JsonObject Bridge::figures() const {
  return tools::JsonObject()
      .text("broker", options_.broker.url)
      .number("connections", connections_)
      .number("sent", mirror_.sent())
      .number("received", mirror_.received())
      .number("streamed", forwarder_.forwarded())
      .number("unsent", mirror_.unsent())
      .number("refused", mirror_.refused())
      .number("missing", synchroniser_ ? synchroniser_->missing() : 0)
      .boolean("truncated", synchroniser_ && synchroniser_->is_truncated())
      .boolean("indexed", synchroniser_ && synchroniser_->is_index_written());
}

}  // namespace latchbus::mqtt
