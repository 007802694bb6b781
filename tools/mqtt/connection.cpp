#include "connection.hpp"

#include <mosquitto.h>
#include <mqtt_protocol.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <system_error>
#include <utility>

namespace latchbus::mqtt {
namespace {

constexpr std::size_t kMaxInFlight = 1024;
constexpr std::size_t kMaxBytesInFlight = std::size_t{8} << 20;
/// So that a flood from the broker cannot keep the bridge from its other work.
constexpr int kReadsAService = 256;
/// MQTT 5's reason codes for failure start here, above libmosquitto's own.
constexpr int kFirstFailure = 0x80;

/// Takes over text that libmosquitto allocated.
std::string adopt(char* text) {
  const std::unique_ptr<char, decltype(&std::free)> owner(text, std::free);
  return text != nullptr ? text : "";
}

Packet read_packet(const mosquitto_message& message, const mosquitto_property* properties) {
  Packet packet{.topic = message.topic, .retain = message.retain};
  if (message.payloadlen > 0) {
    packet.payload.assign(static_cast<const char*>(message.payload),
                          static_cast<std::size_t>(message.payloadlen));
  }
  for (const auto* each = properties; each != nullptr; each = mosquitto_property_next(each)) {
    const int kind = mosquitto_property_identifier(each);
    char* name = nullptr;
    char* text = nullptr;
    if (kind == MQTT_PROP_USER_PROPERTY) {
      mosquitto_property_read_string_pair(each, kind, &name, &text, false);
      packet.properties.emplace_back(adopt(name), adopt(text));
    } else if (kind == MQTT_PROP_SUBSCRIPTION_IDENTIFIER) {
      mosquitto_property_read_varint(each, kind, &packet.subscriptions.emplace_back(), false);
    } else if (kind == MQTT_PROP_CORRELATION_DATA) {
      void* bytes = nullptr;
      std::uint16_t size = 0;
      mosquitto_property_read_binary(each, kind, &bytes, &size, false);
      if (bytes != nullptr) packet.correlation_data.assign(static_cast<char*>(bytes), size);
      std::free(bytes);
    }
  }
  return packet;
}

Limits read_limits(const mosquitto_property* properties) {
  const auto allows = [&](int kind) {
    std::uint8_t answer = 1;
    mosquitto_property_read_byte(properties, kind, &answer, false);
    return answer != 0;
  };
  auto packet_bytes = static_cast<std::uint32_t>(Limits{}.packet_bytes);
  auto in_flight = static_cast<std::uint16_t>(Limits{}.in_flight);
  mosquitto_property_read_int32(properties, MQTT_PROP_MAXIMUM_PACKET_SIZE, &packet_bytes, false);
  mosquitto_property_read_int16(properties, MQTT_PROP_RECEIVE_MAXIMUM, &in_flight, false);
  return {.packet_bytes = std::min<std::size_t>(packet_bytes, Limits{}.packet_bytes),
          .in_flight = in_flight,
          .acknowledges = allows(MQTT_PROP_MAXIMUM_QOS),
          .retains = allows(MQTT_PROP_RETAIN_AVAILABLE),
          .wildcards = allows(MQTT_PROP_WILDCARD_SUB_AVAILABLE),
          .numbers_subscriptions = allows(MQTT_PROP_SUBSCRIPTION_ID_AVAILABLE)};
}

struct PropertyList {
  PropertyList() = default;
  PropertyList(const PropertyList&) = delete;
  PropertyList& operator=(const PropertyList&) = delete;
  ~PropertyList() { mosquitto_property_free_all(&first); }

  /// Returns libmosquitto's result.
  int add_those_of(const Packet& packet) {
    for (const auto& [name, value] : packet.properties) {
      if (value.size() > UINT16_MAX) return MOSQ_ERR_OVERSIZE_PACKET;
      const int result = mosquitto_property_add_string_pair(&first, MQTT_PROP_USER_PROPERTY,
                                                            name.c_str(), value.c_str());
      if (result != MOSQ_ERR_SUCCESS) return result;
    }
    if (!packet.content_type.empty()) {
      mosquitto_property_add_string(&first, MQTT_PROP_CONTENT_TYPE, packet.content_type.c_str());
    }
    if (packet.correlation_data.empty()) return MOSQ_ERR_SUCCESS;
    return mosquitto_property_add_binary(
        &first, MQTT_PROP_CORRELATION_DATA, packet.correlation_data.data(),
        static_cast<std::uint16_t>(packet.correlation_data.size()));
  }

