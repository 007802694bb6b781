// The format of docs/diff-format.md, and what becomes of bytes that break it.
#include <random>
#include <span>
#include <string>

#include "support/scratch_bus.hpp"

#include "diff/bytes.hpp"

namespace latchbus::test {
namespace {

using namespace std::string_literals;

std::string string_of(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

std::string stored_hash(const std::string& bytes) {
  const Hash hash = hash_of(bytes_of(bytes));
  std::string stored;
  for (int shift = 0; shift < 64; shift += 8) stored += static_cast<char>(hash >> shift);
  return stored;
}

std::string sealed(const std::string& body) { return body + stored_hash(body); }

/// A diff from "mode=auto" to "mode=manual" with a right checksum, whatever else it says.
std::string with_sizes_and_edits(const std::string& rest) {
  return sealed("LBD\x01" + stored_hash("mode=auto") + stored_hash("mode=manual") + rest);
}

std::function<void()> reading(const std::string& encoded) {
  return [encoded] { Diff::from_bytes(bytes_of(encoded)); };
}

struct Example {
  std::string base = patterned(600, 1);
  std::string target = "new" + base.substr(0, 200) + base.substr(230, 300) + "ending";
  std::string encoded = string_of(Diff::between(bytes_of(base), bytes_of(target)).bytes());
};

TEST(DiffEncoding, IsAsDocumented) {
  const Diff written = Diff::between(bytes_of("mode=auto"), bytes_of("mode=auto!"));
  EXPECT_EQ(string_of(written.bytes()), sealed("LBD\x01" + stored_hash("mode=auto") +
                                               stored_hash("mode=auto!") + "\x09\x0a\x09\0\x01!"s));

  const Diff read = Diff::from_bytes(bytes_of(with_sizes_and_edits("\x09\x0b\x05\x04\x06manual")));
  EXPECT_EQ(string_of(read.apply(bytes_of("mode=auto"))), "mode=manual");
  EXPECT_EQ(read.base_hash(), hash_of(bytes_of("mode=auto")));
  EXPECT_EQ(read.target_hash(), hash_of(bytes_of("mode=manual")));
}

TEST(DiffEncoding, RefusesTheWrongBase) {
  const Diff diff = Diff::between(bytes_of("mode=auto"), bytes_of("mode=manual"));
  for (const std::string wrong : {"", "mode=autO", "mode=manual"}) {
    EXPECT_THAT(thrown_by([&] { return diff.apply(bytes_of(wrong)); }),
                Fails(Errc::conflict, {"made from 9 bytes"}));
  }
}

TEST(DiffEncoding, RejectsEveryTruncationAndAnyExtraByte) {
  const Example example;
  for (std::size_t size = 0; size < example.encoded.size(); ++size) {
    EXPECT_THAT(thrown_by(reading(example.encoded.substr(0, size))),
                Fails(Errc::invalid_argument, {"at byte"}));
  }
  EXPECT_THAT(thrown_by(reading(example.encoded + '\0')),
              Fails(Errc::invalid_argument, {"at byte"}));
}

TEST(DiffEncoding, RejectsEveryChangeOfEveryByte) {
  const Example example;
  for (std::size_t offset = 0; offset < example.encoded.size(); ++offset) {
    for (int flipped = 1; flipped < 256; ++flipped) {
      std::string damaged = example.encoded;
      damaged[offset] = static_cast<char>(damaged[offset] ^ flipped);
      ASSERT_THAT(thrown_by(reading(damaged)), Fails(Errc::invalid_argument, {"at byte"}))
          << offset;
    }
  }
}

TEST(DiffEncoding, NamesTheFaultAndItsOffset) {
  const auto expect_fault = [](const std::string& encoded, const std::string& words) {
    EXPECT_THAT(thrown_by(reading(encoded)), Fails(Errc::invalid_argument, {words}));
  };
  expect_fault("LBX", "byte 2: a diff starts with");
  expect_fault("LBD\x02", "byte 3: its format is version 2");
  expect_fault("LBD\x01xy", "byte 6: it is cut short in the base's hash");
  expect_fault(with_sizes_and_edits(std::string(10, '\xff')), "byte 20: the base's size is longer");
  expect_fault(with_sizes_and_edits("\x09\x0b\x0a\x01\x01x"), "byte 22: the count to keep is 10");
  expect_fault(with_sizes_and_edits("\x09\x0b\x05\x05\x01x"), "byte 23: the count to remove is 5");
  expect_fault(with_sizes_and_edits("\x09\x0b\x05\0\0"s), "byte 22: the edit changes nothing");
}

TEST(DiffEncoding, RejectsAHugeTargetThatItsEditsDoNotSupply) {
  const std::string huge = std::string(8, '\xff') + '\x7f';
  EXPECT_THAT(thrown_by(reading(with_sizes_and_edits("\x09" + huge))),
              Fails(Errc::invalid_argument, {"byte 30: the edits end"}));
  EXPECT_THAT(thrown_by(reading(with_sizes_and_edits("\x09" + huge + "\0\x09"s + huge))),
              Fails(Errc::invalid_argument, {"cut short in the inserted bytes"}));

  const Diff consistent = Diff::from_bytes(bytes_of(with_sizes_and_edits(huge + huge)));
  EXPECT_THAT(thrown_by([&] { return consistent.apply(bytes_of("mode=auto")); }),
              Fails(Errc::conflict));
}

TEST(DiffEncoding, DamageUnderARightChecksumNeverGivesAWrongTarget) {
  const Example example;
  std::mt19937_64 random(test_seed());
  for (int round = 0; round < 20'000; ++round) {
    std::string body = example.encoded.substr(0, example.encoded.size() - sizeof(Hash));
    const std::size_t offset = random() % body.size();
    const std::size_t removed = random() % 3;
    body.replace(offset, removed, patterned(random() % 3, round));
    try {
      const Diff diff = Diff::from_bytes(bytes_of(sealed(body)));
      ASSERT_EQ(string_of(diff.apply(bytes_of(example.base))), example.target);
    } catch (const Error& error) {
      ASSERT_THAT(error.code(), testing::AnyOf(Errc::invalid_argument, Errc::conflict));
    }
  }
}

}  // namespace
}  // namespace latchbus::test
