// Moving keys and values, and trimming. explore.hpp says where each is killed and stopped. Whatever
// happens, nobody may see a change.
#include "crash/scenario.hpp"

namespace latchbus::test {
namespace {

using testing::IsEmpty;

const std::string kLongKey = "kept/" + std::string(100, 'k');
const std::string kPlainKey = "plain";

class TrimTrial final : public Trial {
 public:
  TrimTrial() {
    bus_.configure("kept/#", {.history = 2});
    // The values lie above a hole, and their keys below one.
    std::optional<Publisher<>> filler = bus_.publisher("filler");
    std::optional<Loan> below = filler->loan(60 * kKiB);
    bus_.put(kLongKey, patterned(kLarge, 1));
    bus_.put(kLongKey, patterned(kLarge, 2));
    bus_.put(kPlainKey, patterned(kLarge, 3));
    static_cast<void>(filler->loan(400 * kKiB));
    subscriber_ = bus_.subscribe("#");
    drain(*subscriber_);
    below.reset();
    filler.reset();
    bus_.maintain();
    victim_.emplace([&](const Victim::Trace& trace) {
      Bus own = Bus::open("test", options_);
      trace([&] { own.trim(); });
    });
  }

  Victim& victim() override { return *victim_; }
  [[nodiscard]] std::filesystem::path directory() const override { return directory_.path(); }

  bool check_after_kill(Rescue rescue) override {
    expect_no_change();
    if (rescue == Rescue::housekeeping) bus_.maintain();
    check_after_finish();
    return true;
  }

  void check_while_stopped() override {
    expect_no_change();
    EXPECT_THAT(bus_.check().damage, IsEmpty());
  }

  void check_after_finish() override {
    expect_no_change();
    for (const std::string& key : {kLongKey, kPlainKey}) {
      const Seq seq = bus_.get(key)->seq();
      EXPECT_EQ(patient_.put(key, "next"), seq + 1);
      const std::vector<Update> updates = drain(*subscriber_);
      ASSERT_EQ(updates.size(), 1);
      EXPECT_EQ(std::tuple(updates[0].key(), updates[0].text(), updates[0].missed()),
                std::tuple(key, "next", 0));
    }
    bus_.maintain();
    bus_.put("large", std::string(400 * kKiB, 'x'));  // Over whatever was freed.
    EXPECT_EQ(text_of(bus_.get(kLongKey, bus_.get(kLongKey)->seq() - 1)), patterned(kLarge, 2));
    const CheckReport report = bus_.check();
    EXPECT_THAT(report.damage, IsEmpty());
    EXPECT_THAT(report.unchecked, IsEmpty());
    EXPECT_EQ(report.stats.keys, 3);
  }

 private:
  void expect_no_change() {
    std::vector<std::string> texts;
    for (const Value& value : bus_.list()) texts.push_back(value.text());
    EXPECT_TRUE(texts == std::vector({patterned(kLarge, 2), patterned(kLarge, 3)}));
    EXPECT_TRUE(text_of(bus_.get(kPlainKey)) == patterned(kLarge, 3));
    const Seq seq = bus_.get(kLongKey).value().seq();
    EXPECT_TRUE(text_of(bus_.get(kLongKey, seq - 1)) == patterned(kLarge, 1));
    EXPECT_THAT(drain(*subscriber_), IsEmpty());
  }

  ScratchDirectory directory_;
  const BusOptions options_{.capacity_bytes = 4 * kMiB,
                            .lock_timeout = Duration::zero(),
                            .housekeeping_thread = false,
                            .directory = directory_.path()};
  Bus bus_ = Bus::open("test", options_);
  Bus patient_ = Bus::open(
      "test",
      {.lock_timeout = kLongWait, .housekeeping_thread = false, .directory = directory_.path()});
  std::optional<Subscriber> subscriber_;
  std::optional<Victim> victim_;
};

class KillOrStopInTrim : public Crash {};

TEST_F(KillOrStopInTrim, MovingKeysAndValuesChangesNothing) {
  explore([] { return std::make_unique<TrimTrial>(); }, Length::lengthy);
}

}  // namespace
}  // namespace latchbus::test
