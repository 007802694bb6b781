#include "mqtt/rows.hpp"

#include <chrono>
#include <cstddef>
#include <future>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "bench_timing/statistics.hpp"
#include "mqtt/parts.hpp"

namespace bench {
namespace {

using namespace std::chrono_literals;
using mqtt::Broker;
using mqtt::Client;
using mqtt::Site;

std::vector<std::string> keys_under(const std::string& level, std::size_t count) {
  std::vector<std::string> keys;
  keys.reserve(count);
  while (keys.size() < count) keys.push_back(level + "/sensor/" + std::to_string(keys.size()));
  return keys;
}

/// 32 bytes.
std::string payload_of(std::size_t number) {
  std::string text = std::to_string(number);
  text.resize(32, '.');
  return text;
}

/// Three ways through one broker: from a bare client to a bare client, from a bus to a bare client,
/// and from a bus to another bus.
struct Ways {
  explicit Ways(std::size_t keys)
      : bare_keys(keys_under("bare", keys)),
        out_keys(keys_under("out", keys)),
        across_keys(keys_under("across", keys)) {
    near.start();
    far.start();
  }

  void receive_across(std::size_t count, const std::string& payload) {
    for (std::size_t received = 0; received < count; ++received) {
      const std::optional<latchbus::Update> update = subscriber.next(20s);
      require(update && update->text() == payload, "the far bus got a wrong value, or none");
    }
  }

