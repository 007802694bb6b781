#include "channel/subscriber_table.hpp"

#include "base/backoff.hpp"
#include "channel/biases.hpp"
#include "channel/validation.hpp"
#include "channel/wake.hpp"

namespace latchbus::detail {
namespace {

constexpr std::size_t kStepsToFree = 8;

/// Whether the writer that was in the key, if any, is still there.
bool is_writer_still_in(const Key& key) {
  Seq seq = key.last_seq();
  const auto is_locked = [&] { return key.holder() != 0 && !Biases::is_bias(key.holder()); };
  // A writer that never pauses is seldom seen outside, but two commits prove that it was.
  for (int spins = 0, commits = 0; spins < 256; ++spins) {
    if (commits == 2 || !is_locked()) return false;
    relax_cpu();
    const Seq earlier = std::exchange(seq, key.last_seq());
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
  HalfWord& taken = header().subscriber_slots_taken;
  for (number = shape.log ? 0 : kMaxListeners + taken.load(); number < end; ++number) {
    if (!shape.log) taken.store(number - kMaxListeners);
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

bool SubscriberTable::add_pattern(std::uint32_t number, std::string_view pattern) const noexcept {
  SubscriberBody& body = ProgressTable(cache_, slot(number)).body();
  TreeNode* const entry =
      LabelTree(cache_.setup, body.patterns).find_or_make(index().new_label(), pattern);
  if (entry == nullptr) return false;
  entry->value.store(number);
  if (index().add(*entry)) return true;
  remove_pattern(body, *entry);
  return false;
}

void SubscriberTable::remove_pattern(SubscriberBody& body, TreeNode& entry) const noexcept {
  index().remove(entry);
  entry.value.store(0);
  LabelTree(cache_.setup, body.patterns).prune(entry.label.load());
}

SubscriberSet SubscriberTable::subscribers_to(std::string_view name) const noexcept {
  SubscriberSet found;
  index().for_each_match(name, [&](const TreeNode& entry) {
    const auto number = static_cast<std::uint32_t>(entry.value.load());
    if (number < kSlotLimit && page(number / kSlotsPerPage) != nullptr &&
        slot(number).load_state().is_in_use() && slot(number).body.load() != 0) {
      found.add(number);
    }
  });
  return found;
}

bool SubscriberTable::has_attached_member(const FanOutView& fan_out) const noexcept {
  return std::ranges::any_of(fan_out.members(), [this](const std::atomic<Member>& member) {
    return attached(member.load(kRelaxed)) != nullptr;
  });
}

bool SubscriberTable::on_make(const Key& key, std::string_view name, Slice& slice) const noexcept {
  const SubscriberSet subscribers = subscribers_to(name);
  bool has_room = true;
  subscribers.for_each([&](std::uint32_t number) {
    has_room = has_room && ProgressTable(cache_, slot(number)).add(key, slice);
  });
  const auto for_each_member = [&](const auto& visit) {
    subscribers.for_each([&](std::uint32_t number) {
      Member member = member_in(number);
      member.is_filtered = (slot(number).flags.load() & SubscriberSlot::kFiltered) != 0 &&
                           ProgressTable(cache_, slot(number)).body().has_details.load() != 0;
      visit(member);
    });
  };
  Ref ref = 0;
  if (!has_room || !fan_outs_.find_or_make(for_each_member, ref)) return false;
  fan_outs_.assign(key, ref);
  return true;
}

// It goes by the patterns, since a subscriber that is restarting may be in no fan-out.
void SubscriberTable::on_drop(const Key& key, std::string_view name) const noexcept {
  subscribers_to(name).for_each([&](std::uint32_t number) {
    if (!is_safe_to_follow(*this, number)) return;
    const ProgressTable table(cache_, slot(number));
    const Progress progress = table.find(key.number());
    if (!progress) return;
    // A key goes before all have seen its erase only if those that have not are not listening.
    const bool is_lost = progress.last_seq(kAcquire) < key.seq();  // [seen]
    const std::uint64_t earlier =
        is_lost ? progress.offered_before(cache_.segment, key.seq(),
                                          progress.verdicts().as_of(key.seq()))
                : 0;
    ProgressTable::remove(progress);
    if (is_lost) table.body().missed.fetch_add(earlier + 1);
  });
  fan_outs_.assign(key, 0);
}

bool SubscriberTable::is_done_with(std::uint32_t number, const Key& key) const noexcept {
  const SubscriberSlot& follower = slot(number);
  const ProgressTable table(cache_, follower);
  if (!follower.is_open() || table.body().is_joining.load() != 0 ||
      (follower.flags.load() & SubscriberSlot::kWatchesKeys) != 0) {
    return false;
  }
  const Progress progress = table.find(key.number());
  return progress && progress.last_seq(kAcquire) == key.last_seq() &&  // [seen]
         (progress.flags() & (Progress::kInSnapshot | Progress::kHasUnreported)) == 0;
}

bool SubscriberTable::make_room_to_move(const Key& key, KeyNumber target,
                                        Slice& slice) const noexcept {
  KeyName name;
  bool has_room = key.copy_name(name);
  subscribers_to(name.view()).for_each([&](std::uint32_t number) {
    has_room = has_room && ProgressTable(cache_, slot(number)).reserve_for(target, slice);
  });
  return has_room;
}

void SubscriberTable::on_move(const Key& key, const Key& copy,
                              std::string_view name) const noexcept {
  Slice slice(cache_.heap);
  subscribers_to(name).for_each([&](std::uint32_t number) {
    const ProgressTable table(cache_, slot(number));
    const Progress from = table.find(key.number());
    const Progress to = from ? table.add(copy, slice) : Progress();
    if (!to) return;
    if (to.detail() != nullptr) to.detail()->verdicts.store(from.verdicts(), kRelaxed);
    to.set(from.last_seq(), from.flags() | Progress::kHasMoved, from.withheld_seen());
  });
  fan_outs_.assign(copy, key.cell().fan_out.load());
}

bool SubscriberTable::leave_keys(const SubscriberSlot& slot, Slice& slice) const noexcept {
  const ProgressTable table(cache_, slot);
  const LinkValidator validator(*this, Strictness::within_bus);
  const bool is_filtered = (slot.flags.load() & SubscriberSlot::kFiltered) != 0;
  Ref last = 0;
  bool is_heard = true;
  ProgressCursor cursor = table.body().keys_left.load();
  const bool has_left = table.for_each_from(cursor, [&](const Progress&, const Key& key) {
    // Writers look into a subscriber's memory only to run its filters.
    if (slice.is_spent() || (is_filtered && is_writer_still_in(key))) return false;
    slice.spend();
    if (const Ref ref = key.cell().fan_out.load(); std::exchange(last, ref) != ref) {
      if (validator.of_fan_out(ref) != nullptr) return false;
      is_heard = ref == 0 || has_attached_member(FanOutView(key));
      slice.spend(FanOutView(key).members().size() / kMembersPerStep);
    }
    if (!is_heard) fan_outs_.assign(key, 0);
    return true;
  });
  table.body().keys_left.store(cursor);
  return has_left;
}

bool SubscriberTable::strip(SubscriberSlot& slot, std::size_t closing,
                            Slice& slice) const noexcept {
  if (slot.body.load() == 0) return true;
  const ProgressTable table(cache_, slot);
  SubscriberBody& body = table.body();
  while (TreeNode* const entry = LabelTree(cache_.setup, body.patterns).any_leaf()) {
    if (slice.is_spent()) return false;
    slice.spend(PatternIndex::steps_for(entry->text()));
    entry->levels.store(0);  // An entry has none, unless it is damaged and would then never go.
    entry->patterns.store(0);
    remove_pattern(body, *entry);
  }
  // Maintenance takes every key out of the fan-outs that nobody hears, in one walk through the bus.
  // For a crowd of subscribers, that costs less than a walk for each.
  const bool is_in_crowd =
      (slot.flags.load() & SubscriberSlot::kFiltered) == 0 && closing > 1 &&
      closing * table.capacity() > 2 * cache_.segment.header().setup.key_count.load();
  if (!is_in_crowd && !leave_keys(slot, slice)) return false;

  table.free_levels();
  for (std::atomic<Ref>* link : {&body.publisher_filters, &body.filters, &slot.body}) {
    if (link->load() != 0) cache_.setup.replace(*link, {});
  }
  slice.spend(kStepsToFree);
  return true;
}

void SubscriberTable::free_if_closing(std::uint32_t number, std::size_t closing,
                                      Slice& slice) const noexcept {
  SubscriberSlot& each = slot(number);
  const SubscriberState state = each.load_state();
  if (state.phase() != Phase::closing || !is_safe_to_follow(*this, number) ||
      !strip(each, closing, slice))
    return;
  each.sleep.fetch_and(~kSleepModes);
  HalfWord& taken = header().subscriber_slots_taken;
  if (number >= kMaxListeners) taken.store(std::min(taken.load(), number - kMaxListeners));
  advance(each, state, Phase::free);
}

bool SubscriberTable::finish_closing(std::uint32_t number, Slice& slice) const noexcept {
  free_if_closing(number, 1, slice);
  return !slice.is_spent();
}

bool SubscriberTable::finish_closing(Slice& slice) const noexcept {
  SubscriberSet closing;
  std::size_t count = 0;
  for_each_slot([&](std::uint32_t number, const SubscriberSlot& each) {
    if (each.load_state().phase() != Phase::closing) return;
    closing.add(number);
    ++count;
  });
  closing.for_each([&](std::uint32_t number) {
    if (!slice.is_spent()) free_if_closing(number, count, slice);
  });
  return !slice.is_spent();
}

}  // namespace latchbus::detail
