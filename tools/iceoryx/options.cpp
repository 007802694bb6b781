#include "options.hpp"

#include <tuple>

#include <latchbus/topic.hpp>

#include "bridge/command_line.hpp"
#include "common/schema_json.hpp"
#include "common/text.hpp"

namespace latchbus::iceoryx {
namespace {

using bridge::UsageError;

constexpr const char* kSummary =
    "Joins a bus to classic iceoryx. A service's key is SERVICE/INSTANCE/EVENT.";

std::pair<std::string, Schema> parse_type(const std::string& text) {
  const std::size_t equals = text.find('=');
  if (equals == std::string::npos) throw UsageError(tools::quote(text) + " is not PATTERN=FILE");
  const std::string pattern = text.substr(0, equals);
  validate_pattern(pattern);
  const std::string path = text.substr(equals + 1);
  try {
    return {pattern, tools::schema_from_json(tools::parse_json(bridge::read_small_file(path)))};
  } catch (const tools::JsonError& error) {
    throw UsageError(tools::quote(path) + " is not a schema: " + error.what());
  }
}

void check_names(const Options& options, const std::vector<std::string>& patterns) {
  for (const std::string& pattern : patterns) {
    try {
      if (!has_wildcard(pattern)) std::ignore = options.names.service_of(pattern);
    } catch (const std::invalid_argument& error) {
      throw UsageError("cannot carry " + tools::quote(pattern) + ": " + error.what());
    }
  }
}

}  // namespace

std::optional<Options> parse_options(std::span<char*> words) {
  Options options;
  bridge::CommandLine line(kSummary, options);
  line.add("--key-prefix", "LEVELS", "A service's key is LEVELS/SERVICE/INSTANCE/EVENT",
           [&](const std::string& text) { options.names.set_prefix(bridge::parse_prefix(text)); });
  line.add("--map", "KEY=S/I/E", "Give one service another key. Repeatable",
           [&](const std::string& text) { options.names.add_mapping(text); });
  line.add("--type", "PATTERN=FILE", "The type of what comes to these keys, as JSON. Repeatable",
           [&](const std::string& text) { options.types.push_back(parse_type(text)); });
  if (!line.parse(words)) return std::nullopt;
  if (options.out.empty() && options.in.empty()) {
    throw UsageError("there is nothing to carry: give --out, --in or --both");
  }
  check_names(options, options.out);
  check_names(options, options.in);
  if (options.id.empty()) options.id = "default";
  if (options.health_key.empty()) options.health_key = "latchbus/iceoryx/" + options.id;
  return options;
}

}  // namespace latchbus::iceoryx
