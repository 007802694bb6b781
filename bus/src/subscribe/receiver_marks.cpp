// Telling which update ends a transaction, for this subscriber.
//
// Its patterns, kinds and filters decide which of a transaction's updates is the last that it
// takes. So while it is inside one, it keeps each update back until it has found the next.
//
// It is inside one while it has taken some of a transaction's frames and not all. It may also be
// inside one once it has taken a version from the key itself, or after a loss. That lasts until it
// has no snapshot or recovery left, has taken every frame that is as old as that version, and has
// had each version that it left to come by its frame.
#include "channel/transaction_slot.hpp"
#include "subscribe/receiver.hpp"
#include "subscribe/selector.hpp"

namespace latchbus::detail {

void Receiver::note_frame(const Position& position, const Progress& progress) noexcept {
  if (inbox_.frame_at(position).shape.in_transaction) {
    inbox_.follow_transaction_at(position);
    is_in_transaction_ = true;
  } else if (progress && !recovery_.is_idle()) {
    // It may follow a transaction that was lost. The key of a repeated frame may just have gone.
    const Key key = subscription_.progress().key_of(progress);
    if (key && key.has_been_in_transaction().load(kRelaxed)) is_in_transaction_ = true;
  }
}

void Receiver::note_last_value(const Progress& progress, const Offer& offer) noexcept {
  const Key key = subscription_.progress().key_of(progress);
  if (!key || !key.has_been_in_transaction().load(kRelaxed)) return;
  is_in_transaction_ = true;
  horizon_ns_ = std::max(horizon_ns_, offer.version.time_ns);
  // Its frames may not be in sight yet, and its writer may be stopped. But all its keys can be
  // read. That goes too for one that replaced this version during the initial snapshot, which then
  // lacks the keys that it erased.
  Snapshot last{};
  if (TransactionSlot::is_holder(key.holder()) && key.read(last) &&
      last.version.time_ns <= horizon_ns_) {
    recovery_.request();
  }
}

void Receiver::note_awaited(const Progress& progress, const Offer& offer) noexcept {
  // It may have replaced part of a transaction whose other keys are being recovered.
  const Key key = subscription_.progress().key_of(progress);
  if (!key || !key.has_been_in_transaction().load(kRelaxed)) return;
  if (awaited_.number != 0 && awaited_.number != progress.number()) awaited_.has_others = true;
  awaited_.number = progress.number();
  awaited_.seq = offer.seq;
}

bool Receiver::is_awaiting() noexcept {
  if (awaited_.number == 0) return false;
  const Progress progress = subscription_.progress().find(awaited_.number);
  const Key key = progress ? subscription_.progress().key_of(progress) : Key();
  if (key && progress.last_seq() < std::min(awaited_.seq, key.last_seq())) return true;
  if (std::exchange(awaited_, {}).has_others) recovery_.request();
  return false;
}

bool Receiver::is_still_in_transaction() noexcept {
  if (!is_in_transaction_ || inbox_.next_in_transaction() != nullptr) return is_in_transaction_;
  const Position* const next = inbox_.earliest();
  is_in_transaction_ = is_awaiting() || !snapshot_.is_delivered(subscription_.progress()) ||
                       !recovery_.is_idle() || inbox_.has_lost() ||
                       (next != nullptr && inbox_.time_at(*next) <= horizon_ns_);
  return is_in_transaction_;
}

bool Receiver::take_and_mark(Update& into) {
  if (!has_kept_) {
    const bool is_delivered = take_update_or_report(into, Until::empty) == Taken::update;
    if (!is_still_in_transaction() || !is_delivered) return is_delivered;
    kept_ = std::move(into);
    has_kept_ = kept_is_initial_ = true;
  }

  const bool is_next_initial = has_snapshot_left();
  Taken next = Taken::gave_up;
  try {
    next = take_update_or_report(into, Until::end_of_transaction);
  } catch (const Error& error) {
    // The value that is kept may be what leaves no room to hold the next.
    if (error.code() != Errc::limit) throw;
  }
  has_kept_ = next == Taken::update;
  if (has_kept_) {
    std::swap(into, kept_);
    kept_is_initial_ = is_next_initial;
  } else {
    into = std::move(kept_);
  }
  if (next != Taken::nothing) ValueBuilder::mark_as_continued(into);
  return true;
}

}  // namespace latchbus::detail
