#include "playback/file_info.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <tuple>

#include <latchbus/stream_options.hpp>

#include "common/json_object.hpp"
#include "common/quantities.hpp"
#include "common/text.hpp"
#include "recording/playlist.hpp"
#include "top/table.hpp"
#include "wall_time.hpp"

namespace latchbus::tools::cli {
namespace {

struct TopicRow {
  std::string topic;
  std::string encoding;
  std::string schema;
  std::string type;

  friend auto operator<=>(const TopicRow&, const TopicRow&) = default;
};

Duration as_duration(mcap::Time time) {
  return Duration(std::min<mcap::Time>(time, std::numeric_limits<Duration::rep>::max()));
}

class FileInfo {
 public:
  explicit FileInfo(const mcap::Reader& file)
      : file_(file),
        contents_(file.contents()),
        totals_(contents_.statistics),
        missed_(recording::missed_in(file)),
        start_(wall_time_text(WallClock::time_point(as_duration(totals_.start_time)))),
        length_(as_duration(totals_.end_time - std::min(totals_.start_time, totals_.end_time))) {
    for (const std::string& name : contents_.compressions) {
      compressions_.push_back(name.empty() ? "none" : name);
    }
    for (const auto& [id, channel] : contents_.channels) {
      const mcap::Schema* const schema = file.schema_of(channel);
      const auto count = totals_.messages_by_channel.find(id);
      counts_[{channel.topic, channel.encoding, schema != nullptr ? schema->name : "",
               recording::type_name_of(file, channel)}] +=
          count != totals_.messages_by_channel.end() ? count->second : 0;
    }
  }

  [[nodiscard]] std::string json() const {
    JsonObject object;
    object.text("file", file_.path())
        .number("bytes", file_.size())
        .text("library", contents_.header.library)
        .text("profile", contents_.header.profile)
        .text("start", start_)
        .json("duration", seconds_text(length_))
        .number("messages", totals_.messages);
    if (missed_) object.number("missed", *missed_);
    std::vector<std::string> topics;
    topics.reserve(counts_.size());
    for (const auto& [row, count] : counts_) {
      topics.push_back(JsonObject()
                           .text("topic", row.topic)
                           .number("messages", count)
                           .text("encoding", row.encoding)
                           .text("schema", row.schema)
                           .text("type", row.type)
                           .str());
    }
    return object.number("chunks", totals_.chunks)
        .json("compression", json_strings(compressions_))
        .number("attachments", totals_.attachments)
        .boolean("indexed", contents_.is_indexed)
        .boolean("finished", !contents_.unfinished_at)
        .json("topics", json_array(topics))
        .str();
  }

  void print(Output& output) const {
    const auto line = [&](std::string name, const std::string& text) {
      name.resize(13, ' ');
      output.line(name + printable(text));
    };
    const mcap::Header& header = contents_.header;
    line("file", file_.path() + ", " + size_text(file_.size()));
    line("written by", header.library + (header.profile.empty() ? "" : ", for " + header.profile));
    if (totals_.messages != 0) line("start", start_);
    line("duration", seconds_text(length_) + " s");
    line("messages", std::to_string(totals_.messages));
    if (missed_) line("missed", std::to_string(*missed_));
    std::string chunks = std::to_string(totals_.chunks);
    if (!compressions_.empty()) chunks += ", compression " + joined(compressions_, " and ");
    line("chunks", chunks + (contents_.is_indexed ? ", indexed" : ", not indexed"));
    if (totals_.attachments != 0) line("attachments", std::to_string(totals_.attachments));

    using enum Table::Align;
    Table table{{{"TOPIC", left},
                 {"MESSAGES", right},
                 {"RATE", right},
                 {"ENCODING", left},
                 {"TYPE", left}}};
    const double seconds = std::chrono::duration<double>(length_).count();
    for (const auto& [row, count] : counts_) {
      const std::string& type = row.type.empty() ? row.schema : row.type;
      const bool has_rate = seconds > 0 && count > 1;
      table.rows.push_back({quote_if_needed(row.topic), std::to_string(count),
                            has_rate ? rate_text(static_cast<double>(count) / seconds) + "/s" : "-",
                            printable(row.encoding), type.empty() ? "-" : printable(type)});
    }
    if (counts_.empty()) return;
    output.line("");
    for (const std::string& text : lines_of(table, 4 * kMaxKeyBytes)) output.line(text);
  }

 private:
  const mcap::Reader& file_;
  const mcap::Contents& contents_;
  const mcap::Statistics& totals_;
  std::optional<std::uint64_t> missed_;
  std::string start_;
  Duration length_;
  std::vector<std::string> compressions_;
  std::map<TopicRow, std::uint64_t> counts_;
};

}  // namespace

void print_file_info(const mcap::Reader& file, bool as_json, Output& output) {
  const FileInfo info(file);
  if (as_json) {
    output.line(info.json());
  } else {
    info.print(output);
  }
}

}  // namespace latchbus::tools::cli
