// Random filters against the oracle, and random damage to their text.
#include <array>
#include <string>
#include <string_view>

#include "filter/oracle.hpp"
#include "support/scratch_bus.hpp"

namespace latchbus::test {
namespace {

constexpr std::size_t kAttributes = 8;

TEST(FilterFuzz, RandomFiltersMeanWhatTheOracleSays) {
  Oracle oracle(test_seed(), kAttributes);
  std::vector<Data> data(40);
  std::vector<Event> events(data.size());
  std::size_t held = 0;
  const std::size_t rounds = amount(3000, 500'000);
  for (std::size_t round = 0; round < rounds; ++round) {
    for (std::size_t at = 0; round % 100 == 0 && at < data.size(); ++at) {
      fill(events[at], data[at] = oracle.event());
    }
    const Question question = oracle.any_filter();
    const Filter filter(question.text);
    for (std::size_t at = 0; at < data.size(); ++at) {
      const bool expected = question.answer(data[at]);
      ASSERT_EQ(filter.matches(events[at]), expected)
          << question.text << " on " << testing::PrintToString(data[at]);
      held += expected ? 1 : 0;
    }
  }
  EXPECT_GT(held, rounds * data.size() / 5);
}

void damage(std::string& text, Oracle& oracle) {
  constexpr auto kPieces = std::to_array<std::string_view>({"(",         ")",
                                                            " and ",     " or ",
                                                            "not ",      " in (",
                                                            ",",         "'",
                                                            "\"",        "`",
                                                            "\\",        "\\x",
                                                            "[",         "[0]",
                                                            ".",         "-",
                                                            "e",         "e-",
                                                            "0x",        "99999999999",
                                                            "<=",        "!",
                                                            "inf",       "nan",
                                                            " between ", " starts_with ",
                                                            "exists ",   "true",
                                                            "\xC3"});
  const std::size_t at = oracle.below(text.size() + 1);
  switch (oracle.below(5)) {
    case 0:
      text.erase(at, oracle.below(6));
      break;
    case 1:
      text.insert(at, 1, static_cast<char>(oracle.below(256)));
      break;
    case 2:
      text.resize(at);
      break;
    case 3:
      text.insert(at, text.substr(oracle.below(text.size() + 1), oracle.below(40)));
      break;
    default:
      text.insert(at, kPieces.at(oracle.below(kPieces.size())));
  }
}

TEST(FilterFuzz, DamagedTextIsRefusedAtAColumnOrElseWorks) {
  Oracle oracle(test_seed(), kAttributes);
  Event event;
  std::size_t accepted = 0;
  const std::size_t rounds = amount(15'000, 5'000'000);
  for (std::size_t round = 0; round < rounds; ++round) {
    std::string text = oracle.any_filter(2).text;
    for (std::size_t blows = 1 + oracle.below(3); blows > 0; --blows) damage(text, oracle);
    // With nothing after it, so that ASan sees a read past the end.
    const std::vector<char> exact(text.begin(), text.end());
    try {
      const Filter filter({exact.data(), exact.size()});
      fill(event, oracle.event());
      FilterIndex index;
      index.add(filter);
      const bool holds = filter.matches(event);
      ASSERT_EQ(index.match(event).size(), holds ? 1 : 0) << text;
      ASSERT_NE(Filter(text.insert(0, "not (") + ")").matches(event), holds) << text;
      ++accepted;
    } catch (const Error& error) {
      const std::string message = error.what();
      const std::size_t column = message.rfind(", at column ");
      ASSERT_EQ(error.code(), Errc::invalid_argument) << text;
      ASSERT_NE(column, std::string::npos) << message;
      ASSERT_LE(std::stoul(message.substr(column + 12)), text.size() + 1) << message;
    }
  }
  EXPECT_GT(accepted, rounds / 20);
  EXPECT_LT(accepted, rounds / 2);
}

}  // namespace
}  // namespace latchbus::test
