// A server: it follows the mailboxes of its service's clients, and takes their calls in turn.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "service/payload.hpp"
#include "service/service_table.hpp"
#include "subscribe/waiter.hpp"

namespace latchbus::detail {

class ServerState {
 public:
  ServerState(std::shared_ptr<const Endpoint> endpoint, const ServerOptions& options);

  [[nodiscard]] const Endpoint& endpoint() const noexcept { return *endpoint_; }
  [[nodiscard]] Waiter<ServerState>& waiter() noexcept { return waiter_; }

  // What a `Waiter` asks.
  bool take(RequestCore& into);
  [[nodiscard]] bool may_have_any() const noexcept;

 private:
  /// Tells the clients once the listener's slot has closed, which is how a server leaves.
  struct Farewell {
    ~Farewell();
    Context& bus;
  };

  struct Cursor {
    [[nodiscard]] bool has_news() const noexcept {
      return mailbox[position].request_mark().position >= position;
    }

    MailboxView mailbox;
    std::uint64_t position = 0;
    std::uint32_t place = 0;  // Among the service's links.
  };

  [[gnu::noinline]] void read_roster() noexcept;
  /// Moves the cursor past the next call that this server manages to claim, if there is one.
  [[nodiscard]] bool claim_next(Cursor& cursor) noexcept;
  /// False if the call has ended instead.
  [[nodiscard]] bool receive(const MailboxView& mailbox, std::uint64_t position, RequestCore& into);
  [[nodiscard, gnu::noinline]] bool receive_block(const PayloadLabel& label,
                                                  const std::atomic<Ref>& link, RequestCore& into);

  std::shared_ptr<const Endpoint> endpoint_;
  Context& bus_;
  // Both have room for every client, so that a new one costs the server no allocation.
  std::vector<Cursor> cursors_;
  std::vector<Cursor> spare_cursors_;
  std::size_t turn_ = 0;
  std::optional<std::uint32_t> roster_version_;
  Farewell farewell_;
  ClaimedSlot listener_;
  Service& service_;
  Waiter<ServerState> waiter_;
};

}  // namespace latchbus::detail
