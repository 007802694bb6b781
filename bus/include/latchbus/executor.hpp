// One thread that waits for many things at once, and calls a handler for each.
//
//   Executor loop;
//   loop.on(subscriber, [](const UpdateView& update) { ... });
//   loop.every(10ms, [] { ... });
//   loop.run();
//
// Handlers run one at a time, on the thread that calls `run`. They may add and remove sources,
// their own included. Only `stop` may be called from another thread.
#pragma once

#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <type_traits>
#include <utility>

#include <latchbus/durable.hpp>
#include <latchbus/export.hpp>
#include <latchbus/nodes.hpp>
#include <latchbus/server.hpp>
#include <latchbus/subscriber.hpp>
#include <latchbus/types.hpp>
#include <latchbus/update_view.hpp>

namespace latchbus {
namespace detail {
class Loop;
}

/// Names one source of an `Executor`. It is never 0, and never used again.
enum class SourceId : std::uint64_t {};

struct ExecutorOptions {
  /// How long it polls before it sleeps. 0 sleeps at once, and `kForever` never does.
  Duration spin = std::chrono::microseconds(20);
};

class LATCHBUS_API Executor {
 public:
  explicit Executor(const ExecutorOptions& options = {});
  Executor(Executor&&) noexcept;
  Executor& operator=(Executor&&) noexcept;
  ~Executor();

  // A handle stays the caller's, and may belong to any bus. It may be moved, and destroying it
  // removes its source. It can be in one executor at a time, and only once.

  /// The view is as for `Subscriber::poll`.
  template <std::invocable<const UpdateView&> Handler>
  SourceId on(Subscriber& subscriber, Handler handler) {
    return add(subscriber, keep<const UpdateView&>(std::move(handler)));
  }
  /// The handler answers the `Request`, or keeps it to do so later.
  template <class Question, class Answer, class Handler>
  SourceId on(Server<Question, Answer>& server, Handler handler) {
    using Typed = Request<Question, Answer>;
    return add(server.core_, [typed = keep<Typed&>(std::move(handler))](detail::RequestCore& core) {
      Typed request;
      request.core_ = std::move(core);
      typed(request);
    });
  }
  /// The handler acknowledges the message, or keeps it to do so later.
  template <class Handler>
  SourceId on(Durable& durable, Handler handler) {
    return add(durable, keep<Message&>(std::move(handler)));
  }
  template <std::invocable<const NodeEvent&> Handler>
  SourceId on(NodeWatch& watch, Handler handler) {
    return add(watch, keep<NodeEvent&>(std::move(handler)));
  }
  /// Calls `handler()`, or `handler(descriptor)`, for as long as the descriptor is readable or at
  /// its end. Remove the source before closing the descriptor.
  template <class Handler>
  SourceId on(int descriptor, Handler handler) {
    return add(descriptor, keep<int>(std::move(handler)));
  }

  /// Calls `handler()` at each multiple of `period` from now. If the thread was busy over several,
  /// it makes one call for them all. A handler that takes a `std::uint64_t` is told how many.
  template <class Handler>
  SourceId every(Duration period, Handler handler) {
    return add_timer(period, true, keep<std::uint64_t>(std::move(handler)));
  }
  /// Calls `handler()` once, and removes the source.
  template <std::invocable<> Handler>
  SourceId after(Duration delay, Handler handler) {
    return add_timer(delay, false, keep<std::uint64_t>(std::move(handler)));
  }

  /// Its handler is not called again, and what it has not had stays in its handle. False if there
  /// is no such source.
  bool remove(SourceId source);

  // Each returns how many calls of handlers it made. What a handler or a source throws comes out of
  // here and loses nothing else, so the program may run the executor again.

  /// Until `stop`.
  std::size_t run() { return run_for(kForever); }
  std::size_t run_for(Duration time);
  /// Gives one turn to each source that is ready, waiting up to `timeout` for there to be one.
  std::size_t run_once(Duration timeout = kForever);

  /// Makes the run that is in progress, or else the next one, return once its handler has. Safe
  /// from any thread, and from a signal handler.
  void stop() noexcept;

 private:
  /// Takes a handler that cannot be copied too, and one that takes its item by value or not at all.
  template <class Item, class Handler>
  static std::function<void(Item)> keep(Handler handler) {
    return [kept = std::make_shared<Handler>(std::move(handler))]([[maybe_unused]] Item item) {
      if constexpr (std::invocable<Handler&, Item>) {
        (*kept)(item);
      } else if constexpr (std::invocable<Handler&, std::remove_reference_t<Item>>) {
        (*kept)(std::move(item));
      } else {
        (*kept)();
      }
    };
  }

  SourceId add(Subscriber& subscriber, std::function<void(const UpdateView&)> handler);
  SourceId add(detail::ServerCore& server, std::function<void(detail::RequestCore&)> handler);
  SourceId add(Durable& durable, std::function<void(Message&)> handler);
  SourceId add(NodeWatch& watch, std::function<void(NodeEvent&)> handler);
  SourceId add(int descriptor, std::function<void(int)> handler);
  SourceId add_timer(Duration time, bool repeats, std::function<void(std::uint64_t)> handler);

  std::unique_ptr<detail::Loop> loop_;
};

}  // namespace latchbus
