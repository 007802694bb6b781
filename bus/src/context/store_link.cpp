#include "context/store_link.hpp"

#include "base/messages.hpp"
#include "log/store.hpp"

namespace latchbus::detail {

void throw_no_store(std::string_view bus) {
  fail(Errc::invalid_argument, "bus ", in_quotes(bus), " has no store directory. ",
       "Open it with .store_dir, or run `latchbus --bus ", bus, " init --store-dir DIR`");
}

StoreLink::StoreLink(const Segment& segment, ParticipantId self, Duration lock_timeout) noexcept
    : segment_(segment), self_(self), lock_timeout_(lock_timeout) {}

StoreLink::~StoreLink() = default;

Store& StoreLink::open_at_known_path() {
  StoreControl* const found = control();
  if (found == nullptr) throw_no_store(segment_.name());
  return open_at(*found, found->path.data());
}

Store& StoreLink::open_at(StoreControl& control, const std::filesystem::path& path) {
  if (is_open()) return get();
  // This may wait for another process, and no wait holds a mutex: its supervisor may use the bus.
  auto opened = std::make_unique<Store>(segment_, control, path, lock_timeout_, pages);
  const std::lock_guard lock(mutex_);
  if (!store_) {
    store_ = std::move(opened);
    opened_.store(store_.get(), kRelease);  // [store] Pairs with the acquire in `get`.
  }
  return *store_;
}

void StoreLink::describe(Stats& stats) const {
  const StoreControl* const found = control();
  if (found == nullptr) return;
  stats.store_dir = found->path.data();
  stats.store_remembered = found->remembered.load() != 0;
  stats.unlogged_writes = found->unlogged_writes.load();
  for (const LogSlot& slot : std::span(found->logs).first(found->log_limit.load())) {
    if (slot.id.load() == 0 || slot.failed.load() == 0) continue;
    stats.store_failure = cause_of_failure(slot);
    return;
  }
}

void StoreLink::withdraw() noexcept {
  const std::lock_guard lock(mutex_);
  if (!store_ || withdrawn_) return;
  const StoreControl& control = store_->control();
  // [withdraw] An appender locks its log and then reads the bus's status; we have read the status.
  if (store_->has_unlocked_write()) return;
  for (LogNumber number = 0; number < control.log_limit.load(); ++number) {
    if (control.logs[number].holder.load() == self_) return;
  }
  for (LogNumber number = 0; number < control.log_limit.load(); ++number) {
    try {
      if (const std::shared_ptr<const Log> log = store_->log_in(number)) {
        log->flush();
        log->flush_acks(stored_form_of(*log, *store_->catalog()));
      }
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next bus syncs it.
    }
  }
  store_->lock().release();
  withdrawn_ = true;
}

}  // namespace latchbus::detail
