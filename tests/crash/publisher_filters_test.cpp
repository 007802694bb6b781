// Subscribers' filters, which publishers test for them. explore.hpp says where each operation is
// killed and stopped. A filter that is half written, or half read, must never hide a match.
#include "crash/scenario.hpp"
#include "support/scratch_bus.hpp"

namespace latchbus::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

struct Tick {
  std::int64_t price;
};
LATCHBUS_DESCRIBE(Tick, price);

struct Quote {
  std::int64_t size, price;
};
LATCHBUS_DESCRIBE(Quote, size, price);

const SubscriberOptions kDear{.start = Start::now, .queue_depth = 16, .where = "price > 100"};

std::vector<std::int64_t> prices_for(Subscriber& subscriber) {
  std::vector<std::int64_t> prices;
  for (const Update& update : drain(subscriber)) prices.push_back(update.as<Tick>().price);
  return prices;
}

class FilterTrial : public Trial {
 public:
  FilterTrial() { ticks_.publish({0}); }

  Victim& victim() override { return *victim_; }
  [[nodiscard]] std::filesystem::path directory() const override {
    return bus_.options().directory;
  }

 protected:
  ScratchBus bus_{
      {.capacity_bytes = 8 * kMiB, .lock_timeout = Duration::zero(), .housekeeping_thread = false}};
  Publisher<Tick> ticks_ = bus_->publisher<Tick>("tick");
  std::optional<Victim> victim_;
};

class AddingAFilter final : public FilterTrial {
 public:
  AddingAFilter() {
    victim_.emplace([&](const Victim::Trace& trace) {
      Bus own = bus_.open();
      Subscriber subscriber = own.subscribe("tick", kDear);
      trace([&] { subscriber.add_filter("price < 0"); });
      const bool had_rival = own.publisher<Tick>("tick").publish({-1}) > 2;
      EXPECT_EQ(prices_for(subscriber),
                (had_rival ? std::vector<std::int64_t>{200, -1} : std::vector<std::int64_t>{-1}));
    });
  }

  bool check_after_kill(Rescue rescue) override {
    if (rescue == Rescue::next_user) {
      ticks_.publish({200});
      bus_->publisher<Quote>("quote");  // A new type gets a program for every subscriber.
    }
    check_after_finish();
    return true;
  }

  void check_while_stopped() override {
    for (const std::int64_t price : {200, 50}) ticks_.publish({price});
  }

  void check_after_finish() override {
    EXPECT_THAT(bus_->stats().subscribers, IsEmpty());
    Subscriber successor = bus_->subscribe("tick", {.start = Start::now, .where = "price == 50"});
    for (const std::int64_t price : {200, 50, -1}) ticks_.publish({price});
    EXPECT_THAT(prices_for(successor), ElementsAre(50));
  }
};

class PublishingThroughAFilter final : public FilterTrial {
 public:
  explicit PublishingThroughAFilter(std::int64_t price) : price_(price) {
    victim_.emplace([&](const Victim::Trace& trace) {
      Publisher<Tick> own = bus_.open().publisher<Tick>("tick");
      own.publish({1});
      trace([&] { own.publish({price_}); });
    });
  }

  bool check_after_kill(Rescue rescue) override {
    if (rescue == Rescue::next_user) bus_->publisher<Tick>("tick");
    bus_->maintain();
    const bool done = bus_->get("tick").value().as<Tick>().price == price_;
    expect_deliveries(done);
    return done;
  }

  /// The program that the victim is reading is written again, twice.
  void check_while_stopped() override {
    subscriber_.remove_filter(subscriber_.add_filter("price == 77"));
  }

  void check_after_finish() override { expect_deliveries(true); }

 private:
  void expect_deliveries(bool done) {
    EXPECT_EQ(prices_for(subscriber_), std::vector(done && price_ > 100 ? 1 : 0, price_));
    for (const std::int64_t price : {2, 300}) ticks_.publish({price});
    EXPECT_THAT(prices_for(subscriber_), ElementsAre(300));
  }

  std::int64_t price_;
  Subscriber subscriber_ = bus_->subscribe("tick", kDear);
};

using KillOrStopAtAFilter = Crash;

TEST_F(KillOrStopAtAFilter, AddingAFilterLeaksNothingAndHidesNoMatch) {
  explore([] { return std::make_unique<AddingAFilter>(); });
}

TEST_F(KillOrStopAtAFilter, PublishThatMatchesIsDeliveredIfItHappened) {
  explore([] { return std::make_unique<PublishingThroughAFilter>(200); });
}

TEST_F(KillOrStopAtAFilter, PublishThatDoesNotMatchIsNeverDelivered) {
  explore([] { return std::make_unique<PublishingThroughAFilter>(50); });
}

}  // namespace
}  // namespace latchbus::test
