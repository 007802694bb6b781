// A subscriber joins just too late for a batch's writer to see it, and that writer is then killed
// or stopped at each of its remaining steps.
#include "crash/explore.hpp"
#include "support/scratch_bus.hpp"

namespace latchbus::test {
namespace {

/// Who has subscribed before.
enum class Earlier { nobody, one_subscriber };

/// The key's values count up from 1, as its numbers do.
class LateJoin final : public Trial {
 public:
  LateJoin(Earlier earlier, Seq publishes) {
    if (earlier == Earlier::one_subscriber) first_ = subscribe();
    victim_.emplace([&](const Victim::Trace& trace) {
      Publisher<Seq> publisher =
          bus_.open().publisher<Seq>("key", {.exclusive = true, .backpressure = true});
      Seq last = 0;
      while (last < publishes) publisher.publish(++last);
      const std::array batch{last + 1, last + 2, last + 3, last + 4, last + 5};
      trace([&] { publisher.publish_batch(batch); });
    });
    seq_before_ = last_seq();
  }

  [[nodiscard]] bool has_committed() { return last_seq() != seq_before_; }
  void join() {
    joiner_ = subscribe();
    joiner_seq_ = seq_before_ - 1;
    take_in_order(*joiner_, joiner_seq_);
  }

  Victim& victim() override { return *victim_; }
  [[nodiscard]] std::filesystem::path directory() const override {
    return bus_.options().directory;
  }

  bool check_after_kill(Rescue rescue) override {
    if (rescue == Rescue::next_user) bus_->publisher<Seq>("key");
    bus_->maintain();
    check_at_rest();
    return has_committed();
  }
  void check_while_stopped() override {
    // The first subscriber finishes with the old channel, which must stay all the same.
    if (first_) take_in_order(*first_, first_seq_);
    take_in_order(*joiner_, joiner_seq_);
    bus_->maintain();
  }
  void check_after_finish() override {
    check_at_rest();
    EXPECT_EQ(joiner_seq_, seq_before_ + 5);
  }

 private:
  Subscriber subscribe() { return bus_->subscribe("key", {.queue_depth = 16384}); }
  Seq last_seq() { return bus_->get("key")->seq(); }

  static void take_in_order(Subscriber& subscriber, Seq& last) {
    while (const std::optional<Update> update = subscriber.try_next()) {
      ASSERT_EQ(update->as<Seq>(), ++last);
    }
  }
  void check_at_rest() {
    if (first_) {
      take_in_order(*first_, first_seq_);
      EXPECT_EQ(first_seq_, last_seq());
    }
    take_in_order(*joiner_, joiner_seq_);
    EXPECT_EQ(joiner_seq_, last_seq());
    EXPECT_EQ(joiner_->missed(), 0);
    EXPECT_THAT(bus_->check().damage, testing::IsEmpty());
  }

  ScratchBus bus_{{.capacity_bytes = 32 * kMiB,
                   .lock_timeout = Duration::zero(),
                   .housekeeping_thread = false}};
  std::optional<Subscriber> first_;
  std::optional<Subscriber> joiner_;
  std::optional<Victim> victim_;
  Seq seq_before_ = 0;
  Seq first_seq_ = 0;
  Seq joiner_seq_ = 0;
};

class KillOrStopAfterAJoin : public Crash {
 protected:
  void conflates_nothing(Earlier earlier, Seq publishes) const {
    const auto start = [&] { return std::make_unique<LateJoin>(earlier, publishes); };
    const auto surveyed = start();
    const std::vector<Step> steps = surveyed->victim().survey(surveyed->directory()).steps;
    const auto commit = std::ranges::find_if(steps, [&](const Step& step) {
      if (!step.changes) return false;
      const auto trial = start();
      trial->victim().run_to(step);
      trial->victim().step();
      return trial->has_committed();
    });
    ASSERT_NE(commit, steps.end());
    explore([&] {
      auto trial = start();
      trial->victim().run_to(*commit);
      trial->join();
      return trial;
    });
  }
};

TEST_F(KillOrStopAfterAJoin, ABatchUnderBackPressureArrivesWhole) {
  conflates_nothing(Earlier::one_subscriber, 3);
}
TEST_F(KillOrStopAfterAJoin, SoDoesOneThatHadNoSubscriber) {
  conflates_nothing(Earlier::nobody, 3);
}
TEST_F(KillOrStopAfterAJoin, SoDoesOneOfAFlood) {
  // Enough to earn a bias several times over, since a pause spoils a try.
  constexpr Seq kPublishes = 12'000;
  expect_bias(LateJoin(Earlier::one_subscriber, kPublishes));
  conflates_nothing(Earlier::one_subscriber, kPublishes);
}

}  // namespace
}  // namespace latchbus::test
