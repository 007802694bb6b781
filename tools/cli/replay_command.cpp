// stream replay: publishes a stream's messages again. It stops at what was the stream's end when it
// began, so it ends even if what it publishes goes back into that stream.
#include <algorithm>

#include "commands.hpp"
#include "common/json_object.hpp"
#include "common/schema_cache.hpp"
#include "common/stop_signal.hpp"
#include "common/text.hpp"
#include "follow.hpp"
#include "playback/pacer.hpp"
#include "playback/republisher.hpp"

namespace latchbus::tools::cli {
namespace {

class Replay {
 public:
  explicit Replay(const Request& request)
      : request_(request),
        source_(request.open_bus()),
        stream_(request.stream_in(source_)),
        target_(request.target_bus ? request.open(*request.target_bus) : source_),
        schemas_(source_),
        republisher_(target_, request.flat_out, [] { return !stop_was_requested(); }),
        pacer_(request.speed) {}

  /// Returns the number of messages published.
  std::uint64_t run() {
    StreamReader reader = stream_.read(request_.start);
    const StreamInfo info = stream_.info();
    if (target_.name() == source_.name()) own_pattern_ = info.options.pattern.value_or("");
    while (published_ != request_.count && reached_ < info.last && !stop_was_requested()) {
      const std::optional<Message> message = reader.try_next();
      if (!message) {
        if (reached_ != 0) pass_over(reached_ + 1, info.last + 1);
        break;
      }
      // What retention had dropped before the start was never asked for.
      const Offset due = message->offset() - message->missed();
      pass_over(reached_ != 0 ? due : std::max(due, stream_.info().first), message->offset());
      reached_ = message->offset();
      if (reached_ <= info.last) publish_when_due(*message);
    }
    if (keyless_ > 0) report("left out " + counted(keyless_, "message") + " with no key");
    return published_;
  }

 private:
  void pass_over(Offset first, Offset end) const {
    if (first >= end) return;
    if (stream_.info().first > first)
      fail(first, "the stream's retention dropped it before its turn");
    report("left out " + counted(end - first, "message") + " that a salvage gave up");
  }

  /// Returns early if the program is told to stop.
  void wait_until_due(WallClock::time_point recorded) {
    if (!previous_) pacer_.start_at(elapsed_);
    // A wall clock that was set back makes no gap.
    elapsed_ += std::max<Duration>(recorded - previous_.value_or(recorded), Duration::zero());
    previous_ = recorded;
    while (!stop_was_requested()) {
      const Duration left = pacer_.time_until(elapsed_, std::chrono::hours(1));
      if (left == Duration::zero()) return;
      wait_for(-1, left);
    }
  }

  void publish_when_due(const Message& message) {
    if (message.key().empty()) {
      ++keyless_;
      return;
    }
    if (!request_.flat_out) wait_until_due(message.wall_time());
    if (stop_was_requested()) return;
    const std::string key = request_.prefix + std::string(message.key());
    try {
      const bool is_done =
          message.kind() == Kind::erased
              ? republisher_.erase(key)
              : republisher_.put(key, schemas_.find(message), chars_of(message.bytes()));
      if (!is_done) return;
    } catch (const Error& error) {
      fail(message.offset(), error.what());
    }
    ++published_;
    if (!own_pattern_.empty() && matches(own_pattern_, key)) {
      report(
          "the replay feeds its own stream, whose durables will get these messages again. To "
          "avoid that, use --prefix or --to-bus");
      own_pattern_.clear();
    }
  }

  [[noreturn]] void fail(Offset offset, const std::string& fault) const {
    throw std::runtime_error("cannot replay message " + std::to_string(offset) + ": " + fault +
                             ". Replayed " + counted(published_, "message") + " before that");
  }

  const Request& request_;
  Bus source_;
  Stream stream_;
  Bus target_;
  SchemaCache schemas_;
  Republisher republisher_;
  Pacer pacer_;
  std::optional<WallClock::time_point> previous_;
  Duration elapsed_{};
  std::string own_pattern_;  ///< The keys that would go back into the stream, until that is said.
  Offset reached_ = 0;
  std::uint64_t published_ = 0;
  std::uint64_t keyless_ = 0;
};

}  // namespace

Status run_stream_replay(const Request& request, Output& output) {
  catch_stop_signals(OutputOnStop::kept);
  const std::uint64_t published = Replay(request).run();
  output.line(request.json ? JsonObject().number("messages", published).str()
                           : std::to_string(published));
  return Status::success;
}

}  // namespace latchbus::tools::cli
