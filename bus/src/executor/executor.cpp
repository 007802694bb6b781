#include <latchbus/executor.hpp>

#include "base/messages.hpp"
#include "executor/sources.hpp"
#include "service/server.hpp"
#include "stream/consumer.hpp"
#include "subscribe/node_watch.hpp"

namespace latchbus {
namespace {

using namespace detail;

template <class Kind, class... Arguments>
SourceId add_source(const std::unique_ptr<Loop>& loop, Arguments&&... arguments) {
  return require(loop).add(std::make_unique<Kind>(*loop, std::forward<Arguments>(arguments)...));
}

}  // namespace

Executor::Executor(const ExecutorOptions& options) : loop_(std::make_unique<Loop>(options)) {}
Executor::Executor(Executor&&) noexcept = default;
Executor& Executor::operator=(Executor&&) noexcept = default;
Executor::~Executor() = default;

SourceId Executor::add(Subscriber& subscriber, std::function<void(const UpdateView&)> handler) {
  return add_source<SubscriberSource>(loop_, require(subscriber.receiver_), std::move(handler));
}

SourceId Executor::add(ServerCore& server, std::function<void(RequestCore&)> handler) {
  return add_source<ItemSource<ServerState, RequestCore>>(loop_, require(server.state_).waiter(),
                                                          std::move(handler));
}

SourceId Executor::add(Durable& durable, std::function<void(Message&)> handler) {
  return add_source<ItemSource<Consumer, Message>>(loop_, require(durable.consumer_).waiter(),
                                                   std::move(handler));
}

SourceId Executor::add(NodeWatch& watch, std::function<void(NodeEvent&)> handler) {
  return add_source<ItemSource<NodeWatcher, NodeEvent>>(loop_, require(watch.watcher_).waiter(),
                                                        std::move(handler));
}

SourceId Executor::add(int descriptor, std::function<void(int)> handler) {
  return add_source<DescriptorSource>(loop_, descriptor, std::move(handler));
}

SourceId Executor::add_timer(Duration time, bool repeats,
                             std::function<void(std::uint64_t)> handler) {
  if (repeats && time <= Duration::zero()) {
    fail(Errc::invalid_argument, "a timer cannot have a period of ", time.count(),
         " ns. Give a positive one");
  }
  return add_source<TimerSource>(loop_, time, repeats, std::move(handler));
}

bool Executor::remove(SourceId source) { return require(loop_).remove(source); }

std::size_t Executor::run_for(Duration time) {
  return require(loop_).run(time, Loop::Until::deadline);
}

std::size_t Executor::run_once(Duration timeout) {
  return require(loop_).run(timeout, Loop::Until::first_round);
}

void Executor::stop() noexcept {
  if (loop_) loop_->stop();
}

}  // namespace latchbus