  mosquitto_property* first = nullptr;
};

/// A PUBLISH's whole size at QoS 1. libmosquitto's own check is a few bytes short, and a broker
/// closes the connection of whoever passes its limit.
std::size_t size_on_wire(const Packet& packet) {
  const auto with_length = [](std::size_t size) {
    std::size_t digits = 1;
    for (std::size_t rest = size >> 7; rest != 0; rest >>= 7) ++digits;
    return digits + size;
  };
  const auto optional = [](const std::string& text) { return text.empty() ? 0 : 3 + text.size(); };
  std::size_t properties = optional(packet.content_type) + optional(packet.correlation_data);
  for (const auto& [name, value] : packet.properties) properties += 5 + name.size() + value.size();
  return 1 + with_length(4 + packet.topic.size() + with_length(properties) + packet.payload.size());
}

std::vector<char*> pointers_to(const std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size());
  for (const std::string& text : texts) pointers.push_back(const_cast<char*>(text.c_str()));
  return pointers;
}

std::string refusal_of(int reason) {
  if (reason < kFirstFailure) return "";
  return std::string("the broker refused it: ") + mosquitto_reason_string(reason);
}

[[noreturn]] void throw_refused_connection(int reason) {
  const std::string cause = mosquitto_reason_string(reason);
  switch (reason) {
    case MQTT_RC_BAD_USERNAME_OR_PASSWORD:
    case MQTT_RC_NOT_AUTHORIZED:
    case MQTT_RC_BANNED:
      throw Rejection("the broker refused the login: " + cause +
                      ". Check --username, the password and any client certificate");
    case MQTT_RC_UNSUPPORTED_PROTOCOL_VERSION:
      throw Rejection("the broker does not speak MQTT 5");
    case MQTT_RC_CLIENTID_NOT_VALID:
      throw Rejection("the broker refused this bridge's name: choose another with --id");
    default:
      throw LinkError("the broker refused the connection: " + cause);
  }
}

}  // namespace

struct Connection::Callbacks {
  static Connection& of(void* self) { return *static_cast<Connection*>(self); }

  static void connected(mosquitto* /*client*/, void* self, int reason, int /*flags*/,
                        const mosquitto_property* properties) {
    of(self).events_.emplace_back([&link = of(self), reason, limits = read_limits(properties)] {
      if (reason != 0) throw_refused_connection(reason);
      link.limits_ = limits;
      link.established_ = true;
      link.on_established();
    });
  }

  static void disconnected(mosquitto* /*client*/, void* self, int reason) {
    if (reason >= kFirstFailure) of(self).disconnect_reason_ = reason;
  }

  static void received(mosquitto* /*client*/, void* self, const mosquitto_message* message,
                       const mosquitto_property* properties) {
    of(self).events_.emplace_back(
        [&link = of(self), packet = read_packet(*message, properties)]() mutable {
          link.on_packet(packet);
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
      if (id != link.subscription_id_ || !link.subscribed_) return;
      std::exchange(link.subscribed_, nullptr)(refusal_of(worst));
    });
  }

  static void unsubscribed(mosquitto* /*client*/, void* self, int id) {
    of(self).events_.emplace_back([&link = of(self), id] {
      if (std::ranges::count(link.round_trip_ids_, id) == 0) return;
      link.round_trip_ids_.clear();
      std::exchange(link.round_trip_answered_, nullptr)();
    });
  }

  /// libmosquitto gives the cause of a TLS failure nowhere but in its log.
  static void logged(mosquitto* client, void* self, int level, const char* line) {
    std::string& fault = of(self).tls_fault_;
    if (level != MOSQ_LOG_ERR || !fault.empty()) return;
    const auto* tls = static_cast<const SSL*>(mosquitto_ssl_get(client));
    const long verdict = tls != nullptr ? SSL_get_verify_result(tls) : X509_V_OK;
    if (verdict != X509_V_OK && !of(self).options_.insecure) {
      fault = std::string("the broker's certificate is not trusted: ") +
              X509_verify_cert_error_string(verdict);
    } else if (const char* alert = std::strstr(line, "alert ")) {
      fault = std::string("the broker sent the ") + alert + ". Check the client certificate";
    } else {
      fault = line;
    }
  }
};

