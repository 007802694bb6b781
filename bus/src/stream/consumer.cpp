#include "stream/consumer.hpp"

#include <latchbus/durable.hpp>
#include <latchbus/topic.hpp>

#include "base/messages.hpp"
#include "stream/append.hpp"
#include "stream/definitions.hpp"
#include "stream/message_builder.hpp"

namespace latchbus {
namespace detail {

Consumer::Consumer(const std::shared_ptr<Context>& bus, std::shared_ptr<const Log> log,
                   StoredDurable durable)
    : listener_(bus, *log),
      bus_(*bus),
      control_(bus->store.get().control()),
      log_(std::move(log)),
      cursor_(log_->files()),
      durable_(std::move(durable)),
      content_(bus_, [this](const Schema& schema) { filter_->check(schema); }),
      waiter_(*this, listener_.claimed_slot(), kUsualSpin) {
  if (!durable_.options.where->empty()) filter_.emplace(*durable_.options.where);
  refresh();
}

void Consumer::refresh() {
  bus_.require_usable();
  const std::uint64_t version = control_.catalog_version.load();
  if (durable_state_ && version == catalog_version_) [[likely]]
    return;
  const std::shared_ptr<const Catalog> catalog = bus_.store.get().catalog();
  const StoredLog& stream = stored_form_of(*log_, *catalog);
  const StoredDurable* const durable =
      find_by(stream.durables, &StoredDurable::first_id, durable_.first_id);
  if (durable == nullptr) {
    fail(Errc::removed, "durable ", in_quotes(durable_.name), " of ", log_->describe(),
         " was removed");
  }
  if (!durable_state_ || durable_state_->id() != durable->id) {
    try {
      durable_state_ =
          std::make_shared<DurableState>(bus_.shared_from_this(), log_, stream, *durable);
    } catch (const Error&) {
      // Its file goes as soon as it is rewound or removed again.
      if (control_.catalog_version.load() == version) throw;
      return refresh();
    }
    backlog_ = {};
    position_ = durable_state_->acks().floor() + 1;
    missed_ = 0;
  }
  durable_.options = durable->options;
  catalog_version_ = version;
}

DurableInfo Consumer::info() {
  refresh();
  return describe_durable(*log_, durable_, durable_state_->acks());
}

Clock::time_point Consumer::due() const noexcept {
  const std::uint64_t due_ms = backlog_.due_ms();
  if (due_ms == Backlog::kNever) return Clock::time_point::max();
  return to_time_point(control_.bus_time(due_ms * 1'000'000), bus_.header().suspended.get());
}

bool Consumer::has_news() const noexcept {
  return !backlog_.is_empty() &&
         (durable_state_->acks().header().changes.load() != seen_changes_ ||
          control_.reaps.load() != seen_reaps_ || backlog_.due_ms() <= durable_state_->now_ms());
}

bool Consumer::may_have_any() const noexcept {
  if (position_ <= log_->slot().last.load()) {
    // A consumer that the window holds back must get as far as saying so.
    const AckTable& acks = durable_state_->acks();
    if (position_ <= acks.window_end() || acks.header().stalled_at.load() <= acks.floor())
      return true;
  }
  return backlog_.has_ready() || has_news() ||
         control_.catalog_version.load() != catalog_version_ || bus_.usability() != Status::done;
}

bool Consumer::take(Message& into) {
  refresh();
  missed_ += durable_state_->write_off_dropped();
  return take_passed(into) || take_new(into) || take_passed(into);
}

void Consumer::update_backlog() {
  const AckTable& acks = durable_state_->acks();
  // Read before any message is looked at, so that no change after a look goes unseen.
  const std::uint64_t changes = acks.header().changes.load();
  const std::uint32_t reaps = control_.reaps.load();
  if (!backlog_.is_empty()) {
    bool all = reaps != seen_reaps_ || backlog_.needs_pruning();
    for (std::uint64_t number = seen_changes_; !all && number != changes; ++number) {
      const Offset offset = acks.changed_by(number);
      all = offset == AckTable::kAnyOffset;
      if (!all && offset < position_) backlog_.look_now(offset);
    }
    if (all) backlog_.look_at_all(acks);
    backlog_.advance_to(durable_state_->now_ms());
    // Whoever settled last may have died before doing so.
    if (all || backlog_.has_ready()) acks.raise_floor();
  }
  seen_changes_ = changes;
  seen_reaps_ = reaps;
}

bool Consumer::take_passed(Message& into) {
  update_backlog();
  while (const std::optional<Offset> offset = backlog_.next(durable_state_->acks())) {
    const bool taken = try_take(*offset, into);
    backlog_.pass();
    if (taken) return true;
  }
  return false;
}

bool Consumer::take_new(Message& into) {
  const AckTable& acks = durable_state_->acks();
  for (const Offset last = log_->last();; ++position_) {
    position_ = std::max(position_, acks.floor() + 1);
    if (position_ > last) return false;
    if (position_ > acks.window_end()) {
      raise_to(acks.header().stalled_at, acks.floor() + 1);  // [stalled]
      acks.raise_floor();
      if (position_ > acks.window_end()) return false;
    }
    const AckState state = acks.state_of(position_);
    if (state.phase() == AckState::kSettled) continue;
    const std::optional<Hash> key = examine(position_, state);
    if (!key) {
      static_cast<void>(durable_state_->settle(position_, state));  // Or another consumer has.
      continue;
    }
    const bool taken = !backlog_.is_blocked(*key) && try_take(position_, into);
    backlog_.keep_in_order(position_, *key);
    if (taken) {
      ++position_;
      return true;
    }
  }
}

std::optional<Hash> Consumer::examine(Offset offset, AckState state) {
  const bool selects =
      state.phase() == AckState::kFresh && (filter_ || !durable_.options.pattern->empty());
  const bool ordered = *durable_.options.ordered_by_key;
  const Record* const record = selects || ordered ? log_->read(cursor_, offset) : nullptr;
  // What is lost is counted by whoever takes it.
  if (record == nullptr || record->kind == RecordKind::gap) return 0;
  if (selects && !wants(*record)) return std::nullopt;
  return ordered && !record->key.empty() ? hash_of_text(record->key) : 0;
}

bool Consumer::wants(const Record& record) {
  const std::string& pattern = *durable_.options.pattern;
  if (!pattern.empty() && (record.key.empty() || !matches(pattern, record.key))) return false;
  return !filter_ || record.kind == RecordKind::erased ||
         filter_->matches(content_.read(record.type, record.key, record.bytes));
}

std::uint64_t Consumer::free_at_ms(Offset offset, AckState state) const noexcept {
  if (state.phase() != AckState::kHeld) return 0;
  const std::uint64_t deadline_ms = durable_state_->acks().deadline_of(
      offset, state, durable_state_->deadline_after(*durable_.options.ack_wait));
  return deadline_ms > durable_state_->now_ms() ? deadline_ms : 0;
}

bool Consumer::try_take(Offset offset, Message& into) {
  const AckTable& acks = durable_state_->acks();
  for (;;) {
    const AckState before = acks.state_of(offset);
    const bool has_holder = before.phase() == AckState::kHeld && before.holder() != 0;
    if (has_holder && bus_.cache.participants.is_gone(before.holder())) {
      // The message may be what killed it, so this is a failure like any other.
      const Duration backoff = backoff_after(before.deliveries(), durable_.options);
      static_cast<void>(durable_state_->give_back(offset, before, backoff));
      continue;
    }
    // One that has just been settled needs another look too, to let its key's next message go.
    if (const std::uint64_t time_ms = free_at_ms(offset, before);
        time_ms != 0 || before.phase() == AckState::kSettled) {
      backlog_.look_at(time_ms, offset);
      return false;
    }
    const AckState held = before.then(AckState::kHeld, bus_.self(), before.deliveries() + 1);
    const std::uint64_t deadline_ms = durable_state_->deadline_after(*durable_.options.ack_wait);
    backlog_.look_at(deadline_ms, offset);
    if (!acks.change(offset, before, held)) continue;
    acks.set_deadline(offset, held, held, deadline_ms);
    try {
      return deliver(offset, before, held, into);
    } catch (...) {
      // Nobody has had it, so this was no delivery.
      static_cast<void>(acks.change(offset, held, before.then(AckState::kReturned)));
      throw;
    }
  }
}

bool Consumer::deliver(Offset offset, AckState before, AckState held, Message& into) {
  AckHeader& counts = durable_state_->acks().header();
  const Record* const record = log_->read(cursor_, offset);
  if (record == nullptr) {
    missed_ += durable_state_->write_off_dropped();
    return false;
  }
  const std::uint32_t max_deliveries = *durable_.options.max_deliveries;
  if (record->kind == RecordKind::gap) {
    counts.lost.fetch_add(1);
    ++missed_;
  } else if (max_deliveries != 0 && before.deliveries() >= max_deliveries) {
    try {
      send_to_dead_letters(*record, offset);
    } catch (const Error&) {
      // It waits out its deadline, or every call would fail at it and reach no other message.
      const AckState waiting = before.then(AckState::kHeld);
      if (durable_state_->acks().change(offset, held, waiting)) {
        durable_state_->acks().set_deadline(
            offset, waiting, waiting, durable_state_->deadline_after(*durable_.options.ack_wait));
      }
      throw;
    }
    counts.dead_letters.fetch_add(1);
  } else {
    MessageBuilder::build(bus_, *log_, cursor_, *record, offset, missed_, into);
    MessageBuilder::lease(
        into,
        std::make_shared<Lease>(durable_state_, offset, held, *durable_.options.ack_wait,
                                backoff_after(held.deliveries(), durable_.options)),
        held.deliveries());
    missed_ = 0;
    if (before.deliveries() != 0) counts.redelivered.fetch_add(1);
    return true;
  }
  static_cast<void>(durable_state_->settle(offset, held));
  return false;
}

void Consumer::send_to_dead_letters(Record record, Offset offset) {
  record.writer = log_->writer_of(record, offset);
  const std::shared_ptr<const Log> dead = open_stream(bus_, *durable_.options.dead_letter, {});
  append_alone(bus_, *dead, record);
  dead->flush();  // Or a power cut could keep the acknowledgement and lose the letter.
}

}  // namespace detail

using detail::require;

Durable::Durable(std::unique_ptr<detail::Consumer> consumer) noexcept
    : consumer_(std::move(consumer)) {}
Durable::Durable(Durable&&) noexcept = default;
Durable& Durable::operator=(Durable&&) noexcept = default;
Durable::~Durable() = default;

const std::string& Durable::name() const { return require(consumer_).name(); }
std::optional<Message> Durable::try_next() {
  return require(consumer_).waiter().try_next<Message>();
}
std::optional<Message> Durable::next(Duration timeout) {
  return require(consumer_).waiter().next<Message>(timeout);
}

void Durable::interrupt() noexcept {
  if (consumer_) consumer_->waiter().interrupt();
}

int Durable::fd() { return require(consumer_).waiter().descriptor(); }
DurableInfo Durable::info() const { return require(consumer_).info(); }

}  // namespace latchbus
