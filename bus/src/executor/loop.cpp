#include "executor/loop.hpp"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <span>
#include <thread>

#include "base/messages.hpp"

namespace latchbus::detail {
namespace {

/// A source's turn ends with the first handler that returns after this long.
constexpr Duration kTurn = std::chrono::microseconds(20);
/// Polling this many sources costs less than waking them would, so they are parked only for a
/// sleep.
constexpr std::size_t kFewActiveSources = 2;
/// Otherwise a source is parked once it has had nothing for this long.
constexpr Duration kIdleTimeToPark = std::chrono::microseconds(20);

File make_stop_event() {
  File event(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!event) fail_system(errno, "make a descriptor for an executor");
  return event;
}

}  // namespace

class Loop::Running {
 public:
  explicit Running(Loop& loop) : loop_(loop) {
    if (std::exchange(loop_.is_running_, true)) {
      fail(Errc::invalid_argument,
           "a handler cannot run its own executor. Return from the handler, and the run goes on");
    }
  }
  Running(const Running&) = delete;
  Running& operator=(const Running&) = delete;
  ~Running() {
    loop_.is_running_ = false;
    loop_.destroy_removed();
  }

 private:
  Loop& loop_;
};

// Each write to the event is a new edge, so it never needs to be read.
Loop::Loop(const ExecutorOptions& options)
    : spin_(options.spin),
      stop_event_(make_stop_event()),
      alarm_(stop_event_.descriptor(), EPOLLIN | EPOLLET) {}

Loop::~Loop() {
  // A forked child shares the epoll instance with its parent, so nothing is taken out of it.
  descriptors_.clear();
  while (!sources_.empty()) remove(sources_.begin()->first);
  await_stoppers();
}

// Sources ---------------------------------------------------------------------------------------

SourceId Loop::add(std::unique_ptr<Source> source) {
  Source& added = *source;
  added.id_ = SourceId{++last_id_};
  added.list_ = &removed_;
  added.place_in_list_ = removed_.insert(removed_.end(), std::move(source));
  added.place_in_schedule_ = schedule_.add(added);
  try {
    sources_.emplace(added.id_, &added);
  } catch (...) {
    schedule_.remove(added.place_in_schedule_);
    throw;
  }
  move_to(parked_, added);
  try {
    added.attach();
    // Now, since a busy loop may first sleep long after it must have stopped allocating.
    if (!can_sleep_on_futex()) {
      for (const std::unique_ptr<WakeGroup>& group : groups_) group->register_in(alarm_);
    }
  } catch (...) {
    remove(added.id_);
    throw;
  }
  return added.id_;
}

bool Loop::remove(SourceId id) noexcept {
  const auto found = sources_.find(id);
  if (found == sources_.end()) return false;
  Source& source = *found->second;
  sources_.erase(found);
  schedule_.remove(source.place_in_schedule_);
  move_to(removed_, source);
  source.detach();
  if (!is_running_) destroy_removed();
  return true;
}

void Loop::destroy_removed() noexcept {
  // A handler may own handles, whose destruction removes more sources.
  while (!removed_.empty()) {
    Source::List doomed;
    doomed.swap(removed_);
  }
}

void Loop::move_to(Source::List& list, Source& source) noexcept {
  list.splice(list.end(), *std::exchange(source.list_, &list), source.place_in_list_);
}

void Loop::activate(Source& source) noexcept {
  if (source.list_ != &parked_) return;
  move_to(active_, source);
  schedule_.cancel(source.place_in_schedule_);
}

void Loop::park(Source& source) noexcept {
  const Clock::time_point due = source.park();
  if (due <= now_) return;
  move_to(parked_, source);
  set_due(source, due);
}

void Loop::park_all() noexcept {
  for (auto next = active_.begin(); next != active_.end();) park(**next++);
}

WakeGroup& Loop::group_for(Context& bus) {
  for (const std::unique_ptr<WakeGroup>& group : groups_) {
    if (&group->bus() == &bus) return *group;
  }
  return *groups_.emplace_back(std::make_unique<WakeGroup>(bus));
}

void Loop::release_if_empty(WakeGroup& group) noexcept {
  if (!group.empty()) return;
  await_stoppers();
  // A forked child may have the FIFO open too, so closing it would not take it out of epoll.
  if (group.sleeper().has_fifo() && !group.bus().forked())
    epoll_ctl(alarm_.descriptor(), EPOLL_CTL_DEL, group.sleeper().descriptor(), nullptr);
  std::erase_if(groups_, [&](const auto& each) { return each.get() == &group; });
}

void Loop::watch(int descriptor, const Source& source) {
  const int error = alarm_.watch(descriptor, EPOLLIN, static_cast<std::uint64_t>(source.id()));
  if (error == EBADF || error == EPERM || error == EEXIST) {
    const char* const reason =
        error == EBADF ? "is not open" : "is always ready, as a file on disk is";
    fail(Errc::invalid_argument, "an executor cannot wait for descriptor ", descriptor, ", which ",
         error == EEXIST ? "it has already" : reason);
  }
  if (error != 0) fail_system(error, join("wait for descriptor ", descriptor));
  descriptors_[descriptor] = source.id();
}

void Loop::unwatch(int descriptor, const Source& source) noexcept {
  // The program may have closed it, and given its number to another source.
  const auto found = descriptors_.find(descriptor);
  if (found == descriptors_.end() || found->second != source.id()) return;
  descriptors_.erase(found);
  epoll_ctl(alarm_.descriptor(), EPOLL_CTL_DEL, descriptor, nullptr);
}

// Turns -----------------------------------------------------------------------------------------

std::size_t Loop::run(Duration timeout, Until until) {
  const Running running(*this);
  calls_ = 0;
  deadline_ = deadline_after(timeout);
  Clock::time_point last_busy = Clock::now();
  Clock::time_point wait_until = kAtOnce;
  while (!is_stopping()) {
    collect(wait_until);
    const std::size_t calls_before = calls_;
    serve_due();
    serve_active();
    destroy_removed();

    wait_until = kAtOnce;
    if (calls_ != calls_before) {
      last_busy = now_;
    } else if (now_ - last_busy >= spin_) {
      park_all();
      if (active_.empty()) wait_until = std::min(deadline_, schedule_.first_time());
    }
    if (now_ >= deadline_ || (until == Until::first_round && calls_ != 0)) break;
  }
  is_stopping_.exchange(false);  // An exchange, so that the caller sees all that `stop`'s wrote.
  return calls_;
}

bool Loop::may_go_on(Source& source) noexcept {
  ++calls_;
  now_ = Clock::now();
  source.last_busy_ = now_;
  return now_ < std::min(end_of_turn_, schedule_.first_time()) && !is_removed(source) &&
         !is_stopping();
}

void Loop::serve_due() {
  // Not `now_` itself, which moves on: a timer that is slower than its period would never let go.
  const Clock::time_point time = now_;
  while (Source* const source = is_stopping() ? nullptr : schedule_.due_by(time))
    source->on_due(schedule_.first_time());
}

void Loop::serve_active() {
  for (std::size_t turns = active_.size(); turns != 0 && !active_.empty() && !is_stopping();
       --turns) {
    // It goes to the back first, so that one whose handler throws keeps no other from its turn.
    Source& source = *active_.front();
    move_to(active_, source);
    end_of_turn_ = now_ + kTurn;
    source.serve();
    if (!is_removed(source) && active_.size() > kFewActiveSources &&
        now_ - source.last_busy_ >= kIdleTimeToPark) {
      park(source);
    }
    serve_due();
  }
}

// Sleeping --------------------------------------------------------------------------------------

void Loop::collect(Clock::time_point until) {
  if (until == kAtOnce) {
    collect_from_groups();
    if (!descriptors_.empty()) collect_descriptors(false);
  } else {
    for (const std::unique_ptr<WakeGroup>& group : groups_) {
      group->bus().require_usable();
      until = std::min(until, limit_of_sleep_on(group->bus()));
    }
    if (can_sleep_on_futex()) {
      sleep_on_futex(until);
    } else {
      sleep_in_epoll(until);
    }
    collect_from_groups();
  }
  now_ = Clock::now();
}

bool Loop::collect_from_groups() {
  bool found = false;
  for (const std::unique_ptr<WakeGroup>& group : groups_) {
    group->bus().require_usable();
    found = group->take_ready() || found;
  }
  return found;
}

bool Loop::can_sleep_on_futex() const noexcept {
  return groups_.size() == 1 && descriptors_.empty() && !groups_.front()->sleeper().has_fifo();
}

void Loop::sleep_on_futex(Clock::time_point until) {
  Sleeper& sleeper = groups_.front()->sleeper();
  futex_sleeper_.store(&sleeper);
  sleeper.arm();
  // [stop] We name the sleeper, and then look at the flag. `stop` does it the other way round.
  if (!collect_from_groups() && !is_stopping_.load()) sleeper.wait(until);
  sleeper.disarm();
}

void Loop::sleep_in_epoll(Clock::time_point until) {
  for (const std::unique_ptr<WakeGroup>& group : groups_) group->arm_in(alarm_);
  alarm_.set(until);
  // The flag is looked at here, since polling may have taken the event's edge.
  collect_descriptors(!collect_from_groups() && !is_stopping_.load());
}

void Loop::collect_descriptors(bool waits) {
  // If more are ready, epoll gives the others next time.
  std::array<epoll_event, 64> events;
  const int count = epoll_wait(alarm_.descriptor(), events.data(), events.size(), waits ? -1 : 0);
  if (count < 0 && errno != EINTR) fail_system(errno, "wait in an executor");
  for (const epoll_event& event :
       std::span(events).first(static_cast<std::size_t>(std::max(count, 0)))) {
    const auto found = sources_.find(SourceId{event.data.u64});
    if (found != sources_.end()) found->second->on_readable();
  }
}

// A run can see the flag and end, and the program go on to destroy things, before `stop` returns.
void Loop::await_stoppers() noexcept {
  futex_sleeper_.store(nullptr);
  while (stoppers_.load() != 0) std::this_thread::sleep_for(std::chrono::microseconds(10));
}

void Loop::stop() noexcept {
  const int saved = errno;
  stoppers_.fetch_add(1);
  is_stopping_.store(true);  // [stop]
  if (const Sleeper* const sleeper = futex_sleeper_.load()) sleeper->rouse();
  eventfd_write(stop_event_.descriptor(), 1);
  stoppers_.fetch_sub(1);
  errno = saved;
}

}  // namespace latchbus::detail
