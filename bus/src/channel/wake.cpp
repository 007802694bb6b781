#include "channel/wake.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <cstdio>

#include "base/futex.hpp"
#include "base/messages.hpp"

namespace latchbus::detail {
namespace {

/// A FIFO belongs to its slot and stays until the bus goes, so a kept descriptor never goes stale.
class FifoName {
 public:
  explicit FifoName(std::uint32_t subscriber) noexcept {
    std::to_chars(&text_[5], &text_.back(), subscriber);
  }
  [[nodiscard]] const char* text() const noexcept { return text_.data(); }

 private:
  std::array<char, 16> text_{"wake."};
};

/// For reading too, so that writing never blocks or raises SIGPIPE.
File open_fifo_named(const Segment& segment, const char* name) {
  return File(openat(segment.directory().file().descriptor(), name,
                     O_RDWR | O_NONBLOCK | O_CLOEXEC | O_NOFOLLOW));
}

bool write_token(const File& fifo) {
  const char token = 0;
  return write(fifo.descriptor(), &token, 1) == 1 || errno == EAGAIN;
}

void wake_futex(SubscriberSlot& slot) {
  slot.wakeups.fetch_add(1);
  futex_wake(slot.wakeups, 1);
}

}  // namespace

Waker::Waker(const SubscriberTable& subscribers)
    : subscribers_(subscribers), segment_(subscribers.cache().segment) {
  make_fifo_page(0);
  make_fifo_page(kMaxListeners);
}

void Waker::make_fifo_page(std::uint32_t subscriber) {
  auto fresh = std::make_unique<std::array<KeptFifo, kKeptFifos>>();
  if (replace_if(fifo_pages_[subscriber / kKeptFifos].fifos, nullptr, fresh.get())) {
    static_cast<void>(fresh.release());
  }
}

Waker::KeptFifo* Waker::kept_fifo(std::uint32_t subscriber) const noexcept {
  auto* const page = fifo_pages_[subscriber / kKeptFifos].fifos.load();
  return page != nullptr ? &(*page)[subscriber % kKeptFifos] : nullptr;
}

void Waker::keep_own_fifo(std::uint32_t subscriber) {
  make_fifo_page(subscriber);
  keep_fifo(subscriber);
}

void Waker::keep_fifo(std::uint32_t subscriber) noexcept {
  KeptFifo& kept = *kept_fifo(subscriber);
  if (!replace_if(kept.claimed, false, true)) return;
  kept.file = open_fifo_named(segment_, FifoName(subscriber).text());
  if (kept.file) {
    kept.ready.store(true);
  } else {
    kept.claimed.store(false);
  }
}

bool Waker::signal_fifo(std::uint32_t subscriber) noexcept {
  if (subscriber < kKeptFifos || subscriber - kMaxListeners < kKeptFifos) keep_fifo(subscriber);
  if (const KeptFifo* const kept = kept_fifo(subscriber); kept != nullptr && kept->ready.load()) {
    // The program may have closed it, and given its number to a file of its own.
    return kept->file.is_ours() && write_token(kept->file);
  }
  const File fifo = open_fifo_named(segment_, FifoName(subscriber).text());
  return fifo && write_token(fifo);
}

bool Waker::signal(std::uint32_t subscriber, std::uint32_t sleep) noexcept {
  if ((sleep & kSleepsOnFutex) != 0) wake_futex(subscribers_.slot(subscriber));
  if ((sleep & kSleepsOnFifo) != 0 && !signal_fifo(subscriber)) return false;
  answered_[subscriber % kRemembered].store(answer(subscriber, sleep), kRelaxed);
  return true;
}

void Waker::mark_ready(std::uint32_t subscriber) const noexcept {
  // [sleep] Pairs with `WakeGroup::take_ready`.
  subscribers_.header().ready[subscriber / 64].fetch_or(bit(subscriber));
}

bool Waker::try_wake(std::uint32_t subscriber) noexcept {
  const SubscriberSlot& slot = subscribers_.slot(subscriber);
  const std::uint32_t sleep = slot.sleep.load();
  if ((sleep & kSleepsInGroup) != 0) {
    mark_ready(subscriber);
    const std::uint32_t group = slot.group.load();
    if (subscribers_.has_slot(group) && is_needed(group) &&
        !signal(group, subscribers_.slot(group).sleep.load())) {
      return false;
    }
  }
  return signal(subscriber, sleep);
}

void Waker::wake(std::uint32_t subscriber, bool deferred) noexcept {
  if (!deferred && try_wake(subscriber)) return;
  SubscriberSlot& slot = subscribers_.slot(subscriber);
  // A group that is awake needs no more than this.
  if ((slot.sleep.load() & kSleepsInGroup) != 0) mark_ready(subscriber);
  for (;;) {
    // In this order, so that an older debt never replaces a newer.
    const std::uint32_t owed = slot.wake_owed.load();
    const std::uint32_t sleep = slot.sleep.load();
    if (owed == sleep || replace_if(slot.wake_owed, owed, sleep)) break;
  }
  if (deferred) replace_if(owes_, false, true);
}

void Waker::wake_all() noexcept {
  subscribers_.for_each_slot([this](std::uint32_t subscriber, const SubscriberSlot& /*slot*/) {
    if (is_needed(subscriber)) wake(subscriber);
  });
}

void Waker::pay_owed() noexcept {
  subscribers_.for_each_slot([this](std::uint32_t subscriber, SubscriberSlot& slot) {
    // Cleared last, so that a payer that is stopped keeps no other from paying.
    const std::uint32_t owed = slot.wake_owed.load();
    if (owed != 0 && try_wake(subscriber)) replace_if(slot.wake_owed, owed, 0);
  });
}

void Sleeper::announce(std::uint32_t modes) noexcept {
  const std::uint32_t count = (slot_.sleep.load(kRelaxed) | kSleepModes) + 1;
  slot_.sleep.store(count | modes | (fifo_ ? kSleepsOnFifo : 0) |
                    (is_in_group_ ? kSleepsInGroup : 0));
  full_fence();  // [sleep]
}

void Sleeper::join_group(std::uint32_t group) noexcept {
  slot_.group.store(group);
  is_in_group_ = true;
}

void Sleeper::arm() noexcept {
  wakeups_ = slot_.wakeups.load();
  announce(kSleepsOnFutex);
}

void Sleeper::wait(Clock::time_point deadline) const noexcept {
  futex_wait(slot_.wakeups, wakeups_, deadline);
}

void Sleeper::rouse() const noexcept {
  const int saved = errno;
  wake_futex(slot_);
  errno = saved;
}

void Sleeper::open_fifo() {
  const FifoName name(subscriber_);
  File fifo = open_fifo_named(segment_, name.text());
  if (!fifo && errno == ENOENT) {
    // Made aside, so that it never has its name before it has its permissions.
    const int directory = segment_.directory().file().descriptor();
    const std::string draft = join(name.text(), ".new");
    unlinkat(directory, draft.c_str(), 0);
    if (mkfifoat(directory, draft.c_str(), 0600) == 0) {
      fifo = open_fifo_named(segment_, draft.c_str());
    }
    if (fifo) segment_.directory().admit(fifo);
    if (fifo && renameat(directory, draft.c_str(), directory, name.text()) != 0) fifo.close();
  }
  if (!fifo) fail_system(errno, "make a descriptor for a subscriber");
  fifo_ = std::move(fifo);
  rearm_fifo();
}

void Sleeper::rearm_fifo() noexcept {
  // Drained first: a token written for the new word must stay.
  std::array<char, 256> tokens;
  while (read(fifo_.descriptor(), tokens.data(), tokens.size()) == std::ssize(tokens)) {
  }
  announce(0);
}

void Sleeper::signal_fifo() const noexcept { write_token(fifo_); }

}  // namespace latchbus::detail
