// Hears of changes to the keys under some patterns, including keys that appear later.
//
// Updates come in order for each key, and in order across one thread's keys until the queue
// overflows. A full queue drops its oldest updates and counts them. It never drops a key's last
// one.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include <latchbus/export.hpp>
#include <latchbus/types.hpp>
#include <latchbus/update_view.hpp>
#include <latchbus/value.hpp>

namespace latchbus {

class Bus;
class Executor;
namespace detail {
class Receiver;
}

class LATCHBUS_API Subscriber {
 public:
  Subscriber(Subscriber&&) noexcept;
  Subscriber& operator=(Subscriber&&) noexcept;
  ~Subscriber();

  /// The next update, if one is ready. Throws `Errc::limit`, and loses nothing, if this process
  /// holds too many large values.
  std::optional<Update> try_next();

  /// Polls for `SubscriberOptions::spin`, then sleeps until a publisher wakes it. Empty after
  /// `timeout` or an `interrupt`. Signals do not end the wait.
  std::optional<Update> next(Duration timeout = kForever);

  /// Fill the front of `batch` with the updates that are ready, and return how many. `next` waits
  /// for the first only.
  std::size_t try_next(std::span<Update> batch);
  std::size_t next(std::span<Update> batch, Duration timeout);

  /// Calls `handler` on each update that is ready, up to `most`, and returns how many. It never
  /// waits for one, and shows a run of them in place. If the handler throws, its update counts as
  /// taken and the rest stay. The handler must not take from this subscriber, add to it or destroy
  /// it.
  template <std::invocable<const UpdateView&> Handler>
  std::size_t poll(Handler&& handler, std::size_t most = 256) {
    std::size_t total = 0;
    while (const detail::ViewRun* const found =
               total < most ? begin_views(most - total) : nullptr) {
      detail::ViewRun run = *found;
      total += run.size();
      for (Handled handled{*this}; run.size() != 0; run.skip(1)) {
        ++handled.count;
        handler(run.first());
      }
      if (run.is_last()) break;
    }
    return total;
  }

  /// Makes the `next` that is waiting, or else the next one, return empty. Unlike the
  /// other calls it is safe from any thread, and from a signal handler.
  void interrupt() noexcept;

  /// A descriptor for poll and epoll, readable while updates may be ready. Call `try_next` or
  /// `poll` until it finds nothing, and do not read or close the descriptor.
  int fd();

  /// Adds a pattern. A key that several patterns take is still delivered once. If it throws, some
  /// of the pattern's keys may be heard of already, and calling it again adds the rest.
  void add(std::string_view pattern);

  /// Adds a filter, for what is published from now on. An update that matches any is delivered,
  /// so a subscriber that had none now gets less. Throws `Errc::invalid_argument` for bad syntax,
  /// or for a field that the type of one of its keys lacks. A type that comes later is reported
  /// once in the same way, by `next`, which loses nothing by it.
  FilterId add_filter(std::string_view filter);
  /// False if no filter has that id. With its last one removed, a subscriber matches nothing.
  bool remove_filter(FilterId id);

  /// Whether the values that were current on subscribing have all been delivered.
  [[nodiscard]] bool caught_up() const;

  /// Versions lost so far, over all keys. Once nothing is ready, these and the updates that it has
  /// taken are exactly those that were offered to it.
  [[nodiscard]] std::uint64_t missed() const;

  /// The cure for `Errc::lagged`: drops what is queued, counting it as missed, and sends the
  /// current values again. The client should forget each key that has not come again once
  /// `caught_up`. `fd()` stays valid.
  void restart();

 private:
  friend class Bus;
  friend class Executor;
  explicit Subscriber(std::unique_ptr<detail::Receiver> receiver) noexcept;

  struct Handled {
    ~Handled() { subscriber.end_views(count); }

    Subscriber& subscriber;
    std::size_t count = 0;
  };
  const detail::ViewRun* begin_views(std::size_t most);
  void end_views(std::size_t handled) noexcept;

  std::unique_ptr<detail::Receiver> receiver_;
};

}  // namespace latchbus
