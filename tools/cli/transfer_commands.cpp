// import and export. A file is read through once to check it, so that a bad one imports nothing. A
// pipe cannot be, so a fault there says how far the import got.
#include <filesystem>

#include "commands.hpp"
#include "common/json_object.hpp"
#include "common/schema_cache.hpp"
#include "common/text.hpp"
#include "common/unicode.hpp"
#include "hints.hpp"
#include "import/csv_table.hpp"
#include "import/json_lines.hpp"
#include "import/progress.hpp"
#include "import/rehearsal.hpp"

namespace latchbus::tools::cli {
namespace {

ImportFormat format_of(LineReader& lines) {
  const std::string extension =
      lower_case(std::filesystem::path(lines.path()).extension().native());
  if (extension == ".jsonl" || extension == ".ndjson") return ImportFormat::json_lines;
  std::string line;
  while (lines.next(line) && trimmed(line).empty()) {
  }
  const std::string_view first = trimmed(line);
  const bool is_json = first.starts_with('{') || first.starts_with("[{") || first == "[";
  return is_json ? ImportFormat::json_lines : ImportFormat::csv;
}

class Import {
 public:
  explicit Import(const Request& request)
      : request_(request),
        options_(request.import_options),
        keys_(options_.key_template.value_or("{key}")),
        // A line of an export is as long as its value needs.
        lines_(request.file.value_or("-"), options_.encoding,
               options_.key_template ? kMaxRowBytes : std::numeric_limits<std::size_t>::max()),
        progress_(lines_) {}

  /// Returns the number of entries.
  std::uint64_t run() {
    try {
      find_layout();
      if (options_.dry_run) return check();
      if (lines_.is_file()) check();
      return write();
    } catch (const NotText& error) {
      fail(error.what() + std::string(". Or name its encoding, as in --encoding windows-1252"));
    } catch (const std::runtime_error& error) {
      fail(error.what());
    }
  }

 private:
  void find_layout() {
    format_ = options_.format ? *options_.format : format_of(lines_);
    if (format_ != ImportFormat::csv) return;
    std::optional<Header> header = find_header(lines_, keys_.fields(), options_.delimiter);
    if (!header) return;
    table_.emplace(lines_, *std::move(header), keys_, options_);
    table_->survey([this] { progress_.show("surveying"); });
  }

  std::uint64_t read_through(std::string_view activity, bool is_last_pass,
                             const std::function<void(const Entry&)>& use) {
    std::uint64_t entries = 0;
    EntryVisitor visitor;
    visitor.take = [&](const Entry& entry) {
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
    } else if (format_ == ImportFormat::json_lines && options_.key_template) {
      read_json_records(lines_, keys_, visitor);
    } else if (format_ == ImportFormat::json_lines) {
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

  [[noreturn]] void fail(const std::string& fault) const {
    if (written_ == 0) throw std::runtime_error(fault + ". Nothing was imported");
    throw std::runtime_error(fault + ". Imported " + counted(written_, "record") +
                             " before that, up to line " + std::to_string(last_written_line_));
  }

  const Request& request_;
  const ImportOptions& options_;
  KeyTemplate keys_;
  LineReader lines_;
  Progress progress_;
  ImportFormat format_ = ImportFormat::csv;
  std::optional<CsvTable> table_;
  std::uint64_t written_ = 0;
  std::size_t last_written_line_ = 0;
};

}  // namespace

Status run_import(const Request& request, Output& output) {
  const std::uint64_t records = Import(request).run();
  if (records == 0) report("the input has no records");
  output.line(request.json ? JsonObject().number("records", records).str()
                           : std::to_string(records));
  return Status::success;
}

Status run_export(const Request& request, Output& output) {
  const std::string pattern = request.pattern.value_or("#");
  validate_pattern(pattern);
  const Bus bus = request.open_bus();
  hint_at_wildcards(bus, pattern);
  SchemaCache schemas(bus);
  for (const Value& value : bus.list(pattern)) {
    output.line(exported_line(value, schemas.find(value)));
  }
  return Status::success;
}

}  // namespace latchbus::tools::cli
