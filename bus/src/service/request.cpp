// A call as its server has it. While the server holds the claim, the mailbox cannot be freed.
#include <climits>

#include "base/futex.hpp"
#include "service/payload.hpp"

namespace latchbus::detail {
namespace {

/// Stores a reply's mark, and wakes the caller.
void announce(Context& bus, const MailboxView& mailbox, const Cell& cell, ReplyMark mark) noexcept {
  // [reply] [sleep] Dying before this line leaves the call held by the dead, and dying after it
  // leaves a sleeper for its own next look, or for the reaper.
  // A locked store would go after the payload's, and so have to win the polled line a second time.
  cell.reply.mark.store(mark.bits(), kRelease);
  full_fence();
  // The mailbox may have been freed by now. Then these are garbage, and wake nobody or do no harm.
  if (cell.request.is_asleep.load()) futex_wake(cell.futex(), INT_MAX);
  const Member listener = mailbox->listener.load();
  if (listener.incarnation == 0) [[likely]]
    return;
  Waker& waker = bus.channels.waker;
  if (bus.channels.subscribers.attached(listener) != nullptr &&
      waker.is_needed(listener.subscriber))
    waker.wake(listener.subscriber);
}

bool is_unwanted(const Context& bus, const MailboxView& mailbox, const Cell& cell) noexcept {
  return cell.request.interest.load() == Interest::abandoned ||
         mailbox.client(bus.cache.participants) == 0;
}

/// For just after linking a payload, which a caller that has left meanwhile would never free.
[[gnu::noinline]] void discard_if_unwanted(const Context& bus, const MailboxView& mailbox,
                                           const Cell& cell) {
  full_fence();  // [abandon] Pairs with the store in `CallCore::abandon`.
  if (is_unwanted(bus, mailbox, cell)) discard_payloads(bus.cache, cell);
}

/// `done`, or else `no_room` if the bus or the client's quota has none. It throws for the rest.
Status::Code stage_for_client(const Endpoint& endpoint, const MailboxView& mailbox,
                              StagedPayload& staged, const Outgoing& message, bool is_progress) {
  Context& bus = endpoint.bus();
  if ((is_progress || staged.needs_block()) &&
      !mailbox.admits(bus.cache, staged.footprint(), is_progress ? kProgressKept : 1)) {
    return Status::no_room;
  }
  Status::Code code = staged.stage(is_progress);
  if (code == Status::no_room) [[unlikely]] {
    bus.maintenance.make_room();
    code = staged.stage(is_progress);
  }
  if (code != Status::done && code != Status::no_room) endpoint.raise(code, message, 0);
  return code;
}

}  // namespace

const Endpoint& RequestCore::unanswered() const {
  if (!endpoint_) [[unlikely]]
    fail(Errc::invalid_argument, "this request has been answered already, or moved from");
  endpoint_->bus().require_usable();
  return *endpoint_;
}

void RequestCore::end(Ending ending) noexcept {
  const std::shared_ptr<const Endpoint> endpoint = std::move(endpoint_);
  Context& bus = endpoint->bus();
  if (bus.usability() != Status::done) return;
  const MailboxView mailbox(mailbox_);
  const Cell cell = mailbox[position_];
  cell.reply.progress_count.store(progress_count_, kRelaxed);
  cell.reply.server.store(bus.self(), kRelaxed);
  announce(bus, mailbox, cell, {mailbox.lap_of(position_), 0, ending});
}

void RequestCore::drop() noexcept { end(cancelled() ? Ending::cancelled : Ending::dropped); }

bool RequestCore::cancelled() const noexcept {
  if (!endpoint_) return false;
  const Context& bus = endpoint_->bus();
  const MailboxView mailbox(mailbox_);
  return bus.usability() != Status::done ||
         mailbox[position_].request.interest.load() != Interest::waiting ||
         mailbox.client(bus.cache.participants) == 0;
}

bool RequestCore::answer(const Outgoing& message, TypeId type, Ending ending) {
  const Endpoint& endpoint = *endpoint_;
  Context& bus = endpoint.bus();
  const MailboxView mailbox(mailbox_);
  const Cell cell = mailbox[position_];
  prefetch_for_writing(&cell.reply);  // The rest hides behind this.
  if (is_unwanted(bus, mailbox, cell)) [[unlikely]]
    return refuse(Ending::cancelled);
  {
    StagedPayload staged(endpoint, message);
    if (stage_for_client(endpoint, mailbox, staged, message, false) != Status::done) [[unlikely]]
      return refuse(Ending::reply_too_large);
    cell.reply.type.store(type, kRelaxed);
    staged.move_into(cell.reply.payload);
  }
  if (cell.reply.payload.block.load(kRelaxed) != 0) discard_if_unwanted(bus, mailbox, cell);
  end(ending);
  return true;
}

[[gnu::flatten]] bool RequestCore::reply(const Outgoing& message) {
  const Endpoint& endpoint = unanswered();
  const Endpoint::Type& type = endpoint.reply_type();
  if (const Status::Code code = Endpoint::vet(message, type); code != Status::done) [[unlikely]]
    endpoint.raise(code, message, type.id);
  return answer(message, type.id, Ending::replied);
}

bool RequestCore::reject(std::string_view text) {
  static_cast<void>(unanswered());
  return answer(Outgoing::of(text), 0, Ending::failed);
}

bool RequestCore::progress(const Outgoing& message, const TypeInfo* info) {
  const Endpoint& endpoint = unanswered();
  Context& bus = endpoint.bus();
  const Endpoint::Type type = endpoint.registered(info);
  if (const Status::Code code = Endpoint::vet(message, type); code != Status::done) {
    endpoint.raise(code, message, type.id);
  }
  const MailboxView mailbox(mailbox_);
  const Cell cell = mailbox[position_];
  if (is_unwanted(bus, mailbox, cell)) return false;
  StagedPayload staged(endpoint, message);
  if (stage_for_client(endpoint, mailbox, staged, message, true) != Status::done) return false;

  PayloadHeader& header = staged.header();
  header.number.store(++progress_count_, kRelaxed);
  header.time_ns.store(now_ns(), kRelaxed);
  header.size.store(static_cast<std::uint32_t>(message.size), kRelaxed);
  header.type.store(type.id, kRelaxed);
  std::atomic<Ref>& link = cell.progress.reports[progress_count_ % kProgressKept];
  {
    const TakenPayload oldest(bus.cache, link);
  }
  staged.link_to(link);
  discard_if_unwanted(bus, mailbox, cell);
  cell.reply.progress_count.store(progress_count_, kRelease);  // [reply]
  announce(bus, mailbox, cell,
           {mailbox.lap_of(position_), static_cast<std::uint16_t>(progress_count_), Ending::none});
  return true;
}

Loan RequestCore::loan(std::size_t size) const { return unanswered().lend(size); }

}  // namespace latchbus::detail