Connection::Connection(Options options)
    : options_(std::move(options)), client_(nullptr, mosquitto_destroy) {
  [[maybe_unused]] static const int once = mosquitto_lib_init();
  client_.reset(mosquitto_new(options_.id.c_str(), /*clean_session=*/true, this));
  mosquitto* client = client_.get();
  if (client == nullptr) throw std::system_error(errno, std::generic_category(), "mosquitto_new");
  mosquitto_int_option(client, MOSQ_OPT_PROTOCOL_VERSION, MQTT_PROTOCOL_V5);
  mosquitto_int_option(client, MOSQ_OPT_SEND_MAXIMUM, kMaxInFlight);
  mosquitto_int_option(client, MOSQ_OPT_TCP_NODELAY, 1);
  mosquitto_connect_v5_callback_set(client, Callbacks::connected);
  mosquitto_disconnect_callback_set(client, Callbacks::disconnected);
  mosquitto_message_v5_callback_set(client, Callbacks::received);
  mosquitto_publish_v5_callback_set(client, Callbacks::published);
  mosquitto_subscribe_callback_set(client, Callbacks::subscribed);
  mosquitto_unsubscribe_callback_set(client, Callbacks::unsubscribed);
}

Connection::~Connection() = default;

void Connection::set_up_tls() {
  mosquitto* client = client_.get();
  const auto or_null = [](const std::string& text) {
    return text.empty() ? nullptr : text.c_str();
  };
  const bool system_authorities = options_.ca_file.empty();
  // Without this, OpenSSL would ask the terminal for an encrypted key's passphrase.
  const auto no_passphrase = [](char*, int, int, void*) { return 0; };
  mosquitto_log_callback_set(client, Callbacks::logged);
  mosquitto_int_option(client, MOSQ_OPT_TLS_USE_OS_CERTS, system_authorities ? 1 : 0);
  if (mosquitto_tls_set(client, or_null(options_.ca_file),
                        system_authorities ? X509_get_default_cert_dir() : nullptr,
                        or_null(options_.certificate_file), or_null(options_.key_file),
                        no_passphrase) != MOSQ_ERR_SUCCESS) {
    throw Rejection("cannot read the files of --ca-file, --cert and --key");
  }
  check(mosquitto_tls_opts_set(client, options_.insecure ? SSL_VERIFY_NONE : SSL_VERIFY_PEER,
                               "tlsv1.2", nullptr));
  check(mosquitto_tls_insecure_set(client, options_.insecure));
}

void Connection::dial() {
  if (options_.broker.tls) set_up_tls();
  if (!options_.username.empty()) {
    std::optional<std::string> password;
    try {
      password = options_.password();
    } catch (const std::runtime_error& error) {
      throw Rejection(error.what());
    }
    check(mosquitto_username_pw_set(client_.get(), options_.username.c_str(),
                                    password ? password->c_str() : nullptr));
  }
  check(mosquitto_connect(client_.get(), options_.broker.host.c_str(), options_.broker.port,
                          static_cast<int>(options_.keep_alive.count())));
  waiting_since_ = Clock::now();
}

void Connection::check(int result) {
  const int error = errno;
  run_events();  // A refused CONNACK says more than the result that follows it.
  if (disconnect_reason_ != 0) {
    throw LinkError(std::string("the broker closed the connection: ") +
                    mosquitto_reason_string(disconnect_reason_));
  }
  if (result == MOSQ_ERR_SUCCESS) return;
  if (result == MOSQ_ERR_EAI) {
    throw LinkError(std::string("cannot find the host: ") + gai_strerror(error));
  }
  // A peer that merely hangs up may be restarting, so that is no rejection.
  const bool hung_up =
      tls_fault_.empty()
          ? result == MOSQ_ERR_CONN_LOST ||
                (result == MOSQ_ERR_ERRNO && (error == 0 || error == EPIPE || error == ECONNRESET))
          : tls_fault_.find("unexpected eof") != std::string::npos;
  if (hung_up && established_) throw LinkError("the connection was lost");
  if (hung_up) {
    throw LinkError(std::string("the connection was closed with no answer: does that port take ") +
                    (options_.broker.tls ? "TLS, and does it want another client certificate?"
                                         : "MQTT 5 without TLS?"));
  }
  if (!tls_fault_.empty()) {
    if (established_) throw LinkError("TLS failed: " + tls_fault_);
    throw Rejection("TLS failed: " + tls_fault_);
  }
  if (result == MOSQ_ERR_ERRNO) throw LinkError(std::generic_category().message(error));
  throw LinkError(mosquitto_strerror(result));
}

void Connection::run_events() {
  while (!events_.empty()) {
    const std::function<void()> event = std::move(events_.front());
    events_.pop_front();
    event();
  }
}

