#include "mqtt/broker.hpp"

#include <mosquitto.h>
#include <mqtt_protocol.h>

#include <algorithm>
#include <cstdlib>
#include <stdexcept>

namespace latchbus::test {
namespace {

Heard heard_from(const mosquitto_message& message, const mosquitto_property* properties) {
  Heard heard{message.topic, "", message.retain, {}};
  heard.payload.assign(static_cast<const char*>(message.payload),
                       static_cast<std::size_t>(message.payloadlen));
  char* name = nullptr;
  char* value = nullptr;
  for (bool skip = false;
       (properties = mosquitto_property_read_string_pair(properties, MQTT_PROP_USER_PROPERTY, &name,
                                                         &value, skip)) != nullptr;
       skip = true) {
    heard.properties[name] = value;
    std::free(name);
    std::free(value);
  }
  return heard;
}

}  // namespace

void Broker::start(const std::string& settings) {
  // Run by root, it would become another user, who can read none of the test's files.
  const std::string file = write_file(directory_.path() / "mosquitto.conf",
                                      "user root\nlistener " + std::to_string(port_.number()) +
                                          " 127.0.0.1\nallow_anonymous true\n" + settings + "\n");
  service_.emplace(Arguments{MOSQUITTO_BROKER, "-c", file});
  if (!service_->says(" running")) throw std::runtime_error("mosquitto: " + service_->output());
}

void Broker::stop() { service_->terminate(); }

Arguments Broker::command(const std::string& program) const {
  // These programs take further options from a file under $XDG_CONFIG_HOME.
  return {"XDG_CONFIG_HOME=" + directory_.path().string(),
          program,
          "-h",
          "127.0.0.1",
          "-p",
          std::to_string(port_.number())};
}

Client::Client(const Broker& broker, const std::string& filter, const char* id) {
  mosquitto_lib_init();
  client_ = mosquitto_new(id, true, this);
  mosquitto_int_option(client_, MOSQ_OPT_PROTOCOL_VERSION, MQTT_PROTOCOL_V5);
  mosquitto_int_option(client_, MOSQ_OPT_TCP_NODELAY, 1);
  const auto answer = [](mosquitto*, void* self, int) {
    static_cast<Client*>(self)->answered_ = true;
  };
  mosquitto_connect_callback_set(client_, answer);
  mosquitto_publish_callback_set(client_, answer);
  mosquitto_unsubscribe_callback_set(client_, answer);
  mosquitto_message_v5_callback_set(
      client_, [](mosquitto*, void* self, const mosquitto_message* message,
                  const mosquitto_property* properties) {
        static_cast<Client*>(self)->heard_.push_back(heard_from(*message, properties));
      });
  mosquitto_connect(client_, "127.0.0.1", broker.port().number(), 600);
  await_answer();
  if (filter.empty()) return;
  mosquitto_subscribe_v5(client_, nullptr, filter.c_str(), 0, MQTT_SUB_OPT_RETAIN_AS_PUBLISHED,
                         nullptr);
  heard();
}

Client::~Client() { mosquitto_destroy(client_); }

void Client::await_answer() {
  const Clock::time_point deadline = Clock::now() + kLongWait;
  while (!answered_) {
    if (mosquitto_loop(client_, 100, 1) != MOSQ_ERR_SUCCESS || Clock::now() > deadline) {
      throw std::runtime_error("the broker did not answer the test's client");
    }
  }
  answered_ = false;
}

void Client::publish(const std::string& topic, const std::string& payload, bool retain,
                     const Properties& properties) {
  mosquitto_property* list = nullptr;
  for (const auto& [name, value] : properties) {
    mosquitto_property_add_string_pair(&list, MQTT_PROP_USER_PROPERTY, name.c_str(), value.c_str());
  }
  mosquitto_publish_v5(client_, nullptr, topic.c_str(), static_cast<int>(payload.size()),
                       payload.data(), 1, retain, list);
  mosquitto_property_free_all(&list);
  await_answer();
}

void Client::publish_bytes(const std::string& topic, const std::string& payload) {
  mosquitto_property* list = nullptr;
  mosquitto_property_add_string(&list, MQTT_PROP_CONTENT_TYPE, "application/octet-stream");
  mosquitto_publish_v5(client_, nullptr, topic.c_str(), static_cast<int>(payload.size()),
                       payload.data(), 1, false, list);
  mosquitto_property_free_all(&list);
  await_answer();
}

std::vector<Heard> Client::heard() {
  mosquitto_unsubscribe(client_, nullptr, "nothing");
  await_answer();
  return heard_;
}

std::vector<std::string> Client::lines() {
  std::vector<std::string> lines;
  for (const Heard& each : heard()) lines.push_back(each.topic + '=' + each.payload);
  return lines;
}

std::vector<std::string> retained(const Broker& broker, const std::string& filter) {
  std::vector<std::string> lines = Client(broker, filter).lines();
  std::ranges::sort(lines);
  return lines;
}

}  // namespace latchbus::test
