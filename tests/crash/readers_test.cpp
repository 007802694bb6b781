// Subscribing and reading. explore.hpp says where each operation is killed and stopped, and
// scenario.cpp what must then hold. While the victim is stopped its key is written again and again,
// so each test also shows that a reader copes with being overtaken at that instruction.
#include "crash/scenario.hpp"
#include "crash/witnesses.hpp"
#include "support/scratch_bus.hpp"

namespace latchbus::test {
namespace {

constexpr std::size_t kDepth = Witnesses::kQueueDepth;

/// The victim's own view: it must come to the last value of each key, by whole values in order.
void expect_last_values(const Bus& bus, Follower& follower) {
  follower.catch_up();
  for (const std::string& key : {kKey, kOtherKey}) {
    EXPECT_EQ(follower.picture().at(key), bus.get(key)->hash()) << key;
  }
}

TEST_F(KillOrStop, SubscribeLeaksNothingAndMissesNothing) {
  survives({.sets_up = true, .prepare = with_value(kLarge), .victim = [](Stage& stage) {
              std::optional<Subscriber> subscriber;
              stage.trace([&] {
                subscriber = stage.bus->subscribe(Witnesses::kPattern, {.queue_depth = kDepth});
              });
              Follower follower("the victim", *std::move(subscriber));
              expect_last_values(*stage.bus, follower);
            }});
}

TEST_F(KillOrStop, UnsubscribeLeaksNothing) {
  survives({.sets_up = true, .prepare = with_value(kLarge), .victim = [](Stage& stage) {
              std::optional<Subscriber> subscriber =
                  stage.bus->subscribe(Witnesses::kPattern, {.queue_depth = kDepth});
              stage.bus->put(kKey, patterned(kLarge, 2));
              stage.bus->put(kKey, patterned(kLarge, 3));
              stage.trace([&] { subscriber.reset(); });
            }});
}

TEST_F(KillOrStop, RestartLeaksNothingAndMissesNothing) {
  survives({.sets_up = true, .prepare = with_value(kLarge), .victim = [](Stage& stage) {
              Follower follower("the victim",
                                stage.bus->subscribe(Witnesses::kPattern, {.queue_depth = kDepth}));
              stage.bus->put(kKey, patterned(kLarge, 2));
              stage.trace([&] { follower.subscriber().restart(); });
              expect_last_values(*stage.bus, follower);
            }});
}

TEST_F(KillOrStop, AskingForADescriptorMissesNoWakeUp) {
  survives({.prepare = with_value(kLarge), .victim = [](Stage& stage) {
              Follower follower("the victim",
                                stage.bus->subscribe(Witnesses::kPattern, {.queue_depth = kDepth}));
              follower.catch_up();
              stage.trace([&] { follower.subscriber().fd(); });
              follower.catch_up_if_signalled();
              EXPECT_EQ(follower.picture().at(kKey), stage.bus->get(kKey)->hash());
            }});
}

TEST_F(KillOrStop, RearmingADescriptorMissesNoWakeUp) {
  survives({.prepare = with_value(kLarge), .victim = [](Stage& stage) {
              Follower follower("the victim",
                                stage.bus->subscribe(Witnesses::kPattern, {.queue_depth = kDepth}));
              follower.catch_up_if_signalled();
              std::optional<Update> update;
              stage.trace([&] { update = follower.subscriber().try_next(); });
              if (update) follower.note(*update);
              follower.catch_up_if_signalled();
              EXPECT_EQ(follower.picture().at(kKey), stage.bus->get(kKey)->hash());
            }});
}

Scenario taking(Delivery delivery, std::size_t size) {
  return {.prepare = with_value(size),
          .victim =
              [delivery](Stage& stage) {
                Follower follower("the victim",
                                  stage.bus->subscribe(Witnesses::kPattern,
                                                       {.delivery = delivery, .queue_depth = 2}));
                follower.catch_up();
                std::optional<Update> update;
                stage.trace([&] { update = follower.subscriber().try_next(); });
                follower.note(update.value());
                expect_last_values(*stage.bus, follower);
              },
          .meanwhile = [size](Bus& bus, const BusOptions&) { bus.put(kKey, patterned(size, 2)); }};
}

TEST_F(KillOrStop, TakeFromAQueueIsWholeAndDelaysNobody) {
  survives(taking(Delivery::every, kLarge));
}
TEST_F(KillOrStop, TakeOfTheLatestIsWholeAndDelaysNobody) {
  survives(taking(Delivery::latest, kLarge));
}
TEST_F(KillOrStop, TakeOfACopiedValueIsWholeAndDelaysNobody) {
  survives(taking(Delivery::latest, kMedium));
}

TEST_F(KillOrStop, ReadIsWholeAndDelaysNobody) {
  survives({.prepare = with_value(kLarge), .victim = [](Stage& stage) {
              std::optional<Value> value;
              stage.trace([&] { value = stage.bus->get(kKey); });
              // The rival's values differ, so a block that was reused has another's bytes.
              const Seq seq = value.value().seq();
              EXPECT_EQ(value->text(), patterned(value->size(), seq == 1 ? 1 : 198 + seq));
            }});
}

TEST_F(KillOrStop, ReleaseOfAHeldValueLeaksNothing) {
  survives({.prepare = with_value(kLarge),
            .victim =
                [](Stage& stage) {
                  std::optional<Value> value = stage.bus->get(kKey);
                  stage.trace([&] { value.reset(); });
                },
            .meanwhile = [](Bus& bus, const BusOptions&) { bus.put(kKey, "replaced"); }});
}

}  // namespace
}  // namespace latchbus::test
