// The bus as a map: put, get, del and ls.
#include "commands.hpp"
#include "common/json_object.hpp"
#include "common/struct_json.hpp"
#include "common/text.hpp"
#include "hints.hpp"
#include "input.hpp"
#include "value_format.hpp"

namespace latchbus::tools::cli {
namespace {

std::string no_value(const std::string& key) { return "'" + key + "' has no value"; }

std::string unmet_condition(const Bus& bus, const std::string& key, Seq expected) {
  const std::optional<Value> found = bus.get(key);
  return (found ? "'" + key + "' is at version " + std::to_string(found->seq()) : no_value(key)) +
         ", and --if-seq asked for " + std::to_string(expected) + "; nothing was changed";
}

/// The type of the value that `--like` names, or else of the one that is about to be replaced.
std::optional<Schema> type_for(const Bus& bus, const Request& request) {
  const std::optional<Value> model = bus.get(request.like.value_or(request.key));
  if (request.like && !model) throw NotThere(no_value(*request.like));
  return model ? bus.schema(*model) : std::nullopt;
}

std::string struct_from_text(const Schema& schema, std::string_view text) try {
  return struct_from_json(schema, parse_json(text));
} catch (const JsonError& error) {
  throw std::invalid_argument("a " + schema.name + " is written as JSON, or with --raw as its " +
                              counted(schema.size * schema.count, "byte") + ". " + error.what());
}

std::optional<Seq> write(Bus& bus, const Request& request, const std::optional<Schema>& schema,
                         const std::string& bytes) {
  if (!request.if_seq) {
    return schema ? bus.put_as(request.key, *schema, bytes_of(bytes)) : bus.put(request.key, bytes);
  }
  return schema ? bus.put_as_if(request.key, *schema, bytes_of(bytes), *request.if_seq)
                : bus.put_if(request.key, bytes, *request.if_seq);
}

}  // namespace

std::string given_value(const Request& request) {
  if (request.value.has_value() == request.file.has_value()) {
    throw std::invalid_argument("give either a VALUE or --file, and not both");
  }
  return request.file ? read_file(*request.file, kMaxValueBytes) : *request.value;
}

Status run_put(const Request& request, Output& output) {
  validate_key(request.key);
  std::string bytes = given_value(request);
  const Seq expected = request.if_seq.value_or(0);
  Bus bus = expected == 0 && !request.like ? request.open_or_create_bus() : request.open_bus();
  const std::optional<Schema> schema = type_for(bus, request);
  if (schema && !request.raw) bytes = struct_from_text(*schema, bytes);
  const std::optional<Seq> seq = write(bus, request, schema, bytes);
  if (!seq) throw NotThere(unmet_condition(bus, request.key, expected));
  output.line(request.json ? JsonObject()
                                 .text("key", request.key)
                                 .number("seq", *seq)
                                 .text("hash", hash_text(hash_of(bytes_of(bytes))))
                                 .number("size", bytes.size())
                                 .str()
                           : std::to_string(*seq));
  return Status::success;
}

Status run_get(const Request& request, Output& output) {
  validate_key(request.key);
  const Bus bus = request.open_bus();
  const std::optional<Value> value =
      request.seq ? require_version(bus, request.key, *request.seq) : bus.get(request.key);
  if (!value) throw NotThere(no_value(request.key));
  if (request.json) {
    output.line(ValueFormat(bus).json(*value).str());
  } else if (output.is_terminal()) {
    ValueFormat(bus).display(output, *value);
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
