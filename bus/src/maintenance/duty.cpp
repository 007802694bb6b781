#include "maintenance/duty.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>

#include "base/messages.hpp"
#include "maintenance/maintenance.hpp"

namespace latchbus::detail {
namespace {

using std::chrono::milliseconds;

constexpr const char* kDutyFifo = "duty";
/// Up to this many attachments take turns.
constexpr std::uint32_t kMostTakingTurns = 6;
/// Up to this many, a liveness check costs too little to be worth avoiding.
constexpr std::uint32_t kMostCheckedEachPass = 32;
/// On average, one of those that stand by wakes this often.
constexpr Duration kStandbyGap = milliseconds(50);
/// A lease that has not been renewed for this long may be taken. An alarm lasts as long.
constexpr std::uint32_t kOverdueMs = 80;
/// Writers compact the log of stored keys, so they are told each time that it grows by this much.
constexpr std::uint64_t kKeyLogNewsBytes = std::uint64_t{256} << 10;

std::uint32_t now_ms() { return static_cast<std::uint32_t>(now_ns() / 1'000'000); }

// A lease: | its holder | when that last renewed it |
std::uint64_t lease_for(ParticipantId holder) { return std::uint64_t{holder} << 32 | now_ms(); }
ParticipantId holder_of_lease(std::uint64_t lease) {
  return static_cast<ParticipantId>(lease >> 32);
}

bool is_overdue_since(std::uint32_t then_ms) { return now_ms() - then_ms > kOverdueMs; }

/// Made aside, so that it never has its name before it has its permissions.
void make_duty_fifo(const BusDirectory& directory, ParticipantId self) {
  const int here = directory.file().descriptor();
  const std::string draft = join(kDutyFifo, '.', Participants::slot_of(self));
  unlinkat(here, draft.c_str(), 0);
  if (mkfifoat(here, draft.c_str(), 0600) != 0) return;
  if (const LockFile fifo(directory.file(), draft.c_str(), O_NONBLOCK); fifo.file()) {
    directory.admit(fifo.file());
    linkat(here, draft.c_str(), here, kDutyFifo, 0);  // It fails if another was first.
  }
  unlinkat(here, draft.c_str(), 0);
}

/// Changes with whatever each attachment has to follow for itself.
std::uint64_t digest_of_news(const Context& bus, std::uint32_t housekeepers) {
  std::uint64_t digest = 0;
  const auto add = [&](std::uint64_t number) { digest = scramble(digest + number); };
  add(static_cast<std::uint64_t>(std::bit_width(housekeepers)));  // How long to rest.
  add(bus.cache.segment.chunk_count());                           // Memory to map.
  add(bus.cache.participants.slot_limit());
  if (const StoreControl* const control = bus.store.control()) {
    add(control->catalog_version.load() + 1);  // Threads to start, and files to let go of.
    for (const LogSlot& log : std::span(control->logs).first(control->log_limit.load())) {
      add(log.segment.load());
    }
    add(control->kept_key_bytes.load() / kKeyLogNewsBytes);
    add(control->compaction_wanted.load());
  }
  return digest;
}

}  // namespace

Duty::Duty(Context& bus) noexcept
    : bus_(bus), state_(bus.channels.header().duty), slot_(Participants::slot_of(bus.self())) {
  own_thread_word().fetch_and(~bit(slot_));  // The slot's last owner may have had one.
}

Word& Duty::own_thread_word() const noexcept { return state_.has_thread[slot_ / 64]; }

Duty::Role Duty::choose_role() {
  if (bus_.usability() == Status::done) set_bits(own_thread_word(), bit(slot_));
  if (bus_.usability() != Status::done ||
      bus_.channels.header().crowd.load(kRelaxed) <= kMostTakingTurns || !open_fifo()) {
    resign();
    return Role::takes_turns;
  }
  if (keep_lease()) return Role::on_duty;
  resign();
  return take_lease() ? Role::on_duty : Role::stands_by;
}

bool Duty::open_fifo() {
  if (reader_) return reader_.is_ours();
  const BusDirectory& directory = bus_.cache.segment.directory();
  if (!directory.file().is_ours()) return false;
  const int here = directory.file().descriptor();
  if (faccessat(here, kDutyFifo, F_OK, 0) != 0) make_duty_fifo(directory, bus_.self());
  // The kernel reports a hang-up only to a reader that has had a writer.
  const LockFile writer(directory.file(), kDutyFifo, O_NONBLOCK);
  if (!writer.file() || !S_ISFIFO(writer.file().status().st_mode)) return false;
  reader_ = File(openat(here, kDutyFifo, O_RDONLY | O_NONBLOCK | O_CLOEXEC | O_NOFOLLOW));
  return static_cast<bool>(reader_);
}

short Duty::look_at_fifo() const noexcept {
  pollfd fifo{reader_.descriptor(), POLLIN, 0};
  return poll(&fifo, 1, 0) >= 0 ? fifo.revents : short{POLLERR};
}

bool Duty::is_vacant(std::uint64_t lease) const noexcept {
  return lease == 0 || bus_.cache.participants.is_gone(holder_of_lease(lease)) ||
         is_overdue_since(static_cast<std::uint32_t>(lease));
}

bool Duty::keep_lease() noexcept {
  const std::uint64_t seen = lease_ != nullptr ? lease_->load() : 0;
  return holder_of_lease(seen) == bus_.self() && replace_if(*lease_, seen, lease_for(bus_.self()));
}

bool Duty::take_lease() {
  for (Word& lease : state_.leases) {
    // In this order: a holder opens the FIFO before it takes its lease.
    const std::uint64_t seen = lease.load();
    const bool may_take =
        is_vacant(seen) || (&lease == state_.leases.data() && (look_at_fifo() & POLLHUP) != 0);
    if (!may_take) continue;
    writer_ =
        std::make_unique<LockFile>(bus_.cache.segment.directory().file(), kDutyFifo, O_NONBLOCK);
    if (writer_->file() && replace_if(lease, seen, lease_for(bus_.self()))) {
      lease_ = &lease;
      return true;
    }
    writer_.reset();
  }
  return false;
}

void Duty::resign() noexcept {
  if (lease_ == nullptr) return;
  if (const std::uint64_t seen = lease_->load(); holder_of_lease(seen) == bus_.self()) {
    replace_if(*lease_, seen, 0);
  }
  lease_ = nullptr;
  writer_.reset();
  deaths_.reset();
}

bool Duty::claim_liveness_check() {
  if (!deaths_ && bus_.channels.header().crowd.load(kRelaxed) > kMostCheckedEachPass) {
    deaths_.emplace(bus_.cache.segment, bus_.cache.participants);
  }
  if ((deaths_ && !deaths_->suspects_death()) || !take_turn(bus_)) return false;
  if (deaths_) deaths_->note_check();
  return true;
}

bool Duty::needs_others() const {
  if (std::ranges::any_of(state_.leases, [this](const Word& lease) { return is_vacant(lease); })) {
    return true;
  }
  // We may be unable to open the store, or be held up in it.
  const StoreControl* const control = bus_.store.control();
  return control != nullptr &&
         (!bus_.store.is_open() || now_ns() > control->synced_at_ns.load() +
                                                  control->sync_interval_ns.load() +
                                                  std::uint64_t{kOverdueMs} * 1'000'000);
}

void Duty::sound_alarm_if_needed() {
  const Participants& participants = bus_.cache.participants;
  std::uint32_t attached = 0;
  std::uint32_t housekeepers = 0;
  for (std::uint32_t slot = 0; slot < participants.slot_limit(); ++slot) {
    if (participants.active_in(slot) == 0) continue;
    ++attached;
    if ((state_.has_thread[slot / 64].load(kRelaxed) & bit(slot)) != 0) ++housekeepers;
  }
  bus_.channels.header().crowd.store(attached, kRelaxed);
  state_.housekeepers.store(housekeepers, kRelaxed);
  const std::uint64_t news = digest_of_news(bus_, housekeepers);
  if (state_.news.exchange(news) != news || needs_others()) state_.alarm_ms.store(now_ms());

  const bool is_wanted = !is_overdue_since(state_.alarm_ms.load());
  if (is_wanted == ((look_at_fifo() & POLLIN) != 0) || !writer_->file().is_ours()) return;
  std::array<char, 64> bytes{};
  const int fifo = writer_->file().descriptor();
  // A failure shows at the next look.
  [[maybe_unused]] const ssize_t moved =
      is_wanted ? write(fifo, bytes.data(), 1) : read(fifo, bytes.data(), bytes.size());
}

Rest Duty::long_rest() {
  if (look_at_fifo() != 0) return {kMaintenanceInterval};
  const std::uint32_t housekeepers =
      std::min<std::uint32_t>(state_.housekeepers.load(kRelaxed), kMaxAttachments);
  // Spread at random, since an alarm leaves them all in step.
  const std::uint64_t share = scramble(std::uint64_t{bus_.self()} << 32 | ++rests_) >> 54;
  const Duration rest = kStandbyGap * housekeepers * static_cast<std::int64_t>(share) / 512;
  return {.most = kMaintenanceInterval + rest, .alarm = reader_.descriptor()};
}

}  // namespace latchbus::detail
