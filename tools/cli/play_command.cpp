// play: publishes the messages of MCAP files.
#include <absl/strings/str_format.h>
#include <sys/resource.h>

#include <algorithm>

#include "commands.hpp"
#include "common/json_object.hpp"
#include "common/quantities.hpp"
#include "common/stop_signal.hpp"
#include "common/text.hpp"
#include "playback/controls.hpp"
#include "playback/file_info.hpp"
#include "playback/pacer.hpp"
#include "playback/republisher.hpp"
#include "recording/playlist.hpp"
#include "status_line.hpp"

namespace latchbus::tools::cli {
namespace {

using namespace std::chrono_literals;
using recording::Playlist;
using recording::Track;
using Seconds = Pacer::Seconds;

/// How often a player that waits, or that has no need to, looks at the keyboard.
constexpr Duration kControlPeriod = 50ms;

/// Negative if `time` is the earlier.
Seconds seconds_between(mcap::Time start, mcap::Time time) {
  const auto gap =
      std::chrono::duration<double, std::nano>(std::max(start, time) - std::min(start, time));
  return time >= start ? gap : -gap;
}

/// The part of the files that is played.
struct Range {
  Range(const Playlist& playlist, const recording::PlaybackOptions& options)
      : from(options.from ? playlist.time_of(*options.from) : 0),
        to(options.to ? playlist.time_of(*options.to) : ~mcap::Time{0}) {
    if (from > to) throw std::invalid_argument("--to is before --from");
    if (from > playlist.end_time()) {
      throw std::invalid_argument(
          absl::StrFormat("--from is after the end of the recording, which lasts %.3f s",
                          seconds_between(playlist.start_time(), playlist.end_time()).count()));
    }
  }

  mcap::Time from;
  mcap::Time to;
};

class Player {
 public:
  Player(const Request& request, Playlist& playlist)
      : request_(request),
        playlist_(playlist),
        range_(playlist, request.playback_options),
        controls_(request.playback_options.paused),
        republisher_(request.open_or_create_bus(), request.flat_out, [this] { return attend({}); }),
        pacer_(request.speed) {}

  void run() {
    while (play_once() && request_.playback_options.loop) {
      playlist_.throw_if_damaged();
      // The last message is followed by the first after an average gap, so that a rate is kept.
      const auto gaps = static_cast<double>(std::max<std::uint64_t>(paced_ - 1, 1));
      const Seconds gap = (place_ - first_place_) / gaps;
      if (!wait_until(place_ + (gap > 0s ? gap : Seconds(100ms)))) break;
    }
  }

  [[nodiscard]] std::uint64_t published() const { return published_; }

 private:
  /// The version of a key that was last published in this round.
  struct Version {
    const mcap::Reader* file = nullptr;
    std::uint32_t sequence = 0;
    mcap::Time publish_time = 0;
  };

  /// False if there is no point in another round.
  bool play_once() {
    versions_.assign(playlist_.key_count(), {});
    paced_ = 0;
    bool goes_on = published_ != request_.count;
    const bool starts_inside = range_.from > playlist_.start_time();
    if (starts_inside) {
      const auto group_of = [&](const mcap::Channel& channel) {
        const Track* const track = playlist_.track_of(channel);
        return track != nullptr ? std::optional(track->key_number) : std::nullopt;
      };
      mcap::for_each_last_before(
          playlist_.files(), range_.from, group_of, [&](const mcap::Found& found) {
            goes_on = goes_on && publish(found, *playlist_.track_of(*found.channel));
          });
      start_at(seconds_between(playlist_.start_time(), range_.from));
    }
    const auto is_wanted = [&](const mcap::Channel& channel) {
      return playlist_.track_of(channel) != nullptr;
    };
    mcap::Cursor cursor(playlist_.files(), {range_.from, range_.to, is_wanted});
    while (const std::optional<mcap::Found> found = goes_on ? cursor.next() : std::nullopt) {
      Track& track = *playlist_.track_of(*found->channel);
      const Seconds place = place_of(found->message, track);
      if (paced_++ == 0 && !starts_inside) start_at(place);
      goes_on = is_carried_over(*found, track) || (wait_until(place) && publish(*found, track));
    }
    return goes_on && paced_ != 0;
  }

  /// A recorder takes updates in bursts. It is the publishers' pace that is worth keeping.
  [[nodiscard]] Seconds place_of(const mcap::Message& message, const Track& track) const {
    mcap::Time time = message.log_time;
    if (track.started_at) time = std::min(time, std::max(message.publish_time, *track.started_at));
    return seconds_between(playlist_.start_time(), time);
  }

