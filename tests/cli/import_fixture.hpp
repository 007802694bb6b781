// What the tests of import and export share.
#pragma once

#include <map>

#include "cli/program.hpp"

namespace latchbus::test {

struct Reading {
  char unit[4];
  double level;
  std::uint32_t undescribed;
};
LATCHBUS_DESCRIBE(Reading, unit, level);

struct Opaque {
  int number : 32;  // A bit-field, so that the struct has no description.
};

inline std::string replaced(std::string text, const std::string& from, const std::string& to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
  return text;
}

class Import : public CommandLine {
 protected:
  [[nodiscard]] Outcome import(const std::string& text,
                               Words words = {"--key", "t/{symbol}"}) const {
    words.insert(words.begin(), {"import", write_file("input", text)});
    return run(words);
  }

  [[nodiscard]] Outcome pipe(const std::string& text) const {
    return run_other({"sh", "-c", R"(cat | "$0" import - --key 't/{symbol}')", LATCHBUS_PROGRAM},
                     text);
  }

  /// Empties the bus.
  std::map<std::string, std::string> take_all() {
    std::map<std::string, std::string> all;
    for (const Value& value : bus->list()) all.emplace(value.key(), value.text());
    for (const auto& [key, text] : all) bus->erase(key);
    return all;
  }

  /// The JSON that a column of these cells becomes.
  Words column(const Words& cells, const std::string& delimiter = ";", Words words = {}) {
    std::string text = "symbol" + delimiter + "v\n";
    char symbol = 'a';
    for (const std::string& cell : cells)
      text.append(1, symbol++).append(delimiter).append(cell) += '\n';
    words.insert(words.end(), {"--key", "{symbol}"});
    const Outcome outcome = import(text, words);
    EXPECT_EQ(outcome.status, 0) << outcome;
    Words values;
    for (const auto& [key, json] : take_all()) {
      const std::size_t start = json.find("\"v\":") + 4;
      values.push_back(json.substr(start, json.size() - start - 1));
    }
    return values;
  }
};

}  // namespace latchbus::test
