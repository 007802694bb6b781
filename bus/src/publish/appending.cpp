#include "publish/appending.hpp"

#include "log/store.hpp"
#include "log/stored_types.hpp"
#include "publish/log_locks.hpp"

namespace latchbus::detail {
namespace {

void finish_noted(Context& bus, const Key& key, std::span<const LogNumber> numbers) {
  Store& store = bus.store.get();
  const auto& slots = store.control().logs;
  const Seq seq = slots[numbers.front()].noted_seq.load();
  bool committed = false;
  std::vector<LogWriter*> lacking;
  for (const LogNumber number : numbers) {
    LogWriter* const writer = store.writer_for(number);
    if (writer != nullptr) writer->find_end();
    const bool has_it = slots[number].last.load() >= slots[number].noted_offset.load();
    committed = committed || has_it;
    if (!has_it && writer != nullptr) lacking.push_back(writer);
  }
  if (!committed || key.seq() == seq) return;

  KeyName name;
  static_cast<void>(key.copy_name(name));
  const RecordKind kind = kind_of_change(key.current(), key.cell().versions[seq % 2]);
  const Record record = record_of(bus, key, name.view(), seq, kind);
  for (LogWriter* const writer : lacking) {
    const std::size_t extent = writer->log().slot().noted_extent.load();
    const ExtentLink link = extent != 0 ? writer->link_to(extent, record.bytes) : ExtentLink{};
    const Record appended = extent != 0 ? record.linked_by(link) : record;
    writer->open_reserved(appended.key.size(), appended.bytes.size());
    writer->append(appended);
  }
  key.commit(seq);
}

[[gnu::cold, gnu::noinline]] void save_type_of(Context& bus, TypeId type) {
  Store& store = bus.store.get();
  const Store::UnlockedWrite writing(store);
  bus.require_usable();  // [withdraw]
  save_type(store.disk(), bus.cache.types.schema(type));
}

/// `step(writer)` returns an offset, or throws.
template <class Step>
Status run_and_unlock(Context& bus, const Log& log, const Step& step) noexcept {
  Status status = Status::done;
  try {
    LogWriter* const writer = log.is_removed() ? nullptr : bus.store.get().writer_for(log.number());
    if (writer == nullptr) log.throw_removed();
    status = Status::done_at(step(*writer));
  } catch (...) {
    status = status_of_exception();
  }
  unlock_log(log.slot());
  return status;
}

}  // namespace

Status LoggedChange::lock(LogNumber number, bool syncs_always) noexcept {
  const Status locked = lock_log(bus_, control_->logs[number]);
  if (locked.ok()) entries_[count_++] = {number, syncs_always, 0, 0, {}, {}};
  return locked;
}

void LoggedChange::reserve_all(const Draft& draft) {
  Store& store = bus_.store.get();
  for (Entry& entry : std::span(entries_).first(count_)) {
    try {
      entry.writer = store.writer_for(entry.number);
      if (entry.writer == nullptr) continue;
      entry.id = entry.writer->log().id();
      if (large_) entry.extent = large_->extent_in(entry.writer->log());
      if (entry.extent == nullptr) entry.writer->reserve(name_.size(), draft.bytes.size());
    } catch (const Error&) {
      // A stream that is being removed takes nothing, and must not fail the publish.
      if (store.writer_for(entry.number) != nullptr) throw;
      entry.writer = nullptr;
    }
  }
}

Status LoggedChange::lock_all() noexcept {
  count_ = 0;
  Status status =
      for_each_log_of(*control_, route_, name_, std::bind_front(&LoggedChange::lock, this));
  // A slot that the route named may have been given to another stream since.
  if (status.ok() && control_->routing_version.load() != routing_version_) {
    status = Status::key_gone;
  }
  if (!status.ok()) unlock();
  return status;
}

[[gnu::noinline]] Status LoggedChange::place_large_value_and_lock(const Draft& draft) {
  large_ = std::make_unique<LargeValue>(bus_, name_.size(), draft.bytes, RoomFor::value);
  for_each_log_of(*control_, route_, name_, [this](LogNumber number, bool) {
    large_->add(number);
    return Status(Status::done);
  });
  return large_->place_and_lock({[this] { return lock_all(); }, [this] { unlock(); }});
}

[[gnu::flatten]] Status LoggedChange::reserve(const Draft& draft) noexcept {
  control_ = bus_.store.control();
  if (name_.empty() && key_.copy_name(copied_name_)) name_ = copied_name_.view();
  routing_version_ = control_->routing_version.load();
  route_ = key_.route();
  try {
    require_saved_type(bus_, draft.version.type);
    const bool is_large = draft.bytes.size() >= Extent::kLeastBytes;
    const Status locked = is_large ? place_large_value_and_lock(draft) : lock_all();
    if (locked.ok()) reserve_all(draft);
    return locked;
  } catch (...) {
    const Status failed = status_of_exception();
    unlock();  // Those that it has, if any.
    return failed;
  }
}

// Inlined after `reserve` with its many ways out, g++ takes it for cold, and compiles it for size.
[[gnu::noinline, gnu::flatten]] void LoggedChange::append(Seq seq, const Draft& draft) noexcept {
  const Version& version = draft.version;
  const Record record{kind_of_change(key_.current(), version),
                      name_,
                      draft.bytes,
                      seq,
                      control_->store_time(version.time_ns),
                      wall_now_ns(),
                      bus_.cache.types.tag(version.type),
                      version.writer};
  for (const Entry& entry : entries()) {
    LogSlot& slot = control_->logs[entry.number];
    slot.noted_seq.store(seq, kRelaxed);
    slot.noted_offset.store(slot.last.load(kRelaxed) + 1, kRelaxed);
    slot.noted_extent.store(entry.extent != nullptr ? entry.extent->link().position : 0, kRelaxed);
    slot.noted_key.store(key_.id(), kRelease);  // [noted] Whoever sees it sees the staged version.
  }
  for (Entry& entry : std::span(entries_).first(count_)) {
    if (entry.writer == nullptr) continue;
    entry.offset =
        entry.extent != nullptr ? entry.extent->append(record) : entry.writer->append(record);
    if (entry.number != kKeysLog) continue;
    count_stored_bytes(*control_, key_.current(), record);
    if (!bus_.store.stores_keys.load(kRelaxed)) bus_.store.stores_keys.store(true, kRelaxed);
  }
}

void LoggedChange::unlock() const noexcept {
  for (const Entry& entry : entries()) unlock_log(control_->logs[entry.number]);
}

Status LoggedChange::finish(Seq seq, const Draft& draft) const noexcept {
  for (const Entry& entry : entries()) {
    wake_listeners(bus_.channels, control_->logs[entry.number], entry.number);
  }
  for (const Entry& entry : entries()) {
    if (!entry.syncs_always || entry.offset == 0 || !draft.awaits_sync) continue;
    const Status synced = await_sync(bus_, entry.number, entry.id, entry.offset);
    if (!synced.ok()) return synced.with_seq(seq);
  }
  return Status::done_at(seq);
}

Status await_sync(Context& bus, LogNumber number, StoreId id, Offset offset) noexcept try {
  const std::shared_ptr<const Log> log = bus.store.get().log_in(number);
  if (log && log->id() == id) log->await_flush(offset);
  return Status::done;
} catch (...) {
  const Status failed = status_of_exception();
  return code_of(failed) != Errc::removed ? failed : Status::done;
}

Status confirm_logged(Context& bus, const Key& key, Seq seq) noexcept {
  const auto confirm = [&](LogNumber number, bool syncs_always) -> Status {
    try {
      if (const std::shared_ptr<const Log> log = bus.store.get().log_in(number)) {
        log->require_healthy();
        if (syncs_always) log->await_flush(log->last());
      }
    } catch (...) {
      const Status failed = status_of_exception();
      if (code_of(failed) != Errc::removed) return failed;
    }
    return Status::done;
  };
  const Route route = key.route();
  KeyName name;
  if (!key.copy_name(name)) return Status::key_gone;
  const Status status = for_each_log_of(*bus.store.control(), route, name.view(), confirm);
  return status.ok() ? Status::done_at(seq) : status;
}

Status roll_forward(Context& bus, const Key& key, ParticipantId dead) noexcept {
  return take_over_noted_logs(
      bus, dead, [&](std::uint64_t noted) { return noted == key.id(); },
      [&](std::span<const LogNumber> numbers) { finish_noted(bus, key, numbers); });
}

void take_over_log(Context& bus, LogNumber number, ParticipantId dead) {
  Store& store = bus.store.get();
  LogSlot& slot = store.control().logs[number];
  if (!replace_if(slot.holder, dead, bus.self())) return;
  try {
    bus.require_usable();  // [withdraw]
    if (LogWriter* const writer = store.writer_for(number)) writer->find_end();
  } catch (...) {
    slot.holder.store(dead);
    throw;
  }
  unlock_log(slot);
  full_fence();  // [sleep]
  wake_listeners(bus.channels, slot, number);
}

Status with_log(Context& bus, const Log& log,
                const std::function<void(LogWriter&)>& step) noexcept {
  if (const Status::Code code = bus.usability(); code != Status::done) return code;
  if (const Status locked = lock_log(bus, log.slot()); !locked.ok()) return locked;
  return run_and_unlock(bus, log, [&](LogWriter& writer) {
    step(writer);
    return Offset{0};
  });
}

Status try_append(Context& bus, const Log& log, Record record, Dated dated,
                  RoomFor purpose) noexcept {
  if (const Status::Code code = bus.usability(); code != Status::done) return code;
  std::optional<LargeValue> large;
  try {
    if (record.bytes.size() >= Extent::kLeastBytes) {
      large.emplace(bus, record.key.size(), record.bytes, purpose).add(log.number());
    }
  } catch (...) {
    return status_of_exception();
  }
  const auto lock = [&] { return lock_log(bus, log.slot()); };
  const Status status =
      large ? large->place_and_lock({lock, [&] { unlock_log(log.slot()); }}) : lock();
  if (!status.ok()) return status;
  return run_and_unlock(bus, log, [&](LogWriter& writer) {
    const Extent* const extent = large ? large->extent_in(log) : nullptr;
    if (extent == nullptr) writer.reserve(record.key.size(), record.bytes.size(), purpose);
    if (dated == Dated::now) {
      record.time_ns = bus.store.get().control().store_now();
      record.wall_ns = wall_now_ns();
    }
    return extent != nullptr ? extent->append(record) : writer.append(record);
  });
}

Record record_of(const Context& bus, const Key& key, std::string_view name, Seq seq,
                 RecordKind kind) {
  const Version& version = key.cell().versions[seq % 2];
  return {kind,
          name,
          key.bytes_of(version),
          seq,
          bus.store.control()->store_time(version.time_ns),
          wall_ns_at(version.time_ns),
          bus.cache.types.tag(version.type),
          version.writer};
}

void require_saved_type(Context& bus, TypeId type) {
  if (type == 0) return;
  Word& saved = bus.store.get().control().saved_types[type / 64];
  if ((saved.load() & bit(type)) != 0) return;
  save_type_of(bus, type);
  saved.fetch_or(bit(type));
}

}  // namespace latchbus::detail
