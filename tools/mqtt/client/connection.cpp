#include "mqtt/client/connection.hpp"

#include <mosquitto.h>
#include <mqtt_protocol.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>
#include <utility>

namespace latchbus::mqtt {
namespace {

constexpr std::size_t kMaxInFlight = 1024;
constexpr std::size_t kMaxBytesInFlight = std::size_t{8} << 20;
/// Mosquitto drops what is past this and its own queue, so it is what a blocked bridge can outlast.
constexpr int kReceiveMaximum = 16'384;
/// The most that AWS IoT Core takes in one SUBSCRIBE. No broker states its own limit.
constexpr std::size_t kFiltersAPacket = 8;
/// So that a flood from the broker cannot keep the bridge from its other work.
constexpr int kReadsAService = 256;
constexpr std::uint32_t kNotificationSeconds = 30;
constexpr Duration kBlockedPingInterval = std::chrono::seconds(2);
/// MQTT 5's reason codes for failure start here, above libmosquitto's own.
constexpr int kFirstFailure = 0x80;

Refusal refusal_of(int reason) {
  if (reason < kFirstFailure) return {};
  return {std::string("the broker refused it: ") + mosquitto_reason_string(reason),
          reason == MQTT_RC_UNSPECIFIED || reason == MQTT_RC_IMPLEMENTATION_SPECIFIC ||
              reason == MQTT_RC_QUOTA_EXCEEDED};
}

/// For a request that libmosquitto failed by its own fault. Any other failure is the link's, which
/// `service` will meet.
Refusal local_refusal_of(int result) {
  if (result == MOSQ_ERR_MALFORMED_UTF8) return {"MQTT allows no control characters in a topic"};
  if (result != MOSQ_ERR_INVAL && result != MOSQ_ERR_OVERSIZE_PACKET) return {};
  return {mosquitto_strerror(result)};
}

/// Calls `send(filters, number)` for each run of subscriptions that fits in one packet.
void in_packets(const std::vector<Subscription>& all, std::size_t packet_bytes, const auto& send) {
  constexpr std::size_t kHeaderBytes = 16;
  constexpr std::size_t kFilterOverhead = 3;
  for (auto next = all.begin(); next != all.end();) {
    const std::uint32_t number = next->number;
    std::vector<char*> filters;
    std::size_t bytes = kHeaderBytes;
    do {
      bytes += next->filter.size() + kFilterOverhead;
      filters.push_back(const_cast<char*>(next->filter.c_str()));
    } while (++next != all.end() && next->number == number && filters.size() < kFiltersAPacket &&
             bytes + next->filter.size() + kFilterOverhead <= packet_bytes);
    send(filters, number);
  }
}

void set_tcp_option(mosquitto* client, int option, int value) {
  setsockopt(mosquitto_socket(client), IPPROTO_TCP, option, &value, sizeof value);
}

}  // namespace

struct Connection::Callbacks {
  static Connection& of(void* self) { return *static_cast<Connection*>(self); }

  static void connected(mosquitto* /*client*/, void* self, int reason, int flags,
                        const mosquitto_property* properties) {
    of(self).events_.emplace_back(
        [&link = of(self), reason, flags, limits = read_limits(properties)] {
          if (reason != 0) throw_refusal(reason);
          link.limits_ = limits;
          link.established_ = true;
          link.on_established(/*session_present=*/(flags & 1) != 0);
        });
  }

  static void disconnected(mosquitto* /*client*/, void* self, int reason) {
    if (reason >= kFirstFailure) of(self).disconnect_reason_ = reason;
  }

  static void received(mosquitto* /*client*/, void* self, const mosquitto_message* message,
                       const mosquitto_property* properties) {
    of(self).events_.emplace_back([&link = of(self), packet = read_packet(*message, properties)] {
      link.blocked_ = !link.on_packet(packet);
    });
  }

  static void published(mosquitto* /*client*/, void* self, int id, int reason,
                        const mosquitto_property* /*properties*/) {
    of(self).events_.emplace_back(
        [&link = of(self), id, reason] { link.complete(id, refusal_of(reason)); });
  }

  static void subscribed(mosquitto* /*client*/, void* self, int id, int count, const int* reasons) {
    const int worst = count > 0 ? *std::max_element(reasons, reasons + count) : 0;
    of(self).events_.emplace_back([&link = of(self), id, worst] {
      if (link.subscription_ids_.erase(id) == 0) return;
      if (worst >= kFirstFailure) link.subscription_refusal_ = refusal_of(worst);
      if (!link.subscription_ids_.empty()) return;
      std::exchange(link.subscribed_, nullptr)(Refusal(link.subscription_refusal_));
    });
  }

