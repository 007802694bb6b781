// record, and stream export: a bus's updates, or a stream's messages, to an MCAP file.
#include <algorithm>
#include <bit>
#include <system_error>
#include <thread>
#include <tuple>

#include "commands.hpp"
#include "common/json_object.hpp"
#include "common/quantities.hpp"
#include "common/stop_signal.hpp"
#include "common/text.hpp"
#include "hints.hpp"
#include "recording/recording.hpp"
#include "status_line.hpp"

namespace latchbus::tools::cli {
namespace {

using namespace std::chrono_literals;
using recording::Recording;

/// How much a recorder that is killed can lose, besides what waits for the disk.
constexpr Duration kFlushPeriod = 250ms;

mcap::Time since_1970(WallClock::time_point time) {
  return static_cast<mcap::Time>(std::max<Duration>(time.time_since_epoch(), {}).count());
}

/// The time of day, kept by the monotonic clock. So a recording has no jump if the clock is set.
class SteadyWallClock {
 public:
  [[nodiscard]] mcap::Time at(Clock::time_point time) const {
    return since_1970(wall_start_ + (time - start_));
  }
  [[nodiscard]] Clock::time_point start() const { return start_; }

 private:
  Clock::time_point start_ = Clock::now();
  WallClock::time_point wall_start_ = to_wall_time(start_);
};

/// Shows the time, the counts and the rates of the last second or so.
class Meter {
 public:
  void show(Clock::time_point now, std::uint64_t updates, std::uint64_t bytes,
            const Recording& recording) {
    if (!status_.is_due()) return;
    const double seconds = std::chrono::duration<double>(now - sampled_).count();
    if (seconds >= 1 || (sampled_ == start_ && seconds > 0)) {
      const auto byte_rate = static_cast<double>(bytes - bytes_) / seconds;
      rates_ = rate_text(static_cast<double>(updates - updates_) / seconds) + "/s  " +
               size_text(static_cast<std::size_t>(byte_rate)) + "/s";
    }
    if (seconds >= 1) std::tie(sampled_, updates_, bytes_) = std::tuple(now, updates, bytes);
    status_.show("recording " + age_text(now - start_) + "  " + counted(updates, "update") + "  " +
                 rates_ + "  " + size_text(recording.size()) + " written  " +
                 std::to_string(recording.missed()) + " missed");
  }

 private:
  StatusLine status_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point sampled_ = start_;
  std::uint64_t updates_ = 0;
  std::uint64_t bytes_ = 0;
  std::string rates_;
};

/// It never sleeps in the subscriber, since a publisher would then need a system call to wake it.
class Recorder {
 public:
  Recorder(const Request& request, const Bus& bus)
      : request_(request),
        subscriber_(bus.subscribe(request.patterns, options_for(request, bus))),
        recording_(bus, request.recording_options, {{"patterns", json_strings(request.patterns)}},
                   clock_.at(clock_.start())) {}

  /// Returns the number of updates.
  std::uint64_t run() {
    try {
      follow();
      // Such as those that a restart dropped, which no update tells of.
      count_other_losses();
    } catch (const Error&) {
      recording_.finish();  // The bus has failed, but the file is good.
      throw;
    }
    recording_.finish();
    return updates_;
  }

  [[nodiscard]] const Recording& recording() const { return recording_; }

 private:
  static SubscriberOptions options_for(const Request& request, const Bus& bus) {
    SubscriberOptions options = request.subscriber_options;
    options.queue_depth = request.recorder_depth;
    if (options.queue_depth == Request().recorder_depth) {
      // A small bus would refuse the default, so take at most about an eighth of it.
      const std::size_t fitting = std::bit_floor(bus.stats().capacity_bytes / 1024);
      options.queue_depth = std::min(options.queue_depth, fitting);
    }
    return options;
  }

  void follow() {
    Meter meter;
    Clock::time_point flushed = clock_.start();
    Clock::time_point heard = clock_.start();
    Clock::time_point end = clock_.start() + std::min<Duration>(request_.timeout, 100 * 8766h);
    while (updates_ != request_.count) {
      if (stop_was_requested()) end = std::min(end, Clock::now());
      // What was published before the end is recorded, however far behind the recorder is.
      const bool had_ended = now_ >= end;
      const std::optional<Update> update = take();
      now_ = Clock::now();
      if (update) {
        add(*update);
        heard = now_;
      }
      if (is_restarting_ && subscriber_.caught_up()) {
        recording_.erase_doubted_keys(clock_.at(now_));
        is_restarting_ = false;
      }
      if (had_ended && subscriber_.caught_up() && (!update || update->time() > end)) return;
      if (now_ - flushed >= kFlushPeriod) {
        recording_.flush();
        flushed = now_;
      }
      meter.show(now_, updates_, bytes_, recording_);
      if (!update)
        std::this_thread::sleep_for(std::clamp<Duration>((now_ - heard) / 8, 200us, 5ms));
    }
  }

