// Following a bus with no state kept in it: changed and changes.
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <system_error>

#include "commands.hpp"
#include "common/json_object.hpp"
#include "common/text.hpp"
#include "hash_list.hpp"
#include "input.hpp"

namespace latchbus::tools::cli {
namespace {

void print_entries(const std::vector<KeyHash>& entries, bool json, Output& output) {
  for (const KeyHash& entry : entries) {
    output.line(json ? JsonObject().text("key", entry.key).text("hash", hash_text(entry.hash)).str()
                     : hash_line(entry));
  }
}

/// An absent or empty file holds the cursor from before any bus.
Cursor load_cursor(const std::string& path) {
  if (path == "-" || (std::filesystem::exists(path) && !std::filesystem::is_regular_file(path))) {
    throw std::invalid_argument("--cursor-file is rewritten, so it must be a plain file, which '" +
                                path + "' is not. Use --cursor instead");
  }
  if (!std::filesystem::exists(path)) return {};
  std::optional<Cursor> cursor;
  for_each_line(path, [&](std::string_view line) {
    if (cursor) throw std::runtime_error("a cursor file holds one line");
    cursor = Cursor::parse(line);
  });
  return cursor.value_or(Cursor());
}

/// Replaces the file in one step, so that a run that is killed leaves the old cursor or the new.
void save_cursor(const std::string& path, const Cursor& cursor) {
  const std::string destination = std::filesystem::weakly_canonical(path);
  const std::string draft = destination + '.' + std::to_string(getpid());
  std::ofstream file(draft);
  file << cursor.text() << '\n';
  file.close();
  if (!file || std::rename(draft.c_str(), destination.c_str()) != 0) {
    const int error = errno;
    unlink(draft.c_str());
    throw std::system_error(error, std::generic_category(), "cannot save the cursor in " + path);
  }
}

}  // namespace

Status run_changed(const Request& request, Output& output) {
  const std::vector<KeyHash> seen = read_hash_list(request.file.value_or("-"));
  print_entries(request.open_bus().changed(seen), request.json, output);
  return Status::success;
}

Status run_changes(const Request& request, Output& output) {
  const std::string pattern = request.pattern.value_or("#");
  validate_pattern(pattern);
  Cursor cursor;
  if (request.cursor) cursor = Cursor::parse(*request.cursor);
  if (request.cursor_file) cursor = load_cursor(*request.cursor_file);

  const Changes changes = request.open_bus().changes_since(cursor, pattern);
  if (changes.reset && !request.json) output.line("# reset");
  print_entries(changes.keys, request.json, output);
  if (request.json) {
    output.line(
        JsonObject().text("cursor", changes.cursor.text()).boolean("reset", changes.reset).str());
  } else if (!request.cursor_file) {
    output.line("# cursor " + changes.cursor.text());
  }
  if (request.cursor_file) {
    output.flush();  // The cursor must not pass changes that could not be printed.
    save_cursor(*request.cursor_file, changes.cursor);
  }
  return Status::success;
}

}  // namespace latchbus::tools::cli
