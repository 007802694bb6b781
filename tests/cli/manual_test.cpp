// The man page and the bash completion, against the commands and options that the program has.
#include <fstream>
#include <map>
#include <set>
#include <sstream>

#include "cli/program.hpp"
#include "common/text.hpp"

namespace latchbus::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using Names = std::set<std::string>;

constexpr const char* kManPage = LATCHBUS_CLI_SOURCES "/latchbus.1";
constexpr const char* kCompletion = LATCHBUS_CLI_SOURCES "/completion.sh";

/// Completes the last of the words, as bash would.
constexpr const char* kComplete = R"(
  source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); COMP_LINE=${LINE:-$*}
  _latchbus "$1"; for each in "${COMPREPLY[@]}"; do echo "$each"; done)";

Words split(const std::string& text, char separator) {
  Words words;
  std::istringstream stream(text);
  for (std::string word; std::getline(stream, word, separator);) words.push_back(word);
  return words;
}

std::string option_in(const std::string& line) {
  const std::size_t start = line.find("--");
  return line.substr(start, line.find(' ', start) - start);
}

struct Help {
  Names commands;
  Names options;
};

class Manual : public CommandLine {
 protected:
  /// By command, such as "", "put" and "stream create".
  void read_help(const Words& path, std::map<std::string, Help>& all) const {
    Help& help = all[tools::joined(path, " ")];
    Words words = path;
    words.emplace_back("--help");
    std::string section;
    for (const std::string& line : split(run(words).out, '\n')) {
      if (!line.starts_with(' ')) section = line;
      if (line.starts_with("  -")) help.options.insert(option_in(line));
      if (section != "Commands:" || !line.starts_with("  ") || line[2] == ' ') continue;
      words.back() = split(line.substr(2), ' ').front();
      help.commands.insert(words.back());
      read_help(words, all);
    }
  }

  [[nodiscard]] std::map<std::string, Help> grammar() const {
    std::map<std::string, Help> all;
    read_help({}, all);
    EXPECT_THAT(all["sub"].options, testing::Contains("--timeout"));
    return all;
  }

  [[nodiscard]] Names complete(const Words& typed, const std::string& line = "") const {
    Words words{"env", "LINE=" + line, "bash", "-c", kComplete, kCompletion, LATCHBUS_PROGRAM};
    words.insert(words.end(), typed.begin(), typed.end());
    const Outcome outcome = run_other(words);
    EXPECT_THAT(outcome, Prints(testing::_));
    const Words offers = split(outcome.out, '\n');
    return {offers.begin(), offers.end()};
  }
};

TEST_F(Manual, TheManPageHasEveryCommandAndOptionAndNoOthers) {
  std::map<std::string, Names> documented;
  std::ifstream page(kManPage);
  std::string command;
  std::string previous;
  for (std::string line; std::getline(page, line); previous = line) {
    if (line.starts_with(".SS ")) {
      command = line.substr(4, line.find(" \\f") - 4);
      documented[command];
    }
    std::erase(line, '\\');
    if (previous == ".TP" && line.find("--") != std::string::npos) {
      documented[command].insert(option_in(line));
    }
  }

  std::map<std::string, Names> actual;
  for (auto [name, help] : grammar()) {
    if (!name.empty() && !help.commands.empty()) continue;
    if (!name.empty()) {
      for (const std::string& common : documented[""]) help.options.erase(common);
    }
    actual[name] = help.options;
  }
  EXPECT_EQ(documented, actual);
}

TEST_F(Manual, TheManPageFormatsWithoutWarnings) {
  EXPECT_THAT(run_other({"groff", "-man", "-Tutf8", "-ww", "-z", kManPage}), Prints(""));
}

TEST_F(Manual, CompletionOffersEveryCommandAndOptionAndNoOthers) {
  for (const auto& [name, help] : grammar()) {
    Words words = split(name, ' ');
    words.emplace_back("--");
    EXPECT_EQ(complete(words), help.options) << name;
    words.back() = "";
    if (!help.commands.empty()) {
      EXPECT_EQ(complete(words), help.commands) << name;
    }
  }
}

TEST_F(Manual, CompletionOffersKeysALevelAtATimeAndNeverRunsThem) {
  for (const char* key :
       {"arm/pose", "arm/joint/1", "arm/joint/2", "a b $(exit)", "can:7", "e\x1b"}) {
    bus->put(key, "1");
  }
  EXPECT_THAT(complete({"get", ""}), ElementsAre(R"(a\ b\ \$\(exit\))", "arm/", "can:7"));
  EXPECT_THAT(complete({"sub", "#", "--count", "1", "arm/"}),
              ElementsAre("arm/joint/", "arm/pose"));
  EXPECT_THAT(complete({"get", "can", ":"}, LATCHBUS_PROGRAM " get can:"), ElementsAre("7"));
  EXPECT_THAT(complete({"get", "\"a"}), ElementsAre("arm/"));
  EXPECT_THAT(complete({"put", "arm/pose", ""}), IsEmpty());
  EXPECT_THAT(complete({"--bus", "typo", "get", ""}), IsEmpty());
  EXPECT_THAT(complete({"get", "--bus", ""}), ElementsAre("test"));
}

TEST_F(Manual, CompletionOffersChoicesAndFiles) {
  EXPECT_THAT(complete({"top", "--sort", ""}), ElementsAre("age", "key", "rate", "size"));
  EXPECT_THAT(complete({"top", "--sort", "=", "s"}, LATCHBUS_PROGRAM " top --sort=s"),
              ElementsAre("size"));
  const std::string file = write_file("prices.csv", "");
  EXPECT_THAT(complete({"import", "--dry-run", files.path() / "pr"}), ElementsAre(file));
}

}  // namespace
}  // namespace latchbus::test
