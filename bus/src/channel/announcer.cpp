#include "channel/announcer.hpp"

#include <array>

namespace latchbus::detail {
namespace {

using EventWords = std::array<std::uint64_t, 4>;

/// An event's last word. It shows the other three to be whole and of that number, so neither side
/// needs an ordering.
std::uint64_t checksum_of_event(std::uint64_t number, const EventWords& words) noexcept {
  return scramble(scramble(scramble(scramble(number + 1) ^ words[0]) ^ words[1]) ^ words[2]) | 1;
}

}  // namespace

void Announcer::append(const PublisherEvent& event) noexcept {
  const std::uint64_t number = shared_.event_count.fetch_add(1);  // [sleep]
  EventWords words{event.subject, event.seq << 8 | static_cast<std::uint64_t>(event.kind),
                   event.time_ns, 0};
  words[3] = checksum_of_event(number, words);
  store_words(shared_.events[number % Announcements::kEventsKept].data(), words.data(),
              sizeof words);
}

std::optional<PublisherEvent> Announcer::event(std::uint64_t number) const noexcept {
  EventWords words{};
  load_words(words.data(), shared_.events[number % Announcements::kEventsKept].data(),
             sizeof words);
  if (words[3] != checksum_of_event(number, words)) return std::nullopt;
  return PublisherEvent{static_cast<PublisherEvent::Kind>(words[1] & 0xFF), words[0], words[1] >> 8,
                        words[2]};
}

template <class Visit>
void Announcer::for_each_watcher(const Key& key, Visit&& visit) const noexcept {
  for (;;) {
    const Ref ref = key.cell().fan_out.load();
    if (!key.exists()) return;
    const FanOutView fan_out(key.segment(), ref);
    for (const std::atomic<Member>& each : fan_out.members()) {
      const Member member = each.load(kRelaxed);
      const SubscriberSlot* const slot = subscribers_.attached(member);
      if (slot != nullptr && (slot->flags.load() & SubscriberSlot::kWatchesKeys) != 0)
        visit(member.subscriber);
    }
    if (fan_out.is_current(key)) return;
  }
}

bool Announcer::is_watched(const Key& key) const noexcept {
  // [watch] It also makes one of two publishers that close at once see that both have.
  full_fence();
  bool found = false;
  for_each_watcher(key, [&](std::uint32_t /*subscriber*/) { found = true; });
  return found;
}

bool Announcer::has_news_of(const Key& key, const SubscriberBody& subscriber) const noexcept {
  // [events read] Pairs with the release in `Liveliness::read_events`, which has copied the name.
  const std::uint64_t read = subscriber.events_read.load(kAcquire);
  if (read == 0 || !Claims::was_claimed(key)) return false;
  const std::uint64_t first = read - 1;
  const auto has_gap = [&] { return event_count() - first > Announcements::kEventsKept; };
  if (has_gap()) return true;
  for (std::uint64_t number = first, end = event_count(); number < end; ++number) {
    if (shared_.events[number % Announcements::kEventsKept][0].load() == key.id()) return true;
  }
  return has_gap();
}

void Announcer::ask_for_review() noexcept {
  append({PublisherEvent::Kind::review});
  wake_all_with(SubscriberSlot::kWatchesKeys);
}

void Announcer::tell_watchers(const Key& key, const PublisherEvent& event) noexcept {
  append(event);
  for_each_watcher(key, [this](std::uint32_t subscriber) {
    if (waker_.is_needed(subscriber)) waker_.wake(subscriber);
  });
}

void Announcer::wake_all_with(std::uint32_t flag) noexcept {
  subscribers_.for_each_slot([&](std::uint32_t number, const SubscriberSlot& slot) {
    if ((slot.flags.load() & flag) != 0 && waker_.is_needed(number)) waker_.wake(number);
  });
}

void Announcer::on_first_claim(const Key& key, std::uint64_t time_ns) noexcept {
  if (is_watched(key))
    tell_watchers(key, {PublisherEvent::Kind::opened, key.id(), key.seq(), time_ns});
}

void Announcer::on_release(const Key& key) noexcept {
  // Read first, so that the number cannot be one of the next publisher's.
  Snapshot last{};
  if (is_watched(key) && key.read(last) && !subscribers_.cache().claims.is_claimed(key)) {
    tell_watchers(key, {PublisherEvent::Kind::closed, key.id(), last.seq});
  } else if (!key.exists()) {
    ask_for_review();  // It was dropped the moment that it had no claim.
  }
}

void Announcer::on_template_claim(TypeId type) noexcept {
  append({PublisherEvent::Kind::template_opened,
          PublisherEvent::template_id(subscribers_.cache().participants.self(), type)});
  wake_all_with(SubscriberSlot::kWatchesKeys);
}

void Announcer::on_template_release() noexcept { ask_for_review(); }

void Announcer::on_node_change() noexcept {
  shared_.node_changes.fetch_add(1);  // [sleep]
  wake_all_with(SubscriberSlot::kWatchesNodes);
}

void Announcer::on_death() noexcept {
  append({PublisherEvent::Kind::review});
  shared_.node_changes.fetch_add(1);  // [sleep]
}

}  // namespace latchbus::detail
