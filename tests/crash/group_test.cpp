// A group publisher's fast path. explore.hpp says where it is killed and stopped.
#include <gmock/gmock.h>

#include <map>

#include "crash/scenario.hpp"
#include "support/scratch_bus.hpp"

namespace latchbus::test {
namespace {

enum class Subscribers { nobody, polling, parked, split };

/// Not in the order of their numbers.
const std::vector<std::string> kTicked{"tick/c", "tick/a", "tick/b"};

class GroupPathTrial final : public Trial {
 public:
  explicit GroupPathTrial(Subscribers subscribers) {
    bus_.group_publisher<int, int, int>("tick/a", "tick/b", "tick/c").publish(0, 0, 0);
    if (subscribers != Subscribers::nobody) mirrors_.push_back({bus_.subscribe("tick/#")});
    if (subscribers == Subscribers::split) other_.emplace(bus_.subscribe("tick/a"));
    victim_.emplace([this](const Victim::Trace& trace) {
      Bus own = open();
      auto group = own.group_publisher<int, int, int>(kTicked[0], kTicked[1], kTicked[2]);
      // The first goes the long way, and the second learns the channel.
      for (int tick = 1; tick < kNew; ++tick) group.publish(tick, tick, tick);
      trace([&] { group.publish(kNew, kNew, kNew); });
    });
    expect_mirrors_to_have(kNew - 1);
    if (subscribers == Subscribers::parked) {
      // An idle executor always parks it, where a `next` that was held up may run out of time.
      Executor loop({.spin = Duration::zero()});
      loop.on(mirrors_.front().subscriber, [](const UpdateView&) {});
      EXPECT_EQ(loop.run_once(Duration::zero()), 0U);
    }
  }

  Victim& victim() override { return *victim_; }
  [[nodiscard]] std::filesystem::path directory() const override { return directory_.path(); }

  bool check_after_kill(Rescue rescue) override {
    const int seemed = tick();
    catch_up_with_a_latecomer();
    if (rescue == Rescue::next_user) {
      Transaction transaction = bus_.transaction();
      for (const std::string& key : kTicked) transaction.expect(key, 0);
      EXPECT_FALSE(transaction.commit());
    }
    bus_.maintain();
    EXPECT_EQ(tick(), seemed);
    check_at_rest(seemed);
    return seemed == kNew;
  }
  void check_while_stopped() override {
    EXPECT_THAT(tick(), testing::AnyOf(kNew - 1, kNew));
    catch_up_with_a_latecomer();
    EXPECT_THAT(bus_.check().damage, testing::IsEmpty());
  }
  void check_after_finish() override { check_at_rest(kNew); }

 private:
  static constexpr int kNew = 4;

  struct Mirror {
    void catch_up() {
      while (const auto update = subscriber.try_next()) {
        EXPECT_EQ(update->missed(), 0U);
        ticks[std::string(update->key())] = update->as<int>();
        if (update->ends_transaction()) expect(update->as<int>());
      }
    }
    void expect(int tick) {
      for (const std::string& key : kTicked) EXPECT_EQ(ticks[key], tick) << key;
    }

    Subscriber subscriber;
    std::map<std::string, int> ticks{};
  };

  [[nodiscard]] Bus open() const { return Bus::open("test", options_); }

  int tick() {
    const auto values = bus_.get_many(kTicked);
    const int first = values.front()->as<int>();
    for (const auto& value : values) EXPECT_EQ(value->as<int>(), first);
    for (const std::string& key : kTicked) EXPECT_EQ(bus_.get(key)->as<int>(), first);
    return first;
  }
  void catch_up_with_a_latecomer() {
    mirrors_.push_back({bus_.subscribe("tick/#")});
    for (Mirror& mirror : mirrors_) mirror.catch_up();
  }
  void expect_mirrors_to_have(int wanted) {
    for (Mirror& mirror : mirrors_) {
      mirror.catch_up();
      mirror.expect(wanted);
    }
  }
  void check_at_rest(int wanted) {
    EXPECT_EQ(tick(), wanted);
    expect_mirrors_to_have(wanted);
    EXPECT_THAT(bus_.check().damage, testing::IsEmpty());
    auto successor = bus_.group_publisher<int, int, int>(kTicked[0], kTicked[1], kTicked[2]);
    for (const int next : {7, 8, 9}) successor.publish(next, next, next);
    expect_mirrors_to_have(9);
  }

  ScratchDirectory directory_;
  BusOptions options_{.capacity_bytes = 8 * kMiB,
                      .lock_timeout = Duration::zero(),
                      .housekeeping_thread = false,
                      .directory = directory_.path()};
  Bus bus_ = open();
  std::vector<Mirror> mirrors_;
  std::optional<Subscriber> other_;
  std::optional<Victim> victim_;
};

class KillOrStopGroup : public Crash {
 protected:
  void survives(Subscribers subscribers) const {
    explore([&] { return std::make_unique<GroupPathTrial>(subscribers); });
  }
};

TEST_F(KillOrStopGroup, WithNoSubscriber) { survives(Subscribers::nobody); }
TEST_F(KillOrStopGroup, WithOneThatPolls) { survives(Subscribers::polling); }
TEST_F(KillOrStopGroup, WithOneThatIsParked) { survives(Subscribers::parked); }
TEST_F(KillOrStopGroup, WithTwoFanOuts) { survives(Subscribers::split); }

TEST(GroupPath, FollowsChangesToItsKeys) {
  ScratchBus bus;
  auto out = bus->group_publisher<int, int>("g/b", "g/a");
  int tick = 0;
  const auto publish = [&](std::initializer_list<Subscriber*> followers) {
    for (int turn = 0; turn < 3000; ++turn) {
      ++tick;
      const Seq seq = out.publish(tick, -tick);
      ASSERT_EQ(seq, bus->get("g/b")->seq());
      ASSERT_EQ(bus->get("g/a")->as<int>(), -tick);
      for (Subscriber* const follower : followers) {
        for (const int wanted : {tick, -tick}) {
          const auto update = follower->try_next();
          ASSERT_TRUE(update);
          ASSERT_EQ(update->as<int>(), wanted);
          ASSERT_EQ(update->ends_transaction(), wanted < 0);
        }
      }
    }
  };
  publish({});
  {
    Subscriber first = bus->subscribe("g/#", {.start = Start::now});
    publish({&first});
    const Subscriber stalled = bus->subscribe("g/#", {.queue_depth = 4});
    publish({&first});
    std::thread([&] { publish({&first}); }).join();
    bus->maintain();
    publish({&first});
    bus->configure("g/a", {.history = 3});
    publish({&first});
    EXPECT_EQ(bus->history("g/a").size(), 3U);
    bus->configure("g/a", {.history = 1});
    publish({&first});
  }
  bus->maintain();
  publish({});
  EXPECT_TRUE(bus->erase("g/a"));
  publish({});
  const Cursor cursor = bus->changes_since({}).cursor;
  out.publish(0, 0);
  EXPECT_EQ(bus->changes_since(cursor).keys.size(), 2U);
  EXPECT_THAT(bus->check().damage, testing::IsEmpty());
}

}  // namespace
}  // namespace latchbus::test
