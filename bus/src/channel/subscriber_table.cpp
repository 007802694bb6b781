#include "channel/subscriber_table.hpp"

#include "base/backoff.hpp"
#include "channel/queue.hpp"
#include "channel/validation.hpp"
#include "channel/wake.hpp"
#include "data/topic_rules.hpp"
#include "heap/pattern_list.hpp"

namespace latchbus::detail {
namespace {

/// Returns 0 once whoever was in the key has left it, or else that writer.
ParticipantId writer_still_in(const Key& key) {
  Seq seq = key.cell().seq.load();
  ParticipantId holder = key.holder();
  // A writer that never pauses is seldom seen outside, but two commits prove that it was.
  for (int spins = 0, commits = 0; holder != 0 && spins < 256; ++spins) {
    relax_cpu();
    const Seq earlier = std::exchange(seq, key.cell().seq.load());
    if (seq != earlier) ++commits;
    holder = commits == 2 ? 0 : key.holder();
  }
  return holder;
}

}  // namespace

std::optional<std::uint32_t> SubscriberTable::claim(const SubscriberShape& shape) const noexcept {
  for (std::uint32_t number = 0; number < kMaxSubscribers; ++number) {
    SubscriberSlot& free = slot(number);
    const SubscriberState state = free.load_state();
    if (state.phase() != Phase::free) continue;
    raise_to(header().subscriber_limit, number + 1);
    free.depth.store(shape.depth);
    free.queue_bytes.store(shape.queue_bytes);
    free.flags.store(shape.flags);
    free.log.store(shape.log);
    free.state.store(state.then(Phase::suspended, cache_.participants.self()).bits());
    return number;
  }
  return std::nullopt;
}

bool SubscriberTable::make_body(std::uint32_t number) const noexcept {
  if (slot(number).body.load() != 0) return true;
  const Block block = cache_.heap.allocate(sizeof(SubscriberBody));
  if (!block) return false;
  zero_words(cache_.segment.at<SubscriberBody>(block.ref()), sizeof(SubscriberBody));
  slot(number).dirty_pages.store(0);
  slot(number).lanes_added.store(0);
  slot(number).tombstones.store(0);
  cache_.setup.replace(slot(number).body, block);
  return true;
}

bool SubscriberTable::reserve_interests(std::uint32_t number, std::size_t more) const noexcept {
  const Interests interests = interests_of(number);
  const std::size_t wanted = interests.count() + more;
  for (std::uint32_t page = 0; InterestPage::first_index(page) < wanted; ++page) {
    if (page == kInterestPages) return false;
    if (interests.body().pages[page].load() != 0) continue;
    const Block block = cache_.heap.allocate(InterestPage::bytes_for(page));
    if (!block) return false;
    zero_words(cache_.segment.at<std::byte>(block.ref()), InterestPage::bitmap_bytes(page));
    cache_.setup.replace(interests.body().pages[page], block);
  }
  return true;
}

void SubscriberTable::link(std::uint32_t number, std::uint32_t index,
                           const Key& key) const noexcept {
  Interest& interest = interests_of(number).interest(index);
  interest.index = index;
  interest.subscriber = static_cast<std::uint16_t>(number);
  interest.failed_filter = false;
  interest.withheld = false;
  interest.note_passed_on(key.cell().seq.load(), false);
  interest.next.store(key.cell().interests.load(kRelaxed), kRelaxed);
  key.cell().interests.store(cache_.segment.ref_of(&interest));  // [fan-out]
}

void SubscriberTable::unlink(const Interest& interest, const Key& key) const noexcept {
  const Ref ref = cache_.segment.ref_of(&interest);
  std::atomic<Ref>* link = &key.cell().interests;
  while (link->load() != 0 && link->load() != ref) {
    link = &cache_.segment.at<Interest>(link->load())->next;
  }
  if (link->load() == ref) link->store(interest.next.load());  // [fan-out]
}

std::uint32_t SubscriberTable::follow(std::uint32_t number, const Key& key) const noexcept {
  // Never a freed index, whose stale queue entries might outnumber this key's versions.
  const Interests interests = interests_of(number);
  const std::uint32_t index = interests.count();
  Progress& progress = interests.progress(index);
  progress.notes = 0;
  progress.diversions.store(0, kRelaxed);
  progress.last_seq.store(0, kRelaxed);
  progress.key.store(key.id(), kRelaxed);
  // Counted before it is linked, so that if we die here `strip` finds it.
  interests.body().interest_count.store(index + 1);
  link(number, index, key);
  return index;
}

bool SubscriberTable::wants(std::uint32_t number, std::string_view name) const noexcept {
  if (!slot(number).is_open()) return false;
  bool wanted = false;
  PatternList(cache_.segment, interests_of(number).body().patterns)
      .for_each([&](std::string_view pattern, std::uint64_t) {
        wanted = wanted || matches(pattern, name);
      });
  return wanted;
}

bool SubscriberTable::on_make(const Key& key, std::string_view name) const noexcept {
  for (std::uint32_t number = 0; number < limit(); ++number) {
    if (!wants(number, name)) continue;
    const Interests interests = interests_of(number);
    SubscriberBody& body = interests.body();
    std::uint32_t index = body.first_free.load();
    while (index < interests.count() && interests.progress(index).key.load() != 0) ++index;
    body.first_free.store(index, kRelaxed);
    if (index == interests.count()) {
      if (!reserve_interests(number, 1)) return false;
      interests.progress(index).key.store(0, kRelaxed);
      body.interest_count.store(index + 1);
    }
    // The key counts on from above every dropped one, so an index's stale entries stay stale.
    Progress& progress = interests.progress(index);
    progress.notes = 0;
    progress.diversions.store(0, kRelaxed);
    progress.last_seq.store(key.seq(), kRelaxed);
    // Linked before it is marked as used, so that if we die here `on_drop` finds it.
    link(number, index, key);
    progress.key.store(key.id());
  }
  return true;
}

void SubscriberTable::on_drop(const Key& key) const noexcept {
  while (const Ref ref = key.cell().interests.load()) {
    const Interest& interest = *cache_.segment.at<Interest>(ref);
    const Interests interests = interests_of(interest.subscriber);
    HalfWord& first_free = interests.body().first_free;
    first_free.store(std::min(first_free.load(), interest.index), kRelaxed);
    interests.progress(interest.index).key.store(0);
    key.cell().interests.store(interest.next.load());
  }
}

void SubscriberTable::free_lanes(std::uint32_t number) const noexcept {
  SubscriberBody& body = interests_of(number).body();
  for (std::uint32_t writer = 0; writer < header().writer_limit.load(); ++writer) {
    const Ref ref = body.lane(writer).ref();
    if (!cache_.segment.contains(ref, sizeof(Lane))) continue;
    const Block block = cache_.heap.locate(ref);
    if (block &&
        block.change(lane_state(number, writer), {Role::taken, cache_.participants.self()})) {
      cache_.heap.free(block);
    }
  }
}

ParticipantId SubscriberTable::strip(std::uint32_t number) const noexcept {
  if (slot(number).body.load() == 0) return 0;
  const Interests interests = interests_of(number);
  ParticipantId blocker = 0;
  for (std::uint32_t index = 0; index < interests.count(); ++index) {
    Word& id = interests.progress(index).key;
    const Key key = Key::from_id(cache_.segment, id.load());
    if (!key) continue;
    if (key.exists()) {
      unlink(interests.interest(index), key);
      if (const ParticipantId writer = writer_still_in(key)) {
        blocker = writer;
        continue;
      }
    }
    id.store(0, kRelaxed);
  }
  if (blocker != 0) return blocker;

  SubscriberBody& body = interests.body();
  body.interest_count.store(0);
  free_lanes(number);
  for (std::atomic<Ref>& page : body.pages) {
    if (page.load() != 0) cache_.setup.replace(page, {});
  }
  for (std::atomic<Ref>* link : {&body.patterns, &body.publisher_filters, &body.filters}) {
    if (link->load() != 0) cache_.setup.replace(*link, {});
  }
  cache_.setup.replace(slot(number).body, {});
  return 0;
}

void SubscriberTable::finish_closing() const noexcept {
  for (std::uint32_t number = 0; number < limit(); ++number) {
    const SubscriberState state = slot(number).load_state();
    if (state.phase() != Phase::closing || !is_safe_to_close(*this, number)) continue;
    if (strip(number) != 0) continue;
    slot(number).sleep.fetch_and(~kSleepModes);
    advance(number, state, Phase::free);
  }
}

}  // namespace latchbus::detail
