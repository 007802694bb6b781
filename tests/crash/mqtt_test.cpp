// One MQTT bridge is killed or stopped as it takes a message, while others serve the same bus.
// None may take a remote write for a local one: its new stamp would beat later writes everywhere.
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include <latchbus/topic.hpp>

#include "common/schema_json.hpp"
#include "common/text.hpp"
#include "crash/explore.hpp"
#include "crash/witnesses.hpp"
#include "mqtt/keys/mirror.hpp"
#include "mqtt/streams/receiver.hpp"
#include "support/scratch_bus.hpp"

namespace latchbus::test {
namespace {

const std::string kBridgedKey = "k/key";

/// A write on another machine. Its time is long past, so that a stamp made here stands out.
struct RemoteWrite {
  std::uint64_t time_ns = 0;
  std::optional<std::string> text{};  ///< Empty for an erase.
  bool typed = false;

  [[nodiscard]] mqtt::Stamp stamp() const {
    return {time_ns, text ? hash_of(tools::bytes_of(*text)) : 0};
  }

  [[nodiscard]] mqtt::Packet packet() const {
    mqtt::Packet packet{.topic = kBridgedKey, .payload = text.value_or(""), .retain = true};
    packet.properties = {{mqtt::kOriginProperty, "far"}, {mqtt::kStampProperty, stamp().text()}};
    if (typed) {
      packet.properties.emplace_back(mqtt::kTypeProperty, tools::schema_to_json(schema_of<int>()));
    }
    return packet;
  }
};

/// A bridge with no connection, and with no thread that would keep it from being single-stepped.
class BareBridge {
 public:
  BareBridge(const ScratchBus& bus, const std::string& id, bool sends,
             const std::string& health_key = "")
      : bus_(bus.open()),
        options_(options_for(id, sends)),
        health_(bus_, health_key.empty() ? "latchbus/mqtt/" + id : health_key) {}

  void receive(const mqtt::Packet& packet) {
    EXPECT_EQ(mirror_.receive(kBridgedKey, packet, /*replayed=*/false), mqtt::Written::done);
  }
  void receive_streamed(const mqtt::Packet& packet) {
    EXPECT_EQ(receiver_.receive(kBridgedKey, packet, /*replayed=*/false), mqtt::Written::done);
  }
  [[nodiscard]] std::size_t unsent() const { return mirror_.unsent(); }

  /// The stamp with which it would now send the key.
  mqtt::Stamp watch() {
    mirror_.watch_bus();
    return stamps_.read(kBridgedKey, /*defaults_yield=*/true).meta.stamp;
  }

 private:
  static mqtt::Options options_for(const std::string& id, bool sends) {
    mqtt::Options options;
    options.id = id;
    options.in = {"k/#"};
    if (sends) options.out = options.in;
    return options;
  }

  [[nodiscard]] Bus quiet_table() const {
    return Bus::open("table", {.capacity_bytes = 8 * kMiB,
                               .housekeeping_thread = false,
                               .directory = bus_.stats().directory});
  }

  Bus bus_;
  mqtt::Options options_;
  bridge::Health health_;
  mqtt::Envelopes envelopes_{bus_, options_};
  mqtt::Index index_{options_};
  Bus state_ = quiet_table();
  mqtt::StampTable stamps_{bus_, state_, options_.id};
  mqtt::Mirror mirror_{bus_, options_, {}, envelopes_, index_, stamps_, health_};
  mqtt::StreamReceiver receiver_{bus_, state_, options_, envelopes_, mirror_, health_};
};

struct Arrivals {
  std::optional<RemoteWrite> earlier{};
  RemoteWrite victims;
  /// What the other bridge gets from its own broker. The last must be the one that stays.
  std::vector<RemoteWrite> others;
  std::optional<Seq> last_seq{};
  /// After a kill, the key is erased here before any bridge looks at it.
  bool erased_here = false;
};

class BridgeTrial : public Trial {
 public:
  explicit BridgeTrial(Arrivals arrivals) : arrivals_(std::move(arrivals)) {
    if (arrivals_.earlier) other_.receive(arrivals_.earlier->packet());
    victim_.emplace([&](const Victim::Trace& trace) {
      BareBridge own(bus_, "victim", /*sends=*/true);
      const mqtt::Packet packet = arrivals_.victims.packet();
      // A change of type throws on the way, and a process's first exception takes another path.
      EXPECT_THROW(validate_key(""), Error);
      trace([&] { own.receive(packet); });
    });
  }

