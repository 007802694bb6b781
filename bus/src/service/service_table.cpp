#include "service/service_table.hpp"

#include "publish/retry.hpp"
#include "service/payload.hpp"

namespace latchbus::detail {
namespace {

template <class T>
T* linked(const Cache& cache, const std::atomic<Ref>& link) noexcept {
  const Block block = linked_block(cache, link);
  const bool is_whole =
      block.capacity() >= sizeof(T) && cache.segment.contains(block.ref(), sizeof(T));
  return is_whole ? cache.segment.at<T>(block.ref()) : nullptr;
}

/// The first entry that `is_free`, which is now within the limit. Null if there is none.
template <class T, std::size_t Size, class IsFree>
T* take_entry(std::array<T, Size>& entries, HalfWord& limit, IsFree&& is_free) {
  T* const found = std::ranges::find_if(entries, is_free);
  if (found == entries.end()) return nullptr;
  raise_to(limit, static_cast<std::uint32_t>(found - entries.begin() + 1));
  return found;
}

bool is_null(const std::atomic<Ref>& link) { return link.load() == 0; }

}  // namespace

ServiceDirectory* ServiceTable::directory() const noexcept {
  return linked<ServiceDirectory>(bus_.cache, bus_.channels.header().services);
}

std::span<std::atomic<Ref>> ServiceTable::service_links() const noexcept {
  ServiceDirectory* const found = directory();
  return found != nullptr ? used(found->services, found->limit) : std::span<std::atomic<Ref>>();
}

Service* ServiceTable::service_at(const std::atomic<Ref>& link) const noexcept {
  return linked<Service>(bus_.cache, link);
}

MailboxView ServiceTable::mailbox_at(const std::atomic<Ref>& link) const noexcept {
  const Segment& segment = bus_.cache.segment;
  const Block block = linked_block(bus_.cache, link);
  if (!block) return {};
  auto* const mailbox = segment.at<Mailbox>(block.ref());
  const std::uint32_t cells = mailbox->cell_count.load();
  const std::size_t bytes = MailboxView::bytes_for(cells);
  const bool is_whole = std::has_single_bit(cells) && bytes <= block.capacity() &&
                        segment.contains(block.ref(), bytes);
  return is_whole ? MailboxView({mailbox, mailbox->id.load(), cells}) : MailboxView();
}

std::string ServiceTable::name_of(const Service& service) {
  std::array<char, kMaxKeyBytes> name{};
  const std::size_t size = std::min<std::size_t>(service.name_bytes.load(), name.size());
  load_words(name.data(), service.name.data(), size);
  return {name.data(), size};
}

std::size_t ServiceTable::count_living_servers(Service& service) const noexcept {
  std::size_t count = 0;
  for_each_server(service, [&](ParticipantId server, std::uint32_t /*slot*/) {
    if (bus_.cache.participants.is_alive(server)) ++count;
  });
  return count;
}

Service* ServiceTable::find(std::string_view name) const noexcept {
  for (const std::atomic<Ref>& link : service_links()) {
    Service* const service = service_at(link);
    if (service != nullptr && service->name_bytes.load() == name.size() &&
        equals_words(service->name.data(), name.data(), name.size())) {
      return service;
    }
  }
  return nullptr;
}

Service* ServiceTable::make(const Endpoint& endpoint) const {
  const Cache& cache = bus_.cache;
  const auto zeroed = [&](std::size_t bytes) {
    const Block block = cache.heap.allocate(bytes);
    if (block) zero_words(cache.segment.at<std::byte>(block.ref()), bytes);
    return block;
  };
  if (std::atomic<Ref>& root = bus_.channels.header().services; is_null(root)) {
    if (const Block block = zeroed(sizeof(ServiceDirectory))) cache.setup.replace(root, block);
  }
  ServiceDirectory* const all = directory();
  if (all == nullptr) return nullptr;
  std::atomic<Ref>* const link = take_entry(all->services, all->limit, is_null);
  if (link == nullptr) {
    endpoint.raise(Errc::limit, "would pass the limit of ", kMaxServices,
                   " services. Close some, or let one service take several kinds of request");
  }
  const Block block = zeroed(sizeof(Service));
  if (!block) return nullptr;
  auto* const service = cache.segment.at<Service>(block.ref());
  store_words(service->name.data(), endpoint.name().data(), endpoint.name().size());
  service->name_bytes.store(static_cast<std::uint32_t>(endpoint.name().size()));
  note_untidy();  // In case no member follows.
  cache.setup.replace(*link, block);
  return service;
}

ParticipantId ServiceTable::living_member(Service& service) const noexcept {
  const Participants& participants = bus_.cache.participants;
  ParticipantId found = 0;
  const auto consider = [&](ParticipantId member, std::uint32_t /*slot*/ = 0) {
    if (found == 0 && member != 0 && participants.is_alive(member)) found = member;
  };
  for_each_server(service, consider);
  for (const std::atomic<Ref>& link : mailbox_links(service)) {
    if (const MailboxView mailbox = mailbox_at(link)) consider(mailbox.client(participants));
  }
  return found;
}

void ServiceTable::settle_types(Service& service, const Endpoint& endpoint) const {
  const TypeTable& types = bus_.cache.types;
  const TypeId request = endpoint.request_type().id;
  const TypeId reply = endpoint.reply_type().id;
  if (request == service.request_type.load() && reply == service.reply_type.load()) return;
  const ParticipantId member = living_member(service);
  if (member == 0) {
    service.request_type.store(request);
    service.reply_type.store(reply);
    return;
  }
  const auto require_same = [&](std::string_view what, TypeId in_force, TypeId given) {
    if (types.same(in_force, given)) return;
    endpoint.raise(Errc::type_mismatch, "has ", what, " of ", types.describe(in_force), ", not of ",
                   types.describe(given),
                   ". Use that type, or close its servers and clients, as in ",
                   bus_.cache.participants.describe(member));
  };
  require_same("requests", service.request_type.load(), request);
  require_same("replies", service.reply_type.load(), reply);
}

Service* ServiceTable::join(const Endpoint& endpoint) const {
  Service* service = find(endpoint.name());
  if (service == nullptr) service = make(endpoint);
  if (service != nullptr) settle_types(*service, endpoint);
  return service;
}

Service& ServiceTable::add_server(const Endpoint& endpoint, Member listener) const {
  Service* service = nullptr;
  in_setup(bus_, {endpoint.name()}, [&] {
    service = join(endpoint);
    if (service == nullptr) return Status::no_room;
    std::atomic<Member>* const entry =
        take_entry(service->servers, service->server_limit,
                   [this](const std::atomic<Member>& each) { return owner_of(each.load()) == 0; });
    if (entry == nullptr) {
      endpoint.raise(Errc::limit, "has reached its limit of ", kMaxServersPerService,
                     " servers. Close some, or let one server hand its requests to threads");
    }
    // In this order, so that whoever sees the arrival and no server knows that it has left.
    entry->store(listener);
    service->arrivals.fetch_add(1);
    return Status::done;
  });
  return *service;
}

ServiceTable::Membership ServiceTable::add_client(const Endpoint& endpoint,
                                                  std::uint32_t cells) const {
  Service* service = nullptr;
  MailboxView mailbox;
  tidy();
  in_slices(bus_, {endpoint.name(), MailboxView::bytes_for(cells)}, [&](Slice& slice) {
    service = join(endpoint);
    if (service == nullptr) return Status::no_room;
    std::atomic<Ref>* const link = take_entry(service->mailboxes, service->client_limit, is_null);
    if (link == nullptr) {
      endpoint.raise(Errc::limit, "has reached its limit of ", kMaxClientsPerService,
                     " clients. Close some, or make many calls through one");
    }
    const Block block = slice.take_zeroed(MailboxView::bytes_for(cells));
    if (!block) return Status::no_room;
    mailbox = MailboxView::make(bus_, block, cells);
    bus_.cache.setup.replace(*link, block);
    service->roster_version.fetch_add(1);
    return Status::done;
  });
  return {*service, mailbox};
}

void ServiceTable::note_departure() const noexcept {
  if (is_null(bus_.channels.header().services)) return;
  // [departure] Pairs with the load in `departures`: whoever sees this sees the server as gone.
  bus_.channels.header().departures.fetch_add(1);
  note_untidy();
}

bool ServiceTable::tidy_mailbox(Service& service, std::atomic<Ref>& link,
                                MailboxView::Draining& draining, Slice& slice) const noexcept {
  slice.spend();
  const MailboxView mailbox = mailbox_at(link);
  if (!mailbox || mailbox.client(bus_.cache.participants) != 0) return true;
  // With no id, it was drained by a process that died before it could free it.
  if (mailbox.is_current()) {
    if (!mailbox.drain(bus_.cache, draining, slice)) return false;
    if (draining.is_held) {
      note_untidy();
      return true;
    }
  }
  mailbox->id.store(0);
  service.roster_version.fetch_add(1);
  bus_.cache.setup.replace(link, {});
  return true;
}

bool ServiceTable::tidy_service(std::atomic<Ref>& link, Tidying& at, Slice& slice) const noexcept {
  slice.spend();
  Service* const service = service_at(link);
  if (service == nullptr) return true;
  const std::span<std::atomic<Ref>> mailboxes = mailbox_links(*service);
  for (; at.mailbox < mailboxes.size(); ++at.mailbox) {
    if (slice.is_spent() || !tidy_mailbox(*service, mailboxes[at.mailbox], at.draining, slice)) {
      return false;
    }
  }
  if (!has_server(*service) && std::ranges::all_of(mailboxes, is_null)) {
    bus_.cache.setup.replace(link, {});
  }
  return true;
}

void ServiceTable::tidy(Duration timeout) const noexcept {
  ChannelHeader& header = bus_.channels.header();
  // Whatever is left from now on raises the count again, and so gets a later tidying.
  const std::uint32_t leavings = header.leavings.load();
  if (leavings == header.leavings_tidied.load()) return;
  Tidying at;
  try_in_slices(bus_.cache, timeout, [&](Slice& slice) {
    for (const auto links = service_links(); at.service < links.size(); at = {at.service + 1}) {
      if (slice.is_spent() || !tidy_service(links[at.service], at, slice)) return false;
    }
    header.leavings_tidied.store(leavings);
    return true;
  });
}

}  // namespace latchbus::detail
