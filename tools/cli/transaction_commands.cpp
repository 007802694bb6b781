// Several keys at once: get, incr and commit.
#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "commands.hpp"
#include "common/json_object.hpp"
#include "common/quantities.hpp"
#include "common/text.hpp"
#include "common/value_type.hpp"
#include "import/json_lines.hpp"
#include "import/json_objects.hpp"
#include "map_commands.hpp"
#include "value_format.hpp"

namespace latchbus::tools::cli {
namespace {

constexpr std::array<std::string_view, 7> kStepMembers{"key",  "value",  "erase", "if_seq",
                                                       "type", "schema", "bytes"};

/// What the input says of one key.
struct Step {
  std::size_t line = 0;
  std::string key;
  std::optional<Seq> if_seq;
  bool erases = false;
  std::optional<std::string> value;
  std::optional<Schema> type;
  bool is_exact = false;  // The value is already its type's bytes.
};

void require_step_shape(const Json& object) {
  std::set<std::string> names;
  for (JsonCursor member(object.children.text()); member.next();) {
    const std::string name = json_unquote(member.name());
    if (std::ranges::find(kStepMembers, name) == kStepMembers.end()) {
      throw JsonError("this has a member " + quote(name) +
                      R"(. A line has "key", and any of "value", "type", "erase" and "if_seq")");
    }
    if (!names.insert(name).second) throw JsonError(quote(name) + " comes twice");
  }
  const Json* const key = object.find("key");
  if (key == nullptr || key->type != Json::Type::string)
    throw JsonError(R"(this needs a "key" that is a string)");
  if (const Json* const erase = object.find("erase"); erase != nullptr && erase->dump() != "true")
    throw JsonError(R"("erase" can only be true)");
  if (names.contains("erase") && names.contains("value"))
    throw JsonError(R"(give "value" or "erase", not both)");
  if (!names.contains("erase") && !names.contains("value") && !names.contains("if_seq"))
    throw JsonError(R"(this does nothing: give "value", "erase" or "if_seq")");
  if (names.contains("type") && names.contains("schema"))
    throw JsonError(R"(give "type" or "schema", not both)");
}

/// The members that a line of an export has.
Json exported_part(const Json& object) {
  JsonObject part;
  for (const char* const name : {"key", "value", "schema", "bytes"}) {
    if (const Json* const member = object.find(name)) part.json(name, member->dump());
  }
  return parse_json(part.str());
}

void read_step_value(const Json& object, Step& step) {
  if (object.find("value")->type == Json::Type::null && object.find("schema") == nullptr)
    throw JsonError(R"(the value is null. To erase the key, give "erase":true in its place)");
  Entry entry;
  Schema schema;
  restore_exported(exported_part(object), entry, schema);
  step.value = std::move(entry.bytes);
  step.is_exact = entry.schema != nullptr;
  if (step.is_exact) step.type = std::move(schema);
  if (const Json* const type = object.find("type")) {
    if (type->type != Json::Type::string || type->text == "-")
      throw JsonError(R"("type" must name a type, such as "i64", or a file with a schema)");
    step.type = type_named(type->text);
  }
}

Step step_from(const Json& object, std::size_t line) try {
  require_step_shape(object);
  Step step;
  step.line = line;
  step.key = object.find("key")->text;
  validate_key(step.key);
  step.erases = object.find("erase") != nullptr;
  if (const Json* const seq = object.find("if_seq")) step.if_seq = parse_number(seq->dump());
  if (object.find("value") != nullptr) read_step_value(object, step);
  return step;
} catch (const std::invalid_argument& error) {
  throw JsonError(error.what());
}

/// It stops reading at the first line that is one too many.
std::vector<Step> read_steps(LineReader& lines) {
  std::vector<Step> steps;
  std::map<std::string, std::array<std::size_t, 2>> earlier;  // That expect it, and that write it.
  for_each_object(lines, 2 * kMaxValueBytes, [&](const Json& object, std::size_t line) {
    const Step& step = steps.emplace_back(step_from(object, line));
    const auto note = [&](bool applies, std::size_t which, const std::string& what) {
      if (const std::size_t first = applies ? std::exchange(earlier[step.key][which], line) : 0)
        throw JsonError("line " + std::to_string(first) + " already " + what + quote(step.key));
    };
    note(step.if_seq.has_value(), 0, "expects a number of ");
    note(step.erases || step.value, 1, "writes ");
    if (earlier.size() > kMaxTransactionKeys)
      throw JsonError("a transaction takes at most " + counted(kMaxTransactionKeys, "key"));
  });
  if (steps.empty()) throw std::invalid_argument("the input is empty, so nothing was changed");
  return steps;
}

/// As for `put`, a key that has a type keeps it.
void add_step(const Bus& bus, const Step& step, Transaction& transaction) {
  if (step.if_seq) transaction.expect(step.key, *step.if_seq);
  if (step.erases) transaction.erase(step.key);
  if (!step.value) return;
  const std::optional<Value> current = bus.get(step.key);
  const std::optional<Schema> current_type = current ? bus.schema(*current) : std::nullopt;
  const std::optional<Schema>& type = step.type ? step.type : current_type;
  if (!type) {
    transaction.put(step.key, *step.value);
  } else if (step.is_exact) {
    transaction.put_as(step.key, *type, bytes_of(*step.value));
  } else {
    const bool replaces_its_like = current_type && same_type(*current_type, *type);
    const std::string bytes =
        bytes_from_text(*type, *step.value, replaces_its_like ? current->text() : "");
    transaction.put_as(step.key, *type, bytes_of(bytes));
  }
}

std::string failed_expectation(const Bus& bus, std::span<const Step> steps,
                               const std::string& path) {
  for (const Step& step : steps) {
    const std::optional<Value> found = step.if_seq ? bus.get(step.key) : std::nullopt;
    if (!step.if_seq || *step.if_seq == (found ? found->seq() : 0)) continue;
    return at_line(path, step.line, unmet_condition(bus, step.key, *step.if_seq, "if_seq"));
  }
  return "a key was not at its if_seq; nothing was changed";
}

}  // namespace

Status run_get_many(const Request& request, Output& output) {
  if (request.seq)
    throw std::invalid_argument("--seq names a version of one key, so give only one");
  for (const std::string& key : request.keys) validate_key(key);
  const Bus bus = request.open_bus();
  const std::vector<std::optional<Value>> values = bus.get_many(request.keys);
  ValueFormat format(bus, {.refuses_malformed = true});
  std::vector<std::string> absent;
  for (std::size_t index = 0; index < values.size(); ++index) {
    const std::string& key = request.keys[index];
    const std::optional<Value>& value = values[index];
    if (!value) absent.push_back(no_value(key));
    if (request.json) {
      output.line((value ? format.json(*value) : erase_json(key, 0)).str());
    } else {
      output.line(quote_if_needed(key) + '\t' +
                  (value ? std::to_string(value->seq()) + '\t' + format.whole(*value) : "0"));
    }
  }
  output.flush();
  if (!absent.empty()) throw NotThere(joined(absent, ", "));
  return Status::success;
}

Status run_incr(const Request& request, Output& output) {
  validate_key(request.key);
  const std::string sum =
      std::to_string(request.open_or_create_bus().add(request.key, request.amount));
  output.line(request.json ? JsonObject().text("key", request.key).json("value", sum).str() : sum);
  return Status::success;
}

Status run_commit(const Request& request, Output& output) {
  LineReader lines(request.file.value_or("-"));
  const std::vector<Step> steps = read_steps(lines);
  const bool needs_values =
      std::ranges::any_of(steps, [](const Step& step) { return step.if_seq.value_or(0) != 0; });
  Bus bus = needs_values ? request.open_bus() : request.open_or_create_bus();
  Transaction transaction = bus.transaction();
  for (const Step& step : steps) {
    try {
      add_step(bus, step, transaction);
    } catch (const std::exception& error) {
      throw LineError(lines.path(), step.line, error.what());
    }
  }
  if (!transaction.commit()) throw NotThere(failed_expectation(bus, steps, lines.path()));
  for (const Step& step : steps) {
    const Seq seq = step.erases || step.value ? transaction.seq(step.key) : 0;
    if (seq == 0) continue;
    output.line(request.json ? JsonObject().text("key", step.key).number("seq", seq).str()
                             : quote_if_needed(step.key) + '\t' + std::to_string(seq));
  }
  return Status::success;
}

}  // namespace latchbus::tools::cli