  Victim& victim() override { return *victim_; }
  [[nodiscard]] std::filesystem::path directory() const override {
    return bus_.options().directory;
  }

  bool check_after_kill(Rescue rescue) override {
    const bool is_new = holds(arrivals_.victims);
    if (arrivals_.erased_here) {
      if (!bus_->erase(kBridgedKey)) return is_new;
      EXPECT_GT(other_.watch().time_ns, arrivals_.victims.time_ns);
      other_.receive(arrivals_.victims.packet());
      EXPECT_FALSE(bus_->get(kBridgedKey));
      return is_new;
    }
    if (rescue == Rescue::next_user) {
      BareBridge(bus_, "taker", /*sends=*/false).receive(arrivals_.victims.packet());
    }
    serve_the_other();
    check_result();

    // Nothing of the victim's may linger, to lend its old stamp to a local write of the same bytes.
    bus_->put(kBridgedKey, "local");
    const mqtt::Stamp local = other_.watch();
    if (arrivals_.victims.text) {
      bus_->put(kBridgedKey, *arrivals_.victims.text);
    } else {
      bus_->erase(kBridgedKey);
    }
    EXPECT_GT(other_.watch().time_ns, local.time_ns);
    return is_new;
  }

  void check_while_stopped() override {
    thread_ = std::jthread([this] {
      thread_id_ = gettid();
      serve_the_other();
      served_ = true;
    });
    EXPECT_TRUE(eventually([&] { return served_ || waits_in(SYS_flock, thread_id_); }));
  }

  void check_after_finish() override {
    if (thread_.joinable()) {
      thread_.join();
    } else {
      serve_the_other();
    }
    check_result();
  }

 private:
  bool holds(const RemoteWrite& write) {
    return text_of(bus_->get(kBridgedKey)) == write.text.value_or("(none)");
  }

  void serve_the_other() {
    EXPECT_LE(other_.watch().time_ns, arrivals_.victims.time_ns);
    for (const RemoteWrite& write : arrivals_.others) {
      other_.receive(write.packet());
      EXPECT_EQ(other_.watch().text(), write.stamp().text());
    }
  }

  void check_result() {
    EXPECT_TRUE(holds(arrivals_.others.back())) << text_of(bus_->get(kBridgedKey));
    EXPECT_EQ(other_.watch().text(), arrivals_.others.back().stamp().text());
    if (arrivals_.last_seq) {
      EXPECT_EQ(bus_->get(kBridgedKey).value().seq(), *arrivals_.last_seq);
    }
  }

  Arrivals arrivals_;
  ScratchBus bus_{{.capacity_bytes = 8 * kMiB, .housekeeping_thread = false}};
  BareBridge other_{bus_, "other", /*sends=*/true};
  std::atomic<pid_t> thread_id_ = 0;
  std::atomic<bool> served_ = false;
  std::jthread thread_;
  std::optional<Victim> victim_;  ///< Last, since the thread may wait for it to go.
};

/// The bridge dies as it writes the second message of a stream. Its successor is sent all again.
class StreamTrial : public Trial {
 public:
  explicit StreamTrial(bool consumed) : consumed_(consumed) {
    victim_.emplace([&](const Victim::Trace& trace) {
      BareBridge own(bus_, "receiver", /*sends=*/true);
      own.receive_streamed(message(1));
      if (consumed_) bus_.open().erase(kBridgedKey);
      const mqtt::Packet packet = message(2);
      trace([&] { own.receive_streamed(packet); });
    });
  }

