// A call as its client has it. It keeps its cell until its result has been taken.
//
// A caller sleeps on its own cell, so calls may wait in several threads. It wakes now and then to
// ask the kernel about its server, and so needs no other process or thread to notice a death.
#include "base/backoff.hpp"
#include "base/futex.hpp"
#include "service/client.hpp"
#include "service/payload.hpp"

namespace latchbus::detail {
namespace {

constexpr Duration kLivenessInterval = std::chrono::milliseconds(20);
constexpr int kLooksPerClockReading = 128;

}  // namespace

ClientState& CallCore::client() const {
  ClientState& state = require(client_);
  state.bus().require_usable();
  return state;
}

[[gnu::noinline]] bool CallCore::find_loss() noexcept {
  const ClientState& state = *client_;
  const Cell cell = state.mailbox()[position_];
  const Lap lap = state.mailbox().lap_of(position_);
  if (const Claim claim = cell.claim(); claim.lap == lap) {
    // In this order, since a server may reply and then die.
    if (!state.bus().cache.participants.is_gone(claim.server) || cell.reply_mark().ends(lap)) {
      return false;
    }
    ending_ = Ending::server_died;
    return true;
  }
  had_server_ = had_server_ || state.service().arrivals.load() != arrivals_;
  if (!had_server_ || ServiceTable(state.bus()).has_server(state.service())) return false;
  if (!cell.withdraw(lap)) return find_loss();  // It has been claimed meanwhile.
  ending_ = Ending::no_server_left;
  return true;
}

[[gnu::flatten]] bool CallCore::is_over() {
  if (ending_ != Ending::none) return true;
  const ClientState& state = client();
  // [departure] Read first, so that a reply from a server that has since left is not missed.
  const bool has_any_left = ServiceTable(state.bus()).departures() != departures_;
  const ReplyMark mark = state.mailbox()[position_].reply_mark();
  if (!mark.ends(state.mailbox().lap_of(position_))) return has_any_left && find_loss();
  ending_ = mark.ending;
  return true;
}

std::uint64_t CallCore::progress_count() const noexcept {
  const MailboxView& mailbox = client_->mailbox();
  const Cell cell = mailbox[position_];
  const bool has_any = has_cell_ && cell.reply_mark().lap == mailbox.lap_of(position_);
  return has_any ? cell.reply.progress_count.load(kAcquire) : 0;  // [reply]
}

bool CallCore::has_news(Until until) {
  return is_over() || (until == Until::progress && progress_count() > progress_taken_);
}

void CallCore::check_liveness() noexcept {
  const ClientState& state = *client_;
  const Claim claim = state.mailbox()[position_].claim();
  if (claim.lap == state.mailbox().lap_of(position_)) {
    if (state.bus().cache.participants.is_alive(claim.server)) return;
  } else {
    ServiceTable(state.bus()).count_living_servers(state.service());
  }
  find_loss();
}

bool CallCore::spin(Until until, Clock::time_point deadline) {
  do {
    for (int looks = 0; looks < kLooksPerClockReading; ++looks) {
      if (has_news(until)) return true;
    }
  } while (Clock::now() < deadline);
  return false;
}

bool CallCore::wait(Duration timeout, Until until) {
  if (has_news(until)) return true;
  if (timeout <= Duration::zero()) return false;
  const ClientState& state = *client_;
  const Cell cell = state.mailbox()[position_];
  const Clock::time_point deadline = deadline_after(timeout);
  Duration spin_time = std::min(state.spin(), kLivenessInterval);
  if (spin_time > Duration::zero() && spin(until, std::min(deadline, deadline_after(spin_time)))) {
    return true;
  }
  if (until == Until::end_of_new_call) {
    // A server that is dead so soon is as one that died before the call, which waits for the next.
    had_server_ = ServiceTable(state.bus()).count_living_servers(state.service()) != 0;
  }
  for (spin_time = state.spin() - spin_time; Clock::now() < deadline; check_liveness()) {
    const Clock::time_point next_check = std::min(deadline, deadline_after(kLivenessInterval));
    if (spin_time >= kLivenessInterval) {
      spin_time -= kLivenessInterval;
      if (spin(until, next_check)) return true;
      continue;
    }
    cell.request.is_asleep.store(true);  // [sleep] Pairs with the load in `announce`.
    const auto seen = static_cast<std::uint32_t>(cell.reply.mark.load());
    if (!has_news(until)) futex_wait(cell.futex(), seen, next_check);
    cell.request.is_asleep.store(false, kRelaxed);
    if (has_news(until)) return true;
  }
  return has_news(until);
}

bool CallCore::next_progress(Value& into, Duration timeout) {
  while (wait(timeout, Until::progress)) {
    const ClientState& state = client();
    const std::uint64_t count = progress_count();
    if (count <= progress_taken_) return false;  // It is over.
    const Cell cell = state.mailbox()[position_];
    progress_taken_ = std::max(progress_taken_, count - std::min(count, kProgressKept)) + 1;
    const TakenPayload taken(state.bus().cache,
                             cell.progress.reports[progress_taken_ % kProgressKept]);
    if (!taken) continue;  // The server has just replaced it.
    PayloadHeader& header = taken.header();
    const Seq number = header.number.load(kRelaxed);
    if (number < progress_taken_) continue;  // It was passed over for one that had overtaken it.
    progress_taken_ = number;
    read_payload(state,
                 {number, header.time_ns.load(kRelaxed), cell.claim().server,
                  header.type.load(kRelaxed), header.size.load(kRelaxed)},
                 header.bytes(), taken.block(), into);
    return true;
  }
  return false;
}

[[gnu::flatten]] void CallCore::collect() {
  ClientState& state = client();
  const Cache& cache = state.bus().cache;
  const Cell cell = state.mailbox()[position_];
  const ReplyLine& line = cell.reply;
  bool has_blocks = true;
  if (ending_ == Ending::replied || ending_ == Ending::failed) [[likely]] {
    const bool is_embedded = line.payload.block.load(kRelaxed) == 0;
    const Block block = is_embedded ? Block() : linked_block(cache, line.payload.block);
    read_payload(state,
                 {state.mailbox().number_of(position_), sent_ns_, line.server.load(kRelaxed),
                  line.type.load(kRelaxed), line.payload.size.load(kRelaxed)},
                 is_embedded ? line.payload.bytes.data()
                             : cache.segment.at<PayloadHeader>(block.ref())->bytes(),
                 block, result_);
    has_blocks =
        !is_embedded || line.progress_count.load(kRelaxed) != 0 || state.sent_block(position_);
  } else {
    server_ = cell.claim().server;
  }
  if (has_blocks) state.clear(cell);
  has_cell_ = false;
  state.give_back(position_, ClientState::Use::free);
}

const Value& CallCore::result() {
  if (has_cell_) collect();
  if (ending_ == Ending::replied) [[likely]]
    return result_;
  raise_ending();
}

void CallCore::raise_ending() const {
  const ClientState& state = *client_;
  const std::string server = state.bus().cache.participants.describe(server_);
  switch (ending_) {
    case Ending::failed:
      throw Error(Errc::rejected, result_.text());
    case Ending::cancelled:
      state.raise(Errc::cancelled, "has no reply to this call, which was cancelled");
    case Ending::request_unheld:
      state.raise(Errc::full, "could not take this call: its server in ", server,
                  " holds too many large values. Try again when it has released some");
    case Ending::reply_too_large:
      state.raise(Errc::full, "ran this call, but had no room for the reply. Keep fewer large ",
                  "calls in flight, or give the bus a higher capacity");
    case Ending::server_died:
      state.raise(Errc::server_lost, "lost the server that had taken this call, ", server,
                  ". The call may have had its effect");
    case Ending::no_server_left:
      state.raise(Errc::server_lost, "lost its last server before any took this call. It is safe ",
                  "to send it again");
    default:
      state.raise(Errc::rejected, "gave no reply: its server in ", server, " dropped the request");
  }
}

const Value& CallCore::get(Duration timeout, Until until) {
  if (wait(timeout, until)) [[likely]]
    return result();
  const ClientState& state = *client_;
  const Claim claim = state.mailbox()[position_].claim();
  std::string cause = "it has no server. Start one, or check the name";
  if (claim.lap == state.mailbox().lap_of(position_)) {
    cause = join(state.bus().cache.participants.describe(claim.server), " is still at work on it");
  } else if (ServiceTable(state.bus()).has_server(state.service())) {
    cause = "no server has taken it yet. Wait longer, or add servers";
  }
  state.raise(Errc::timeout, "did not answer this call in time: ", cause);
}

bool CallCore::cancel() {
  if (is_over()) return false;
  const ClientState& state = *client_;
  const Cell cell = state.mailbox()[position_];
  if (!cell.withdraw(state.mailbox().lap_of(position_))) {
    cell.request.interest.store(Interest::cancelled);
    return false;
  }
  ending_ = Ending::cancelled;
  collect();
  return true;
}

void CallCore::abandon() noexcept {
  ClientState& state = *client_;
  if (state.bus().usability() != Status::done) return;
  const Cell cell = state.mailbox()[position_];
  static_cast<void>(cell.withdraw(state.mailbox().lap_of(position_)));
  // [abandon] A server links a payload and then looks at this, so one of the two frees it.
  cell.request.interest.store(Interest::abandoned);
  discard_payloads(state.bus().cache, cell);
  state.give_back(position_, ClientState::Use::abandoned);
}

}  // namespace latchbus::detail
