// A bus's services: joining one, and freeing what its servers and clients leave.
//
// A service lasts while it has a server or a mailbox, and keeps its types while any of its members
// lives. Leaving takes no lock: a maintenance pass frees the memory if the leaver cannot.
#pragma once

#include <optional>
#include <span>

#include "service/endpoint.hpp"
#include "service/mailbox.hpp"

namespace latchbus::detail {

class ServiceTable {
 public:
  explicit ServiceTable(Context& bus) noexcept : bus_(bus) {}

  // These follow no link unchecked. With no lock, what they give is safe to read, and is right if
  // `Header::structure_version` is the same afterwards.

  [[nodiscard]] std::span<std::atomic<Ref>> service_links() const noexcept;
  [[nodiscard]] Service* service_at(const std::atomic<Ref>& link) const noexcept;
  [[nodiscard]] MailboxView mailbox_at(const std::atomic<Ref>& link) const noexcept;
  [[nodiscard]] static std::string name_of(const Service& service);
  [[nodiscard]] static std::span<std::atomic<Ref>> mailbox_links(Service& service) noexcept {
    return used(service.mailboxes, service.client_limit);
  }

  /// Calls `visit(participant, slot number)` on each server that is not known to be gone.
  template <class Visit>
  void for_each_server(Service& service, Visit&& visit) const {
    for (const std::atomic<Member>& entry : used(service.servers, service.server_limit)) {
      const Member server = entry.load();
      if (const ParticipantId owner = owner_of(server)) visit(owner, server.subscriber);
    }
  }
  [[nodiscard]] bool has_server(Service& service) const noexcept {
    bool found = false;
    for_each_server(service, [&](ParticipantId, std::uint32_t) { found = true; });
    return found;
  }
  /// Asks the kernel, and so records any deaths.
  std::size_t count_living_servers(Service& service) const noexcept;

  // These wait for the set-up lock, and throw.

  Service& add_server(const Endpoint& endpoint, Member listener) const;
  struct Membership {
    Service& service;
    MailboxView mailbox;
  };
  [[nodiscard]] Membership add_client(const Endpoint& endpoint, std::uint32_t cells) const;

  // These never wait.

  /// Rises after any server has closed or died, so that a call need look for nothing else.
  [[nodiscard]] std::uint32_t departures() const noexcept {
    return bus_.channels.header().departures.load();
  }
  /// For after a death, or after a server's name has lapsed. Wake the clients afterwards.
  void note_departure() const noexcept;
  void note_untidy() const noexcept { bus_.channels.header().leavings.fetch_add(1); }
  [[nodiscard]] bool is_untidy() const noexcept {
    const ChannelHeader& header = bus_.channels.header();
    return header.leavings_tidied.load() != header.leavings.load();
  }
  /// Frees what has been left, for as long as the set-up lock can be had in time.
  void tidy(Duration timeout = {}) const noexcept;

 private:
  template <class T, std::size_t Size>
  static std::span<T> used(std::array<T, Size>& entries, const HalfWord& limit) noexcept {
    return std::span(entries).first(std::min<std::size_t>(limit.load(), Size));
  }
  [[nodiscard]] ParticipantId owner_of(Member server) const noexcept {
    const SubscriberSlot* const slot = bus_.channels.subscribers.attached(server);
    const ParticipantId owner = slot != nullptr ? slot->load_state().owner() : 0;
    return owner != 0 && !bus_.cache.participants.is_gone(owner) ? owner : 0;
  }
  [[nodiscard]] ServiceDirectory* directory() const noexcept;

  // The rest need the set-up lock. Null is for a bus that has no room.

  [[nodiscard]] Service* join(const Endpoint& endpoint) const;
  [[nodiscard]] Service* find(std::string_view name) const noexcept;
  [[nodiscard]] Service* make(const Endpoint& endpoint) const;
  void settle_types(Service& service, const Endpoint& endpoint) const;
  [[nodiscard]] ParticipantId living_member(Service& service) const noexcept;

  /// How far a tidying has got. Others may change the table between two of its slices.
  struct Tidying {
    std::size_t service = 0;
    std::size_t mailbox = 0;
    MailboxView::Draining draining{};
  };
  // Each is false if the slice ended first.
  [[nodiscard]] bool tidy_service(std::atomic<Ref>& link, Tidying& at, Slice& slice) const noexcept;
  [[nodiscard]] bool tidy_mailbox(Service& service, std::atomic<Ref>& link,
                                  MailboxView::Draining& draining, Slice& slice) const noexcept;

  Context& bus_;
};

}  // namespace latchbus::detail
