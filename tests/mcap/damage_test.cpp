// Files that are cut short, damaged or hostile.
#include <algorithm>
#include <array>
#include <cstring>
#include <random>

#include "mcap/files.hpp"
#include "support/torture.hpp"

namespace latchbus::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;
using McapDamage = McapFiles;

constexpr std::array kCompressions{mcap::Compression::zstd, mcap::Compression::lz4,
                                   mcap::Compression::none};

/// Does all that a player would.
Lines read_all(const std::string& path) {
  const mcap::Reader file(path);
  mcap::for_each_last_before(
      {&file}, 20, [](const mcap::Channel& channel) { return channel.id; },
      [](const mcap::Found& found) { line_of(found); });
  Lines lines = lines_in({&file});
  if (file.contents().damage) throw mcap::Damaged(*file.contents().damage);
  return lines;
}

void set_number(std::string& bytes, std::size_t offset, auto number) {
  std::memcpy(&bytes.at(offset + sizeof number - 1) - (sizeof number - 1), &number, sizeof number);
}

/// The same messages with no chunks and no summary, so that no CRC keeps damage from the parser.
std::string loose_file(const Lines& lines) {
  std::string out(mcap::kMagic);
  put_record(out, mcap::Header{"", "test"});
  put_record(out, mcap::Schema{1, "Name", "language", "definition"});
  put_record(out, mcap::Channel{1, 1, "topic", "encoding", {{"a", "b"}}});
  put_record(out, mcap::Metadata{"note", {{"a", "b"}}});
  for (const Line& line : lines) {
    put_record(out, mcap::Opcode::message, [&] {
      mcap::put(out, std::uint16_t{1}, std::uint32_t{0}, line.time, line.time);
      out += line.data;
    });
  }
  put_record(out, mcap::Opcode::footer, [&] { out.append(20, '\0'); });
  return out.append(mcap::kMagic);
}

TEST_F(McapDamage, AFileCutAnywhereGivesAllItsWholeChunks) {
  const Lines lines = sample(20);
  const std::string path = write(lines);
  const std::string bytes = bytes_in(path);
  const std::vector<mcap::Span> spans = mcap::Reader(path).contents().spans;
  for (std::size_t size = spans.front().offset; size < bytes.size(); size += 3) {
    save(path, bytes.substr(0, size));
    std::ptrdiff_t whole = 0;
    for (const mcap::Span& span : spans) {
      if (span.offset + span.length <= size) whole = static_cast<std::ptrdiff_t>(span.end_time);
    }
    ASSERT_EQ(read_all(path), Lines(lines.begin(), lines.begin() + whole)) << size;
    ASSERT_LE(mcap::Reader(path).contents().unfinished_at.value(), size);
  }
}

TEST_F(McapDamage, AChangedChunkIsAnErrorWithItsOffsetAfterTheMessagesBeforeIt) {
  for (const mcap::Compression compression : kCompressions) {
    const std::string path = write(sample(50), {.compression = compression, .chunk_bytes = 256});
    const mcap::Span span = mcap::Reader(path).contents().spans.at(3);
    std::string bytes = bytes_in(path);
    bytes[span.offset + span.length - 9] ^= 1;
    for (const std::size_t cut : {0, 1}) {  // With its index, and without.
      save(path, bytes.substr(0, bytes.size() - cut));
      EXPECT_THAT(
          [&] { read_all(path); },
          ThrowsMessage<mcap::Damaged>(HasSubstr("byte " + std::to_string(span.offset) + ":")));
      const mcap::Reader file(path);
      EXPECT_EQ(lines_in({&file}, {.to = span.start_time - 1}), sample(span.start_time - 1));
    }
  }
}

TEST_F(McapDamage, ADamagedSummaryIsReportedAndLosesNoMessage) {
  const std::string path = write(sample(50));
  std::string bytes = bytes_in(path);
  bytes[bytes.size() - 200] ^= 1;
  save(path, bytes);
  const mcap::Reader file(path);
  EXPECT_THAT(file.contents().damage.value().what(), HasSubstr("summary does not match its CRC"));
  EXPECT_EQ(lines_in({&file}), sample(50));
}

