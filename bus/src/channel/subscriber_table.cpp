#include "channel/subscriber_table.hpp"

#include "base/backoff.hpp"
#include "channel/biases.hpp"
#include "channel/validation.hpp"
#include "channel/wake.hpp"
#include "data/topic_rules.hpp"
#include "heap/pattern_list.hpp"

namespace latchbus::detail {
namespace {

/// Whether the writer that was in the key, if any, is still there.
bool is_writer_still_in(const Key& key) {
  Seq seq = key.cell().seq.load();
  const auto is_locked = [&] { return key.holder() != 0 && !Biases::is_bias(key.holder()); };
  // A writer that never pauses is seldom seen outside, but two commits prove that it was.
  for (int spins = 0, commits = 0; spins < 256; ++spins) {
    if (commits == 2 || !is_locked()) return false;
    relax_cpu();
    const Seq earlier = std::exchange(seq, key.cell().seq.load());
    if (seq != earlier) ++commits;
  }
  return true;
}

}  // namespace

bool SubscriberTable::make_zeroed(std::atomic<Ref>& link, std::size_t bytes) const noexcept {
  if (link.load() != 0) return true;
  const Block block = cache_.heap.allocate(bytes);
  if (!block) return false;
  zero_words(cache_.segment.at<std::byte>(block.ref()), bytes);
  cache_.setup.replace(link, block);
  return true;
}

SubscriberTable::Claimed SubscriberTable::claim(const SubscriberShape& shape,
                                                std::uint32_t& number) const noexcept {
  const std::uint32_t end = shape.log ? kMaxListeners : kSlotLimit;
  for (number = shape.log ? 0 : kMaxListeners; number < end; ++number) {
    std::atomic<Ref>& link = header().slot_pages[number / kSlotsPerPage];
    if (!make_zeroed(link, kSlotsPerPage * sizeof(SubscriberSlot))) return Claimed::no_room;
    SubscriberSlot& free = slot(number);
    const SubscriberState state = free.load_state();
    if (state.phase() != Phase::free) continue;
    start_incarnation(free);
    free.depth.store(shape.depth);
    free.queue_bytes.store(shape.queue_bytes);
    free.flags.store(shape.flags);
    free.log.store(shape.log.value_or(0));
    free.tombstones.store(0);
    free.state.store(state.then(Phase::suspended, cache_.participants.self()).bits());
    return Claimed::yes;
  }
  return Claimed::no_slot;
}

bool SubscriberTable::make_body(SubscriberSlot& slot) const noexcept {
  return make_zeroed(slot.body, sizeof(SubscriberBody));
}

void SubscriberTable::start_incarnation(SubscriberSlot& slot) noexcept {
  slot.doorbell.store({0, slot.doorbell.load().incarnation + 1});
}

bool SubscriberTable::wants(const SubscriberSlot& slot, std::string_view name) const noexcept {
  if (!slot.load_state().is_in_use() || slot.body.load() == 0) return false;
  bool wanted = false;
  PatternList(cache_.segment, ProgressTable(cache_, slot).body().patterns)
      .for_each([&](std::string_view pattern, std::uint64_t) {
        wanted = wanted || matches(pattern, name);
      });
  return wanted;
}

bool SubscriberTable::has_attached_member(const FanOutView& fan_out) const noexcept {
  return std::ranges::any_of(fan_out.members(), [this](const std::atomic<Member>& member) {
    return attached(member.load(kRelaxed)) != nullptr;
  });
}

bool SubscriberTable::on_make(const Key& key, std::string_view name) const noexcept {
  const auto for_each_member = [&](const auto& visit) {
    for_each_subscriber([&](std::uint32_t number, const SubscriberSlot& each) {
      if (!wants(each, name)) return;
      Member member = member_in(number);
      member.is_filtered = (each.flags.load() & SubscriberSlot::kFiltered) != 0;
      visit(member);
    });
  };
  Ref ref = 0;
  if (!fan_outs_.find_or_make(for_each_member, ref)) return false;
  for (const std::atomic<Member>& member : FanOutView(cache_.segment, ref).members()) {
    const ProgressTable table(cache_, slot(member.load(kRelaxed).subscriber));
    if (table.find(key.number()) == nullptr && !table.reserve(1)) return false;
    table.add(key, key.seq());
  }
  fan_outs_.assign(key, ref);
  return true;
}

void SubscriberTable::on_drop(const Key& key) const noexcept {
  // A key goes before all have seen its erase only if those that have not are suspended.
  for (const std::atomic<Member>& member : FanOutView(key).members()) {
    const SubscriberSlot* const found = attached(member.load(kRelaxed));
    if (found == nullptr || found->is_open()) continue;
    const ProgressTable table(cache_, *found);
    Progress& progress = *table.find(key.number());
    if (progress.last_seq.load() >= key.seq()) continue;
    const Withheld withheld = progress.verdicts.load().as_of(key.seq());
    const std::uint64_t lost = progress.offered_before(key.seq(), withheld) + 1;
    progress.last_seq.store(key.seq());
    table.body().missed.fetch_add(lost);
  }
  fan_outs_.assign(key, 0);
}

bool SubscriberTable::strip(SubscriberSlot& slot) const noexcept {
  if (slot.body.load() == 0) return true;
  const ProgressTable table(cache_, slot);
  // Writers look into a subscriber's memory only to run its filters.
  const bool is_filtered = (slot.flags.load() & SubscriberSlot::kFiltered) != 0;
  bool is_in_use = false;
  Ref still_heard = 0;
  table.for_each([&](const Progress& /*progress*/, const Key& key) {
    is_in_use = is_in_use || (is_filtered && is_writer_still_in(key));
    const FanOutView fan_out(key);
    if (fan_out.ref() == still_heard || has_attached_member(fan_out)) {
      still_heard = fan_out.ref();
    } else {
      fan_outs_.assign(key, 0);
    }
  });
  if (is_in_use) return false;

  SubscriberBody& body = table.body();
  const auto clear = [this](std::atomic<Ref>& link) {
    if (link.load() != 0) cache_.setup.replace(link, {});
  };
  std::for_each(body.levels.rbegin(), body.levels.rend(), clear);
  for (std::atomic<Ref>* link :
       {&body.patterns, &body.publisher_filters, &body.filters, &slot.body}) {
    clear(*link);
  }
  return true;
}

void SubscriberTable::finish_closing() const noexcept {
  for_each_slot([this](std::uint32_t number, SubscriberSlot& each) {
    const SubscriberState state = each.load_state();
    if (state.phase() != Phase::closing || !is_safe_to_close(*this, number) || !strip(each)) return;
    each.sleep.fetch_and(~kSleepModes);
    advance(each, state, Phase::free);
  });
}

}  // namespace latchbus::detail
