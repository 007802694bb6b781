#include <latchbus/subscriber.hpp>

#include "subscribe/receiver.hpp"

namespace latchbus {
namespace {

using detail::require;

/// Adds what is ready to a batch that has its first update. An error waits for the next call, so
/// that the updates already taken are not lost with it.
[[gnu::flatten]] std::size_t fill_rest(detail::Receiver& receiver, std::span<Update> batch) {
  std::size_t count = 1;
  try {
    while (count < batch.size() && receiver.waiter().poll(batch[count])) ++count;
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
  return require(receiver_).waiter().try_next<Update>();
}

std::optional<Update> Subscriber::next(Duration timeout) {
  return require(receiver_).waiter().next<Update>(timeout);
}

std::size_t Subscriber::try_next(std::span<Update> batch) {
  detail::Receiver& receiver = require(receiver_);
  return !batch.empty() && receiver.waiter().poll(batch[0]) ? fill_rest(receiver, batch) : 0;
}

std::size_t Subscriber::next(std::span<Update> batch, Duration timeout) {
  detail::Receiver& receiver = require(receiver_);
  return !batch.empty() && receiver.waiter().wait(batch[0], timeout) ? fill_rest(receiver, batch)
                                                                     : 0;
}

const detail::ViewRun* Subscriber::begin_views(std::size_t most) {
  return require(receiver_).begin_views(most);
}
void Subscriber::end_views(std::size_t handled) noexcept { receiver_->end_views(handled); }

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
