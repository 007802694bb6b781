// The bus as a map: put, get, del and ls.
#include "commands.hpp"
#include "common/json_object.hpp"
#include "common/text.hpp"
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

}  // namespace

Status run_put(const Request& request, Output& output) {
  validate_key(request.key);
  if (request.value.has_value() == request.file.has_value()) {
    throw std::invalid_argument("put needs either a VALUE or --file, and not both");
  }
  const std::string bytes =
      request.file ? read_file(*request.file, kMaxValueBytes) : request.value.value_or("");
  const Seq expected = request.if_seq.value_or(0);
  Bus bus = expected == 0 ? request.open_or_create_bus() : request.open_bus();
  const std::optional<Seq> seq =
      request.if_seq ? bus.put_if(request.key, bytes, expected) : bus.put(request.key, bytes);
  if (!seq) throw NotThere(unmet_condition(bus, request.key, expected));
  output.line(request.json ? JsonObject()
                                 .text("key", request.key)
                                 .number("seq", *seq)
                                 .text("hash", hash_text(hash_of(std::as_bytes(std::span(bytes)))))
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
    output.line(value_json(*value).str());
  } else if (output.is_terminal()) {
    display(output, chars_of(value->bytes()));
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
  for (const Value& value : request.open_bus().list(pattern)) {
    output.line(request.json
                    ? value_json(value).str()
                    : quote_if_needed(value.key()) + '\t' + std::to_string(value.seq()) + '\t' +
                          std::to_string(value.size()) + '\t' + preview(chars_of(value.bytes())));
  }
  return Status::success;
}

}  // namespace latchbus::tools::cli
