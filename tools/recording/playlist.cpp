#include "recording/playlist.hpp"

#include <algorithm>
#include <charconv>
#include <filesystem>

#include <latchbus/error.hpp>
#include <latchbus/topic.hpp>

#include "common/json.hpp"
#include "common/text.hpp"
#include "recording/conventions.hpp"

namespace latchbus::tools::recording {
namespace {

namespace fs = std::filesystem;

std::optional<std::string> entry_in(const mcap::Reader& file, std::string_view record,
                                    std::string_view name) {
  for (const mcap::Metadata& metadata : file.contents().metadata) {
    const auto entry = metadata.entries.find(name);
    if (metadata.name == record && entry != metadata.entries.end()) return entry->second;
  }
  return std::nullopt;
}

std::optional<std::uint64_t> number_in(const std::optional<std::string>& text) {
  std::uint64_t number = 0;
  if (!text) return std::nullopt;
  const char* const end = text->data() + text->size();
  const auto [stop, error] = std::from_chars(text->data(), end, number);
  return error == std::errc() && stop == end ? std::optional(number) : std::nullopt;
}

/// Another tool's topic may have what a key cannot.
std::string key_for(const std::string& topic) {
  std::string key = is_text(topic) ? topic : printable(topic);
  std::ranges::replace_if(key, [](char letter) { return letter == '+' || letter == '#'; }, '_');
  if (key.empty() || key[0] == '$') key.replace(0, 1, "_");
  return key;
}

/// An unknown form is reported when a message needs it, with that message's place.
bool has_style(const mcap::Channel& channel, Style style) try {
  return style_of(channel) == style;
} catch (const mcap::Malformed&) {
  return false;
}

std::vector<std::string> files_at(const std::string& path) {
  if (!fs::is_directory(path)) return {path};
  std::vector<std::string> paths;
  for (const fs::directory_entry& entry : fs::directory_iterator(path)) {
    if (entry.path().extension() == ".mcap") paths.push_back(entry.path());
  }
  if (paths.empty()) throw std::runtime_error("the directory '" + path + "' has no .mcap file");
  std::ranges::sort(paths);
  return paths;
}

}  // namespace

Playlist::Playlist(const std::vector<std::string>& paths,
                   const std::vector<std::string>& patterns) {
  for (const std::string& pattern : patterns) validate_pattern(pattern);
  for (const std::string& path : paths) {
    for (const std::string& file : files_at(path)) open(file);
  }
  mcap::Statistics all;
  for (const mcap::Reader& file : readers_) {  // The list grows meanwhile.
    if (const std::optional<std::string> name = entry_in(file, kClosing, kContinuedIn)) {
      const fs::path next = fs::path(file.path()).replace_filename(fs::path(*name).filename());
      if (std::error_code ignored; fs::is_regular_file(next, ignored)) {
        open(next);
      } else {
        remarks_.push_back("the recording goes on in '" + next.native() + "', which is missing");
      }
    }
    files_.push_back(&file);
    add_tracks(file, patterns);
    for (const mcap::Span& span : file.contents().spans) {
      // A chunk that has no message has the times 0, which only the statistics can tell.
      if (span.end_time != 0 || file.contents().statistics.start_time == 0) {
        all.count(0, 1, span.start_time, span.end_time);
      }
    }
  }
  start_time_ = all.start_time;
  end_time_ = std::max(all.start_time, all.end_time);
  std::ranges::stable_sort(
      files_, {}, [](const mcap::Reader* file) { return file->contents().statistics.start_time; });
}

void Playlist::open(const std::string& path) {
  std::error_code ignored;
  if (!opened_.insert(fs::weakly_canonical(path, ignored)).second && !ignored) return;
  const mcap::Reader& file = readers_.emplace_back(path);
  if (const std::optional<std::uint64_t> end = file.contents().unfinished_at) {
    remarks_.push_back("'" + path +
                       "' was not finished, or is cut short: its last whole record ends at byte " +
                       std::to_string(*end) + " of " + std::to_string(file.size()));
  }
}

void Playlist::add_tracks(const mcap::Reader& file, const std::vector<std::string>& patterns) {
  const std::optional<mcap::Time> started_at = number_in(entry_in(file, kOpening, kStartedAt));
  for (const auto& [id, channel] : file.contents().channels) {
    if (has_style(channel, Style::missed)) continue;
    if (is_own(channel) && channel.topic == kKeylessTopic) {
      if (patterns.empty()) remarks_.emplace_back("messages that have no key are not played");
      continue;
    }
    const bool erases = has_style(channel, Style::erase) && channel.topic.starts_with(kErasedTopic);
    const std::string topic = channel.topic.substr(erases ? kErasedTopic.size() : 0);
    const std::string key = key_for(topic);
    const auto takes = [&](const std::string& pattern) { return matches(pattern, key); };
    if (!patterns.empty() && std::ranges::none_of(patterns, takes)) continue;
    const auto [entry, is_new] = key_numbers_.try_emplace(key, key_numbers_.size());
    if (is_new && key != topic) {
      remarks_.push_back("the topic " + quote(topic) + " cannot be a key, and is played as " +
                         quote(key));
    }
    tracks_[&channel] = {key, entry->second, erases, is_own(channel) ? started_at : std::nullopt};
  }
}

void Playlist::throw_if_damaged() const {
  for (const mcap::Reader* const file : files_) {
    if (file->contents().damage) throw mcap::Damaged(*file->contents().damage);
  }
}

mcap::Time Playlist::time_of(const Moment& moment) const {
  const auto time = static_cast<mcap::Time>(std::max(moment.time, Duration::zero()).count());
  return moment.is_from_start ? start_time_ + std::min(time, ~start_time_) : time;
}

Track* Playlist::track_of(const mcap::Channel& channel) {
  const auto found = tracks_.find(&channel);
  return found != tracks_.end() ? &found->second : nullptr;
}

std::pair<const Schema*, std::string_view> Playlist::value_of(const mcap::Found& found,
                                                              Track& track) try {
  if (track.form == nullptr) {
    const mcap::Channel& channel = *found.channel;
    const mcap::Schema* const schema = found.file->schema_of(channel);
    track.form = &forms_.try_emplace({schema, channel.encoding, channel.metadata}, channel, schema)
                      .first->second;
  }
  return {track.form->type(), track.form->read(found.message.data, value_)};
} catch (const mcap::Malformed& fault) {
  throw mcap::Damaged(found.file->path(), found.offset, fault.what());
}

std::optional<std::uint64_t> missed_in(const mcap::Reader& file) {
  if (const auto total = number_in(entry_in(file, kClosing, kMissedInFile))) return total;
  if (!entry_in(file, kOpening, "bus")) return std::nullopt;
  std::uint64_t total = 0;
  const auto is_wanted = [](const mcap::Channel& channel) { return channel.topic == kMissedTopic; };
  mcap::Cursor cursor({&file}, {.is_wanted = is_wanted});
  while (const std::optional<mcap::Found> found = cursor.next()) {
    try {
      const Json loss = parse_json(found->message.data);
      if (const Json* const count = loss.find("missed"))
        total += number_in(count->text).value_or(0);
    } catch (const JsonError& error) {
      throw mcap::Damaged(file.path(), found->offset, error.what());
    }
  }
  return total;
}

std::string type_name_of(const mcap::Reader& file, const mcap::Channel& channel) try {
  const Form form(channel, file.schema_of(channel));
  return form.type() != nullptr ? form.type()->name : "";
} catch (const mcap::Malformed&) {
  return "?";
}

}  // namespace latchbus::tools::recording
