#include <latchbus/subscriber.hpp>

#include "subscribe/receiver.hpp"

namespace latchbus {
namespace {

using detail::require;

[[gnu::noinline]] bool poll(detail::Receiver& receiver, Update& into) {
  return receiver.waiter().poll(into);
}

/// Takes updates for as long as the fast path is enough.
[[gnu::flatten]] void fill_fast(detail::Receiver& receiver, std::span<Update> batch,
                                std::size_t& count) {
  while (count < batch.size()) {
    detail::ValueBuilder::clear(batch[count]);
    if (receiver.take_fast(batch[count]) != detail::Receiver::FastTake::taken) return;
    ++count;
    count += receiver.take_run(batch.subspan(count));
  }
}

/// Adds what is ready to a batch that has its first update. An error waits for the next call, so
/// that the updates already taken are not lost with it.
std::size_t fill_rest(detail::Receiver& receiver, std::span<Update> batch) {
  std::size_t count = 1;
  try {
    for (;; ++count) {
      fill_fast(receiver, batch, count);
      if (count == batch.size() || !poll(receiver, batch[count])) break;
    }
  } catch (const Error&) {
    batch[count] = {};
    receiver.repeat_report();
  }
  return count;
}

}  // namespace

Subscriber::Subscriber(std::unique_ptr<detail::Receiver> receiver) noexcept
    : receiver_(std::move(receiver)) {}
Subscriber::Subscriber(Subscriber&&) noexcept = default;
Subscriber& Subscriber::operator=(Subscriber&&) noexcept = default;
Subscriber::~Subscriber() = default;

[[gnu::flatten]] std::optional<Update> Subscriber::try_next() {
  using FastTake = detail::Receiver::FastTake;
  detail::Receiver& receiver = require(receiver_);
  std::optional<Update> update(std::in_place);  // g++ would zero all of one that starts empty.
  const FastTake seen = receiver.take_fast(*update);
  if (seen == FastTake::taken) [[likely]]
    return update;
  // A descriptor must be told that nothing is left.
  const bool is_settled = seen == FastTake::nothing && !receiver.waiter().has_descriptor();
  if (is_settled || !poll(receiver, *update)) update.reset();
  return update;
}

std::optional<Update> Subscriber::next(Duration timeout) {
  return require(receiver_).waiter().next<Update>(timeout);
}

std::size_t Subscriber::try_next(std::span<Update> batch) {
  detail::Receiver& receiver = require(receiver_);
  return !batch.empty() && poll(receiver, batch[0]) ? fill_rest(receiver, batch) : 0;
}

std::size_t Subscriber::next(std::span<Update> batch, Duration timeout) {
  detail::Receiver& receiver = require(receiver_);
  return !batch.empty() && receiver.waiter().wait(batch[0], timeout) ? fill_rest(receiver, batch)
                                                                     : 0;
}

void Subscriber::interrupt() noexcept {
  if (receiver_) receiver_->waiter().interrupt();
}

int Subscriber::fd() { return require(receiver_).waiter().descriptor(); }
void Subscriber::add(std::string_view pattern) {
  require(receiver_).add(std::array{std::string(pattern)});
}
FilterId Subscriber::add_filter(std::string_view filter) {
  return require(receiver_).add_filter(filter);
}
bool Subscriber::remove_filter(FilterId id) { return require(receiver_).remove_filter(id); }
bool Subscriber::caught_up() const { return require(receiver_).caught_up(); }
std::uint64_t Subscriber::missed() const { return require(receiver_).missed(); }
void Subscriber::restart() { require(receiver_).restart(); }

}  // namespace latchbus
