// The index against testing each filter in turn: on every vector path, through changes and
// rebuilds.
#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <numeric>
#include <string>
#include <thread>

#include "filter/oracle.hpp"
#include "support/child.hpp"
#include "support/scratch_bus.hpp"

namespace latchbus::test {
namespace {

using testing::ElementsAre;
using Ids = std::vector<FilterId>;

constexpr FilterIndexOptions kByHand = {.adaptive = false};

/// A sanitizer's allocator stays locked in a child that was forked while another thread was in it.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr bool kAllocatorSurvivesFork = false;
#else
constexpr bool kAllocatorSurvivesFork = true;
#endif

Ids sorted(std::span<const FilterId> ids) {
  Ids copy(ids.begin(), ids.end());
  std::ranges::sort(copy);
  return copy;
}

std::string between(std::size_t attribute, std::size_t low, std::size_t high) {
  return attribute_name(attribute) + " between " + std::to_string(low) + " and " +
         std::to_string(high);
}

/// Filter `i` holds for `a0` from `i` to `i + 2`.
void add_ladder(FilterIndex& index, std::size_t count) {
  for (std::size_t step = 0; step < count; ++step) index.add(between(0, step, step + 2));
}

bool is_settled(const FilterIndex& index) {
  const FilterIndexStats stats = index.stats();
  return stats.trees != 0 && !stats.rebuilding;
}

/// The `/proc` directories of this process's threads that rebuild indexes.
std::vector<std::filesystem::path> workers() {
  std::vector<std::filesystem::path> found;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string name;
    std::ifstream(task.path() / "comm") >> name;
    if (name == "latchbus-filter") found.push_back(task.path());
  }
  return found;
}

/// An index, and beside it the same filters to test in turn.
class Mirrored {
 public:
  Mirrored(std::size_t attributes, const FilterIndexOptions& options)
      : oracle(test_seed(), attributes), index(options) {}

  void add(const Question& question) {
    ASSERT_TRUE(questions_.emplace(index.add(question.text), question).second);
  }

  void add_mixed(std::size_t count) {
    while (count-- > 0) {
      add(oracle.below(4) == 0 ? oracle.any_filter() : oracle.conjunction(1 + oracle.below(4)));
    }
  }

  void remove_some(std::size_t count) {
    for (; count > 0 && !questions_.empty(); --count) {
      const auto chosen = questions_.lower_bound(
          static_cast<FilterId>(oracle.below(questions_.rbegin()->first + 1)));
      ASSERT_TRUE(index.remove(chosen->first));
      questions_.erase(chosen);
    }
  }

  /// Returns how many filters match.
  std::size_t check(const Data& data) {
    Ids expected;
    for (const auto& [id, question] : questions_) {
      if (question.answer(data)) expected.push_back(id);
    }
    fill(event_, data);
    const Ids found = sorted(index.match(event_));
    Ids wrong;
    std::ranges::set_symmetric_difference(found, expected, std::back_inserter(wrong));
    if (!wrong.empty()) {
      ADD_FAILURE() << "wrong about filter " << wrong[0] << ", " << questions_[wrong[0]].text
                    << ", on " << testing::PrintToString(data);
    }
    return expected.size();
  }

  void check_some(std::size_t events) {
    while (events-- > 0 && !testing::Test::HasFailure()) {
      check(oracle.event(events % 4 == 0 ? 0.3 : 0.9));
    }
  }

  Oracle oracle;
  FilterIndex index;