  Victim& victim() override { return *victim_; }
  [[nodiscard]] std::filesystem::path directory() const override {
    return bus_.options().directory;
  }

  bool check_after_kill(Rescue /*rescue*/) override {
    const bool is_new = bus_->last_write(kBridgedKey).value().seq == (consumed_ ? 3 : 2);
    if (consumed_) bus_->erase(kBridgedKey);
    bus_->maintain();
    check_after_finish();
    return is_new;
  }
  void check_while_stopped() override {}

  void check_after_finish() override {
    // The victim may still hold its health key.
    BareBridge successor(bus_, "receiver", /*sends=*/true, "latchbus/successor");
    if (!consumed_) {
      EXPECT_EQ(successor.unsent(), 0) << "it would send the stream's message back";
    }
    for (Offset offset = 1; offset <= 3; ++offset) successor.receive_streamed(message(offset));
    const std::vector<Update> updates = drain(arrivals_);
    EXPECT_EQ(arrivals_.missed() +
                  static_cast<std::size_t>(std::ranges::count_if(
                      updates, [](const Update& each) { return each.kind() != Kind::erased; })),
              3);
  }

 private:
  /// They all have the same bytes, so only a position can tell a repeat.
  static mqtt::Packet message(Offset offset) {
    return {.topic = kBridgedKey,
            .payload = "tea",
            .properties = {{mqtt::kOriginProperty, "far"},
                           {mqtt::kStreamProperty, "orders"},
                           {mqtt::kPositionProperty, mqtt::Position{7, offset}.text()}}};
  }

  bool consumed_;  ///< A program here erases the key after each message.
  ScratchBus bus_{{.capacity_bytes = 8 * kMiB, .housekeeping_thread = false}};
  Subscriber arrivals_ = bus_->subscribe(kBridgedKey);
  std::optional<Victim> victim_;
};

class BridgeKillOrStop : public Crash {
 protected:
  void survives(const Arrivals& arrivals) const {
    explore([&] { return std::make_unique<BridgeTrial>(arrivals); });
  }
};

TEST_F(BridgeKillOrStop, AWriteThatComesThroughTwoBridgesIsOneVersion) {
  survives({.earlier = {{1000, "old"}},
            .victims = {2000, "new"},
            .others = {{2000, "new"}},
            .last_seq = 2});
}

TEST_F(BridgeKillOrStop, ALateWriteDoesNotBringBackAnErasedKey) {
  survives({.victims = {2000, "new"}, .others = {{3000, "newer"}, {4000}}});
}

TEST_F(BridgeKillOrStop, ALateEraseDoesNotTakeTheStampOfItsSuccessor) {
  survives({.earlier = {{1000, "old"}}, .victims = {2000}, .others = {{3000, "newer"}}});
}

TEST_F(BridgeKillOrStop, ALocalEraseBeatsTheWriteThatABridgeDiedIn) {
  survives({.earlier = {{1000, "old"}},
            .victims = {2000, "new"},
            .others = {{2000, "new"}},
            .erased_here = true});
}

TEST_F(BridgeKillOrStop, ALocalEraseIsNotUndoneThoughTheBridgeDiedAsItCreatedTheKey) {
  survives({.victims = {2000, "new"}, .others = {{2000, "new"}}, .erased_here = true});
}

TEST_F(BridgeKillOrStop, AStreamsMessageIsWrittenOnce) {
  explore([] { return std::make_unique<StreamTrial>(/*consumed=*/false); });
}

TEST_F(BridgeKillOrStop, AStreamsMessageIsWrittenOnceThoughItIsErasedAtOnce) {
  explore([] { return std::make_unique<StreamTrial>(/*consumed=*/true); });
}

TEST_F(BridgeKillOrStop, AChangeOfTypeIsNotTakenForALocalErase) {
  survives({.earlier = {{.time_ns = 1000, .text = "four", .typed = true}},
            .victims = {2000, "new"},
            .others = {{2000, "new"}}});
}

}  // namespace
}  // namespace latchbus::test
