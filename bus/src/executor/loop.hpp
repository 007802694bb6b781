// What is behind an `Executor`: whose turn it is, and the one sleep.
//
// A source is active or parked. The active take turns, each for a short while, and timers go
// between any two turns. A parked source costs nothing until a writer, a descriptor or its time
// activates it.
//
// With handles of one attachment and no descriptors, the loop sleeps on that group's futex, as a
// subscriber does. Otherwise it sleeps in epoll, with one FIFO for each group.
#pragma once

#include <atomic>
#include <cstdint>
#include <list>
#include <memory>
#include <unordered_map>
#include <vector>

#include <latchbus/executor.hpp>

#include "executor/wake_group.hpp"
#include "subscribe/alarm.hpp"
#include "subscribe/schedule.hpp"

namespace latchbus::detail {

class Loop;

class Source {
 public:
  explicit Source(Loop& loop) noexcept : loop_(loop) {}
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  /// Joins whatever will activate it. If this throws, `detach` follows.
  virtual void attach() = 0;
  virtual void detach() noexcept = 0;

  /// Calls its handler for as long as `Loop::may_go_on`.
  virtual void serve() {}
  /// Returns when to look at it though nothing has activated it.
  [[nodiscard]] virtual Clock::time_point park() noexcept { return kNotUntilWoken; }
  /// That time has come.
  virtual void on_due(Clock::time_point /*due*/) {}
  /// For one that watches a descriptor.
  virtual void on_readable() noexcept {}

  [[nodiscard]] SourceId id() const noexcept { return id_; }

 protected:
  Loop& loop_;

 private:
  friend class Loop;
  using List = std::list<std::unique_ptr<Source>>;

  SourceId id_{};
  List* list_ = nullptr;
  List::iterator place_in_list_;
  Schedule<Clock::time_point, Source>::Place place_in_schedule_;
  Clock::time_point last_busy_;
};

class Loop {
 public:
  explicit Loop(const ExecutorOptions& options);
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  ~Loop();

  SourceId add(std::unique_ptr<Source> source);
  bool remove(SourceId id) noexcept;

  enum class Until : std::uint8_t { deadline, first_round };
  std::size_t run(Duration timeout, Until until);
  void stop() noexcept;

  // For sources.

  /// As of the end of the last handler or sleep.
  [[nodiscard]] Clock::time_point now() const noexcept { return now_; }
  void activate(Source& source) noexcept;
  void set_due(Source& source, Clock::time_point time) noexcept {
    schedule_.set(source.place_in_schedule_, time);
  }
  /// After each call of a handler. Returns whether the source's turn goes on.
  bool may_go_on(Source& source) noexcept;

  [[nodiscard]] WakeGroup& group_for(Context& bus);
  void release_if_empty(WakeGroup& group) noexcept;
  void watch(int descriptor, const Source& source);
  void unwatch(int descriptor, const Source& source) noexcept;

 private:
  class Running;

  [[nodiscard]] bool is_stopping() const noexcept { return is_stopping_.load(kRelaxed); }
  [[nodiscard]] bool is_removed(const Source& source) const noexcept {
    return source.list_ == &removed_;
  }
  static void move_to(Source::List& list, Source& source) noexcept;
  void destroy_removed() noexcept;

  void serve_due();
  void serve_active();
  void park(Source& source) noexcept;
  void park_all() noexcept;

  /// Activates the sources that have been woken, and waits until `until` for there to be one.
  void collect(Clock::time_point until);
  bool collect_from_groups();
  [[nodiscard]] bool can_sleep_on_futex() const noexcept;
  void sleep_on_futex(Clock::time_point until);
  void sleep_in_epoll(Clock::time_point until);
  void collect_descriptors(bool waits);
  void await_stoppers() noexcept;

  Duration spin_;
  File stop_event_;
  Alarm alarm_;
  std::vector<std::unique_ptr<WakeGroup>> groups_;
  std::unordered_map<int, SourceId> descriptors_;

  std::unordered_map<SourceId, Source*> sources_;
  std::uint64_t last_id_ = 0;
  Source::List active_;  // In the order of their turns.
  Source::List parked_;
  Source::List removed_;  // A handler of theirs may still be running.
  Schedule<Clock::time_point, Source> schedule_{kNotUntilWoken};

  bool is_running_ = false;
  Clock::time_point now_;
  Clock::time_point deadline_;
  Clock::time_point end_of_turn_;
  std::size_t calls_ = 0;

  // Shared with `stop`.
  std::atomic<bool> is_stopping_ = false;
  std::atomic<const Sleeper*> futex_sleeper_ = nullptr;
  std::atomic<int> stoppers_ = 0;  // Calls of it that are in progress.
};

}  // namespace latchbus::detail