  std::vector<std::string> bare_keys;
  std::vector<std::string> out_keys;
  std::vector<std::string> across_keys;
  Broker broker{"set_tcp_nodelay true"};
  Site near{broker, "near", {"--out", "out/#", "--out", "across/#"}};
  Site far{broker, "far", {"--in", "across/#"}};
  Client publisher{broker, "nothing"};
  Client bare_listener{broker, "bare/#"};
  Client out_listener{broker, "out/#"};
  latchbus::Subscriber subscriber = far->subscribe("across/#", {.spin = {}});
};

/// Each key is written once in a round, so nothing is conflated.
Figures measure_rate() {
  constexpr std::size_t kKeys = 10'000;
  Ways ways(kKeys);
  Samples bare;
  Samples out;
  Samples across;
  for (std::size_t round = 0; round < 11; ++round) {
    const std::string payload = payload_of(round);
    bare.push_back(time_ns([&] {
      auto publishing = std::async(std::launch::async, [&] {
        for (const std::string& key : ways.bare_keys) ways.publisher.publish(key, payload);
        ways.publisher.await_acknowledgements();
      });
      ways.bare_listener.receive(kKeys, payload);
      publishing.get();
    }));
    out.push_back(time_ns([&] {
      for (const std::string& key : ways.out_keys) ways.near->put(key, payload);
      ways.out_listener.receive(kKeys, payload);
    }));
    across.push_back(time_ns([&] {
      for (const std::string& key : ways.across_keys) ways.near->put(key, payload);
      ways.receive_across(kKeys, payload);
    }));
  }
  const auto rate = [](const Samples& times) { return kKeys * 1e9 / median(times); };
  return {median(out) / kKeys,
          {{"bare_a_second", rate(bare)},
           {"out_a_second", rate(out)},
           {"across_a_second", rate(across)},
           {"out_x_bare", median_ratio(bare, out)},
           {"across_x_bare", median_ratio(bare, across)}}};
}

/// Every message of a stream on one bus, until it is in a stream on another. Both are on a disk.
Figures measure_stream() {
  constexpr std::size_t kMessages = 10'000;
  const Broker broker("set_tcp_nodelay true");
  const Scratch stores = Scratch::on_disk();
  Site near(broker, "near", {"--stream", "orders"}, stores.path() / "near");
  Site far(broker, "far", {"--in", "orders/#"}, stores.path() / "far");
  near->stream("orders", {.pattern = "orders/#", .until_acknowledged = true});
  const latchbus::Stream arrived = far->stream("orders", {.pattern = "orders/#"});
  latchbus::StreamReader reader = arrived.read();
  far.start();
  near.start();
  Client publisher(broker, "nothing");
  Client listener(broker, "bare/#");

  Samples bare;
  Samples across;
  for (std::size_t round = 0; round < 11; ++round) {
    const std::string payload = payload_of(round);
    bare.push_back(time_ns([&] {
      auto publishing = std::async(std::launch::async, [&] {
        for (std::size_t sent = 0; sent < kMessages; ++sent)
          publisher.publish("bare/1", payload, false);
        publisher.await_acknowledgements();
      });
      listener.receive(kMessages, payload);
      publishing.get();
    }));
    across.push_back(time_ns([&] {
      for (std::size_t sent = 0; sent < kMessages; ++sent) near->put("orders/1", payload_of(sent));
      // A reader that woke for each message would take a core from the broker and the bridges.
      const auto deadline = latchbus::Clock::now() + 60s;
      while (arrived.info().last < (round + 1) * kMessages) {
        require(latchbus::Clock::now() < deadline, "a message was lost");
        std::this_thread::sleep_for(1ms);
      }
    }));
    for (std::size_t received = 0; received < kMessages; ++received) {
      require(reader.try_next().value().text() == payload_of(received),
              "a message was lost, repeated or out of order");
    }
  }
  const auto rate = [](const Samples& times) { return kMessages * 1e9 / median(times); };
  return {median(across) / kMessages,
          {{"bare_a_second", rate(bare)},
           {"across_a_second", rate(across)},
           {"x_bare", median_ratio(bare, across)}}};
}

/// One message at a time, from the call that publishes it until it has been received.
Figures measure_delay() {
  Ways ways(1);
  Samples bare;
  Samples out;
  Samples across;
  for (std::size_t round = 0; round < 5000; ++round) {
    const std::string payload = payload_of(round);
    bare.push_back(time_ns([&] {
      ways.publisher.publish(ways.bare_keys[0], payload);
      ways.bare_listener.receive(1, payload);
    }));
    ways.publisher.await_acknowledgements();
    out.push_back(time_ns([&] {
      ways.near->put(ways.out_keys[0], payload);
      ways.out_listener.receive(1, payload);
    }));
    across.push_back(time_ns([&] {
      ways.near->put(ways.across_keys[0], payload);
      ways.receive_across(1, payload);
    }));
  }
  Figures figures{median(out), {{"out_added_us", (median(out) - median(bare)) / 1e3}}};
  for (const auto& [name, times] : {std::pair("bare", &bare), {"out", &out}, {"across", &across}}) {
    figures.named[std::string(name) + "_p50_us"] = median(*times) / 1e3;
    figures.named[std::string(name) + "_p99_us"] = percentile(*times, 99) / 1e3;
  }
  return figures;
}

/// What a publisher that never pauses pays for each value, beside a key that no bridge sends.
Figures measure_publisher() {
  constexpr int kValues = 500'000;
  std::optional<Broker> broker(std::in_place, "");
  Site site(*broker, "site", {"--out", "sent"});
  site.start();
  const std::string payload = payload_of(0);
  const auto time_each = [&](const char* key) {
    latchbus::Publisher<> publisher = site->publisher(key);
    return time_ns([&] {
             for (int count = 0; count < kValues; ++count) publisher.publish(payload);
           }) /
           kValues;
  };
  Figures figures;
  for (const std::string state : {"connected", "no_broker"}) {
    Samples kept;
    Samples sent;
    while (sent.size() < 21) {
      kept.push_back(time_each("kept"));
      sent.push_back(time_each("sent"));
    }
    figures.named[state + "_ns"] = figures.time_ns = median(sent);
    figures.named[state + "_x_unbridged"] = median_ratio(sent, kept);
    broker.reset();
  }
  return figures;
}

/// Each time runs from starting a bridge until it reports that it has nothing left to do.
Figures measure_resynchronising() {
  constexpr std::size_t kKeys = 100'000;
  constexpr std::size_t kChanged = 1000;
  const std::vector<std::string> keys = keys_under("k", kKeys);
  const Broker broker("");
  Site writer(broker, "writer", {"--both", "k/#"});
  Site reader(broker, "reader", {"--both", "k/#"});
  const auto seconds_to_start = [](Site& site) { return time_ns([&] { site.start(); }) / 1e9; };
  const auto leave = [](Site& site) {
    while (!site.reports(R"("indexed":true)")) std::this_thread::sleep_for(2ms);
    site.kill();
  };
  Figures figures;

  for (std::size_t at = 0; at < kKeys; ++at) writer->put(keys[at], payload_of(at));
  figures.named["fill_broker_s"] = seconds_to_start(writer);
  leave(writer);
  figures.named["fill_bus_s"] = seconds_to_start(reader);
  figures.named["broker_dropped_some"] = reader.reports(R"("truncated":true)") ? 1 : 0;
  leave(reader);

  for (std::size_t at = 0; at < kChanged; ++at) {
    writer->put(keys[at], "changed");
    writer->erase(keys[kChanged + at]);
  }
  figures.named["writer_after_kill_s"] = seconds_to_start(writer);
  require(writer.reports(R"("sent":2000,)"), "the writer sent more than what had changed");
  leave(writer);
  figures.named["reader_after_kill_s"] = seconds_to_start(reader);
  figures.time_ns = figures.named["reader_after_kill_s"] * 1e9;

  for (std::size_t at = 0; at < kKeys; ++at) {
    const std::optional<latchbus::Value> value = reader->get(keys[at]);
    if (at < kChanged) {
      require(value && value->text() == "changed", "a write did not arrive");
    } else if (at < 2 * kChanged) {
      require(!value, "an erase did not arrive");
    } else {
      require(value && value->text() == payload_of(at) && value->seq() == 1,
              "a key is missing, or got a new version for nothing");
    }
  }
  return figures;
}

}  // namespace

void add_mqtt_rows(Rows& rows) {
  rows.add("mqtt/rate", measure_rate);
  rows.add("mqtt/stream", measure_stream);
  rows.add("mqtt/delay", measure_delay);
  rows.add("mqtt/publisher", measure_publisher);
  rows.add("mqtt/resynchronise", measure_resynchronising);
}

}  // namespace bench
