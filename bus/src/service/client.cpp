#include "service/client.hpp"

#include "service/payload.hpp"

namespace latchbus::detail {
namespace {

std::size_t cells_for(const ClientOptions& options) {
  if (options.max_calls == 0 || options.max_calls > kMaxCallsPerClient) {
    fail(Errc::invalid_argument, "a max_calls of ", options.max_calls,
         " is outside the range from 1 to ", kMaxCallsPerClient);
  }
  return std::bit_ceil(options.max_calls);
}

}  // namespace

ClientState::ClientState(const std::shared_ptr<Context>& bus, std::string_view name,
                         const ServiceTypes& types, const ClientOptions& options)
    : Endpoint(bus, name, types),
      uses_(cells_for(options)),
      joined_(ServiceTable(*bus).add_client(*this, static_cast<std::uint32_t>(uses_.size()))),
      next_position_(joined_.mailbox.first_position()),
      spin_(options.spin) {}

ClientState::~ClientState() {
  if (bus().usability() != Status::done) return;
  mailbox()->client.store(0);  // From here on, anyone may free it.
  const ServiceTable table(bus());
  table.note_untidy();
  table.tidy(kBriefTimeout);
}

void ClientState::clear(const Cell& cell) const noexcept {
  discard_payloads(bus().cache, cell);
  cell.for_each_link([](std::atomic<Ref>& link) { link.store(0, kRelaxed); });
}

bool ClientState::is_free(std::uint64_t position) noexcept {
  std::atomic<Use>& use = uses_[mailbox().index_of(position)];
  const Use seen = use.load(kAcquire);  // [cell]
  if (seen != Use::abandoned) [[likely]]
    return seen == Use::free;
  const Cell cell = mailbox()[position];
  if (cell.holder(bus().cache.participants) != 0) return false;
  clear(cell);
  use.store(Use::free, kRelaxed);
  return true;
}

std::optional<std::uint64_t> ClientState::find_position() noexcept {
  const std::uint64_t end = next_position_ + mailbox().size();
  for (std::uint64_t position = next_position_; position != end; ++position) {
    if (is_free(position)) [[likely]]
      return position;
    if (mailbox().is_waiting(mailbox()[position])) break;
  }
  return std::nullopt;
}

[[gnu::flatten]] Status::Code ClientState::send(const Outgoing& message, CallCore& call) {
  Context& bus = this->bus();
  if (const Status::Code code = bus.usability(); code != Status::done) return code;
  if (const Status::Code code = vet(message, request_type()); code != Status::done) return code;
  Writer* const writer = bus.channels.writers.mine();
  if (writer == nullptr) return Status::no_writer;
  prefetch_for_writing(&mailbox()[next_position_].request);  // The rest hides behind this.
  const std::optional<std::uint64_t> position = find_position();
  StagedPayload staged(*this, message);
  if (!position || (staged.needs_block() && !mailbox().admits(bus.cache, staged.footprint()))) {
    return Status::queue_full;
  }
  if (const Status::Code code = staged.stage(); code != Status::done) return code;

  // Before the call can be seen, so that no server can take it and leave uncounted.
  const ServiceTable table(bus);
  call.departures_ = table.departures();
  call.arrivals_ = service().arrivals.load();
  call.had_server_ = table.has_server(service());
  call.position_ = *position;
  call.sent_ns_ = writer->clock.now();
  uses_[mailbox().index_of(*position)].store(
      staged.needs_block() ? Use::called_with_block : Use::called, kRelaxed);

  for (; next_position_ != *position; ++next_position_) {
    mailbox()[next_position_].request.mark.store(RequestMark{next_position_, false}.bits(),
                                                 kRelease);
  }
  RequestLine& line = mailbox()[next_position_++].request;
  line.time_ns.store(call.sent_ns_, kRelaxed);
  line.type.store(request_type().id, kRelaxed);
  line.interest.store(Interest::waiting, kRelaxed);
  staged.move_into(line.payload);
  // [request] [sleep] Dying before this line leaves no call. The fence is apart, as in `announce`.
  line.mark.store(RequestMark{*position, true}.bits(), kRelease);
  full_fence();

  // All of them, since any one might be about to take another call, or be stopped.
  Waker& waker = bus.channels.waker;
  table.for_each_server(service(), [&](ParticipantId /*server*/, std::uint32_t slot) {
    if (waker.is_needed(slot)) waker.wake(slot);
  });
  return Status::done;
}

void ClientState::raise_unsent(Status::Code code, const Outgoing& message) {
  if (code != Status::queue_full) raise(code, message, request_type().id);
  const std::size_t used = mailbox().payload_bytes(bus().cache);
  if (used != 0 && find_position()) {
    raise(Errc::full, "cannot take ", in_units(StagedPayload(*this, message).footprint()),
          " more from this client, whose calls have ", in_units(used),
          " in flight. Let some end first, or give the bus a higher capacity");
  }
  raise(Errc::full, "has all the calls that this client may have in flight, which is ",
        mailbox().size(), ". Let some end first, add servers, or raise max_calls");
}

ClientState::Descriptor::Descriptor(const std::shared_ptr<Context>& bus)
    : listener(bus, {.log = kListensForReplies}),
      sleeper(bus->cache.segment, listener.slot(), listener.number()) {
  sleeper.open_fifo();
  bus->channels.waker.keep_own_fifo(listener.number());
}

int ClientState::descriptor() {
  bus().require_usable();
  if (!descriptor_) {
    descriptor_.emplace(shared_bus());
    // [sleep] Pairs with the load in `announce`. The token is for all news from before.
    mailbox()->listener.store(bus().channels.subscribers.member_in(descriptor_->listener.number()));
    descriptor_->sleeper.signal_fifo();
  }
  return descriptor_->sleeper.descriptor();
}

void ClientState::rearm_descriptor() {
  bus().require_usable();
  if (descriptor_) descriptor_->sleeper.rearm_fifo();
}

ClientCore::ClientCore(const std::shared_ptr<Context>& bus, std::string_view name,
                       const ServiceTypes& types, const ClientOptions& options)
    : state_(std::make_shared<ClientState>(bus, name, types, options)) {}

void ClientCore::send(const Outgoing& message, CallCore& call) {
  ClientState& state = require(state_);
  Status::Code code = state.send(message, call);
  if (code == Status::no_room || code == Status::no_writer) [[unlikely]] {
    state.bus().maintenance.make_room();
    code = state.send(message, call);
  }
  if (code != Status::done) [[unlikely]]
    state.raise_unsent(code, message);
  call.client_ = state_;
}

Errc ClientCore::try_send(const Outgoing& message, CallCore& call) {
  const Status::Code code = state_ ? state_->send(message, call) : Status::moved_from;
  if (code != Status::done) return code_of(code);
  call.client_ = state_;
  return {};
}

Loan ClientCore::loan(std::size_t size) const { return require(state_).lend(size); }

std::size_t ClientCore::server_count() const {
  const ClientState& state = require(state_);
  state.bus().require_usable();
  return ServiceTable(state.bus()).count_living_servers(state.service());
}

int ClientCore::fd() { return require(state_).descriptor(); }
void ClientCore::clear_fd() { require(state_).rearm_descriptor(); }

std::string_view ClientCore::name() const noexcept {
  return state_ ? state_->name() : std::string_view();
}

}  // namespace latchbus::detail