  static void unsubscribed(mosquitto* /*client*/, void* self, int id) {
    of(self).events_.emplace_back([&link = of(self), id] {
      if (std::ranges::count(link.round_trip_ids_, id) == 0) return;
      link.round_trip_ids_.clear();
      std::exchange(link.round_trip_answered_, nullptr)();
    });
  }
};

Connection::Connection(Options options, Broker broker, Quarantine& quarantine)
    : options_(std::move(options)),
      broker_(std::move(broker)),
      quarantine_(quarantine),
      client_(nullptr, mosquitto_destroy) {
  [[maybe_unused]] static const int once = mosquitto_lib_init();
  client_.reset(mosquitto_new(options_.id.c_str(), !options_.keeps_session(), this));
  mosquitto* client = client_.get();
  if (client == nullptr) throw std::system_error(errno, std::generic_category(), "mosquitto_new");
  mosquitto_threaded_set(client, true);
  mosquitto_int_option(client, MOSQ_OPT_PROTOCOL_VERSION, MQTT_PROTOCOL_V5);
  mosquitto_int_option(client, MOSQ_OPT_SEND_MAXIMUM, kMaxInFlight);
  mosquitto_int_option(client, MOSQ_OPT_RECEIVE_MAXIMUM, kReceiveMaximum);
  mosquitto_int_option(client, MOSQ_OPT_TCP_NODELAY, 1);
  mosquitto_connect_v5_callback_set(client, Callbacks::connected);
  mosquitto_disconnect_callback_set(client, Callbacks::disconnected);
  mosquitto_message_v5_callback_set(client, Callbacks::received);
  mosquitto_publish_v5_callback_set(client, Callbacks::published);
  mosquitto_subscribe_callback_set(client, Callbacks::subscribed);
  mosquitto_unsubscribe_callback_set(client, Callbacks::unsubscribed);
}

Connection::~Connection() = default;

void Connection::run_events() {
  blocked_ = false;
  while (!events_.empty() && !blocked_) {
    std::function<void()> event = std::move(events_.front());
    events_.pop_front();
    event();
    if (blocked_) events_.push_front(std::move(event));
  }
}

void Connection::service() {
  mosquitto* client = client_.get();
  // Until `flush`, small packets gather in the kernel, and then leave together.
  set_tcp_option(client, TCP_CORK, 1);
  if (blocked_) {
    waiting_since_ = Clock::now();
    run_events();
  }
  more_to_read_ = true;
  packets_read_ = 0;
  for (int reads = 0; !blocked_ && more_to_read_ && reads < kReadsAService; ++reads) {
    write();  // So that a block, or our death, holds back few acknowledgements.
    errno = 0;
    const int result = mosquitto_loop_read(client, 1);
    more_to_read_ = !events_.empty() || errno != EAGAIN;
    packets_read_ += events_.size();
    check(result);
  }
  if (blocked_) return ping_while_blocked();
  // A broker that uses Nagle's algorithm holds its next small packet until we acknowledge the last.
  set_tcp_option(client, TCP_QUICKACK, 1);

  mosquitto_loop_misc(client);
  const bool waiting = !established_ || !in_flight_.empty();
  if (mosquitto_socket(client) < 0 ||
      (waiting && Clock::now() - waiting_since_ > 2 * options_.keep_alive)) {
    throw LinkError("the broker does not answer");
  }
}

void Connection::write() {
  if (blocked_ || !mosquitto_want_write(client_.get())) return;
  errno = 0;
  const int result = mosquitto_loop_write(client_.get(), 1);
  between_packets_ = !mosquitto_want_write(client_.get());
  if (result != MOSQ_ERR_SUCCESS) check(result);
}

void Connection::flush() {
  write();
  set_tcp_option(client_.get(), TCP_CORK, 0);
}

/// libmosquitto's own PINGREQ would wait behind the acknowledgement that is held back.
void Connection::ping_while_blocked() {
  if (!between_packets_ || Clock::now() - pinged_at_ < kBlockedPingInterval) return;
  pinged_at_ = Clock::now();
  constexpr std::array<unsigned char, 2> kPing = {CMD_PINGREQ, 0};
  auto* tls = static_cast<SSL*>(mosquitto_ssl_get(client_.get()));
  const auto written = tls != nullptr
                           ? SSL_write(tls, kPing.data(), kPing.size())
                           : send(mosquitto_socket(client_.get()), kPing.data(), kPing.size(), 0);
  if (written != std::ssize(kPing)) throw LinkError("the connection was lost");
}

pollfd Connection::interest() const {
  const short events = mosquitto_want_write(client_.get()) ? POLLIN | POLLOUT : POLLIN;
  return {blocked_ ? -1 : mosquitto_socket(client_.get()), events, 0};
}

bool Connection::has_room() const {
  return established_ && !blocked_ && waiting_.empty() &&
         in_flight_.size() < std::min(limits_.in_flight, kMaxInFlight) &&
         bytes_in_flight_ < kMaxBytesInFlight && events_.size() < kMaxInFlight;
}

bool Connection::is_idle() const {
  return waiting_.empty() && in_flight_.empty() && events_.empty() &&
         !mosquitto_want_write(client_.get());
}

void Connection::refuse(const Done& done, Refusal refusal) {
  events_.emplace_back([done, refusal = std::move(refusal)] { done(refusal); });
}

void Connection::publish(Packet packet, Done done) {
  protect_topic(packet);
  const std::size_t bytes = size_on_wire(packet);
  const Quarantine::Verdict verdict = quarantine_.judge(packet.topic, packet.payload.size());
  if (bytes > limits_.packet_bytes) {
    refuse(done, {"it is too large: its packet has " + std::to_string(bytes) +
                  " bytes, and the broker takes at most " + std::to_string(limits_.packet_bytes)});
  } else if (verdict != Quarantine::Verdict::allowed) {
    refuse(done, {"the broker closes the connection whenever it gets this message, which may be "
                  "too large, have too many levels, or be forbidden",
                  /*may_pass=*/verdict == Quarantine::Verdict::delayed});
  } else {
    waiting_.push_back({std::move(packet), bytes, std::move(done)});
    send_waiting();
  }
}

void Connection::send_waiting() {
  const auto is_suspect = [this](const Request& each) {
    return quarantine_.suspects(each.packet.topic);
  };
  while (!waiting_.empty() && (in_flight_.empty() ||
                               !(is_suspect(in_flight_.front()) || is_suspect(waiting_.front())))) {
    Request request = std::move(waiting_.front());
    waiting_.pop_front();
    const Packet& packet = request.packet;
    PropertyList properties;
    int result = properties.add_those_of(packet);
    if (result == MOSQ_ERR_SUCCESS) {
      result = mosquitto_publish_v5(client_.get(), &request.id, packet.topic.c_str(),
                                    static_cast<int>(packet.payload.size()), packet.payload.data(),
                                    limits_.acknowledges ? 1 : 0, packet.retain && limits_.retains,
                                    properties.first);
    }
    if (const Refusal refusal = local_refusal_of(result)) {
      refuse(request.done, refusal);
      continue;
    }
    if (in_flight_.empty()) waiting_since_ = Clock::now();
    bytes_in_flight_ += request.bytes;
    in_flight_.push_back(std::move(request));
  }
}

void Connection::complete(int id, const Refusal& refusal) {
  const auto request = std::ranges::find(in_flight_, id, &Request::id);
  if (request == in_flight_.end()) return;
  if (request == in_flight_.begin()) waiting_since_ = Clock::now();
  const Done done = std::move(request->done);
  has_answered_ = true;
  quarantine_.clear(request->packet.topic);
  bytes_in_flight_ -= request->bytes;
  in_flight_.erase(request);
  send_waiting();
  done(refusal);
}

void Connection::suspect_those_in_flight() {
  if (in_flight_.size() == 1) {
    const Packet& packet = in_flight_.front().packet;
    return quarantine_.blame(packet.topic, packet.payload.size(), has_answered_);
  }
  for (const Request& request : in_flight_) quarantine_.suspect(request.packet.topic);
}

void Connection::notify(const Packet& packet) {
  constexpr std::size_t kExpiryBytes = 5;
  if (size_on_wire(packet) + kExpiryBytes > limits_.packet_bytes) return;
  PropertyList properties;
  properties.add_those_of(packet);
  mosquitto_property_add_int32(&properties.first, MQTT_PROP_MESSAGE_EXPIRY_INTERVAL,
                               kNotificationSeconds);
  mosquitto_publish_v5(client_.get(), nullptr, packet.topic.c_str(),
                       static_cast<int>(packet.payload.size()), packet.payload.data(), 0, false,
                       properties.first);
}

void Connection::subscribe(const std::vector<Subscription>& subscriptions, Done done) {
  subscription_ids_.clear();
  round_trip_ids_.clear();
  subscription_refusal_ = {};
  in_packets(subscriptions, limits_.packet_bytes, [&](auto& filters, std::uint32_t number) {
    PropertyList properties;
    if (number != 0 && limits_.numbers_subscriptions) {
      mosquitto_property_add_varint(&properties.first, MQTT_PROP_SUBSCRIPTION_IDENTIFIER, number);
    }
    int id = 0;
    const int result = mosquitto_subscribe_multiple(
        client_.get(), &id, static_cast<int>(filters.size()), filters.data(), 1,
        MQTT_SUB_OPT_NO_LOCAL | MQTT_SUB_OPT_RETAIN_AS_PUBLISHED, properties.first);
    if (const Refusal refusal = local_refusal_of(result)) {
      subscription_refusal_ = refusal;
    } else {
      subscription_ids_.insert(id);
    }
  });
  if (subscription_ids_.empty()) return refuse(done, subscription_refusal_);
  subscribed_ = std::move(done);
}

void Connection::unsubscribe(const std::vector<std::string>& filters) {
  std::vector<Subscription> all;
  all.reserve(filters.size());
  for (const std::string& filter : filters) all.push_back({filter});
  in_packets(all, limits_.packet_bytes, [&](auto& some, std::uint32_t /*number*/) {
    mosquitto_unsubscribe_multiple(client_.get(), nullptr, static_cast<int>(some.size()),
                                   some.data(), nullptr);
  });
}

void Connection::round_trip(std::function<void()> answered) {
  // Leaving a subscription that we never had needs no permission, and changes nothing.
  round_trip_answered_ = std::move(answered);
  mosquitto_unsubscribe(client_.get(), &round_trip_ids_.emplace_back(), "latchbus/-");
}

void Connection::disconnect() {
  mosquitto_disconnect(client_.get());
  flush();
}

}  // namespace latchbus::mqtt
