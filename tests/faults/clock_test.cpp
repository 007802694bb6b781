// Steps of the wall clock, within a boot and between two. Time passes by moving both clocks on.
#include <thread>

#include "faults/interposition.hpp"
#include "support/stored_bus.hpp"

namespace latchbus::test {
namespace {

using namespace std::chrono_literals;
using std::chrono::hours;
using testing::ElementsAre;
using testing::IsEmpty;

constexpr hours kYear = 24h * 365;

/// A key with a time to live of 10 hours, in a stream that keeps messages for as long.
class WallClockStep : public testing::TestWithParam<int> {
 protected:
  WallClockStep() {
    bus_->persist("#");
    bus_->configure("key", {.ttl = 10h});
    bus_->stream("recent", {.max_age = 10h}).append("message");
    bus_->put("key", "value");
  }
  ~WallClockStep() override { set_clock_errors({}); }

  /// The store learns of it only from the records that follow.
  void step_unnoticed(std::chrono::seconds step) {
    errors_.wall += step;
    set_clock_errors(errors_);
  }

  void step(hours step) {
    step_unnoticed(step);
    look_after_the_store();
  }

  /// As if the writer were stopped between reading the bus's clock and the wall clock.
  void put_with_a_pause(std::string_view key) {
    constexpr std::chrono::seconds kPause = 10s;
    step_unnoticed(kPause);
    bus_->put(key, "value");
    errors_.monotonic += kPause;
    step(0h);
  }

  void pass(hours time) {
    errors_.monotonic += time;
    step(time);
  }

  /// The monotonic clock starts again, and the wall clock has moved by that much.
  void reboot(hours wall_time) {
    bus_.shut_down();
    errors_ = {errors_.wall + wall_time, {}};
    set_clock_errors(errors_);
    bus_.boot();
  }

  void expect_age(hours age) {
    look_after_the_store();
    const std::optional<Value> value = bus_->get("key");
    const std::optional<Message> message = bus_->stream("recent").read().try_next();
    ASSERT_TRUE(value && message) << "dropped too early";
    EXPECT_EQ(std::chrono::floor<hours>(value->age() + 1min).count(), age.count());
    EXPECT_EQ(std::chrono::floor<hours>(message->age() + 1min).count(), age.count());
  }

  /// From that age on, they must last until their time and no longer.
  void expect_to_run_out_from(hours age) {
    expect_age(age);
    pass(9h - age);
    EXPECT_THAT(texts(bus_->stream("recent").read()), ElementsAre("message"));
    expect_age(9h);
    pass(2h);
    EXPECT_FALSE(bus_->get("key"));
    EXPECT_THAT(texts(bus_->stream("recent").read()), IsEmpty());
  }

  const hours step_{GetParam()};
  StoredBus bus_{{.housekeeping_thread = false, .sync_interval = 1ms}};

 private:
  void look_after_the_store() {
    // The interval must pass, and writers go by the cycle counter for a fraction of that.
    std::this_thread::sleep_for(2ms);
    bus_->maintain();
  }

