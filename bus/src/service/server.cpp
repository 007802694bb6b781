#include "service/server.hpp"

namespace latchbus::detail {

ServerState::ServerState(std::shared_ptr<const Endpoint> endpoint, const ServerOptions& options)
    : endpoint_(std::move(endpoint)),
      bus_(endpoint_->bus()),
      cursors_(kMaxClientsPerService),
      spare_cursors_(kMaxClientsPerService),
      farewell_{bus_},
      listener_(endpoint_->shared_bus(), {.log = kListensForCalls}),
      service_(ServiceTable(bus_).add_server(
          *endpoint_, bus_.channels.subscribers.member_in(listener_.number()))),
      waiter_(*this, listener_, options.spin) {
  cursors_.clear();
}

ServerState::Farewell::~Farewell() {
  if (bus.usability() != Status::done) return;
  const ServiceTable table(bus);
  table.note_departure();
  Waker& waker = bus.channels.waker;
  bus.channels.subscribers.for_each_slot([&](std::uint32_t number, const SubscriberSlot& slot) {
    if (slot.log.load() == kListensForReplies && waker.is_needed(number)) waker.wake(number);
  });
  table.tidy(kBriefTimeout);
}

void ServerState::read_roster() noexcept {
  const ServiceTable table(bus_);
  const Word& structure_version = bus_.header().structure_version;
  roster_version_ = service_.roster_version.load();
  spare_cursors_.clear();
  auto known = cursors_.begin();
  const std::span<std::atomic<Ref>> links = ServiceTable::mailbox_links(service_);
  for (std::uint32_t place = 0; place < links.size(); ++place) {
    MailboxView mailbox;
    for (std::optional<std::uint64_t> seen; seen != structure_version.load();) {
      seen = structure_version.load();
      mailbox = table.mailbox_at(links[place]);
    }
    if (!mailbox || !mailbox.is_current()) continue;
    while (known != cursors_.end() && known->place < place) ++known;
    const bool is_known =
        known != cursors_.end() && known->mailbox.handle().id == mailbox.handle().id;
    spare_cursors_.push_back(is_known ? *known : Cursor{mailbox, mailbox.first_position(), place});
  }
  cursors_.swap(spare_cursors_);
}

bool ServerState::may_have_any() const noexcept {
  return bus_.usability() != Status::done || roster_version_ != service_.roster_version.load() ||
         std::ranges::any_of(cursors_, &Cursor::has_news);
}

bool ServerState::claim_next(Cursor& cursor) noexcept {
  const MailboxView& mailbox = cursor.mailbox;
  while (cursor.has_news()) {
    // In this order: the claim is then no newer than the mark, and both are the mailbox's own.
    const Cell cell = mailbox[cursor.position];
    const Claim seen = cell.claim();
    const RequestMark mark = cell.request_mark();
    if (!mailbox.is_current()) [[unlikely]] {
      roster_version_.reset();
      return false;
    }
    if (mark.position != cursor.position) [[unlikely]] {
      cursor.position = mark.position - mailbox.size() + 1;  // Nothing older can be waiting.
      continue;
    }
    const Lap lap = mailbox.lap_of(mark.position);
    const bool is_waiting = mark.is_call && seen.lap != lap;
    if (is_waiting && !cell.change_claim(seen, {lap, bus_.self()})) continue;
    ++cursor.position;
    if (is_waiting) return true;
  }
  return false;
}

bool ServerState::receive(const MailboxView& mailbox, std::uint64_t position, RequestCore& into) {
  into.begin(endpoint_, mailbox.handle(), position);
  const RequestLine& line = mailbox[position].request;
  const PayloadLabel label{mailbox.number_of(position), line.time_ns.load(kRelaxed),
                           mailbox.client(bus_.cache.participants), line.type.load(kRelaxed),
                           line.payload.size.load(kRelaxed)};
  if (label.sender == 0) [[unlikely]]
    return into.refuse(Ending::cancelled);
  if (line.payload.block.load(kRelaxed) != 0) [[unlikely]]
    return receive_block(label, line.payload.block, into);
  read_payload(*endpoint_, label, line.payload.bytes.data(), {}, into.value_);
  return true;
}

bool ServerState::receive_block(const PayloadLabel& label, const std::atomic<Ref>& link,
                                RequestCore& into) {
  const TakenPayload taken(bus_.cache, link);
  if (!taken) return into.refuse(Ending::cancelled);  // The client has abandoned it.
  try {
    read_payload(*endpoint_, label, taken.header().bytes(), taken.block(), into.value_);
    return true;
  } catch (const Error&) {
    return into.refuse(Ending::request_unheld);
  }
}

[[gnu::flatten]] bool ServerState::take(RequestCore& into) {
  bus_.require_usable();
  if (roster_version_ != service_.roster_version.load()) [[unlikely]]
    read_roster();
  for (std::size_t looked = 0; looked < cursors_.size(); ++looked) {
    if (++turn_ >= cursors_.size()) turn_ = 0;
    Cursor& cursor = cursors_[turn_];
    while (claim_next(cursor)) {
      if (receive(cursor.mailbox, cursor.position - 1, into)) return true;
    }
  }
  return false;
}

ServerCore::ServerCore(const std::shared_ptr<Context>& bus, std::string_view name,
                       const ServiceTypes& types, const ServerOptions& options)
    : state_(std::make_unique<ServerState>(std::make_shared<Endpoint>(bus, name, types), options)) {
}
ServerCore::ServerCore(ServerCore&&) noexcept = default;
ServerCore& ServerCore::operator=(ServerCore&&) noexcept = default;
ServerCore::~ServerCore() = default;

bool ServerCore::try_next(RequestCore& into) { return require(state_).waiter().poll(into); }
bool ServerCore::next(RequestCore& into, Duration timeout) {
  return require(state_).waiter().wait(into, timeout);
}
void ServerCore::interrupt() noexcept {
  if (state_) state_->waiter().interrupt();
}
int ServerCore::fd() { return require(state_).waiter().descriptor(); }
std::string_view ServerCore::name() const noexcept {
  return state_ ? state_->endpoint().name() : std::string_view();
}

}  // namespace latchbus::detail