 private:
  std::map<FilterId, Question> questions_;
  Event event_;
};

class FilterPath : public testing::TestWithParam<std::string_view> {
 protected:
  void SetUp() override {
    setenv("LATCHBUS_SIMD", std::string(GetParam()).c_str(), 1);
    if (FilterIndex().stats().simd != GetParam()) GTEST_SKIP() << "this processor lacks it";
  }
  void TearDown() override { unsetenv("LATCHBUS_SIMD"); }
};

INSTANTIATE_TEST_SUITE_P(Each, FilterPath, testing::Values("portable", "avx2", "avx512"),
                         [](const auto& each) { return std::string(each.param); });

TEST_P(FilterPath, MatchesAreExactInFreshTrainedAndChangedForests) {
  // Each count of attributes takes another way of looking their bytes up.
  for (const std::size_t attributes : {3, 8, 40, 300}) {
    SCOPED_TRACE(attributes);
    Mirrored mirrored(attributes, kByHand);
    const std::size_t filters = amount(1200, 30'000);
    for (int round = 0; round < 2; ++round) {
      mirrored.add_mixed(filters);
      mirrored.check_some(amount(20, 300));
      mirrored.index.rebuild();
      mirrored.check_some(amount(40, 300));
      mirrored.remove_some(filters / 2);
    }
    mirrored.check_some(20);
    EXPECT_GT(mirrored.index.stats().trees, attributes);
    mirrored.remove_some(filters);
    EXPECT_EQ(mirrored.check(mirrored.oracle.event()), 0);
  }
}

TEST_P(FilterPath, MatchesAreExactWhileFiltersChangeAndRebuildsRun) {
  Mirrored mirrored(8, {});
  mirrored.add_mixed(600);
  const std::size_t rebuilds = amount(5, 500);
  while (mirrored.index.stats().rebuilds < rebuilds && !HasFailure()) {
    mirrored.add_mixed(8);
    mirrored.remove_some(8);
    mirrored.check_some(1);
  }
  EXPECT_EQ(mirrored.index.size(), 600);
}

TEST_P(FilterPath, EveryTermOfALongFilterCounts) {
  constexpr std::size_t kTerms = 20;
  constexpr std::size_t kFilters = 200;
  FilterIndex index(kByHand);
  for (std::size_t filter = 0; filter < kFilters; ++filter) {
    std::string text = "true";
    for (std::size_t term = 0; term < kTerms; ++term) {
      text.append(" and ").append(between(term, filter, 2 * kFilters + filter));
    }
    index.add(text);
  }
  index.rebuild();
  Event event;
  for (std::size_t low = 0; low < kTerms; ++low) {
    for (std::size_t term = 0; term < kTerms; ++term) {
      event.set(attribute_name(term), term == low ? 2 : kFilters + 100);
    }
    EXPECT_THAT(sorted(index.match(event)), ElementsAre(0, 1, 2));
  }
}

TEST(FilterIndex, IdsRiseAndAreNotReused) {
  FilterIndex index;
  EXPECT_FALSE(index.remove(0));
  EXPECT_EQ(index.add("x > 1"), 0);
  EXPECT_EQ(index.add("x > 1"), 1);
  EXPECT_THAT(thrown_by([&] { index.add("x >"); }), Fails(Errc::invalid_argument));
  for (FilterId last = 1; last < 1000;) {
    EXPECT_TRUE(index.remove(last));
    const FilterId id = index.add("x > 1 or y");
    ASSERT_GT(id, last);
    EXPECT_FALSE(index.remove(std::exchange(last, id)));
    EXPECT_THAT(sorted(index.match(Event().set("x", 2).set("y", true))), ElementsAre(0, id));
  }
}

TEST(FilterIndex, ASmallOneStaysTinyAndStartsNoThread) {
  FilterIndex index;
  add_ladder(index, 5);
  Event event;
  for (int round = 0; round < 20'000; ++round) {
    index.remove(index.add("a0 == 1"));
    ASSERT_EQ(index.match(event.set("a0", 3)).size(), 3);
  }
  index.rebuild();
  EXPECT_LT(index.stats().bytes, 2 * kKiB);
  EXPECT_THAT(workers(), testing::IsEmpty());
}

TEST(FilterIndex, OneEventServesSeveralIndexes) {
  FilterIndex first;
  FilterIndex second;
  first.add("x == 1 and y == 2");
  second.add("not exists z and y == 2");
  second.add("x == 2");
  Event event;
  event.set("y", 2).set("x", 1);
  for (int round = 0; round < 2; ++round) {
    EXPECT_THAT(sorted(first.match(event)), ElementsAre(0));
    EXPECT_THAT(sorted(second.match(event)), ElementsAre(0));
    std::swap(first, second);
  }
}

TEST(FilterIndex, LateFiltersMayBeVeryWideOrUseNewNames) {
  FilterIndex index(kByHand);
  add_ladder(index, 10'000);
  index.rebuild();
  const FilterId wide = index.add("a0 >= 0");
  const FilterId novel = index.add("novel and a0 == 7");
  Event event;
  EXPECT_THAT(sorted(index.match(event.set("a0", 7))), ElementsAre(5, 6, 7, wide));
  EXPECT_THAT(sorted(index.match(event.set("novel", true))), ElementsAre(5, 6, 7, wide, novel));
  index.remove(wide);
  EXPECT_THAT(sorted(index.match(event)), ElementsAre(5, 6, 7, novel));
}

TEST(FilterIndex, NamesThatFallOutOfUseMakeRoomForOthers) {
  FilterIndex index(kByHand);
  add_ladder(index, 200);
  Event event;
  for (std::size_t name = 1; name < 1000; ++name) {
    const FilterId id = index.add(between(name, 1, 1));
    if (name % 300 == 0) index.rebuild();
    ASSERT_THAT(sorted(index.match(event.set(attribute_name(name), 1))), ElementsAre(id));
    index.remove(id);
  }
  EXPECT_LT(index.stats().trees, 100);
}

TEST(FilterIndex, TooManyNamesAreRefusedAndNothingIsLost) {
  FilterIndex index(kByHand);
  std::string text;
  for (std::size_t name = 0; name < kMaxIndexAttributes; ++name) {
    text.append(text.empty() ? "" : " and ").append(attribute_name(name));
    if (name % 255 == 254) index.add(std::exchange(text, ""));
  }
  EXPECT_THAT(thrown_by([&] { index.add("extra"); }), Fails(Errc::limit, {"'extra'", "65535"}));
  EXPECT_EQ(index.size(), kMaxIndexAttributes / 255);
  index.remove(0);
  const FilterId id = index.add("extra");
  EXPECT_THAT(sorted(index.match(Event().set("extra", true))), ElementsAre(id));
}

TEST(FilterIndex, ItRebuildsUnaskedWhenEventsDriftAndOtherwiseNot) {
  FilterIndex index;
  add_ladder(index, 2000);
  ASSERT_TRUE(eventually([&] { return is_settled(index); }));
  Oracle oracle(test_seed(), 1);
  Event event;
  const auto match_near = [&](FilterId start) {
    for (int each = 0; each < 500; ++each) {
      const auto value = static_cast<FilterId>(start + oracle.below(100));
      EXPECT_EQ(sorted(index.match(event.set("a0", value))), Ids({value - 2, value - 1, value}));
    }
  };
  for (const FilterId start : {100, 1500}) {
    const std::uint64_t before = index.stats().rebuilds;
    ASSERT_TRUE(eventually([&] {
      match_near(start);
      return index.stats().rebuilds > before && is_settled(index);
    }));
    // A slow machine can only make this easier to pass.
    const auto end = Clock::now() + std::chrono::milliseconds(200);
    while (Clock::now() < end) match_near(start);
    EXPECT_LE(index.stats().rebuilds, before + 2);
  }
}

TEST(FilterIndex, EventsSoWideThatASampleHoldsFewDoNotKeepItRebuilding) {
  constexpr std::size_t kWidth = 200;
  FilterIndex index;
  Event event;
  for (std::size_t name = 0; name < kWidth; ++name) {
    index.add(between(name, name % 2, 1));
    event.set(attribute_name(name), 0);
  }
  ASSERT_TRUE(eventually([&] { return is_settled(index); }));
  const std::uint64_t before = index.stats().rebuilds;
  // A slow machine can only make this easier to pass.
  for (const auto end = Clock::now() + std::chrono::milliseconds(500); Clock::now() < end;) {
    ASSERT_EQ(index.match(event).size(), kWidth / 2);
  }
  EXPECT_LE(index.stats().rebuilds, before + 2);
}

TEST(FilterIndex, FiltersThatComeAndGoLeaveNoEmptyBlocksBehind) {
  constexpr FilterId kLive = 300;
  FilterIndex index(kByHand);
  const Filter filter("a0 > 5");
  for (FilterId count = 0; count < kLive; ++count) index.add(filter);
  index.rebuild();
  FilterId oldest = 0;
  const auto replace = [&](std::size_t count) {
    while (count-- > 0) {
      ASSERT_TRUE(index.remove(oldest++));
      index.add(filter);
    }
  };
  replace(10 * kLive);
  const std::size_t settled = index.stats().bytes;
  replace(100 * kLive);
  EXPECT_LE(index.stats().bytes, settled + 4096);
  Ids live(kLive);
  std::iota(live.begin(), live.end(), oldest);
  EXPECT_EQ(sorted(index.match(Event().set("a0", 6))), live);
}

TEST(FilterIndex, ThreadsMayMatchAndChangeAtOnce) {
  static constexpr FilterId kSteady = 500;
  FilterIndex index;
  add_ladder(index, kSteady);
  const auto goes_on = [&] { return index.stats().rebuilds < amount(6, 600) && !HasFailure(); };
  const auto match = [&] {
    Event event;
    for (FilterId value = 2; goes_on(); value = 2 + ((value + 37) % (kSteady - 2))) {
      Ids found = sorted(index.match(event.set("a0", value)));
      EXPECT_EQ(std::ranges::adjacent_find(found), found.end());
      std::erase_if(found, [](FilterId id) { return id >= kSteady; });
      EXPECT_THAT(found, ElementsAre(value - 2, value - 1, value));
    }
  };
  const auto change = [&](std::size_t attribute) {
    Event event;
    for (std::size_t value = 0; goes_on(); value = (value + 41) % kSteady) {
      const FilterId id =
          index.add(between(0, value, value + 9) + " or " + attribute_name(attribute + value));
      EXPECT_THAT(sorted(index.match(event.set("a0", value))), testing::Contains(id));
      EXPECT_TRUE(index.remove(id));
      EXPECT_THAT(sorted(index.match(event)), testing::Not(testing::Contains(id)));
    }
  };
  const std::array threads = {std::jthread(match), std::jthread(match), std::jthread(change, 1)};
  change(1000);
}

TEST(FilterIndex, ItsThreadBlocksSignalsAndEndsWithIt) {
  std::optional<FilterIndex> index(std::in_place);
  add_ladder(*index, 128);
  ASSERT_TRUE(eventually([&] { return is_settled(*index); }));
  ASSERT_EQ(workers().size(), 1);
  std::ifstream status(workers().front() / "status");
  std::string word;
  while (status >> word && word != "SigBlk:") continue;
  std::uint64_t blocked = 0;
  status >> std::hex >> blocked;
  for (const int signal : {SIGINT, SIGTERM, SIGUSR1, SIGALRM}) {
    EXPECT_EQ(blocked >> (signal - 1) & 1, 1) << signal;
  }
  index.reset();
  EXPECT_TRUE(eventually([] { return workers().empty(); }));
}

TEST(FilterIndex, AForkedChildMayUseAndDestroyItEvenInMidRebuild) {
  std::optional<FilterIndex> index(std::in_place);
  for (int round = 0; round < 6; ++round) {
    add_ladder(*index, 1000);
    if (!kAllocatorSurvivesFork) {
      ASSERT_TRUE(eventually([&] { return is_settled(*index); }));
    }
    Child child([&](const Channel& /*parent*/) {
      // qemu-user cannot start a thread here either.
      if (kThreadsAfterFork && LATCHBUS_EMULATED == 0 && round % 2 == 0) {
        add_ladder(*index, 1000);
        EXPECT_TRUE(eventually([&] { return is_settled(*index); }));
        EXPECT_EQ(index->match(Event().set("a0", 500)).size(), 3 * (round + 2));
      }
      index.reset();
    });
    EXPECT_EQ(child.wait(), 0);
  }
}

}  // namespace
}  // namespace latchbus::test
