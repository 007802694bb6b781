// The indexes of patterns agree with `matches`.
#include <algorithm>
#include <list>
#include <random>
#include <set>

#include "growth/helpers.hpp"
#include "support/stored_bus.hpp"

namespace latchbus::test {
namespace {

using testing::ElementsAre;
using testing::SizeIs;

class PatternIndex : public testing::Test {
 protected:
  /// From few words, so that keys and patterns often meet.
  std::string any_topic(bool is_pattern) {
    static constexpr std::array kLevels{"a", "b", "ab", "", "c", "+", "+", "#"};
    std::string topic;
    for (std::size_t left = 1 + random_() % 4; left > 0; --left) {
      const std::string_view level = kLevels[random_() % (is_pattern ? 8 : 5)];
      topic += level;
      if (level == "#") break;
      if (left > 1) topic += '/';
    }
    return topic.empty() ? "a" : topic;
  }

  std::mt19937_64 random_{test_seed()};
  ScratchBus bus_{kNoHousekeeping};
};

TEST_F(PatternIndex, GivesEachSubscriberItsKeysOnceAsOthersComeAndGo) {
  struct Follower {
    std::vector<std::string> patterns;
    Subscriber subscriber;
    std::multiset<std::string> heard{};
  };
  std::list<Follower> followers;
  std::set<std::string> keys;
  const auto expect_its_keys = [&](Follower& follower) {
    for (const Update& update : drain(follower.subscriber)) follower.heard.emplace(update.key());
    std::multiset<std::string> wanted;
    for (const std::string& key : keys) {
      const auto takes = [&](const std::string& pattern) { return matches(pattern, key); };
      if (std::ranges::any_of(follower.patterns, takes)) wanted.insert(key);
    }
    EXPECT_EQ(follower.heard, wanted) << testing::PrintToString(follower.patterns);
  };
  for (int turn = 0; turn < 400 && !HasFailure(); ++turn) {
    std::vector<std::string> patterns(1 + random_() % 4);
    for (std::string& pattern : patterns) pattern = any_topic(true);
    followers.push_back({patterns, bus_->subscribe(patterns)});
    if (const std::string key = any_topic(false); keys.insert(key).second) bus_->put(key, "x");
    Follower& other =
        *std::next(followers.begin(), static_cast<std::ptrdiff_t>(random_() % followers.size()));
    other.subscriber.add(other.patterns.emplace_back(any_topic(true)));
    if (followers.size() < 30) continue;
    expect_its_keys(followers.front());
    followers.pop_front();
  }
  followers.clear();
  EXPECT_EQ(bus_->stats().subscriber_bytes, 0);
}

TEST_F(PatternIndex, CopesWithTheMostLevelsThatAKeyCanHave) {
  const std::string key(kMaxKeyBytes, '/');
  std::string wild = "+";
  while (wild.size() < kMaxKeyBytes - 3) wild += "/+";
  Subscriber subscriber = bus_->subscribe({key, wild + "/#"});
  bus_->configure(key, {.history = 2});
  for (const char* value : {"1", "2", "3"}) bus_->put(key, value);
  EXPECT_THAT(drain(subscriber), SizeIs(3));
  EXPECT_THAT(bus_->history(key), ElementsAre(2, 3));
}

TEST_F(PatternIndex, GivesASnapshotInTheOrderOfThePatternsAndThenOfTheNames) {
  for (const char* key : {"a/1", "a/2", "a/3", "b"}) bus_->put(key, "x");
  Subscriber subscriber = bus_->subscribe({"b", "a/3", "a/#"});
  std::vector<std::string> keys;
  for (const Update& update : drain(subscriber)) keys.emplace_back(update.key());
  EXPECT_THAT(keys, ElementsAre("b", "a/3", "a/1", "a/2"));
}

TEST_F(PatternIndex, ListsManyRulesInTheOrderInWhichTheyCame) {
  constexpr std::size_t kRules = 3000;
  for (std::size_t rule = 0; rule < kRules; ++rule) {
    bus_->configure(numbered(rule) + "/#", {.history = 2 + rule % 3});
  }
  const std::vector<Rule> rules = bus_->rules();
  ASSERT_THAT(rules, SizeIs(kRules));
  for (std::size_t rule = 0; rule < kRules; rule += 7) {
    ASSERT_EQ(rules[rule].pattern, numbered(rule) + "/#");
    for (int version = 0; version < 5; ++version) bus_->put(numbered(rule) + "/key", "x");
    ASSERT_THAT(bus_->history(numbered(rule) + "/key"), SizeIs(2 + rule % 3));
  }
}

TEST(Routes, OfRemovedStreamsLeaveNothingBehind) {
  StoredBus bus(kNoHousekeeping);
  const auto add_and_remove = [&](std::size_t number) {
    bus->stream("passing", {.pattern = numbered(number) + "/#"});
    bus->remove_stream("passing");
  };
  add_and_remove(0);
  const std::size_t before = bus->stats().overhead_bytes;
  for (std::size_t number = 1; number < 10; ++number) add_and_remove(number);
  EXPECT_EQ(bus->stats().overhead_bytes, before);
}

}  // namespace
}  // namespace latchbus::test
