// A key's earlier versions: configure, history and diff.
#include "commands.hpp"
#include "common/json_object.hpp"
#include "common/quantities.hpp"
#include "common/text.hpp"
#include "field_changes.hpp"
#include "value_format.hpp"

namespace latchbus::tools::cli {
namespace {

std::string rule_json(const Rule& rule) {
  JsonObject object;
  object.text("pattern", rule.pattern);
  if (rule.options.history) object.number("history", *rule.options.history);
  if (rule.options.ttl) object.json("ttl", seconds_text(*rule.options.ttl));
  return object.str();
}

std::string rule_text(const Rule& rule) {
  std::string line = quote_if_needed(rule.pattern);
  if (rule.options.history) line += "\thistory " + std::to_string(*rule.options.history);
  if (rule.options.ttl) line += "\tttl " + seconds_text(*rule.options.ttl);
  return line;
}

std::string version_line(ValueFormat& format, const Value& value, bool json) {
  if (json) return format.json(value).str();
  return std::to_string(value.seq()) + '\t' + hash_text(value.hash()) + '\t' +
         std::to_string(value.size()) + '\t' + format.preview(value);
}

std::string erase_line(const std::string& key, Seq seq, bool json) {
  if (json) return erase_json(key, seq).text("kind", "erased").str();
  return std::to_string(seq) + "\terased";
}

JsonObject change_object(const Request& request) {
  JsonObject object;
  object.text("key", request.key).number("from", request.from).number("to", request.to);
  return object;
}

/// In pieces, since a field may be as large as its value.
void print_change(const Request& request, const FieldChange& change, Output& output) {
  const auto print_side = [&](std::string_view label, const std::optional<std::string>& side) {
    if (side || !request.json) output.write(label);
    if (side) output.write(*side);
    if (!side && !request.json) output.write("(absent)");
  };
  std::string start = request.json ? change_object(request).text("field", change.path).str()
                                   : printable(change.path);
  if (request.json) start.pop_back();  // The object goes on.
  output.write(start);
  print_side(request.json ? R"(,"old":)" : ": ", change.before);
  print_side(request.json ? R"(,"new":)" : " -> ", change.after);
  output.line(request.json ? "}" : "");
}

std::string range_text(std::size_t offset, std::size_t size) {
  return std::to_string(offset) + ".." + std::to_string(offset + size);
}

std::string range_line(const Request& request, const Diff::Edit& edit, const Value& before,
                       const Value& after) {
  const std::string_view removed = chars_of(before.bytes()).substr(edit.base_offset, edit.removed);
  const std::string_view inserted =
      chars_of(after.bytes()).substr(edit.target_offset, edit.inserted);
  if (!request.json) {
    return "bytes " + range_text(edit.base_offset, edit.removed) + " -> " +
           range_text(edit.target_offset, edit.inserted) + ": " + preview(removed) + " -> " +
           preview(inserted);
  }
  return change_object(request)
      .number("base_offset", edit.base_offset)
      .number("removed", edit.removed)
      .number("target_offset", edit.target_offset)
      .number("inserted", edit.inserted)
      .json("old", json_bytes(removed))
      .json("new", json_bytes(inserted))
      .str();
}

}  // namespace

Value require_version(const Bus& bus, const std::string& key, Seq seq) {
  const std::string version = "version " + std::to_string(seq) + " of '" + key + "'";
  for (;;) {
    if (std::optional<Value> value = bus.get(key, seq)) return *std::move(value);
    switch (bus.version_state(key, seq)) {
      case VersionState::kept:
        continue;  // It was published between the two calls.
      case VersionState::erase:
        throw NotThere(version + " is an erase");
      case VersionState::gone:
        throw NotThere(version + " is gone. To keep more: latchbus configure PATTERN --history N");
      case VersionState::never:
        throw NotThere(version + " never existed");
    }
  }
}

Status run_configure(const Request& request, Output& output) {
  const bool has_options = request.key_options.history || request.key_options.ttl;
  if (request.pattern.has_value() != has_options) {
    throw std::invalid_argument(
        "configure needs a PATTERN with --history or --ttl, or nothing at all to list the rules");
  }
  if (request.pattern) {
    validate_pattern(*request.pattern);
    request.open_or_create_bus().configure(*request.pattern, request.key_options);
    return Status::success;
  }
  for (const Rule& rule : request.open_bus().rules()) {
    output.line(request.json ? rule_json(rule) : rule_text(rule));
  }
  return Status::success;
}

Status run_history(const Request& request, Output& output) {
  validate_key(request.key);
  const Bus bus = request.open_bus();
  ValueFormat format(bus);
  // A fast writer can push out every version between listing them and reading one.
  for (bool printed = false; !printed;) {
    const std::vector<Seq> kept = bus.history(request.key);
    if (kept.empty()) throw NotThere("'" + request.key + "' has no versions");
    for (const Seq seq : kept) {
      if (const std::optional<Value> value = bus.get(request.key, seq)) {
        output.line(version_line(format, *value, request.json));
        printed = true;
      } else if (bus.version_state(request.key, seq) == VersionState::erase) {
        output.line(erase_line(request.key, seq, request.json));
        printed = true;
      }
    }
  }
  return Status::success;
}

Status run_diff(const Request& request, Output& output) {
  validate_key(request.key);
  const Bus bus = request.open_bus();
  const Value before = require_version(bus, request.key, request.from);
  const Value after = require_version(bus, request.key, request.to);

  bool found_fields = false;
  const ChangeVisitor print_field = [&](const FieldChange& change) {
    print_change(request, change, output);
    found_fields = true;
  };
  if (const std::optional<Schema> schema = bus.schema(before); !schema) {
    visit_json_changes(chars_of(before.bytes()), chars_of(after.bytes()), print_field);
  } else if (const std::optional<Schema> new_schema = bus.schema(after)) {
    visit_struct_changes(*schema, chars_of(before.bytes()), *new_schema, chars_of(after.bytes()),
                         print_field);
  }
  // Bytes can differ where no field does, as when JSON is indented anew.
  if (!found_fields) {
    for (const Diff::Edit& edit : Diff::between(before.bytes(), after.bytes()).edits()) {
      output.line(range_line(request, edit, before, after));
    }
  }
  return Status::success;
}

}  // namespace latchbus::tools::cli
