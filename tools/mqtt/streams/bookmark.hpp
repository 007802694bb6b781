// A durable that serves only to keep a place: the stream holds on to what lies after it.
#pragma once

#include <optional>
#include <stdexcept>
#include <string>

#include <latchbus/stream.hpp>

namespace latchbus::mqtt {

class Bookmark {
 public:
  /// A new one starts at `from`.
  Bookmark(Stream& stream, const std::string& name, const From& from = From::oldest())
      : durable_(stream.durable(name, {.from = from})) {
    const DurableInfo info = durable_.info();
    offset_ = info.acknowledged;
    if (!info.options.pattern.value_or("").empty() || !info.options.where.value_or("").empty()) {
      throw std::runtime_error("the durable '" + name + "' has a pattern or a filter, which a " +
                               "bridge would not apply. Send a narrower stream instead");
    }
  }

  [[nodiscard]] Offset offset() const { return offset_; }

  /// It takes a bounded number of steps, so call it again until it is there.
  void advance(Offset to) {
    constexpr int kSteps = 10'000;
    for (int step = 0; offset_ < to && step < kSteps; ++step) {
      const std::optional<Message> message = durable_.try_next();
      if (!message || message->offset() > to) {
        offset_ = durable_.info().acknowledged;  // Retention has moved it.
        return;
      }
      message->ack();
      offset_ = message->offset();
    }
  }

 private:
  Durable durable_;
  Offset offset_ = 0;
};

}  // namespace latchbus::mqtt