  /// Whether it is the copy of a current value with which a later file begins.
  [[nodiscard]] bool is_carried_over(const mcap::Found& found, const Track& track) const {
    const Version& last = versions_[track.key_number];
    return track.started_at && last.file != nullptr && last.file != found.file &&
           last.sequence == found.message.sequence &&
           last.publish_time == found.message.publish_time;
  }

  void start_at(Seconds place) {
    first_place_ = place_ = place;
    pacer_.start_at(place);
  }

  /// False if the user ends the playback first.
  bool wait_until(Seconds place) {
    for (;;) {
      if (controls_.take_continuation()) pacer_.start_at(place_);
      if (controls_.is_paused()) {
        const bool steps = controls_.take_step();
        if (!steps && !attend(kControlPeriod)) return false;
        pacer_.start_at(steps ? place : place_);
        if (steps) break;
        continue;
      }
      const Duration left = request_.flat_out ? 0s : pacer_.time_until(place, kControlPeriod);
      if (left == 0s) break;
      if (!attend(left)) return false;
      place_ = std::min(pacer_.place(), place);
    }
    place_ = std::max(place_, place);
    return Clock::now() - attended_ < kControlPeriod ? !controls_.must_quit() : attend({});
  }

  /// Draws the progress bar, and waits for the user. False if they end the playback.
  bool attend(Duration timeout) {
    if (status_.is_due()) status_.show(progress());
    if (!controls_.must_quit()) controls_.wait(timeout);
    attended_ = Clock::now();
    return !controls_.must_quit();
  }

  [[nodiscard]] std::string progress() const {
    constexpr std::size_t kWidth = 20;
    const Seconds length = seconds_between(playlist_.start_time(), playlist_.end_time());
    const Seconds place = std::clamp(place_, Seconds::zero(), length);
    std::string bar(length > 0s ? static_cast<std::size_t>(place / length * kWidth) : 0, '#');
    bar.resize(kWidth, '-');
    std::string state = controls_.is_paused() ? "  paused" : "";
    if (controls_.has_keyboard()) state += state.empty() ? "  space: pause" : "  n: next";
    return absl::StrFormat("[%s] %.1f / %.1f s  %s%s", bar, place.count(), length.count(),
                           counted(published_, "message"), state);
  }

  /// False if that is the end.
  bool publish(const mcap::Found& found, Track& track) {
    key_.assign(request_.prefix).append(track.key);
    try {
      if (track.erases) {
        if (!republisher_.erase(key_)) return false;
      } else {
        const auto [type, value] = playlist_.value_of(found, track);
        if (!republisher_.put(key_, type, value)) return false;
      }
    } catch (const Error& error) {
      throw std::runtime_error("cannot play " + quote(shortened(track.key, 200)) + ": " +
                               error.what());
    }
    versions_[track.key_number] = {found.file, found.message.sequence, found.message.publish_time};
    return ++published_ != request_.count;
  }

  const Request& request_;
  Playlist& playlist_;
  Range range_;
  Controls controls_;
  Republisher republisher_;
  Pacer pacer_;
  StatusLine status_;
  std::string key_;
  std::uint64_t published_ = 0;
  Clock::time_point attended_;

  // This round. Places are counted from the recording's first message.
  std::vector<Version> versions_;
  std::uint64_t paced_ = 0;
  Seconds first_place_{};
  Seconds place_{};
};

/// Each file of a split recording stays open.
void allow_many_files() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

Status run_play(const Request& request, Output& output) {
  allow_many_files();
  Playlist playlist(request.playback_options.paths, request.patterns);
  for (const std::string& remark : playlist.remarks()) report(remark);
  if (request.playback_options.info) {
    for (const mcap::Reader* const file : playlist.files()) {
      if (!request.json && file != playlist.files().front()) output.line("");
      print_file_info(*file, request.json, output);
    }
    output.flush();
    playlist.throw_if_damaged();
    return Status::success;
  }
  if (playlist.key_count() == 0) {
    playlist.throw_if_damaged();
    if (!request.patterns.empty())
      throw NotThere("no recorded key matches --keys. --info lists them");
  }
  catch_stop_signals(OutputOnStop::kept);
  Player player(request, playlist);
  try {
    player.run();
    playlist.throw_if_damaged();
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(error.what() + (". Played " + counted(player.published(), "message")));
  }
  output.line(request.json ? JsonObject().number("messages", player.published()).str()
                           : std::to_string(player.published()));
  return Status::success;
}

}  // namespace latchbus::tools::cli
