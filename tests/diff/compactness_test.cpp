// Diffs rebuild their target, and are about as small as the change, whatever the value holds.
#include <algorithm>
#include <array>
#include <random>
#include <span>
#include <string>
#include <string_view>

#include "support/scratch_bus.hpp"

#include "diff/bytes.hpp"

namespace latchbus::test {
namespace {

using Random = std::mt19937_64;

/// The header and the checksum of a diff between values of many MiB.
constexpr std::size_t kFixedBytes = 40;

/// The diff, once it has been sent as bytes and has rebuilt the target.
Diff checked_diff(const std::string& base, const std::string& target) {
  Diff diff = Diff::from_bytes(Diff::between(bytes_of(base), bytes_of(target)).bytes());
  EXPECT_TRUE(std::ranges::equal(diff.apply(bytes_of(base)), bytes_of(target)));
  return diff;
}

std::string repeated(const std::string& unit, std::size_t size) {
  std::string value;
  while (value.size() < size) value += unit;
  value.resize(size);
  return value;
}

std::string noise(std::size_t size, Random& random) { return patterned(size, random()); }

std::string prose(std::size_t size, Random& random) {
  constexpr std::array<std::string_view, 8> kWords{
      "the ", "arm ", "moves ", "slowly ", "to ", "its ", "{\"position\": 0}, ", "rest.\n"};
  std::string value;
  while (value.size() < size) value += kWords.at(random() % kWords.size());
  value.resize(size);
  return value;
}

template <std::size_t kBytesPerMark>
std::string marked_zeros(std::size_t size, Random& random) {
  std::string value(size, '\0');
  for (std::size_t mark = 0; mark < size / kBytesPerMark; ++mark) value[random() % size] = 1;
  return value;
}

std::string zeros(std::size_t size, Random& /*random*/) { return repeated({'\0'}, size); }

std::string short_period(std::size_t size, Random& /*random*/) { return repeated("abcabda", size); }

std::string equal_records(std::size_t size, Random& /*random*/) {
  return repeated("id" + std::string(998, '\0'), size);
}

struct Content {
  const char* name;
  std::string (*make)(std::size_t size, Random& random);

  friend std::ostream& operator<<(std::ostream& stream, const Content& content) {
    return stream << content.name;
  }
};

struct Edited {
  std::string value;
  std::size_t inserted = 0;
};

/// Overwrites, inserts, removes or replaces up to `max_length` bytes in each of `count` places.
Edited edit(const std::string& base, std::size_t count, std::size_t max_length, Random& random) {
  std::vector<std::size_t> places(count);
  for (std::size_t& place : places) place = random() % (base.size() + 1);
  std::ranges::sort(places);
  Edited edited;
  std::size_t offset = 0;
  for (const std::size_t place : places) {
    if (place < offset) continue;
    const std::size_t length = 1 + random() % max_length;
    const std::array<std::pair<std::size_t, std::size_t>, 4> choices{
        {{length, length}, {0, length}, {length, 0}, {length, 1 + random() % max_length}}};
    const auto [removed, inserted] = choices.at(random() % choices.size());
    edited.value.append(base, offset, place - offset);
    edited.value += random() % 4 == 0 ? zeros(inserted, random) : noise(inserted, random);
    edited.inserted += inserted;
    offset = std::min(base.size(), place + removed);
  }
  edited.value.append(base, offset);
  return edited;
}

class DiffOf : public testing::TestWithParam<Content> {
 protected:
  std::string make(std::size_t size) { return GetParam().make(size, random); }

