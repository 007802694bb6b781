#include "options.hpp"

#include <tuple>

#include "bridge/command_line.hpp"
#include "common/text.hpp"

namespace latchbus::iceoryx {
namespace {

using bridge::UsageError;

constexpr const char* kSummary =
    "Joins a bus to classic iceoryx. A service's key is SERVICE/INSTANCE/EVENT.";

void check_names(const Options& options, const std::vector<std::string>& patterns) {
  for (const std::string& pattern : patterns) {
    try {
      if (!tools::has_wildcard(pattern)) std::ignore = options.names.service_of(pattern);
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
  line.add("--type", "PATTERN=TYPE",
           "The type of these keys: a schema's file, or such as f32. Repeatable",
           [&](const std::string& text) { options.types.push_back(bridge::parse_type(text)); });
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
