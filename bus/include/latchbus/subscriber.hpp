// Hears of changes to the keys under some patterns, including keys that appear later.
//
// Updates come in order for each key, and in order across one thread's keys until the queue
// overflows. Overflow drops versions in between, counts them, and never drops a key's last one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include <latchbus/export.hpp>
#include <latchbus/types.hpp>
#include <latchbus/value.hpp>

namespace latchbus {

class Bus;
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

  /// Makes the `next` that is waiting, or else the next one, return empty. Unlike the
  /// other calls it is safe from any thread, and from a signal handler.
  void interrupt() noexcept;

  /// A descriptor for poll and epoll, readable while updates may be ready. Call `try_next` until it
  /// is empty, and do not read or close the descriptor.
  int fd();

  /// Adds a pattern. A key that several patterns take is still delivered once.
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

  /// Versions skipped so far, over all keys.
  [[nodiscard]] std::uint64_t missed() const;

  /// The cure for `Errc::lagged`: drops what is queued, and sends the current values again. The
  /// client should forget each key that has not come again once `caught_up`. `fd()` stays valid.
  void restart();

 private:
  friend class Bus;
  explicit Subscriber(std::unique_ptr<detail::Receiver> receiver) noexcept;

  std::unique_ptr<detail::Receiver> receiver_;
};

}  // namespace latchbus
