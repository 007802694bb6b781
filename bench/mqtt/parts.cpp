#include "mqtt/parts.hpp"

#include <mosquitto.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include <chrono>
#include <csignal>
#include <fstream>
#include <thread>
#include <utility>

#include "support/rows.hpp"

namespace bench::mqtt {
namespace {

using namespace std::chrono_literals;

/// What a default Mosquitto states as its Receive Maximum.
constexpr std::size_t kWindow = 20;
/// The bridge's own. With a small one, the broker would drop what a slow listener has not taken.
constexpr int kReceiveMaximum = 16'384;

int free_port() {
  const Descriptor probe(checked(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket"));
  sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  checked(::bind(probe.number(), generic, size), "bind");
  checked(::getsockname(probe.number(), generic, &size), "getsockname");
  return ntohs(address.sin_port);
}

}  // namespace

Broker::Broker(const std::string& settings) : port_(free_port()) {
  const std::filesystem::path file = scratch_.path() / "mosquitto.conf";
  std::ofstream(file) << "user root\nallow_anonymous true\nlistener " << port_ << " 127.0.0.1\n"
                      << settings << '\n';
  server_.emplace(std::vector<std::string>{MOSQUITTO_BROKER, "-c", file}, scratch_.path() / "log",
                  " running");
}

Site::Site(const Broker& broker, std::string id, std::vector<std::string> routes,
           const std::filesystem::path& store_dir)
    : bus_(latchbus::Bus::open("bench", {.store_dir = store_dir, .directory = scratch_.path()})),
      id_(std::move(id)),
      command_(std::move(routes)) {
  command_.insert(command_.begin(), {"env", "LATCHBUS_DIR=" + scratch_.path().string(),
                                     LATCHBUS_MQTT, "--bus", "bench", "--id", id_, "--broker",
                                     "mqtt://127.0.0.1:" + std::to_string(broker.port())});
}

void Site::start() {
  const std::filesystem::path log = scratch_.path() / "log";
  std::filesystem::remove(log);
  server_.emplace(command_, log, "joining");
  const auto deadline = latchbus::Clock::now() + 60s;
  while (!reports(R"("state":"connected")") || !reports(R"("unsent":0,)")) {
    require(latchbus::Clock::now() < deadline, "the bridge did not settle");
    std::this_thread::sleep_for(2ms);
  }
}

void Site::kill() {
  const std::string key = "latchbus/mqtt/" + id_;
  for (const latchbus::ProcessStats& process : bus_.stats().processes) {
    if (process.id == bus_.get(key).value().writer()) ::kill(process.pid, SIGKILL);
  }
  server_.reset();
  bus_.maintain();
  bus_.erase(key);
}

bool Site::reports(std::string_view text) const {
  const std::optional<latchbus::Value> health = bus_.get("latchbus/mqtt/" + id_);
  return health && health->text().find(text) != std::string::npos;
}

Client::Client(const Broker& broker, const std::string& filter)
    : client_((mosquitto_lib_init(), mosquitto_new(nullptr, true, this)), mosquitto_destroy) {
  mosquitto* client = client_.get();
  const auto answered = [](mosquitto*, void* self, auto...) {
    --static_cast<Client*>(self)->unanswered_;
  };
  mosquitto_connect_callback_set(client, answered);
  mosquitto_subscribe_callback_set(client, answered);
  mosquitto_publish_callback_set(client, answered);
  mosquitto_message_callback_set(
      client, [](mosquitto*, void* self, const mosquitto_message* message) {
        Client& own = *static_cast<Client*>(self);
        ++own.received_;
        own.all_as_expected_ &=
            own.expected_ == std::string_view(static_cast<char*>(message->payload),
                                              static_cast<std::size_t>(message->payloadlen));
      });
  mosquitto_int_option(client, MOSQ_OPT_RECEIVE_MAXIMUM, kReceiveMaximum);
  mosquitto_int_option(client, MOSQ_OPT_TCP_NODELAY, 1);
  mosquitto_int_option(client, MOSQ_OPT_PROTOCOL_VERSION, MQTT_PROTOCOL_V5);
  require(mosquitto_connect(client, "127.0.0.1", broker.port(), 600) == 0,
          "cannot reach mosquitto");
  mosquitto_subscribe(client, nullptr, filter.c_str(), 1);
  unanswered_ = 2;
  await_acknowledgements();
}

void Client::step() {
  pollfd readable{mosquitto_socket(client_.get()), POLLIN, 0};
  require(::poll(&readable, 1, 20'000) == 1, "a message was lost");
  require(mosquitto_loop_read(client_.get(), 1) == 0, "mosquitto hung up");
}

void Client::publish(const std::string& topic, std::string_view payload, bool retain) {
  while (unanswered_ == kWindow) step();
  ++unanswered_;
  require(mosquitto_publish(client_.get(), nullptr, topic.c_str(), static_cast<int>(payload.size()),
                            payload.data(), 1, retain) == 0,
          "cannot publish");
}

void Client::await_acknowledgements() {
  while (unanswered_ != 0) step();
}

void Client::receive(std::size_t count, std::string_view payload) {
  expected_ = payload;
  for (received_ = 0; received_ < count;) step();
  require(all_as_expected_, "a payload was wrong");
}

}  // namespace bench::mqtt
