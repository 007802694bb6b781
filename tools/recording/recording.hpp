// Writes a bus's updates to an MCAP file, or to several in turn. Each later file begins with the
// keys' current values, so that it plays by itself.
#pragma once

#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <latchbus/bus.hpp>

#include "common/schema_cache.hpp"
#include "mcap/writer.hpp"
#include "recording/form.hpp"
#include "recording/options.hpp"

namespace latchbus::tools::recording {

struct Stamp {
  Seq seq = 0;
  mcap::Time published = 0;
  mcap::Time logged = 0;  ///< It must never go back.
};

class Recording {
 public:
  /// Throws unless the first file could be made now. Nothing is changed.
  static void check(const RecordingOptions& options);

  /// `started_at` is given for updates that arrive as they happen, and not for those of a stream.
  Recording(const Bus& bus, RecordingOptions options, mcap::Properties about,
            std::optional<mcap::Time> started_at);

  /// A value or an erase.
  void add(const Update& update, const Stamp& stamp);
  /// The key is empty if it is not known.
  void add_missed(std::string_view key, std::uint64_t count, mcap::Time time);

  // For a subscriber that starts afresh: the keys that do not come again have been erased.
  void doubt_every_key();
  void erase_doubted_keys(mcap::Time time);

  /// What has been added is then soon safe from the process's death.
  void flush();
  void finish();

  [[nodiscard]] const std::vector<std::string>& paths() const { return paths_; }
  [[nodiscard]] std::uint64_t missed() const { return missed_before_ + missed_in_file_; }
  /// Of all the files. It is exact once they are finished.
  [[nodiscard]] std::uint64_t size() const;

 private:
  struct OpenChannel {
    const Form* form;
    Seq base;
    std::uint16_t id;
  };
  struct Key {
    std::vector<OpenChannel> channels{};  ///< In the present file.
    Stamp last{};
    bool has_value = false;
    bool is_doubted = false;
    bool is_binary = false;  ///< Bytes that once were not text stay off the channel for text.
    bool wants_image = false;
  };
  struct NameHash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  Key& key_named(std::string_view name);
  void write_value(std::string_view name, Key& key, const Value& value, const Stamp& stamp);
  void write_erase(std::string_view name, const Stamp& stamp);
  void write(std::string_view topic, Key& key, const Form& form, std::string_view value,
             const Stamp& stamp);
  std::uint16_t channel_for(std::string_view topic, Key& key, const Form& form, Seq seq);

  void split_if_due(mcap::Time time);
  void open_file();
  void finish_in_background(std::unique_ptr<mcap::Writer> writer, mcap::Properties closing);
  void carry_values_over(mcap::Time time);
  void collect_finished(Duration timeout);

  Bus bus_;
  RecordingOptions options_;
  mcap::Properties about_;
  std::optional<mcap::Time> started_at_;
  SchemaCache types_;
  Forms forms_;
  std::unordered_map<std::string, Key, NameHash, std::equal_to<>> keys_;
  std::vector<std::string> paths_;
  std::size_t file_number_ = 0;
  std::uint64_t missed_before_ = 0;
  std::uint64_t finished_bytes_ = 0;
  std::vector<std::future<std::uint64_t>> finishing_;  ///< Each gives its file's size.

  // The present file.
  std::unique_ptr<mcap::Writer> writer_;
  std::unordered_map<const Form*, std::uint16_t> schema_ids_;
  std::optional<mcap::Time> first_time_;
  std::uint64_t carried_bytes_ = 0;
  std::uint64_t missed_in_file_ = 0;
};

}  // namespace latchbus::tools::recording