  std::optional<Update> take() try { return subscriber_.try_next(); } catch (const Error& error) {
    if (error.code() != Errc::lagged) throw;
    subscriber_.restart();
    count_other_losses();
    recording_.doubt_every_key();
    is_restarting_ = true;
    return std::nullopt;
  }

  void add(const Update& update) {
    const mcap::Time published = clock_.at(std::min(update.time(), now_));
    if (update.missed() != 0) recording_.add_missed(update.key(), update.missed(), clock_.at(now_));
    recording_.add(update, {update.seq(), published, clock_.at(now_)});
    ++updates_;
    bytes_ += update.size();
  }

  void count_other_losses() {
    const std::uint64_t missed = subscriber_.missed();
    if (missed > recording_.missed()) {
      recording_.add_missed("", missed - recording_.missed(), clock_.at(now_));
    }
  }

  const Request& request_;
  SteadyWallClock clock_;
  Subscriber subscriber_;
  Recording recording_;  // After the subscriber, so that the file's coming shows that it listens.
  Clock::time_point now_ = clock_.start();
  std::uint64_t updates_ = 0;
  std::uint64_t bytes_ = 0;
  bool is_restarting_ = false;
};

void print_summary(const Recording& recording, std::uint64_t messages, const Request& request,
                   Output& output) {
  const std::vector<std::string>& paths = recording.paths();
  if (request.json) {
    output.line(JsonObject()
                    .number("messages", messages)
                    .number("missed", recording.missed())
                    .number("bytes", recording.size())
                    .json("files", json_strings(paths))
                    .str());
    return;
  }
  std::string place = quote_if_needed(paths.front());
  if (paths.size() > 1) {
    place = counted(paths.size(), "file") + ", " + place + " to " + quote_if_needed(paths.back());
  }
  output.line(counted(messages, "message") + ", " + std::to_string(recording.missed()) +
              " missed, " + size_text(recording.size()) + " in " + place);
}

}  // namespace

Status run_record(const Request& request, Output& output) {
  for (const std::string& pattern : request.patterns) validate_pattern(pattern);
  Recording::check(request.recording_options);
  catch_stop_signals(OutputOnStop::kept);
  const Bus bus = request.open_or_create_bus();
  Recorder recorder(request, bus);
  for (const std::string& pattern : request.patterns) hint_at_wildcards(bus, pattern);
  std::uint64_t updates = 0;
  try {
    updates = recorder.run();
  } catch (const std::system_error& error) {
    throw std::runtime_error(error.what() +
                             std::string(". What was written before that still plays"));
  }
  if (const std::uint64_t missed = recorder.recording().missed(); missed != 0) {
    report("missed " + counted(missed, "update") +
           ", since the recorder fell behind. Try a faster disk, or a larger --queue-depth or "
           "--queue-bytes");
  }
  print_summary(recorder.recording(), updates, request, output);
  return Status::success;
}

Status run_stream_export(const Request& request, Output& output) {
  Recording::check(request.recording_options);
  catch_stop_signals(OutputOnStop::kept);
  const Bus bus = request.open_bus();
  const Stream stream = request.stream_in(bus);
  StreamReader reader = stream.read(request.start);
  const Offset last = stream.info().last;
  Recording recording(bus, request.recording_options, {{"stream", stream.name()}}, std::nullopt);
  std::uint64_t messages = 0;
  mcap::Time logged = 0;
  for (StatusLine status; messages != request.count && !stop_was_requested(); ++messages) {
    const std::optional<Message> message = reader.try_next();
    if (!message || message->offset() > last) break;
    const mcap::Time appended = since_1970(message->wall_time());
    logged = std::max(logged, appended);  // Keeps the order, even if the clock was set back.
    // Of what retention dropped, only that since the export began is a loss.
    if (messages != 0 && message->missed() != 0)
      recording.add_missed("", message->missed(), logged);
    recording.add(*message,
                  {message->seq() != 0 ? message->seq() : message->offset(), appended, logged});
    if (status.is_due()) {
      status.show("exporting " + std::to_string(message->offset()) + " of " + std::to_string(last));
    }
  }
  recording.finish();
  print_summary(recording, messages, request, output);
  return Status::success;
}

}  // namespace latchbus::tools::cli
