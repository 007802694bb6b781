// A client: it owns a mailbox, and lasts as long as its handle or any of its calls.
//
// Only the handle's thread sends. A call touches its own cell alone, so it may be in another.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "service/service_table.hpp"
#include "subscribe/claimed_slot.hpp"

namespace latchbus::detail {

class ClientState : public Endpoint {
 public:
  ClientState(const std::shared_ptr<Context>& bus, std::string_view name, const ServiceTypes& types,
              const ClientOptions& options);
  ClientState(const ClientState&) = delete;
  ClientState& operator=(const ClientState&) = delete;
  ~ClientState();

  [[nodiscard]] Service& service() const noexcept { return joined_.service; }
  [[nodiscard]] const MailboxView& mailbox() const noexcept { return joined_.mailbox; }
  [[nodiscard]] Duration spin() const noexcept { return spin_; }

  /// Fills in all of the call but its client. `queue_full` is for want of a cell, or of quota.
  Status::Code send(const Outgoing& message, CallCore& call);
  [[noreturn]] void raise_unsent(Status::Code code, const Outgoing& message);

  enum class Use : std::uint8_t {
    free,
    called,
    called_with_block,
    abandoned,  ///< Free as soon as no server holds it.
  };
  /// Whether the request had a block. Its line would say, but the server has that.
  [[nodiscard]] bool sent_block(std::uint64_t position) const noexcept {
    return uses_[mailbox().index_of(position)].load(kRelaxed) == Use::called_with_block;
  }
  /// For a call that has finished with its cell.
  void give_back(std::uint64_t position, Use use) noexcept {
    // [cell] Pairs with the acquire in `is_free`: the next call comes after all this one's reads.
    uses_[mailbox().index_of(position)].store(use, kRelease);
  }
  /// Frees the payloads of a cell in which no server is at work, and clears its links.
  [[gnu::noinline]] void clear(const Cell& cell) const noexcept;

  int descriptor();
  void rearm_descriptor();

 private:
  struct Descriptor {
    explicit Descriptor(const std::shared_ptr<Context>& bus);

    ClaimedSlot listener;
    Sleeper sleeper;
  };

  [[nodiscard]] bool is_free(std::uint64_t position) noexcept;
  [[nodiscard]] std::optional<std::uint64_t> find_position() noexcept;

  std::vector<std::atomic<Use>> uses_;  // By cell.
  ServiceTable::Membership joined_;
  std::uint64_t next_position_;
  Duration spin_;
  std::optional<Descriptor> descriptor_;
};

}  // namespace latchbus::detail
