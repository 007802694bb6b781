// sub: prints updates until it has enough, time runs out, its reader goes or it is told to stop.
#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>

#include "commands.hpp"
#include "common/json_object.hpp"
#include "common/quantities.hpp"
#include "common/text.hpp"
#include "hash_list.hpp"
#include "value_format.hpp"

namespace latchbus::tools::cli {
namespace {

/// Turns SIGINT and SIGTERM into a request to stop, for the rest of the process's life.
class StopSignal {
 public:
  static void install() {
    wake_descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    null_descriptor = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (wake_descriptor < 0 || null_descriptor < 0) {
      throw std::system_error(errno, std::generic_category(), "cannot prepare for signals");
    }
    struct sigaction action{};
    action.sa_handler = handle;
    sigaction(SIGINT, &action, nullptr);
    sigaction(SIGTERM, &action, nullptr);
  }

  static bool received() { return was_received != 0; }
  static int descriptor() { return wake_descriptor; }

 private:
  static void handle(int /*signal*/) {
    const int saved_errno = errno;
    was_received = 1;
    eventfd_write(wake_descriptor, 1);
    // A write to a full pipe would never end, even one that has yet to begin. Now it falls through.
    dup2(null_descriptor, STDOUT_FILENO);
    errno = saved_errno;
  }

  static inline volatile std::sig_atomic_t was_received = 0;
  static inline int wake_descriptor = -1;
  static inline int null_descriptor = -1;
};

std::string kind_name(Kind kind) {
  if (kind == Kind::created) return "created";
  return kind == Kind::updated ? "updated" : "erased";
}

std::string update_json(const Update& update, bool keys_only) {
  JsonObject object;
  if (keys_only) {
    object.text("key", update.key()).number("seq", update.seq());
  } else if (update.kind() == Kind::erased) {
    object = erase_json(update.key(), update.seq());
  } else {
    object = value_json(update);
  }
  return object.text("kind", kind_name(update.kind())).number("missed", update.missed()).str();
}

std::string update_text(const Update& update, bool keys_only) {
  std::string line = quote_if_needed(update.key()) + '\t' + std::to_string(update.seq()) + '\t' +
                     kind_name(update.kind());
  if (update.missed() > 0) line += " (missed " + std::to_string(update.missed()) + ')';
  if (!keys_only && update.kind() != Kind::erased)
    line += '\t' + one_line(chars_of(update.bytes()));
  return line;
}

std::optional<Update> take_update(Subscriber& subscriber) {
  for (;;) {
    try {
      return subscriber.try_next();
    } catch (const Error& error) {
      if (error.code() != Errc::lagged) throw;
      report("fell too far behind to hear of every erase; starting again from the current values");
      subscriber.restart();
    }
  }
}

void wait_for_news(int subscriber_descriptor, Duration time_left) {
  // Asking nothing of standard output still reports that its other end has closed.
  std::array<pollfd, 3> sources{{{STDOUT_FILENO, 0, 0},
                                 {subscriber_descriptor, POLLIN, 0},
                                 {StopSignal::descriptor(), POLLIN, 0}}};
  const auto wait = std::chrono::ceil<std::chrono::milliseconds>(
      std::min<Duration>(time_left, std::chrono::hours(1)));
  if (poll(sources.data(), sources.size(), static_cast<int>(wait.count())) < 0 && errno != EINTR) {
    throw std::system_error(errno, std::generic_category(), "cannot wait for updates");
  }
  if (sources.front().revents != 0) throw OutputClosed();
}

void follow(Subscriber& subscriber, const Request& request, Output& output) {
  const int descriptor = subscriber.fd();
  const bool keys_only = request.subscriber_options.keys_only;
  const Clock::time_point start = Clock::now();
  std::uint64_t printed = 0;
  while (printed != request.count && !StopSignal::received()) {
    const std::optional<Update> update = take_update(subscriber);
    if (update) {
      output.line(request.json ? update_json(*update, keys_only) : update_text(*update, keys_only));
      output.flush();
      if (++printed == request.count) return;
    }
    // The current values need no waiting for, so no time-out cuts them short.
    const Duration time_left = request.timeout - (Clock::now() - start);
    if (time_left <= Duration::zero() && (!update || subscriber.caught_up())) {
      throw NotThere("timed out after " + seconds_text(request.timeout) + " s");
    }
    if (!update) wait_for_news(descriptor, time_left);
  }
}

}  // namespace

Status run_sub(const Request& request, Output& output) {
  for (const std::string& pattern : request.patterns) validate_pattern(pattern);
  SubscriberOptions options = request.subscriber_options;
  if (request.file) options.known = read_hash_list(*request.file);
  StopSignal::install();
  Subscriber subscriber = request.open_or_create_bus().subscribe(request.patterns, options);
  try {
    follow(subscriber, request, output);
  } catch (const OutputClosed&) {
    output.discard();  // This is how `latchbus sub … | head` is meant to end.
  }
  return Status::success;
}

}  // namespace latchbus::tools::cli
