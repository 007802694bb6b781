// import and export. A file is read through once to check it, so that a bad one imports nothing,
// and what it wrote is undone if it fails all the same. A pipe cannot be checked, so a fault there
// says how far the import got.
#include <algorithm>
#include <filesystem>
#include <new>

#include "commands.hpp"
#include "common/json_object.hpp"
#include "common/schema_cache.hpp"
#include "common/text.hpp"
#include "common/unicode.hpp"
#include "hints.hpp"
#include "import/csv_export.hpp"
#include "import/csv_table.hpp"
#include "import/journal.hpp"
#include "import/json_lines.hpp"
#include "import/json_objects.hpp"
#include "import/progress.hpp"
#include "import/rehearsal.hpp"

namespace latchbus::tools::cli {
namespace {

FileFormat format_of(LineReader& lines) {
  const std::string extension =
      lower_case(std::filesystem::path(lines.path()).extension().native());
  const bool is_json = extension == ".json" || extension == ".jsonl" || extension == ".ndjson";
  return is_json || starts_like_json(lines) ? FileFormat::json : FileFormat::csv;
}

/// A field that is the whole key is a key already, so it may have levels.
KeyTemplate key_template_for(const std::string& text) try {
  KeyTemplate keys(text);
  const auto& fields = keys.placeholders();
  if (fields.size() != 1 || !fields[0].before.empty() || !keys.ending().empty()) return keys;
  return KeyTemplate('{' + fields[0].field + "...}");
} catch (const Error& error) {
  throw std::invalid_argument("--key " + quote(text) + ": " + error.what());
}

std::vector<std::string> stream_patterns(const std::optional<Bus>& bus) {
  std::vector<std::string> patterns;
  for (const StreamInfo& stream : bus ? bus->streams() : std::vector<StreamInfo>()) {
    const std::string pattern = stream.options.pattern.value_or("");
    if (!pattern.empty()) patterns.push_back(pattern);
  }
  return patterns;
}

class Import {
 public:
  explicit Import(const Request& request)
      : request_(request),
        options_(request.import_options),
        keys_(key_template_for(options_.key_template.value_or("{key}"))),
        lines_(request.file.value_or("-"), options_.encoding),
        progress_(lines_) {}

  /// Returns the number of entries.
  std::uint64_t run() {
    try {
      if (options_.skips_streamed) skipped_ = stream_patterns(request_.find_bus());
      find_layout();
      if (options_.dry_run) return check();
      if (lines_.is_file()) check();
      return write();
    } catch (const NotText& error) {
      fail(error.what() + std::string(". Or name its encoding, as in --encoding windows-1252"));
    } catch (const std::runtime_error& error) {
      fail(error.what());
    } catch (const std::bad_alloc&) {
      fail(at_line(lines_.path(), lines_.number(), "out of memory"));
    }
  }

 private:
  void find_layout() {
    format_ = options_.format ? *options_.format : format_of(lines_);
    if (format_ != FileFormat::csv) return;
    std::optional<Header> header = find_header(lines_, keys_.fields(), options_.delimiter);
    if (!header) return;
    if (!options_.key_template && is_exported_table(*header)) {
      exported_header_ = std::move(header);
      return;
    }
    table_.emplace(lines_, *std::move(header), keys_, options_);
    table_->survey([this] { progress_.show("surveying"); });
  }

  std::uint64_t read_through(std::string_view activity, bool is_last_pass,
                             const std::function<void(const Entry&)>& use) {
    std::uint64_t entries = 0;
    EntryVisitor visitor;
    visitor.take = [&](const Entry& entry) {
      const auto takes_key = [&](const std::string& each) { return matches(each, entry.key); };
      if (std::ranges::any_of(skipped_, takes_key)) return;
      try {
        use(entry);
      } catch (const Error& error) {
        throw LineError(lines_.path(), entry.line, error.what());
      }
      ++entries;
      progress_.show(activity);
    };
    visitor.note = [&](std::size_t line, const std::string& remark) {
      if (!is_last_pass) return;
      progress_.clear();
      report(at_line(lines_.path(), line, remark));
    };
    lines_.rewind();
    lines_.end_look_ahead();
    if (table_) {
      table_->read(visitor);
    } else if (exported_header_) {
      read_exported_table(lines_, *exported_header_, options_.decimal_mark, visitor);
    } else if (format_ == FileFormat::json && options_.key_template) {
      read_json_records(lines_, keys_, visitor);
    } else if (format_ == FileFormat::json) {
      read_exported(lines_, visitor);
    }
    return entries;
  }

  std::uint64_t check() {
    std::optional<Bus> bus = request_.find_bus();
    Rehearsal rehearsal(bus);
    const std::uint64_t entries = read_through("checking", options_.dry_run,
                                               [&](const Entry& entry) { rehearsal.take(entry); });
    if (!bus && !options_.dry_run && entries > 0) bus = request_.open_or_create_bus();
    if (bus) rehearsal.require_room(*bus);
    return entries;
  }

  std::uint64_t write() {
    // Opened late, so that a pipe that is bad from its first line creates no bus.
    std::optional<Bus> bus;
    return read_through("importing", true, [&](const Entry& entry) {
      if (!bus) bus = request_.open_or_create_bus();
      if (!journal_ && lines_.is_file()) journal_.emplace(*bus);
      if (journal_) journal_->save(entry.key);
      if (!entry.bytes) {
        bus->erase(entry.key);
      } else if (entry.schema != nullptr) {
        bus->put_as(entry.key, *entry.schema, bytes_of(*entry.bytes));
      } else {
        bus->put(entry.key, *entry.bytes);
      }
      ++written_;
      last_written_line_ = entry.line;
    });
  }

  /// Undoes what it can, and says what has become of the import.
  std::string wind_up() {
    if (written_ == 0) return "Nothing was imported";
    const std::string records = counted(written_, "record");
    std::string progress =
        "Imported " + records + " before that, up to line " + std::to_string(last_written_line_);
    if (!journal_) return progress;
    try {
      journal_->undo();
      return "Nothing was imported: undid the " + records + " before that";
    } catch (const std::exception& error) {
      return progress + ", and could not undo it all: " + error.what();
    }
  }

  [[noreturn]] void fail(const std::string& fault) {
    throw std::runtime_error(fault + ". " + wind_up());
  }

  const Request& request_;
  const ImportOptions& options_;
  KeyTemplate keys_;
  std::vector<std::string> skipped_;  // Patterns.
  LineReader lines_;
  Progress progress_;
  FileFormat format_ = FileFormat::csv;
  std::optional<CsvTable> table_;
  std::optional<Header> exported_header_;
  std::optional<Journal> journal_;
  std::uint64_t written_ = 0;
  std::size_t last_written_line_ = 0;
};

}  // namespace

Status run_import(const Request& request, Output& output) {
  const std::uint64_t records = Import(request).run();
  if (records == 0 && !request.import_options.skips_streamed) report("the input has no records");
  output.line(request.json ? JsonObject().number("records", records).str()
                           : std::to_string(records));
  return Status::success;
}

Status run_export(const Request& request, Output& output) {
  const std::string pattern = request.pattern.value_or("#");
  validate_pattern(pattern);
  const Bus bus = request.open_bus();
  hint_at_wildcards(bus, pattern);
  if (request.export_format == FileFormat::csv) {
    write_exported_table(bus, pattern, output);
    return Status::success;
  }
  SchemaCache schemas(bus);
  for (const Value& value : bus.list(pattern)) {
    output.line(exported_line(value, schemas.find(value)));
  }
  return Status::success;
}

}  // namespace latchbus::tools::cli
