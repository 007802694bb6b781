// What is behind a `Durable`: one consumer, competing with others through the acknowledgements.
//
// There is no shared cursor and no lock. Each consumer walks the offsets, takes what is free, and
// keeps what it passed in its backlog. It reviews that when a message is given back, a process has
// died, or the earliest deadline that it saw has come.
#pragma once

#include <optional>

#include <latchbus/message.hpp>

#include "log/log_cursor.hpp"
#include "read/content.hpp"
#include "stream/alarm.hpp"
#include "stream/backlog.hpp"
#include "stream/durable_state.hpp"
#include "stream/listener.hpp"
#include "subscribe/waiter.hpp"

namespace latchbus::detail {

class Consumer {
 public:
  Consumer(const std::shared_ptr<Context>& bus, std::shared_ptr<const Log> log,
           StoredDurable durable);

  [[nodiscard]] const std::string& name() const noexcept { return durable_.name; }
  [[nodiscard]] DurableInfo info();

  std::optional<Message> try_next() { return with_alarm(waiter_.try_next<Message>()); }
  std::optional<Message> next(Duration timeout) {
    return with_alarm(waiter_.next<Message>(timeout));
  }
  void interrupt() noexcept { waiter_.interrupt(); }
  int descriptor();

  // For the waiter.
  bool take(Message& into);
  [[nodiscard]] bool may_have_any() const noexcept;
  [[nodiscard]] Clock::time_point due() const noexcept;

 private:
  static constexpr std::uint64_t kNever = ~std::uint64_t{0};

  /// Follows changes to the catalog. Throws `Errc::removed` if the durable has gone.
  void refresh();
  [[nodiscard]] std::uint64_t changes() const noexcept;
  [[nodiscard]] bool needs_review() const noexcept;
  bool take_passed(Message& into);
  bool take_new(Message& into);

  /// Empty if the durable does not want the message, and otherwise its key for the backlog.
  std::optional<Hash> examine(Offset offset, Standing standing);
  [[nodiscard]] bool wants(const Record& record);

  /// Takes the message if it is free. If not, notes when it may be.
  bool try_take(Offset offset, Message& into);
  [[nodiscard]] bool is_free(Offset offset, Standing standing) noexcept;
  bool deliver(Offset offset, Standing before, Standing held, Message& into);
  void send_to_dead_letters(const Record& record);

  std::optional<Message> with_alarm(std::optional<Message> message) noexcept {
    if (alarm_ && !message) alarm_->set(due());
    return message;
  }

  Listener listener_;
  Context& bus_;
  const StoreControl& control_;
  std::shared_ptr<const Log> log_;
  LogCursor cursor_;
  StoredDurable durable_;
  std::optional<Filter> filter_;
  ContentReader content_;
  std::shared_ptr<const DurableState> durable_state_;
  std::uint64_t catalog_version_ = 0;

  Offset position_ = 0;  // The first that it has not looked at.
  Backlog backlog_;
  std::uint64_t seen_changes_ = 0;
  std::uint64_t due_ms_ = kNever;
  std::uint64_t missed_ = 0;

  Waiter<Consumer> waiter_;
  std::optional<Alarm> alarm_;
};

}  // namespace latchbus::detail
