#include "bridge/command_line.hpp"

#include <algorithm>
#include <cerrno>

#include <CLI/CLI.hpp>
#include <latchbus/topic.hpp>

#include "common/text.hpp"

namespace latchbus::bridge {
namespace {

void add_pattern(std::vector<std::string>& patterns, const std::string& pattern) {
  validate_pattern(pattern);
  if (std::ranges::count(patterns, pattern) == 0) patterns.push_back(pattern);
}

}  // namespace

CommandLine::CommandLine(const std::string& summary, CommonOptions& options)
    : app_(std::make_unique<CLI::App>(summary, program_invocation_short_name)) {
  app_->allow_extras();  // CLI11's own complaint would show a mistyped `--password=SECRET`.
  app_->set_version_flag("--version", app_->get_name() + " " LATCHBUS_BRIDGE_VERSION);
  app_->add_option("--bus", options.bus, "The bus. By default \"default\"")
      ->type_name("NAME")
      ->envname("LATCHBUS_BUS")
      ->take_last();
  add("--out", "PATTERN", "Send these keys from the bus. Repeatable",
      [&](const std::string& pattern) { add_pattern(options.out, pattern); });
  add("--in", "PATTERN", "Bring these keys to the bus. Repeatable",
      [&](const std::string& pattern) { add_pattern(options.in, pattern); });
  add("--both", "PATTERN", "Both --out and --in. Repeatable", [&](const std::string& pattern) {
    add_pattern(options.out, pattern);
    add_pattern(options.in, pattern);
  });
  add("--id", "NAME", "This bridge's name, which no other may share", [&](const std::string& id) {
    validate_id(id);
    options.id = id;
  });
  add("--health-key", "KEY", "Where on the bus it reports its state", [&](const std::string& key) {
    validate_key(key);
    options.health_key = key;
  });
}

CommandLine::~CommandLine() = default;

void CommandLine::add(const std::string& name, const std::string& placeholder,
                      const std::string& help, std::function<void(const std::string&)> take) {
  const auto take_each = [name, take = std::move(take)](const CLI::results_t& values) {
    try {
      std::ranges::for_each(values, take);
    } catch (const std::exception& error) {
      throw CLI::ValidationError(name, error.what());
    }
    return true;
  };
  app_->add_option(name, take_each, help)->type_name(placeholder)->take_all();
}

void CommandLine::add_flag(const std::string& name, const std::string& help, bool& field) {
  app_->add_flag(name, field, help);
}

bool CommandLine::parse(std::span<char*> words) try {
  std::vector<std::string> last_first(words.rbegin(), words.rend() - 1);
  // CLI11 would fill an empty `--option=` from the next word.
  for (auto word = last_first.begin(); word != last_first.end(); ++word) {
    if (!word->starts_with("--") || word->find('=') != word->size() - 1) continue;
    word->pop_back();
    word = std::next(last_first.insert(word, ""));
  }
  app_->parse(last_first);
  if (app_->remaining().empty()) return true;
  const std::string word = app_->remaining().front();
  throw UsageError(tools::quote(word.substr(0, word.find('='))) + " is not an option");
} catch (const CLI::Success& help) {
  app_->exit(help);
  return false;
} catch (const CLI::ArgumentMismatch& error) {
  throw UsageError(std::string("an option needs a value: ") + error.what());
} catch (const CLI::ParseError& error) {
  throw UsageError(error.what());
}

}  // namespace latchbus::bridge
