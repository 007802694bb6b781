#include "stream/playback.hpp"

#include <latchbus/stream.hpp>

#include "stream/message_builder.hpp"

namespace latchbus {
namespace detail {

Playback::Playback(const std::shared_ptr<Context>& bus, std::shared_ptr<const Log> log,
                   Offset start)
    : listener_(bus, *log),
      log_(std::move(log)),
      cursor_(log_->files()),
      next_(start),
      waiter_(*this, listener_.claimed_slot(), kUsualSpin) {}

bool Playback::take(Message& into) {
  Context& bus = listener_.claimed_slot().bus();
  bus.require_usable();
  for (const Offset last = log_->last();; ++next_, ++missed_) {
    if (const Offset first = log_->first(); next_ < first) {
      missed_ += first - std::exchange(next_, first);
    }
    if (next_ > last) return false;
    const Record* const record = log_->read(cursor_, next_);
    if (record == nullptr || record->kind == RecordKind::gap) continue;
    MessageBuilder::build(bus, *log_, cursor_, *record, next_, missed_, into);
    ++next_;
    missed_ = 0;
    return true;
  }
}

}  // namespace detail

using detail::require;

StreamReader::StreamReader(std::unique_ptr<detail::Playback> playback) noexcept
    : playback_(std::move(playback)) {}
StreamReader::StreamReader(StreamReader&&) noexcept = default;
StreamReader& StreamReader::operator=(StreamReader&&) noexcept = default;
StreamReader::~StreamReader() = default;

std::optional<Message> StreamReader::try_next() {
  return require(playback_).waiter().try_next<Message>();
}

std::optional<Message> StreamReader::next(Duration timeout) {
  return require(playback_).waiter().next<Message>(timeout);
}

void StreamReader::interrupt() noexcept {
  if (playback_) playback_->waiter().interrupt();
}

int StreamReader::fd() { return require(playback_).waiter().descriptor(); }

}  // namespace latchbus
