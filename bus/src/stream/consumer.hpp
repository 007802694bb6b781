// What is behind a `Durable`: one consumer, competing with others through the acknowledgements.
//
// There is no shared cursor and no lock. Each consumer walks the offsets, takes what is free, and
// keeps what it passed in its backlog. It looks at such a message again when that is given back or
// its deadline comes, and at all of them when a process has died.
#pragma once

#include <optional>

#include <latchbus/message.hpp>

#include "log/log_cursor.hpp"
#include "read/content.hpp"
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

  [[nodiscard]] Waiter<Consumer>& waiter() noexcept { return waiter_; }

  // For the waiter.
  bool take(Message& into);
  [[nodiscard]] bool may_have_any() const noexcept;
  [[nodiscard]] Clock::time_point due() const noexcept;

 private:
  /// Follows changes to the catalog. Throws `Errc::removed` if the durable has gone.
  void refresh();
  /// Whether anything has happened that the backlog does not yet show.
  [[nodiscard]] bool has_news() const noexcept;
  void update_backlog();
  bool take_passed(Message& into);
  bool take_new(Message& into);

  /// Empty if the durable does not want the message, and otherwise its key for the backlog.
  std::optional<Hash> examine(Offset offset, AckState state);
  [[nodiscard]] bool wants(const Record& record);

  /// Takes the message if it is free. If not, notes when it may be.
  bool try_take(Offset offset, Message& into);
  /// 0 if it is free now.
  [[nodiscard]] std::uint64_t free_at_ms(Offset offset, AckState state) const noexcept;
  bool deliver(Offset offset, AckState before, AckState held, Message& into);
  void send_to_dead_letters(Record record, Offset offset);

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
  std::uint32_t seen_reaps_ = 0;
  std::uint64_t missed_ = 0;

  Waiter<Consumer> waiter_;
};

}  // namespace latchbus::detail
