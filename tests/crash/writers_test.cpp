// Writing to a running bus, and its upkeep. explore.hpp says where each is killed and stopped, and
// scenario.cpp what must then hold. The key has subscribers of each kind: with room in the queue,
// with none, asleep on a futex, waiting on a descriptor, and taking the latest only.
#include <cstring>

#include "api/attachment.hpp"
#include "crash/scenario.hpp"
#include "crash/witnesses.hpp"
#include "support/scratch_bus.hpp"

namespace latchbus::test {
namespace {

using namespace std::chrono_literals;

struct Pose {
  double x, y;
};

// Publishing --------------------------------------------------------------------------------------

/// Earlier publishes make the writer's queues, fill the shortest, and leave blocks to recycle.
Scenario publishing(std::size_t size, int earlier_publishes = 3) {
  const std::string text = patterned(size, 50);
  return {.result = text,
          .rival = Rival::may_be_busy,
          .prepare = with_value(size),
          .victim = [=](Stage& stage) {
            Publisher<> publisher = stage.bus->publisher(kKey);
            for (int turn = 0; turn < earlier_publishes; ++turn) {
              publisher.publish(patterned(size, 10 + turn));
            }
            stage.trace([&] { publisher.publish(text); });
          }};
}

TEST_F(KillOrStop, SmallPublishIsWholeOrAbsent) { survives(publishing(kSmall)); }
TEST_F(KillOrStop, MediumPublishIsWholeOrAbsent) { survives(publishing(kMedium)); }
TEST_F(KillOrStop, LargePublishIsWholeOrAbsent) { survives(publishing(kLarge)); }
TEST_F(KillOrStop, FirstPublishLeaksNoQueue) { survives(publishing(kLarge, 0)); }

Scenario publishing_by_the_fast_path(std::size_t size, Seq count) {
  Scenario scenario = publishing(size);
  scenario.is_plain = true;
  scenario.versions = count;
  scenario.victim = [size, count, text = *scenario.result](Stage& stage) {
    Publisher<> publisher = stage.bus->publisher(kKey);
    for (int turn = 0; turn < 3; ++turn) publisher.publish(patterned(size, 10 + turn));
    std::string batch;
    while (batch.size() < count * size) batch += text;
    stage.trace([&] {
      if (count == 1) publisher.publish(text);
      if (count != 1) publisher.publish_batch(std::as_bytes(std::span(batch)), size);
    });
  };
  return scenario;
}

TEST_F(KillOrStop, SmallFastPathIsWholeOrAbsent) {
  survives(publishing_by_the_fast_path(kSmall, 1));
}
TEST_F(KillOrStop, MediumFastPathIsWholeOrAbsent) {
  survives(publishing_by_the_fast_path(kMedium, 1));
}
TEST_F(KillOrStop, LargeFastPathIsWholeOrAbsent) {
  survives(publishing_by_the_fast_path(kLarge, 1));
}
TEST_F(KillOrStop, RunOfSmallValuesLosesNoLastValue) {
  survives(publishing_by_the_fast_path(kSmall, 3));
}
TEST_F(KillOrStop, RunOfMediumValuesLosesNoLastValue) {
  survives(publishing_by_the_fast_path(kMedium, 3));
}

/// A flood leaves the key's lock biased to its publisher.
Scenario publishing_in_a_flood(std::size_t size, Seq count) {
  Scenario scenario = publishing(size);
  scenario.is_plain = true;
  scenario.is_flood = true;
  scenario.rival = Rival::absent;
  scenario.versions = count;
  scenario.victim = [size, count, text = *scenario.result](Stage& stage) {
    Publisher<> publisher = stage.bus->publisher(kKey, {.exclusive = true});
    const std::string earlier = patterned(size, 10);
    for (int turn = 0; turn < 20'000; ++turn) publisher.publish(earlier);
    std::string batch;
    while (batch.size() < count * size) batch += text;
    stage.trace([&] { publisher.publish_batch(std::as_bytes(std::span(batch)), size); });
  };
  return scenario;
}

TEST_F(KillOrStop, SmallBiasedPublishIsWholeOrAbsent) {
  survives(publishing_in_a_flood(kSmall, 1));
}
TEST_F(KillOrStop, MediumBiasedPublishIsWholeOrAbsent) {
  survives(publishing_in_a_flood(kMedium, 1));
}
TEST_F(KillOrStop, BiasedRunLosesNoLastValue) { survives(publishing_in_a_flood(kMedium, 3)); }

/// In the victim: a reading of the cycle counter that its publisher's clock can count from.
std::uint64_t recent_cycles = 0;

/// A flood of single values takes the repeated way, for as long as its clock needs no reading.
/// `publish(core, text)` chooses the way in.
Scenario repeating(std::size_t size, const auto& publish) {
  Scenario scenario = publishing_in_a_flood(size, 1);
  if (detail::cycle_counter_is_trusted()) scenario.cycles = &recent_cycles;
  scenario.victim = [size, publish, text = *scenario.result](Stage& stage) {
    const auto bus = detail::Attachment::open(ScratchBus::kName, stage.options);
    detail::PublisherCore core(bus, kKey, nullptr, {.exclusive = true});
    const std::string earlier = patterned(size, 10);
    for (int turn = 0; turn < 20'001; ++turn) core.publish(std::as_bytes(std::span(earlier)));
    detail::FastClock& clock = bus->channels.writers.mine()->clock;
    std::uint64_t time_ns = 0;
    do {
      clock.now();
      recent_cycles = detail::FastClock::cycles();
    } while (clock.uses_cycles() && !clock.extrapolate(time_ns));
    Seq seq = 0;
    stage.trace([&] { seq = publish(core, std::as_bytes(std::span(text))); });
    EXPECT_NE(seq, 0);
  };
  return scenario;
}

Seq publish_bytes(detail::PublisherCore& core, std::span<const std::byte> bytes) {
  return core.publish(bytes);
}

TEST_F(KillOrStop, RepeatedSmallPublishIsWholeOrAbsent) {
  survives(repeating(kSmall, &publish_bytes));
}
TEST_F(KillOrStop, RepeatedMediumPublishIsWholeOrAbsent) {
  survives(repeating(kMedium, &publish_bytes));
}
TEST_F(KillOrStop, RepeatedPublishOfAStructIsWholeOrAbsent) {
  survives(repeating(32, [](detail::PublisherCore& core, std::span<const std::byte> bytes) {
    const Seq seq = core.publish_fast<32>(bytes.data(), bytes.size());
    return seq != 0 ? seq : core.publish(bytes);
  }));
}

TEST_F(KillOrStop, PublishThatTakesBackARevokedBiasLeaksNothing) {
  Scenario scenario = publishing_in_a_flood(kMedium, 1);
  scenario.is_flood = false;
  survives(scenario);
}

TEST_F(KillOrStop, PublishKeepsTheHistoryWhole) {
  Scenario scenario = publishing(kLarge);
  scenario.prepare = with_history(3);
  survives(scenario);
}

/// A key takes on a new depth of history at its next publish.
Scenario publishing_at_a_new_depth(std::size_t from, std::size_t to) {
  Scenario scenario = publishing(kLarge);
  scenario.prepare = with_history(from);
  scenario.meanwhile = [to](Bus& bus, const BusOptions&) {
    bus.configure(Witnesses::kPattern, {.history = to});
  };
  return scenario;
}

TEST_F(KillOrStop, PublishThatStartsAHistoryLeaksNothing) {
  survives(publishing_at_a_new_depth(1, 4));
}
TEST_F(KillOrStop, PublishThatShortensAHistoryLeaksNothing) {
  survives(publishing_at_a_new_depth(5, 2));
}
TEST_F(KillOrStop, PublishThatEndsAHistoryLeaksNothing) {
  survives(publishing_at_a_new_depth(3, 1));
}

TEST_F(KillOrStop, PublishOfALoanIsWholeOrAbsent) {
  const std::string text = patterned(70 * kKiB, 50);
  survives({.result = text,
            .rival = Rival::may_be_busy,
            .prepare = with_value(text.size()),
            .victim = [&](Stage& stage) {
              Publisher<> publisher = stage.bus->publisher(kKey);
              publisher.publish("makes the queues");
              Loan loan = publisher.loan(text.size());
              std::memcpy(loan.bytes().data(), text.data(), text.size());
              stage.trace([&] { publisher.publish(std::move(loan)); });
            }});
}

TEST_F(KillOrStop, SmallLoanByTheFastPathIsWholeOrAbsent) {
  Scenario scenario = publishing_by_the_fast_path(kMedium, 1);
  scenario.victim = [text = *scenario.result](Stage& stage) {
    Publisher<> publisher = stage.bus->publisher(kKey);
    for (int turn = 0; turn < 3; ++turn) publisher.publish(patterned(kMedium, 10 + turn));
    Loan loan = publisher.loan(text.size());
    std::memcpy(loan.bytes().data(), text.data(), text.size());
    stage.trace([&] { publisher.publish(std::move(loan)); });
  };
  survives(scenario);
}

// The heap ----------------------------------------------------------------------------------------

Scenario lending(std::size_t size) {
  return {.prepare = with_value(kLarge), .victim = [size](Stage& stage) {
            Publisher<> publisher = stage.bus->publisher(kKey);
            stage.trace([&] { EXPECT_EQ(publisher.loan(size).size(), size); });
          }};
}

TEST_F(KillOrStop, TakingAndDroppingALoanLeaksNothing) { survives(lending(kLarge)); }
TEST_F(KillOrStop, StartingASlabLeaksNothing) { survives(lending(3 * kKiB)); }

TEST_F(KillOrStop, GrowthLeaksNothingAndDelaysNobody) {
  survives({.prepare = with_value(kLarge), .victim = [](Stage& stage) {
              Publisher<> publisher = stage.bus->publisher(kKey);
              const Stats before = stage.bus->stats();
              Loan loan;
              stage.trace([&] { loan = publisher.loan(before.free_bytes + 200 * kKiB); });
              std::memset(loan.bytes().data(), 1, loan.size());
              EXPECT_GT(stage.bus->stats().file_bytes, before.file_bytes);
            }});
}

TEST_F(KillOrStop, TidyingLeaksNothing) {
  survives({.prepare = with_value(kLarge), .victim = [](Stage& stage) {
              Publisher<> publisher = stage.bus->publisher(kKey);
              {
                const Loan run = publisher.loan(150 * kKiB);
                const Loan alone_in_its_slab = publisher.loan(3 * kKiB);
              }
              stage.trace([&] { stage.bus->maintain(); });
            }});
}

// Keys --------------------------------------------------------------------------------------------

Scenario creating(const std::string& key) {
  return {.key = key,
          .result = "new",
          .rival = Rival::may_be_busy,
          .sets_up = true,
          .victim = [key](Stage& stage) {
            stage.bus->put(kOtherKey, "makes the queues");
            stage.trace([&] { stage.bus->put(key, "new"); });
          }};
}

Scenario creating_after(std::size_t earlier_keys) {
  Scenario scenario = creating(kKey);
  scenario.prepare = [earlier_keys](Bus& bus) {
    for (std::size_t count = 1; count < earlier_keys; ++count) {
      bus.put("filler/" + std::to_string(count), "");
    }
  };
  return scenario;
}

/// How many keys a bus has when one more raises its overhead by an amount in that range. This finds
/// the key that needs a new page, or a larger index, with no knowledge of the layout.
std::size_t keys_before_overhead_rises(std::size_t least_bytes, std::size_t most_bytes) {
  ScratchBus bus({.housekeeping_thread = false});
  bus->put(kOtherKey, "");
  for (std::size_t keys = 1;; ++keys) {
    const std::size_t before = bus->stats().overhead_bytes;
    bus->put("filler/" + std::to_string(keys), "");
    const std::size_t after = bus->stats().overhead_bytes;
    if (after >= before + least_bytes && after < before + most_bytes) return keys;
  }
}

TEST_F(KillOrStop, NewKeyIsWholeOrAbsent) { survives(creating(kKey)); }
TEST_F(KillOrStop, NewKeyWithALongNameIsWholeOrAbsent) {
  survives(creating("seen/" + std::string(300, 'n')));
}
TEST_F(KillOrStop, NewPageOfKeysLeaksNothing) {
  survives(creating_after(keys_before_overhead_rises(48 * kKiB, kMiB)));
}
TEST_F(KillOrStop, GrowingTheIndexLosesNoKey) {
  survives(creating_after(keys_before_overhead_rises(2 * kKiB, 48 * kKiB)));
}

TEST_F(KillOrStop, EraseIsWholeOrAbsent) {
  survives({.result = kErased, .rival = Rival::may_be_busy, .victim = [](Stage& stage) {
              stage.bus->put(kKey, patterned(kLarge, 1));
              stage.trace([&] { EXPECT_TRUE(stage.bus->erase(kKey)); });
            }});
}

TEST_F(KillOrStop, ExpiryHappensOnce) {
  survives({.result = kErased, .rival = Rival::absent, .victim = [](Stage& stage) {
              stage.bus->put(kKey, patterned(kLarge, 1));
              stage.bus->configure(kKey, {.ttl = 1ms});
              ASSERT_TRUE(eventually([&] { return stage.bus->get(kKey)->age() > 1ms; }));
              stage.trace([&] { stage.bus->maintain(); });
            }});
}

TEST_F(KillOrStop, DroppingErasedKeysLeaksNothing) {
  const std::string erased = "seen/" + std::string(100, 'e');
  // Enough to make a pass due. An erased key is dropped by the second pass that finds it.
  const auto churn = [](Bus& bus) {
    for (int turn = 0; turn < 1100; ++turn) {
      bus.put("churn", "");
      bus.erase("churn");
    }
  };
  survives({.sets_up = true,
            .erased_keys = {erased},
            .prepare =
                [&](Bus& bus) {
                  with_history(2)(bus);
                  bus.put(erased, patterned(kLarge, 1));
                  bus.erase(erased);
                  churn(bus);
                  // A call that is held up takes only one step of the pass.
                  for (int call = 0; call < 10; ++call) bus.maintain();
                },
            .victim =
                [&](Stage& stage) {
                  churn(*stage.bus);
                  EXPECT_EQ(stage.bus->version_state(erased, 2), VersionState::erase);
                  // Making a key takes a turn of the pass that, unlike housekeeping's, is untimed.
                  stage.trace([&] { stage.bus->put("unseen/trigger", ""); });
                  EXPECT_EQ(stage.bus->version_state(erased, 2), VersionState::gone);
                }});
}

TEST_F(KillOrStop, ExclusiveTypedPublisherLeavesNoClaim) {
  survives({.rival = Rival::absent, .sets_up = true, .victim = [](Stage& stage) {
              stage.trace([&] { stage.bus->publisher<Pose>(kKey, {.exclusive = true}); });
            }});
}

// Rules -------------------------------------------------------------------------------------------

Scenario configuring(std::size_t from, std::size_t to) {
  return {
      .history = to, .sets_up = true, .prepare = with_history(from), .victim = [to](Stage& stage) {
        stage.trace([&] { stage.bus->configure(Witnesses::kPattern, {.history = to}); });
      }};
}

TEST_F(KillOrStop, NewRuleAppliesToAllKeysOrNone) { survives(configuring(1, 3)); }
TEST_F(KillOrStop, RuleForADeeperHistoryDelaysNoWriter) { survives(configuring(2, 5)); }
TEST_F(KillOrStop, RuleForAShallowerHistoryDelaysNoWriter) { survives(configuring(5, 2)); }

// Coming, going and cleaning up -------------------------------------------------------------------

TEST_F(KillOrStop, AttachLeavesNothingBehindAndDelaysNobody) {
  survives({.prepare = with_value(kLarge), .victim = [](Stage& stage) {
              stage.bus.reset();
              stage.trace([&] { stage.bus = Bus::open(ScratchBus::kName, stage.options); });
              EXPECT_TRUE(stage.bus->get(kKey));
            }});
}

TEST_F(KillOrStop, DetachLeavesNothingBehindAndDelaysNobody) {
  survives({.victim = [](Stage& stage) {
    stage.bus->put(kKey, patterned(kLarge, 1));
    stage.trace([&] { stage.bus.reset(); });
  }});
}

/// Kills a process that has a subscriber, loans and a held value, just as it commits to the key.
void leave_a_corpse(Bus& bus, const BusOptions& options) {
  Victim corpse([&](const Victim::Trace& trace) {
    Bus own = Bus::open(ScratchBus::kName, options);
    const Subscriber subscriber =
        own.subscribe(Witnesses::kPattern, {.queue_depth = Witnesses::kQueueDepth});
    Publisher<> publisher = own.publisher(kKey);
    const Loan loan = publisher.loan(kLarge);
    const Loan alone_in_its_slab = publisher.loan(2000);
    publisher.publish(patterned(kLarge, 2));
    const std::optional<Value> held = own.get(kKey);
    trace([&] { publisher.publish("last words"); });
  });
  while (text_of(bus.get(kKey)) != "last words") corpse.step();
}

TEST_F(KillOrStop, ReapingIsFinishedByAnother) {
  survives({.rival = Rival::may_be_busy,
            .sets_up = true,
            .has_sleeper = false,
            .victim = [](Stage& stage) { stage.trace([&] { stage.bus->maintain(); }); },
            .meanwhile = leave_a_corpse});
}

TEST_F(KillOrStop, TakingOverADeadWritersLockIsFinishedByAnother) {
  Scenario scenario = publishing(kSmall);
  scenario.has_sleeper = false;
  scenario.meanwhile = leave_a_corpse;
  survives(scenario);
}

}  // namespace
}  // namespace latchbus::test
