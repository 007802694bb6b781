#include "mqtt/bridge.hpp"

#include <algorithm>
#include <chrono>

#include "bridge/program.hpp"
#include "common/stop_signal.hpp"
#include "mqtt/client/dial.hpp"

namespace latchbus::mqtt {
namespace {

using namespace std::chrono_literals;

/// How often timers are looked at, and the health key is refreshed.
constexpr Duration kTick = 50ms;
/// How often a full bus is tried again.
constexpr Duration kBlockedTick = 5ms;
/// Waking for each packet of a flood would cost the bridge and a local broker more than the packets
/// do. So after a turn that found this many, the bridge lets the next ones gather.
constexpr std::size_t kFloodPackets = 3;
constexpr Duration kGatheringTime = 100us;
constexpr Duration kBypassDelay = 1s;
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
      routes_(bus_, options, health_),
      back_off_(kFirstBackOff) {}

void Bridge::run() {
  bridge::log("joining bus '" + options_.bus + "' to " + broker().url + " as " + options_.id);
  try {
    while (!tools::stop_was_requested()) connect_and_serve();
    routes_.receiver.checkpoint();
    for (StreamSender& sender : routes_.senders) sender.save_progress();
    report("stopped");
  } catch (const std::exception& error) {
    end_session();
    health_.fail(error.what(), figures());
    throw;
  }
}

void Bridge::connect_and_serve() {
  report("connecting");
  const Clock::time_point start = Clock::now();
  bool broker_is_well = false;
  {
    Dial dial(options_, broker(), quarantine_);
    Connection* connection = nullptr;
    try {
      while (!tools::stop_was_requested() && (connection = dial.wait(kTick)) == nullptr) {
        idle(Duration::zero());
      }
      if (connection != nullptr) serve(*connection);
    } catch (const LinkError& error) {
      const std::string cause = broker().url + ": " + error.what();
      if (dynamic_cast<const OldProtocol*>(&error) != nullptr) health_.limit(cause);
      rejections_ = dynamic_cast<const Rejection*>(&error) != nullptr ? rejections_ + 1 : 0;
      if (connections_ == 0 && rejections_ == options_.brokers.size())
        throw std::runtime_error(cause);
      health_.problem(cause);
    }
    broker_is_well = session_ && (Clock::now() - start > kStableTime || connection->has_suspects());
    end_session();
  }

  if (broker_is_well) {
    back_off_ = kFirstBackOff;
  } else if (!tools::stop_was_requested()) {
    broker_ = (broker_ + 1) % options_.brokers.size();
  }
  if (broker_is_well || broker_ == 0) back_off();
}

void Bridge::end_session() {
  bypass_.reset();
  session_.reset();
}

void Bridge::back_off() {
  // With jitter, so that a fleet does not return all at once.
  const Duration jitter(
      std::uniform_int_distribution<Duration::rep>(0, back_off_.count())(random_));
  const Clock::time_point end = Clock::now() + (back_off_ + jitter) / 2;
  back_off_ = std::min(2 * back_off_, kLastBackOff);
  routes_.receiver.checkpoint();
  while (!tools::stop_was_requested() && Clock::now() < end) idle(kTick);
}

/// With no broker it looks at the bus only now and then, so publishers never have to wake it.
void Bridge::idle(Duration time) {
  const bool drained = routes_.mirror.watch_bus();
  report("connecting");
  tools::wait_or_stop({}, drained ? time : std::min(time, kTick / 10));
}

void Bridge::serve(Connection& connection) {
  connection.on_established = [&](bool session_present) {
    if (++connections_ > 1 && options_.keeps_session() && !session_present) {
      ++sessions_lost_;
      health_.problem(
          "the broker has lost this bridge's session, and with it what devices sent meanwhile");
    }
    session_.emplace(options_, connection, routes_, health_);
  };
  connection.on_packet = [this](const Packet& packet) {
    return !session_ || session_->receive(packet);
  };
  bypass_due_ = Clock::now() + kBypassDelay;
  while (!tools::stop_was_requested()) turn(connection);
  if (session_) leave(connection);
}

void Bridge::turn(Connection& connection) {
  // The bus comes first, so that a local write has its stamp before a packet is set against it.
  bool finished = routes_.mirror.watch_bus();
  connection.service();
  std::vector<pollfd> interests;
  std::string_view state = "connecting";
  if (connection.is_blocked()) {
    state = "blocked";
    send_by_bypass(interests);
  } else if (session_) {
    if (bypass_) session_->resume_sending();
    bypass_.reset();
    bypass_due_ = Clock::now() + kBypassDelay;
    finished &= session_->tick();
    state = session_->is_sending() ? "connected" : "synchronising";
    if (session_->is_sending()) routes_.add_interests(connection, interests);
  }
  connection.flush();
  report(state);
  if (!finished || connection.has_backlog()) return;
  if (connection.packets_read() >= kFloodPackets) {
    tools::wait_or_stop({}, kGatheringTime);
  } else {
    interests.push_back(connection.interest());
    tools::wait_or_stop(std::move(interests), connection.is_blocked() ? kBlockedTick : kTick);
  }
}

void Bridge::send_by_bypass(std::vector<pollfd>& interests) try {
  if (Clock::now() < bypass_due_ || (options_.out.empty() && options_.streams.empty())) return;
  if (!bypass_)
    bypass_.emplace(options_, broker(), quarantine_, routes_, session_->may_have_peers());
  bypass_->turn(interests);
} catch (const LinkError& error) {
  health_.problem(std::string("cannot send while the bus is full: ") + error.what());
  bypass_.reset();
  session_->resume_sending();
  bypass_due_ = Clock::now() + kLastBackOff;
}

void Bridge::leave(Connection& connection) {
  const Clock::time_point deadline = Clock::now() + kLeavingTime;
  const auto turn_until = [&](const auto& is_done) {
    while (!is_done() && Clock::now() < deadline) turn(connection);
  };
  routes_.mirror.watch_bus();
  turn_until(
      [&] { return routes_.mirror.unsent() == 0 || Clock::now() + kLeavingTime / 2 > deadline; });
  session_->leave();
  turn_until([&] { return connection.is_idle(); });
  connection.disconnect();
}

void Bridge::report(std::string_view state) {
  // A bus that is nearly full blocks and unblocks all the time.
  const bool is_news =
      state != reported_state_ && state != "blocked" && reported_state_ != "blocked";
  if (!is_news && Clock::now() - reported_at_ < kTick && state != "stopped") return;
  if (is_news && state == "connected") bridge::log("connected to " + broker().url);
  reported_state_ = state;
  reported_at_ = Clock::now();
  health_.publish(state, figures());
}

tools::JsonObject Bridge::figures() const {
  std::uint64_t backlog = 0;
  for (const StreamSender& sender : routes_.senders) backlog += sender.backlog();
  const Mirror& mirror = routes_.mirror;
  return tools::JsonObject()
      .text("broker", broker().url)
      .number("connections", connections_)
      .number("sessions_lost", sessions_lost_)
      .number("sent", mirror.sent())
      .number("received", mirror.received())
      .number("conflated", mirror.conflated())
      .number("rejected", routes_.rejected)
      .number("unsent", mirror.unsent())
      .number("refused", mirror.refused())
      .number("missing", session_ ? session_->synchroniser().missing() : 0)
      .boolean("truncated", session_ && session_->synchroniser().is_truncated())
      .boolean("indexed", session_ && session_->is_index_written())
      .number("streamed", routes_.counts.streamed)
      .number("replayed", routes_.counts.replayed)
      .number("dropped", routes_.counts.dropped)
      .number("set_aside", routes_.counts.set_aside)
      .number("backlog", backlog)
      .number("behind", routes_.receiver.behind())
      .number("lost", routes_.receiver.lost());
}

}  // namespace latchbus::mqtt
