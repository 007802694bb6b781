// Writing MCAP and reading it back. tests/recording does the same against Foxglove's packages.
#include <algorithm>
#include <random>
#include <system_error>

#include "mcap/files.hpp"

namespace latchbus::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using Mcap = McapFiles;

Lines last_before(const mcap::Files& files, mcap::Time time) {
  Lines lines;
  const auto group_of = [](const mcap::Channel& channel) {
    return std::hash<std::string>()(channel.topic);
  };
  mcap::for_each_last_before(files, time, group_of,
                             [&](const mcap::Found& found) { lines.push_back(line_of(found)); });
  return lines;
}

TEST_F(Mcap, WhatIsWrittenComesBackInEachCompression) {
  using enum mcap::Compression;
  Lines lines = sample(300);
  lines.push_back({"large", 301, patterned(300 * kKiB, 1)});
  for (const mcap::Compression compression : {zstd, lz4, none}) {
    const mcap::Reader file(write(
        lines, {.header = {"profile", "library"}, .compression = compression, .chunk_bytes = 999}));
    EXPECT_EQ(lines_in({&file}), lines);
    const mcap::Contents& contents = file.contents();
    EXPECT_TRUE(contents.is_indexed && !contents.unfinished_at && !contents.damage);
    EXPECT_THAT(contents.compressions, ElementsAre(name_of(compression)));
    EXPECT_EQ(contents.header.profile, "profile");
    EXPECT_EQ(contents.metadata.at(0).entries.at("made by"), "a test");
    EXPECT_EQ(contents.statistics.messages, 301U);
    EXPECT_EQ(contents.statistics.messages_by_channel.at(1), 100U);
    EXPECT_EQ(contents.statistics.start_time, 1U);
    EXPECT_EQ(contents.statistics.end_time, 301U);
    EXPECT_EQ(contents.channels.at(1).metadata.at("a"), "b");
    EXPECT_EQ(file.schema_of(contents.channels.at(1))->data, "definition");
  }
}

TEST_F(Mcap, AFileWithNoMessagesIsWhole) {
  const mcap::Reader file(write({}));
  EXPECT_FALSE(file.contents().damage || file.contents().unfinished_at);
  EXPECT_EQ(lines_in({&file}), Lines());
}

TEST_F(Mcap, AFileIsOverwrittenOnlyIfThatIsAskedFor) {
  const std::string path = write(sample(3));
  const std::string before = bytes_in(path);
  EXPECT_THROW(mcap::Writer(path, {}), std::system_error);
  EXPECT_EQ(bytes_in(path), before);
  mcap::Writer(path, {.if_exists = mcap::IfExists::overwrite}).finish();
  EXPECT_EQ(mcap::Reader(path).contents().statistics.messages, 0U);
}

TEST_F(Mcap, AnIndexThatOutgrowsMemoryIsWrittenWhole) {
  const Lines lines = sample(4000);  // Over 256 KiB of chunk indexes.
  const mcap::Reader file(write(lines, {.compression = mcap::Compression::none, .chunk_bytes = 1}));
  EXPECT_TRUE(file.contents().is_indexed);
  EXPECT_EQ(file.contents().spans.size(), lines.size());
  EXPECT_EQ(lines_in({&file}), lines);
}

TEST_F(Mcap, MessagesComeInOrderOfTimeHoweverChunksAndFilesOverlap) {
  std::mt19937_64 random(test_seed());
  Lines first = sample(300);
  Lines second = sample(100);
  for (Lines* lines : {&first, &second}) {
    for (Line& line : *lines) line.time = 1 + random() % 50;
  }
  const mcap::Reader one(write(first));
  const mcap::Reader other(write(second));
  Lines all = first;
  all.insert(all.end(), second.begin(), second.end());
  std::ranges::stable_sort(all, {}, &Line::time);
  EXPECT_EQ(lines_in({&one, &other}), all);

  Lines with_little_memory;
  mcap::Cursor cursor({&one, &other}, {}, 1000);
  while (const auto found = cursor.next()) with_little_memory.push_back(line_of(*found));
  EXPECT_EQ(with_little_memory, all);

  for (const mcap::Time time : {1, 2, 25, 51}) {
    Lines expected;
    for (const Line& line : all) {
      if (line.time >= time) break;
      std::erase_if(expected, [&](const Line& earlier) { return earlier.topic == line.topic; });
      expected.push_back(line);
    }
    EXPECT_EQ(last_before({&one, &other}, time), expected) << time;
  }
}

TEST_F(Mcap, StartingInTheMiddleReadsOnlyTheChunksThatItNeeds) {
  Lines lines = sample(1000);
  lines.front().topic = "latched";
  const std::string path = write(lines);
  std::string bytes = bytes_in(path);
  const std::vector<mcap::Span> spans = mcap::Reader(path).contents().spans;
  for (const mcap::Span& span : std::span(spans).subspan(1)) {
    if (span.end_time < 490 || span.start_time > 600) {
      bytes.replace(span.offset, span.length, span.length, '\0');
    }
  }
  save(path, bytes);

  const mcap::Reader file(path);
  EXPECT_THAT(last_before({&file}, 500), ElementsAre(lines[0], lines[496], lines[497], lines[498]));
  EXPECT_EQ(lines_in({&file}, {500, 600}), Lines(lines.begin() + 499, lines.begin() + 600));
  const auto is_latched = [](const mcap::Channel& channel) { return channel.topic == "latched"; };
  EXPECT_THAT(lines_in({&file}, {.is_wanted = is_latched}), ElementsAre(lines[0]));
  EXPECT_THROW(lines_in({&file}), mcap::Damaged);
}

TEST(McapCosts, CompressionIsGivenUpOnlyIfItIsSlowerThanTheWritingThatItSaves) {
  mcap::Costs costs;
  costs.note_packing(1000, 400, 3ms);
  costs.note_writing(400, 1ms);
  EXPECT_TRUE(costs.is_packing_slower());
  costs.note_writing(400, 10ms);
  EXPECT_FALSE(costs.is_packing_slower());
}

}  // namespace
}  // namespace latchbus::test