  ClockErrors errors_;
};

INSTANTIATE_TEST_SUITE_P(ByHours, WallClockStep,
                         testing::Values(1, -1, 20 * kYear.count(), -20 * kYear.count()));

TEST_P(WallClockStep, WithinABootChangesNoAge) {
  pass(2h);
  step(step_);
  expect_to_run_out_from(2h);
}

TEST_P(WallClockStep, BeforeTheLastRecordOfABootChangesNoAge) {
  pass(2h);
  step(step_);
  bus_->put("other", "value");
  reboot(3h);
  expect_to_run_out_from(5h);
}

TEST_P(WallClockStep, ThatOnlyTheLastRecordShowsChangesNoAge) {
  pass(2h);
  step_unnoticed(step_);
  bus_->put("other", "value");
  reboot(3h);
  expect_to_run_out_from(5h);
}

TEST_P(WallClockStep, AfterTheLastRecordOfABootChangesNoAge) {
  pass(2h);
  step(step_);
  reboot(3h);
  expect_to_run_out_from(5h);
}

// Nothing tells a step between boots from time that has passed, except that time never goes back.
TEST_P(WallClockStep, BetweenBootsCountsAsTimeIfItIsForwards) {
  pass(2h);
  bus_->put("other", "value");
  reboot(step_);
  if (step_ < 8h) return expect_to_run_out_from(2h + std::max(step_, 0h));
  pass(0h);
  EXPECT_FALSE(bus_->get("key"));
  EXPECT_THAT(texts(bus_->stream("recent").read()), IsEmpty());
}

// As on a machine with no battery for its clock, and for once no network.
TEST_P(WallClockStep, BackForOneWholeBootChangesNoAgeInTheNext) {
  const hours error = std::chrono::abs(step_);
  reboot(-error);
  pass(2h);
  bus_->put("other", "value");
  reboot(error + 3h);
  expect_to_run_out_from(5h);
}

TEST_P(WallClockStep, BackForABootWhoseLastWriterIsHeldUpChangesNoAge) {
  const hours error = std::chrono::abs(step_);
  reboot(-error);
  pass(2h);
  put_with_a_pause("other");
  reboot(error + 3h);
  expect_to_run_out_from(5h);
}

// The time for which it was down before the boot with the wrong clock is never counted.
TEST_P(WallClockStep, BackForABootAndPutRightJustBeforeItsLastRecordChangesNoAge) {
  const hours error = std::chrono::abs(step_);
  reboot(-error);
  pass(2h);
  step_unnoticed(error + 4h);
  bus_->put("other", "value");
  reboot(3h);
  expect_to_run_out_from(5h);
}

TEST_P(WallClockStep, NeitherHastensNorDelaysARedelivery) {
  Durable durable = bus_->stream("recent").durable("worker");
  ASSERT_TRUE(durable.try_next().value().nack(4h));
  step(step_);
  EXPECT_FALSE(durable.try_next());
  pass(5h);
  EXPECT_TRUE(durable.try_next());
}

class Suspension : public testing::Test {
 protected:
  ~Suspension() override { set_clock_errors({}); }

  static void suspend_for(hours time) {
    set_clock_errors({.wall = time, .suspended = time});
    std::this_thread::sleep_for(2ms);  // Writers go by the cycle counter for a fraction of that.
  }
  static auto whole_hours(Duration time) { return std::chrono::round<hours>(time).count(); }

  StoredBus bus_{{.housekeeping_thread = false, .sync_interval = 1ms}};
};

TEST_F(Suspension, AgesValuesAtOnceHoweverTheyAreRead) {
  bus_->publisher<double>("speed").publish(1);
  Reader<double> reader = bus_->reader<double>("speed");
  Subscriber subscriber = bus_->subscribe("speed");
  const Value kept = bus_->get("speed").value();
  ASSERT_EQ(whole_hours(reader.read()->age()), 0);

  suspend_for(3h);
  EXPECT_EQ(whole_hours(kept.age()), 3);
  EXPECT_EQ(whole_hours(reader.read()->age()), 3);
  EXPECT_EQ(whole_hours(bus_->get("speed")->age()), 3);
  EXPECT_EQ(whole_hours(subscriber.try_next()->age()), 3);
}

TEST_F(Suspension, LeavesTimesComparableWithTheSteadyClock) {
  bus_->put("before", "");
  suspend_for(3h);
  bus_->put("after", "");
  EXPECT_EQ(whole_hours(Clock::now() - bus_->get("before")->time()), 3);
  EXPECT_EQ(whole_hours(Clock::now() - bus_->get("after")->time()), 0);
  EXPECT_EQ(whole_hours(bus_->get("after")->age()), 0);
}

TEST_F(Suspension, CountsTowardsExpiryRetentionAndRedelivery) {
  bus_->configure("key", {.ttl = 2h});
  bus_->put("key", "value");
  bus_->stream("recent", {.max_age = 2h}).append("message");
  bus_->stream("jobs").append("job");
  Durable worker = bus_->stream("jobs").durable("worker");
  ASSERT_TRUE(worker.try_next().value().nack(2h));

  suspend_for(3h);
  bus_->maintain();
  EXPECT_FALSE(bus_->get("key"));
  EXPECT_THAT(texts(bus_->stream("recent").read()), IsEmpty());
  EXPECT_TRUE(worker.try_next());
}

}  // namespace
}  // namespace latchbus::test
