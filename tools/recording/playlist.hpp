// The files that are played together, and what their messages mean on a bus.
#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "mcap/cursor.hpp"
#include "recording/form.hpp"
#include "recording/options.hpp"

namespace latchbus::tools::recording {

/// What a channel does to a key.
struct Track {
  std::string key;
  std::size_t key_number = 0;  ///< The same for all the tracks of a key, and counted from 0.
  bool erases = false;
  /// When its recorder began. If it is known, the messages' own times give a truer pace.
  std::optional<mcap::Time> started_at{};
  const Form* form = nullptr;  ///< Once a value has needed it.
};

class Playlist {
 public:
  /// A directory, such as a ROS 2 bag, stands for its `.mcap` files. With no pattern, every key is
  /// played.
  Playlist(const std::vector<std::string>& paths, const std::vector<std::string>& patterns);

  /// By their first messages' times.
  [[nodiscard]] const mcap::Files& files() const { return files_; }
  /// What the user should know of them, a line each.
  [[nodiscard]] const std::vector<std::string>& remarks() const { return remarks_; }
  /// Throws the first damage that opening found. What could be read is there all the same.
  void throw_if_damaged() const;

  [[nodiscard]] mcap::Time start_time() const { return start_time_; }
  [[nodiscard]] mcap::Time end_time() const { return end_time_; }
  [[nodiscard]] mcap::Time time_of(const Moment& moment) const;

  [[nodiscard]] std::size_t key_count() const { return key_numbers_.size(); }
  /// Null for a channel that is not played.
  Track* track_of(const mcap::Channel& channel);

  /// The type, which is null for bytes and lasts as long as this object, and the value, which lasts
  /// until the next call. Throws `mcap::Damaged`.
  std::pair<const Schema*, std::string_view> value_of(const mcap::Found& found, Track& track);

 private:
  void open(const std::string& path);
  void add_tracks(const mcap::Reader& file, const std::vector<std::string>& patterns);

  std::list<mcap::Reader> readers_;
  std::set<std::string> opened_;
  mcap::Files files_;
  std::vector<std::string> remarks_;
  mcap::Time start_time_ = 0;
  mcap::Time end_time_ = 0;
  std::unordered_map<std::string, std::size_t> key_numbers_;
  std::unordered_map<const mcap::Channel*, Track> tracks_;
  std::map<std::tuple<const mcap::Schema*, std::string, mcap::Properties>, Form> forms_;
  std::string value_;
};

/// How many updates the file's recorder missed. Empty if another tool wrote it.
std::optional<std::uint64_t> missed_in(const mcap::Reader& file);

/// The name of the type that a channel's values are played as, or else empty.
std::string type_name_of(const mcap::Reader& file, const mcap::Channel& channel);

}  // namespace latchbus::tools::recording