  Random random{test_seed()};
};

TEST_P(DiffOf, AFewSmallEditsAnywhereInALargeValueGiveASmallDiff) {
  const std::string base = make(4 * kMiB);
  for (const std::size_t count : {1, 2, 3, 10, 100}) {
    const Edited target = edit(base, count, 8, random);
    EXPECT_LE(checked_diff(base, target.value).bytes().size(), kFixedBytes + 40 * count) << count;
  }
}

TEST_P(DiffOf, ThousandsOfEditsCostInProportion) {
  const std::string base = make(2 * kMiB);
  const Edited target = edit(base, 5000, 4, random);
  EXPECT_LE(checked_diff(base, target.value).bytes().size(), 5000 * 30);
}

TEST_P(DiffOf, LongEditsCostAboutWhatTheyInsert) {
  const std::string base = make(4 * kMiB);
  const Edited target = edit(base, 8, 20 * kKiB, random);
  EXPECT_LE(checked_diff(base, target.value).bytes().size(), 2 * target.inserted + 4 * kKiB);
}

TEST_P(DiffOf, KeepingOnlyAnEditedSliceGivesASmallDiff) {
  const std::string base = make(4 * kMiB);
  const Edited target = edit(base.substr(3 * kMiB, 64 * kKiB), 5, 4, random);
  EXPECT_LE(checked_diff(base, target.value).bytes().size(), kKiB);
}

TEST_P(DiffOf, UnrelatedValuesGiveADiffBarelyLargerThanTheTarget) {
  const std::string value = make(kMiB);
  for (const std::string& other : {make(kMiB + 1), noise(kMiB / 3, random), std::string()}) {
    EXPECT_LE(checked_diff(other, value).bytes().size(), value.size() + 80);
    EXPECT_LE(checked_diff(value, other).bytes().size(), other.size() + 80);
  }
}

TEST_P(DiffOf, EditsDescribeTheChangeOfAnySmallValue) {
  for (int round = 0; round < 2000; ++round) {
    const std::string base = make(random() % 400);
    const std::string target = edit(base, random() % 8, 1 + random() % 40, random).value;
    std::string rebuilt = base;
    for (const Diff::Edit& each : checked_diff(base, target).edits()) {
      ASSERT_EQ(base.size() - each.base_offset, rebuilt.size() - each.target_offset);
      rebuilt.replace(each.target_offset, each.removed, target, each.target_offset, each.inserted);
    }
    ASSERT_EQ(rebuilt, target) << "round " << round;
  }
}

INSTANTIATE_TEST_SUITE_P(
    Contents, DiffOf,
    testing::Values(Content{"Noise", noise}, Content{"Prose", prose}, Content{"Zeros", zeros},
                    Content{"DenseMarks", marked_zeros<4>}, Content{"Marks", marked_zeros<200>},
                    Content{"RareMarks", marked_zeros<20'000>},
                    Content{"ShortPeriod", short_period}, Content{"EqualRecords", equal_records}),
    testing::PrintToStringParamName());

TEST(Diff, AMarkThatMovesThroughZerosIsTwoOverwrites) {
  std::string base(4 * kMiB, '\0');
  std::string target = base;
  base[100] = 1;
  target[3 * kMiB] = 1;
  EXPECT_THAT(
      checked_diff(base, target).edits(),
      testing::ElementsAre(Diff::Edit{100, 1, 100, 1}, Diff::Edit{3 * kMiB, 1, 3 * kMiB, 1}));
}

TEST(Diff, EditsNameTheBytesThatChanged) {
  const std::string first = patterned(1000, 1);
  const std::string second = patterned(1000, 2);
  const std::string third = patterned(1000, 3);
  EXPECT_THAT(
      checked_diff(first + "old" + second + third + "!", first + second + "new" + third + "?")
          .edits(),
      testing::ElementsAre(Diff::Edit{1000, 3, 1000, 0}, Diff::Edit{2003, 0, 2000, 3},
                           Diff::Edit{3003, 1, 3003, 1}));
}

TEST(Diff, EqualValuesHaveNoEdits) {
  EXPECT_THAT(checked_diff("", "").edits(), testing::IsEmpty());
  EXPECT_THAT(checked_diff("same", "same").edits(), testing::IsEmpty());
}

}  // namespace
}  // namespace latchbus::test
