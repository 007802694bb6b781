// The bus as a map: get, del and ls.
#include "map_commands.hpp"

#include "commands.hpp"
#include "common/json_object.hpp"
#include "common/text.hpp"
#include "hints.hpp"
#include "value_format.hpp"

namespace latchbus::tools::cli {

std::string no_value(const std::string& key) { return "'" + key + "' has no value"; }

std::string unmet_condition(const Bus& bus, const std::string& key, Seq expected,
                            const std::string& condition) {
  const std::optional<Value> found = bus.get(key);
  return (found ? "'" + key + "' is at version " + std::to_string(found->seq()) : no_value(key)) +
         ", and " + condition + " asked for " + std::to_string(expected) + "; nothing was changed";
}

Status run_get(const Request& request, Output& output) {
  if (request.keys.size() > 1) return run_get_many(request, output);
  const std::string& key = request.keys.front();
  validate_key(key);
  const Bus bus = request.open_bus();
  const std::optional<Value> value =
      request.seq ? require_version(bus, key, *request.seq) : bus.get(key);
  if (!value) throw NotThere(no_value(key));
  if (request.json) {
    output.line(ValueFormat(bus, {.refuses_malformed = true}).json(*value).str());
  } else if (output.is_terminal()) {
    ValueFormat(bus, {.refuses_malformed = true}).display(output, *value);
  } else {
    output.write(chars_of(value->bytes()));
  }
  return Status::success;
}

Status run_del(const Request& request, Output& /*output*/) {
  validate_key(request.key);
  Bus bus = request.open_bus();
  if (!request.if_seq) {
    if (!bus.erase(request.key)) throw NotThere(no_value(request.key));
  } else if (!bus.erase_if(request.key, *request.if_seq)) {
    throw NotThere(unmet_condition(bus, request.key, *request.if_seq));
  }
  return Status::success;
}

Status run_ls(const Request& request, Output& output) {
  const std::string pattern = request.pattern.value_or("#");
  validate_pattern(pattern);
  const Bus bus = request.open_bus();
  hint_at_wildcards(bus, pattern);
  ValueFormat format(bus);
  for (const Value& value : bus.list(pattern)) {
    output.line(request.json
                    ? format.json(value).str()
                    : quote_if_needed(value.key()) + '\t' + std::to_string(value.seq()) + '\t' +
                          std::to_string(value.size()) + '\t' + format.preview(value));
  }
  return Status::success;
}

}  // namespace latchbus::tools::cli