TEST_F(McapDamage, AChunkThatClaimsAHugeSizeIsRefusedBeforeItIsUnpacked) {
  for (const mcap::Compression compression : kCompressions) {
    const std::string path = write(sample(5), {.compression = compression});
    const std::uint64_t offset = mcap::Reader(path).contents().spans.at(0).offset;
    std::string bytes = bytes_in(path);
    for (const std::uint64_t claim : {std::uint64_t{1} << 30, std::uint64_t{1} << 40, ~0UL}) {
      set_number(bytes, offset + mcap::kRecordHeadBytes + 16, claim);
      save(path, bytes);
      // Only one that has been unpacked is said to have some other size.
      const char* const cause = claim > mcap::kMaxRecordBytes ? "over 2 GiB" : "bytes in only";
      EXPECT_THAT([&] { read_all(path); },
                  ThrowsMessage<mcap::Damaged>(AllOf(
                      HasSubstr("claims to hold " + std::to_string(claim)),
                      HasSubstr(compression == mcap::Compression::none ? "but has" : cause))));
    }
  }
}

TEST_F(McapDamage, WhatIsNotMcapIsRefusedByName) {
  const std::string path = directory.path() / "other";
  for (const auto& [bytes, words] :
       std::map<std::string, std::string>{{"", "is empty"},
                                          {"a,b\n1,2\n", "not an MCAP file"},
                                          {"SQLite format 3", "older bag"}}) {
    save(path, bytes);
    EXPECT_THAT([&] { read_all(path); }, ThrowsMessage<std::runtime_error>(HasSubstr(words)));
  }
}

TEST_F(McapDamage, NoChangeToAFileDoesMoreThanRaiseAnErrorWithAnOffset) {
  std::vector<std::string> seeds{loose_file(sample(30))};
  for (const mcap::Compression compression : kCompressions) {
    const std::string path = write(sample(30), {.compression = compression, .chunk_bytes = 400});
    std::string bytes = bytes_in(path);
    seeds.push_back(bytes);
    // And again with no CRCs.
    const mcap::Reader file(path);
    for (const mcap::Span& span : file.contents().spans) {
      set_number(bytes, span.offset + mcap::kRecordHeadBytes + 24, std::uint32_t{0});
    }
    set_number(bytes, bytes.size() - mcap::kMagic.size() - 4, std::uint32_t{0});
    seeds.push_back(bytes);
  }

  std::mt19937_64 random(test_seed());
  const std::string path = directory.path() / "fuzzed";
  const int rounds = is_torture() ? 500'000 : 2500;
  int refused = 0;
  for (int round = 0; round < rounds; ++round) {
    std::string bytes = seeds[random() % seeds.size()];
    for (std::uint64_t changes = 1 + random() % 3; changes != 0 && bytes.size() > 32; --changes) {
      const auto anywhere = [&] { return 8 + random() % (bytes.size() - 16); };
      const std::size_t at = anywhere();
      const std::array<std::uint64_t, 6> edges{0, 1, ~0UL, ~0UL - 8, 1UL << 31, anywhere()};
      switch (random() % 6) {
        case 0:
          set_number(bytes, at, edges[random() % edges.size()]);
          break;
        case 1:
          bytes.insert(at, bytes.substr(anywhere(), random() % 100));
          break;
        case 2:
          bytes.erase(at, random() % 2 == 0 ? random() % 20 : bytes.size());
          break;
        default:
          bytes[at] = static_cast<char>(random() % 2 == 0 ? random() : random() % 16);
      }
    }
    save(path, bytes);
    try {
      read_all(path);
    } catch (const mcap::Damaged& damage) {
      ASSERT_THAT(damage.what(), HasSubstr("is damaged at byte ")) << round;
      ++refused;
    }
  }
  EXPECT_GT(refused, rounds / 4);
  EXPECT_LT(refused, rounds);
}

}  // namespace
}  // namespace latchbus::test
