// Input past a stated limit is refused in little memory, and large input below it needs little.
#include "cli/program.hpp"

namespace latchbus::test {
namespace {

class Limits : public CommandLine {
 protected:
  /// Runs a script in which `latchbus` is the program, with so much memory for its data.
  [[nodiscard]] Outcome run_within(std::size_t mebibytes, const std::string& script) const {
    const std::string prelude =
        "latchbus() { (ulimit -d " + std::to_string(mebibytes << 10) +
        R"(; exec "$0" "$@"); }; endless() { tr '\0' "$1" </dev/zero 2>&-; };)";
    return run_other({"sh", "-c", prelude + script, LATCHBUS_PROGRAM});
  }
};

TEST_F(Limits, AValueOverTheLimitIsRefusedFromAFileOrAPipe) {
  const std::string path = write_file("sparse", "");
  std::filesystem::resize_file(path, std::uintmax_t{5} << 30);
  for (const std::string& source : {path, "- <" + path, std::string("/dev/zero")}) {
    EXPECT_THAT(run_within(64, "latchbus put k --file " + source),
                Exits(2, "is over the limit of 1 GiB"));
  }
}

TEST_F(Limits, AnEndlessLineIsRefusedAtTheLimit) {
  EXPECT_THAT(run_within(64, "endless a | latchbus changed"),
              Exits(2, "line 1: the line is over the limit of 1 MiB"));
  EXPECT_THAT(run_within(160, "endless a | latchbus import -"),
              Exits(2, "line 1: the line is over the limit of 16 MiB"));
  EXPECT_THAT(run_within(160, R"({ printf '[{"a":"'; endless a; } | latchbus import - --key k)"),
              Exits(2, "the record is over the limit of 16 MiB"));
  EXPECT_THAT(run_within(64, "latchbus import /dev/zero"), Exits(2, "it has a NUL byte"));
  const std::string cursor = write_file("cursor", std::string(2 << 20, 'a'));
  std::filesystem::resize_file(cursor, std::uintmax_t{5} << 30);
  EXPECT_THAT(run_within(64, "latchbus changes --cursor-file " + cursor),
              Exits(2, "line 1: the line is over the limit of 1 MiB"));
}

TEST_F(Limits, ARowOfTooManyCellsIsRefused) {
  EXPECT_THAT(run({"import", write_file("wide", "key,v\na" + std::string(1'000'000, ','))}),
              Exits(2, "line 2: the row is over the limit of 1000000 cells"));
}

TEST_F(Limits, LargeJsonIsImportedAndComparedWithinTenTimesItsSize) {
  constexpr std::size_t kMebibytes = 2;
  std::string numbers;
  while (numbers.size() < kMebibytes << 20) numbers += "0,";
  const auto record = [&](char last) { return R"({"a":[)" + numbers + last + "]}"; };
  bus->configure("k", {.history = 2});
  EXPECT_THAT(
      run_within(10 * kMebibytes, "latchbus import --key k " + write_file("one", record('1'))),
      Prints("1\n"));
  const std::string line = R"({"key":"k","value":)" + record('2') + '}';
  EXPECT_THAT(run_within(10 * kMebibytes, "latchbus import " + write_file("two", line)),
              Prints("1\n"));
  EXPECT_THAT(run_within(10 * kMebibytes, "latchbus diff k 1 2"),
              Prints("a[" + std::to_string(numbers.size() / 2) + "]: 1 -> 2\n"));
}

TEST_F(Limits, AnArrayOnOneLineIsNeverHeldWhole) {
  const std::string element = R"({"v":")" + std::string(1000, 'x') + "\"},";
  EXPECT_THAT(run_within(16, "{ printf [; yes '" + element + R"(' | head -n 20000 | tr -d '\n'; )" +
                                 "echo '{}]'; } | latchbus import - --key k --dry-run"),
              Prints("20001\n"));
}

}  // namespace
}  // namespace latchbus::test