void Connection::service() {
  mosquitto* client = client_.get();
  more_to_read_ = true;
  for (int reads = 0; more_to_read_ && reads < kReadsAService; ++reads) {
    errno = 0;
    const int result = mosquitto_loop_read(client, 1);
    more_to_read_ = errno != EAGAIN;
    check(result);
  }
  // A broker that uses Nagle's algorithm holds its next small packet until we acknowledge the last.
  const int at_once = 1;
  setsockopt(mosquitto_socket(client), IPPROTO_TCP, TCP_QUICKACK, &at_once, sizeof at_once);
  if (mosquitto_want_write(client)) check(mosquitto_loop_write(client, 1));

  mosquitto_loop_misc(client);
  const bool waiting = !established_ || !requests_.empty();
  if (mosquitto_socket(client) < 0 ||
      (waiting && Clock::now() - waiting_since_ > 2 * options_.keep_alive)) {
    throw LinkError("the broker does not answer");
  }
}

pollfd Connection::interest() const {
  const short events = mosquitto_want_write(client_.get()) ? POLLIN | POLLOUT : POLLIN;
  return {mosquitto_socket(client_.get()), events, 0};
}

bool Connection::has_room() const {
  return established_ && requests_.size() < std::min(limits_.in_flight, kMaxInFlight) &&
         bytes_in_flight_ < kMaxBytesInFlight && events_.size() < kMaxInFlight;
}

/// Answers a request that failed by its own fault. Any other failure is the link's, which `service`
/// will meet.
bool Connection::refuse(int result, const Done& done) {
  if (result == MOSQ_ERR_MALFORMED_UTF8) {
    events_.emplace_back([done] { done("MQTT allows no control characters in a topic"); });
    return true;
  }
  if (result != MOSQ_ERR_INVAL && result != MOSQ_ERR_OVERSIZE_PACKET) return false;
  events_.emplace_back([done, result] { done(mosquitto_strerror(result)); });
  return true;
}

void Connection::complete(int id, const std::string& refusal) {
  const auto request = std::ranges::find(requests_, id, &Request::id);
  if (request == requests_.end()) return;
  if (request == requests_.begin()) waiting_since_ = Clock::now();
  const Done done = std::move(request->done);
  bytes_in_flight_ -= request->bytes;
  requests_.erase(request);
  done(refusal);
}

void Connection::publish(const Packet& packet, Done done) {
  const std::size_t bytes = size_on_wire(packet);
  if (bytes > limits_.packet_bytes) {
    events_.emplace_back([this, bytes, done = std::move(done)] {
      done("it is too large: its packet has " + std::to_string(bytes) +
           " bytes, and the broker takes at most " + std::to_string(limits_.packet_bytes));
    });
    return;
  }
  int id = 0;
  PropertyList properties;
  int result = properties.add_those_of(packet);
  if (result == MOSQ_ERR_SUCCESS) {
    result = mosquitto_publish_v5(client_.get(), &id, packet.topic.c_str(),
                                  static_cast<int>(packet.payload.size()), packet.payload.data(),
                                  limits_.acknowledges ? 1 : 0, packet.retain && limits_.retains,
                                  properties.first);
  }
  if (refuse(result, done)) return;
  if (requests_.empty()) waiting_since_ = Clock::now();
  requests_.push_back({id, bytes, std::move(done)});
  bytes_in_flight_ += bytes;
}

void Connection::subscribe(const std::vector<std::string>& filters, std::uint32_t number,
                           Done done) {
  PropertyList properties;
  if (number != 0 && limits_.numbers_subscriptions) {
    mosquitto_property_add_varint(&properties.first, MQTT_PROP_SUBSCRIPTION_IDENTIFIER, number);
  }
  // With a clean session QoS 1 would add nothing to TCP, and Mosquitto drops messages at either.
  const int result = mosquitto_subscribe_multiple(
      client_.get(), &subscription_id_, static_cast<int>(filters.size()),
      pointers_to(filters).data(), 0, MQTT_SUB_OPT_NO_LOCAL | MQTT_SUB_OPT_RETAIN_AS_PUBLISHED,
      properties.first);
  round_trip_ids_.clear();
  subscribed_ = refuse(result, done) ? nullptr : std::move(done);
}

void Connection::unsubscribe(const std::vector<std::string>& filters) {
  if (filters.empty()) return;
  mosquitto_unsubscribe_multiple(client_.get(), nullptr, static_cast<int>(filters.size()),
                                 pointers_to(filters).data(), nullptr);
}

void Connection::round_trip(std::function<void()> answered) {
  // Leaving a subscription that we never had needs no permission, and changes nothing.
  round_trip_answered_ = std::move(answered);
  mosquitto_unsubscribe(client_.get(), &round_trip_ids_.emplace_back(), "latchbus/-");
}

void Connection::disconnect() { mosquitto_disconnect(client_.get()); }

}  // namespace latchbus::mqtt
