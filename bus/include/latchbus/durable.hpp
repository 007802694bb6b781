// Named interest in a stream, which outlives its consumers and resumes after what they
// acknowledged. Delivery is at least once.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include <latchbus/export.hpp>
#include <latchbus/message.hpp>
#include <latchbus/stream_options.hpp>

namespace latchbus {

class Executor;
class Stream;
namespace detail {
class Consumer;
}

/// One consumer of a durable. A message goes to another when its holder dies, drops it, calls
/// `nack`, or lets `ack_wait` pass. One that keeps failing comes back ever more slowly.
class LATCHBUS_API Durable {
 public:
  Durable(Durable&&) noexcept;
  Durable& operator=(Durable&&) noexcept;
  ~Durable();

  [[nodiscard]] const std::string& name() const;

  /// As for a `Subscriber`. These throw `Errc::damaged`, with file and offset, at a bad record.
  std::optional<Message> try_next();
  std::optional<Message> next(Duration timeout = kForever);
  void interrupt() noexcept;
  /// It also turns readable when a delay or an `ack_wait` runs out.
  int fd();

  [[nodiscard]] DurableInfo info() const;

 private:
  friend class Executor;
  friend class Stream;
  explicit Durable(std::unique_ptr<detail::Consumer> consumer) noexcept;

  std::unique_ptr<detail::Consumer> consumer_;
};

}  // namespace latchbus
