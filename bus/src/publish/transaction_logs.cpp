#include "publish/transaction_logs.hpp"

#include <algorithm>

#include "base/messages.hpp"
#include "log/store.hpp"
#include "publish/appending.hpp"
#include "publish/log_locks.hpp"

namespace latchbus::detail {
namespace {

/// A place in a segment has 32 bits.
constexpr std::size_t kMostTransactionBytes = std::size_t{2} << 30;

void finish_or_wipe(Store& store, const TransactionSlot& slot, std::span<const LogNumber> numbers) {
  std::vector<LogWriter*> lacking;
  for (const LogNumber number : numbers) {
    const LogSlot& log = store.control().logs[number];
    LogWriter* const writer = store.writer_for(number);
    if (writer != nullptr) writer->find_end();
    if (log.last.load() >= log.noted_offset.load()) {
      slot.commit();
    } else if (writer != nullptr) {
      lacking.push_back(writer);
    }
  }
  for (LogWriter* const writer : lacking) {
    const LogSlot& log = writer->log().slot();
    if (slot.is_committed()) {
      writer->finish_staged(log.noted_offset.load());
    } else {
      writer->wipe_staged(log.noted_end.load());
    }
  }
}

}  // namespace

void TransactionLogs::find_parts(std::span<const Change> changes) {
  parts_.clear();
  for (const Change& change : changes) {
    if (change.seq == 0) continue;
    const auto add_to = [&](LogNumber number, bool syncs_always) {
      auto part = std::ranges::lower_bound(parts_, number, {}, &Part::number);
      if (part == parts_.end() || part->number != number) part = parts_.insert(part, Part{number});
      part->syncs_always = part->syncs_always || syncs_always;
      part->changes.push_back(&change);
      part->bytes +=
          LogSegment::most_bytes_for(change.target.name.size(), change.draft.bytes.size());
      require_saved_type(bus_, change.draft.version.type);
      return Status(Status::done);
    };
    for_each_log_of(*bus_.store.control(), change.target.key.route(), change.target.name, add_to);
  }
}

void TransactionLogs::reserve(Part& part) try {
  part.writer = bus_.store.get().writer_for(part.number);
  if (part.writer == nullptr) return;
  part.id = part.writer->log().id();
  if (part.bytes > kMostTransactionBytes) {
    fail(Errc::too_large, part.writer->log().describe(), " takes at most ",
         in_units(kMostTransactionBytes), " of one transaction, and this has ",
         in_units(part.bytes), " for it. Commit it in parts");
  }
  const bool only_erases = std::ranges::none_of(
      part.changes, [](const Change* change) { return change->draft.version.present(); });
  part.writer->reserve(0, part.bytes, only_erases ? RoomFor::erase : RoomFor::value);
} catch (const Error&) {
  // A stream that is being removed takes nothing, and must not fail the transaction.
  if (bus_.store.get().writer_for(part.number) != nullptr) throw;
  part.writer = nullptr;
}

[[gnu::noinline]] Status TransactionLogs::reserve(std::span<const Change> changes) noexcept {
  StoreControl& control = *bus_.store.control();
  const std::uint64_t routing_version = control.routing_version.load();
  Status status = Status::done;
  try {
    find_parts(changes);
    while (status.ok() && locked_ != parts_.size()) {
      status = lock_log(bus_, control.logs[parts_[locked_].number]);
      if (status.ok()) ++locked_;
    }
    // A slot that a route named may have been given to another stream since.
    if (status.ok() && control.routing_version.load() != routing_version) status = Status::key_gone;
    for (Part& part : std::span(parts_).first(status.ok() ? locked_ : 0)) reserve(part);
  } catch (...) {
    status = status_of_exception();
  }
  if (!status.ok()) unlock();
  return status;
}

void TransactionLogs::stage(Part& part, std::int64_t wall_ns) noexcept {
  StoreControl& control = *bus_.store.control();
  LogSlot& log = control.logs[part.number];
  part.end = part.writer->end();
  log.noted_offset.store(part.end.offset + part.changes.size() - 1, kRelaxed);
  log.noted_end.store(part.end.position + part.bytes, kRelaxed);
  log.noted_key.store(part.changes.front()->target.key.id());  // [noted] Before any record.
  for (const Change* const change : part.changes) {
    const Version& before = change->target.key.current();
    const Version& version = change->draft.version;
    const Record record{kind_of_change(before, version),
                        change->target.name,
                        change->draft.bytes,
                        change->seq,
                        control.store_time(version.time_ns),
                        wall_ns,
                        bus_.cache.types.tag(version.type),
                        version.writer,
                        change != part.changes.back() ? kMoreFollows : std::uint8_t{0}};
    part.last = part.end;
    part.writer->stage(part.end, record);
    if (part.number == kKeysLog) count_stored_bytes(control, before, record);
  }
  if (part.number == kKeysLog) bus_.store.stores_keys.store(true, kRelaxed);
}

[[gnu::noinline]] void TransactionLogs::append() noexcept {
  const std::int64_t wall_ns = wall_now_ns();
  for (Part& part : parts_) {
    if (part.writer != nullptr) stage(part, wall_ns);
  }
  for (const Part& part : parts_) {
    if (part.writer != nullptr) part.writer->append_staged(part.last, part.end);
  }
}

[[gnu::noinline]] void TransactionLogs::unlock() noexcept {
  for (const Part& part : std::span(parts_).first(std::exchange(locked_, 0)))
    unlock_log(bus_.store.control()->logs[part.number]);
}

[[gnu::noinline]] void TransactionLogs::wake() const noexcept {
  for (const Part& part : parts_)
    wake_listeners(bus_.channels, bus_.store.control()->logs[part.number], part.number);
}

Status TransactionLogs::await_syncs() const noexcept {
  for (const Part& part : parts_) {
    if (!part.syncs_always || part.last.offset == 0) continue;
    const Status synced = await_sync(bus_, part.number, part.id, part.last.offset);
    if (!synced.ok()) return synced;
  }
  return Status::done;
}

Status repair_logs(Context& bus, const TransactionSlot& slot, ParticipantId dead) noexcept {
  const auto is_its = [&](std::uint64_t noted) {
    const Key key = Key::from_id(bus.cache.segment, noted);
    return key && slot.has(key.holder());
  };
  return take_over_noted_logs(bus, dead, is_its, [&](std::span<const LogNumber> numbers) {
    finish_or_wipe(bus.store.get(), slot, numbers);
  });
}

}  // namespace latchbus::detail
