// put: a whole value, as bytes or as a type, or some fields of the value that a key has.
#include <chrono>
#include <exception>

#include "commands.hpp"
#include "common/encoded/encoded_json.hpp"
#include "common/json_object.hpp"
#include "common/json_path.hpp"
#include "common/schema_cache.hpp"
#include "common/text.hpp"
#include "common/value_type.hpp"
#include "input.hpp"
#include "json_members.hpp"
#include "map_commands.hpp"

namespace latchbus::tools::cli {
namespace {

std::string bytes_for(const Schema& schema, std::string_view text, std::string former) try {
  return bytes_from_text(schema, text, std::move(former));
} catch (const std::invalid_argument& error) {
  throw std::invalid_argument(
      error.what() + std::string(". With --raw, give its ") +
      (has_fixed_size(schema) ? counted(schema.size * schema.count, "byte") : "bytes") +
      " instead");
}

/// A value that is about to be written.
struct Draft {
  std::optional<Schema> type;
  std::string bytes;
};

std::optional<Seq> write(Bus& bus, const std::string& key, const Draft& draft,
                         std::optional<Seq> expected) {
  const auto& [type, bytes] = draft;
  if (!expected) return type ? bus.put_as(key, *type, bytes_of(bytes)) : bus.put(key, bytes);
  return type ? bus.put_as_if(key, *type, bytes_of(bytes), *expected)
              : bus.put_if(key, bytes, *expected);
}

void print_written(const Request& request, Output& output, Seq seq, const std::string& bytes) {
  output.line(request.json ? JsonObject()
                                 .text("key", request.key)
                                 .number("seq", seq)
                                 .text("hash", hash_text(hash_of(bytes_of(bytes))))
                                 .number("size", bytes.size())
                                 .str()
                           : std::to_string(seq));
}

void put_whole(const Request& request, Output& output) {
  if (request.type && request.like) throw std::invalid_argument("give --type or --like, not both");
  if (request.type == "-" && request.file == "-") {
    throw std::invalid_argument("--type and --file cannot both read standard input");
  }
  Draft draft{request.type ? std::optional(type_named(*request.type)) : std::nullopt,
              given_value(request)};
  const Seq expected = request.if_seq.value_or(0);
  Bus bus = expected == 0 && !request.like ? request.open_or_create_bus() : request.open_bus();

  const std::optional<Value> current = bus.get(request.key);
  const std::optional<Schema> current_type = current ? bus.schema(*current) : std::nullopt;
  if (request.like) {
    const std::optional<Value> model = bus.get(*request.like);
    if (!model) throw NotThere(no_value(*request.like));
    draft.type = bus.schema(*model);
  } else if (!draft.type) {
    draft.type = current_type;
  }
  if (draft.type && !request.raw) {
    const bool replaces_its_like = current_type && same_type(*current_type, *draft.type);
    draft.bytes = bytes_for(*draft.type, draft.bytes, replaces_its_like ? current->text() : "");
  } else if (draft.type) {
    require_well_formed(*draft.type, draft.bytes);
  }
  const std::optional<Seq> seq = write(bus, request.key, draft, request.if_seq);
  if (!seq) throw NotThere(unmet_condition(bus, request.key, expected));
  print_written(request, output, *seq, draft.bytes);
}

std::string with_encoded_field_set(const Schema& type, std::string_view path, std::string_view text,
                                   const std::string& bytes) {
  auto [json, fault, has_fields] = decode(type, bytes);
  if (!has_fields) {
    throw std::invalid_argument(
        !fault.empty() ? fault : "the fields of " + printable(type.name) + " are not known");
  }
  // A message or a table on the way may be unset.
  for (std::size_t dot = 0; (dot = path.find('.', dot + 1)) != std::string_view::npos;) {
    const std::string_view holder = path.substr(0, dot);
    if (!json_at(parse_json(json), holder)) json = with_member_set(json, holder, "{}");
  }
  // Only the descriptor knows whether a bare 1 is a number, a text or a truth value.
  const std::string word(text);
  std::exception_ptr first_fault;
  for (const std::string& reading : {word, truth_from_text(word).dump(), quote(word)}) {
    try {
      return encode(type, parse_json(with_member_set(json, path, reading)), bytes);
    } catch (const JsonError&) {
      if (!first_fault) first_fault = std::current_exception();
    }
  }
  std::rethrow_exception(first_fault);
}

std::string with_fields_set(const Request& request, const Schema* type, std::string bytes) {
  for (const std::string_view assignment : request.assignments) {
    const std::size_t equals = assignment.find('=');
    if (equals == 0 || equals == std::string_view::npos) {
      throw std::invalid_argument("--set takes FIELD=VALUE, not " + quote(assignment));
    }
    const std::string_view path = assignment.substr(0, equals);
    const std::string_view text = assignment.substr(equals + 1);
    if (type != nullptr && type->kind == FieldKind::encoded) {
      bytes = with_encoded_field_set(*type, path, text, bytes);
    } else if (type != nullptr) {
      set_field(*type, path, text, bytes);
    } else {
      bytes = with_member_set(bytes, path, text);
    }
  }
  return bytes;
}

/// Writes only over the version that it read, so that no other writer's change is undone.
void put_fields(const Request& request, Output& output) {
  if (request.value || request.file || request.type || request.like || request.raw) {
    throw std::invalid_argument(
        "--set changes the value that the key has, so it takes no VALUE, --file, --type, --like or "
        "--raw");
  }
  constexpr std::chrono::seconds kRetryTime{5};
  Bus bus = request.open_bus();
  SchemaCache types(bus);
  for (const Clock::time_point end = Clock::now() + kRetryTime; Clock::now() < end;) {
    const std::optional<Value> current = bus.get(request.key);
    if (!current) throw NotThere(no_value(request.key) + ", so put a whole one first");
    if (request.if_seq.value_or(current->seq()) != current->seq()) {
      throw NotThere(unmet_condition(bus, request.key, *request.if_seq));
    }
    const Schema* const type = types.find(*current);
    const Draft draft{type != nullptr ? std::optional(*type) : std::nullopt,
                      with_fields_set(request, type, current->text())};
    if (const std::optional<Seq> seq = write(bus, request.key, draft, current->seq())) {
      return print_written(request, output, *seq, draft.bytes);
    }
  }
  throw std::runtime_error("another writer changed '" + request.key +
                           "' during every try for 5 s; nothing was set");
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
  if (request.assignments.empty()) {
    put_whole(request, output);
  } else {
    put_fields(request, output);
  }
  return Status::success;
}

}  // namespace latchbus::tools::cli
