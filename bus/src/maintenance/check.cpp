// Verifies a bus from both ends: every link must lead to a block that names it back, and every
// block must have a parent that wants it or a taker that lives.
//
// It has the set-up lock for a slice at a time, and each key's lock for a moment. The heap has no
// lock, so a finding counts only if it is still there on a second look. It follows no link
// unchecked.
#include <algorithm>
#include <set>
#include <vector>

#include <latchbus/bus.hpp>

#include "base/messages.hpp"
#include "channel/transaction_slot.hpp"
#include "channel/validation.hpp"
#include "context/measure.hpp"
#include "data/topic_rules.hpp"
#include "keys/history.hpp"
#include "keys/key_order.hpp"
#include "maintenance/channel_maintenance.hpp"
#include "maintenance/maintenance.hpp"
#include "publish/write.hpp"
#include "read/value_builder.hpp"
#include "service/inspection.hpp"
#include "stream/inspection.hpp"

namespace latchbus {
namespace {

using namespace detail;

constexpr Attempt kChecking{"the check"};
constexpr std::size_t kMostFindings = 100;
/// Of a `Slice`, for each key, block or subscriber.
constexpr std::size_t kStepsToCheck = 4;
/// A living writer that is still in a key after this long is stopped, or starved of the processor.
constexpr Duration kKeyTimeout = std::chrono::milliseconds(20);

class Checker {
 public:
  explicit Checker(Context& bus)
      : bus_(bus),
        cache_(bus.cache),
        segment_(bus.cache.segment),
        links_(bus.channels.subscribers, Strictness::own_block) {}

  void run() {
    check_chunks();
    in_setup(bus_, kChecking, [this] {
      if (const LinkValidator::Fault fault = links_.of_tables()) report(*fault);
      if (!damage.empty()) return Status::done;
      for (const std::string& fault : find_service_faults(bus_)) report(fault);
      return Status::done;
    });
    if (damage.empty()) check_subscribers();
    if (!damage.empty()) return;  // What follows relies on these.
    std::vector<Key> keys;
    for_each_key_page(segment_, [&](std::uint32_t chunk) {
      for_each_key_in(segment_, chunk, [&](const Key& key) { keys.push_back(key); });
    });
    check_keys(keys);
    check_blocks([this](const auto& visit) { cache_.heap.for_each_listed(kListsChannels, visit); },
                 [this](const Block& block, BlockState state) { check_channel(block, state); });
    if (damage.empty()) check_order(keys);
    if (!damage.empty()) return;
    check_blocks([this](const auto& visit) { cache_.heap.for_each_block(visit); },
                 [this](const Block& block, BlockState state) { check_block(block, state); });
  }

  std::set<std::string> damage;
  std::set<std::string> unchecked;

 private:
  template <class... Parts>
  void report(const Parts&... parts) {
    if (damage.size() < kMostFindings) damage.insert(join(parts...));
  }

  /// Calls `visit(item, slice)` on each, under the set-up lock.
  template <class Item, class Visit>
  void for_each_in_slices(const std::vector<Item>& items, const Visit& visit) {
    auto next = items.begin();
    in_slices(bus_, kChecking, [&](Slice& slice) {
      for (; next != items.end() && !slice.is_spent(); slice.spend(kStepsToCheck)) {
        visit(*next++, slice);
      }
      return next == items.end() ? Status::done : Status::unmet;
    });
    cache_.setup.give_way();
  }

  /// Finds blocks with no lock, and checks under it each that is still as it was.
  template <class ForEach, class Check>
  void check_blocks(const ForEach& for_each, const Check& check) {
    std::vector<std::pair<Block, BlockState>> found;
    const auto check_found = [&] {
      for_each_in_slices(found, [&](const auto& each, Slice& /*slice*/) {
        const auto& [block, state] = each;
        if (cache_.heap.locate(block.ref()) == block && block.state() == state) check(block, state);
      });
      found.clear();
    };
    for_each([&](const Block& block, BlockState state) {
      found.emplace_back(block, state);
      if (found.size() == Slice::kSteps) check_found();
    });
    check_found();
  }

  void check_channel(const Block& block, BlockState state) {
    const char* const what = state == Role::channel ? links_.of_channel(block) : nullptr;
    if (what != nullptr)
      report("the channel at offset ", std::size_t{block.ref()} * kRefBytes, what);
  }

  void check_chunks() {
    const Chunks& chunks = cache_.heap.chunks();
    for (std::uint32_t chunk = kFirstChunk; chunk < segment_.chunk_count(); ++chunk) {
      const BlockState state = chunks.state_of(chunk);
      if (state.role() > Role::claim) {
        report("chunk ", chunk, " has an unknown state");
      } else if (state.role() == Role::follower) {
        const auto head = static_cast<std::uint32_t>(state.detail());
        const bool joined = head + 1 == chunk || chunks.state_of(chunk - 1) == state;
        if (!joined || chunks.state_of(head) == Role::free) report("chunk ", chunk, " has no run");
      } else if (state.role() != Role::free && state.role() != Role::assembling) {
        const std::uint64_t last = chunk + chunks.run_at(chunk).capacity() / kChunkBytes - 1;
        const bool whole = last == chunk || (last < segment_.chunk_count() &&
                                             chunks.state_of(static_cast<std::uint32_t>(last)) ==
                                                 BlockState(Role::follower, chunk));
        if (!whole) report("the run at chunk ", chunk, " is shorter than it says");
      }
    }
  }

  void check_subscribers() {
    std::vector<std::uint32_t> numbers;
    bus_.channels.subscribers.for_each_slot(
        [&](std::uint32_t number, const SubscriberSlot& /*slot*/) { numbers.push_back(number); });
    for_each_in_slices(numbers, [this](std::uint32_t number, Slice& /*slice*/) {
      const SubscriberSlot& slot = bus_.channels.subscribers.slot(number);
      const SubscriberState state = slot.load_state();
      if (state.phase() == Phase::free && slot.body.load() != 0) {
        report("subscriber ", number, " is free but has memory");
      }
      if (state.phase() == Phase::open && cache_.participants.is_gone(state.owner())) {
        report("subscriber ", number, " has outlived its process");
      }
      if (const LinkValidator::Fault fault = links_.of_subscriber(number)) report(*fault);
    });
  }

  /// Runs `inspect` under the key's lock. A dead holder would be a failure of the reaping that has
  /// just been done, so it is reported and not repaired.
  template <class Inspect>
  void with_lock(const Key& key, Inspect&& inspect) {
    Writer* const writer = bus_.channels.writers.mine();
    if (writer == nullptr) throw_status(bus_, Status::no_writer);
    writer->note(key);
    Backoff backoff(kKeyTimeout);
    while (!key.pass_lock(0, bus_.self())) {
      ParticipantId holder = key.holder();
      if (TransactionSlot::stands_behind(bus_.channels.header(), key, holder)) {
        holder = TransactionSlot::of_holder(bus_.channels.header(), holder).slot().owner.load();
      } else if (bus_.channels.biases.find(holder) != nullptr) {
        if (pass_through_lock(bus_, key)) continue;
      } else if (holder != 0 && key.holder() == holder && cache_.participants.is_gone(holder)) {
        report("key number ", key.number(), " is locked by nobody who lives");
        return;
      }
      if (backoff.wait()) continue;
      unchecked.insert(join("a key that ", cache_.participants.describe(holder), " is writing"));
      return;
    }
    const struct Unlock {
      const Key& key;
      ~Unlock() { key.unlock(); }
    } unlock{key};
    inspect();
  }

  void check_keys(const std::vector<Key>& keys) {
    std::vector<Key> with_blocks;
    with_blocks.reserve(keys.size());  // Now, since growing it would be work under the lock.
    for_each_in_slices(keys, [&](const Key& key, Slice& slice) {
      if (key.exists() && check_key(key, slice)) with_blocks.push_back(key);
    });
    for (const Key& key : with_blocks) {
      if (KeyName name; !bytes_match_hash(key) && key.copy_name(name)) {
        report("key ", in_quotes(name.view()), " has bytes that do not match their hash");
      }
    }
  }

  /// Returns whether it has a value in a block that is safe to read.
  bool check_key(const Key& key, Slice& slice) {
    if (const char* const what = links_.of_name(key)) {
      report("key number ", key.number(), what);
      return false;
    }
    KeyName name;
    if (!key.copy_name(name) || !is_valid_key(name.view())) {
      report("key number ", key.number(), " has a malformed name");
      return false;
    }
    const auto fault = [&](std::string_view what) { report("key ", in_quotes(name.view()), what); };
    if (cache_.index.find(name.view()).id() != key.id()) fault(" is missing from the name index");
    if (const char* const what = links_.of_fan_out(key.cell().fan_out.load())) {
      fault(what);
    } else if (!lists_its_subscribers(key, name.view(), slice)) {
      fault(" and its subscribers disagree");
    }

    bool is_readable = false;
    with_lock(key, [&] {
      const char* const what = find_version_fault(key);
      if (what != nullptr) fault(what);
      is_readable = what == nullptr && key.current().block() != 0;
      if (key.cell().history.load() != 0) slice.spend(key.cell().wanted_history.load() / 8);
    });
    return is_readable;
  }

  [[nodiscard]] const char* find_version_fault(const Key& key) const {
    if (const char* const what = links_.of_versions(key)) return what;
    if (key.presence().load() != key.current().present())
      return " and its page disagree on its presence";
    if (key.stamp().load() > segment_.chunk(chunk_of(key.number())).stamp.load()) {
      return " has a change that its page hides from scans";
    }
    return nullptr;
  }

  /// With no lock, since a large value takes long to hash.
  [[nodiscard]] bool bytes_match_hash(const Key& key) const {
    Snapshot last{};
    if (!key.read(last) || last.version.block() == 0) return true;
    const ScopedHazardPointer hold(bus_.cache.hazards, last.version.block());
    if (!key.is_current(last)) return true;
    ValueHeader& header = *segment_.at<ValueHeader>(last.version.block());
    const Hash cached = header.hash.load(kRelaxed);
    std::span<const std::byte> bytes(header.bytes(), last.version.size());
    alignas(8) std::array<std::byte, kMaxCopiedBytes> copy{};
    if (last.version.form == Form::copied) {  // No hold protects these.
      load_words(copy.data(), bytes.data(), bytes.size());
      if (!key.is_current(last)) return true;
      bytes = std::span(copy).first(bytes.size());
    }
    return cached == 0 || cached == hash_of(bytes);
  }

  /// Exactly the subscribers whose patterns take the key are in its fan-out, and have an entry for
  /// it. One that is joining, or is not open, may be in neither.
  [[nodiscard]] bool lists_its_subscribers(const Key& key, std::string_view name,
                                           Slice& slice) const {
    const SubscriberTable& subscribers = bus_.channels.subscribers;
    const auto has_joined = [&](const SubscriberSlot* slot) {
      return slot != nullptr && slot->is_open() && slot->body.load() != 0 &&
             ProgressTable(cache_, *slot).body().is_joining.load() == 0;
    };
    std::vector<std::uint32_t> listed;
    for (const std::atomic<Member>& each : FanOutView(key).members()) {
      if (has_joined(subscribers.attached(each.load()))) listed.push_back(each.load().subscriber);
    }
    std::ranges::sort(listed);
    std::vector<std::uint32_t> wanted;
    bool has_entries = true;
    subscribers.subscribers_to(name).for_each([&](std::uint32_t number) {
      const SubscriberSlot& slot = subscribers.slot(number);
      if (!has_joined(&slot)) return;
      wanted.push_back(number);
      has_entries = has_entries && ProgressTable(cache_, slot).find(key.number());
    });
    slice.spend(wanted.size());
    return has_entries && listed == wanted;
  }

  /// The list must rise, and have each of those keys that still exists.
  void check_order(const std::vector<Key>& keys) {
    std::vector<Key> listed;
    listed.reserve(keys.size() + keys.size() / 8);
    in_slices(bus_, kChecking, [&](Slice& slice) {
      while (!listed.empty() && !listed.back().exists()) listed.pop_back();
      KeyName previous;
      if (!listed.empty()) static_cast<void>(listed.back().copy_name(previous));
      for (; !slice.is_spent(); slice.spend()) {
        const KeyNumber number =
            (listed.empty() ? bus_.header().first_keys[0] : listed.back().cell().next[0]).load();
        if (number == 0) return Status::done;
        const Key key = Key::at(segment_, number);
        KeyName name;
        if (!key || !key.copy_name(name) || name.view() <= previous.view()) {
          report("the ordered list of keys breaks after ", in_quotes(previous.view()));
          return Status::done;
        }
        previous.size = name.view().copy(previous.bytes.data(), name.size);
        listed.push_back(key);
      }
      return Status::unmet;
    });
    if (!damage.empty()) return;
    std::ranges::sort(listed, {}, &Key::id);
    const auto left_out = static_cast<std::size_t>(std::ranges::count_if(keys, [&](const Key& key) {
      return !std::ranges::binary_search(listed, key.id(), {}, &Key::id) && key.exists();
    }));
    if (left_out == 0) return;
    report("the ordered list has ", keys.size() - left_out, " of the ", keys.size(), " keys");
  }

  [[nodiscard]] bool is_in_its_ring(const Block& term, BlockState state) const {
    const ChannelView channel =
        ChannelView::find(segment_, cache_.heap, static_cast<Ref>(state.detail()));
    return channel && std::ranges::any_of(channel.queues(), [&](const Queue& queue) {
             return queue.loose_term.load() == term.ref() ||
                    !for_each_term(segment_, queue,
                                   [&](Ref ref, const Term&) { return ref != term.ref(); });
           });
  }

  [[nodiscard]] bool has_owner(const Block& block, BlockState state) {
    const Key key = Key::at(segment_, static_cast<KeyNumber>(state.detail()));
    switch (state.role()) {
      case Role::taken:
      case Role::assembling:
      case Role::claim:
        return !cache_.participants.is_gone(state.taker());
      case Role::of_key: {
        if (!key) return false;
        bool owned = true;
        with_lock(key, [&] {
          owned = block.state() != state || HistoryWriter(cache_.heap, key).owns(block.ref());
        });
        return owned;
      }
      case Role::extension:
        return key && key.cell().extension.load() == block.ref();
      case Role::structure:
        return state.detail() % sizeof(Ref) == 0 &&
               state.detail() < segment_.chunk_count() * kChunkBytes &&
               segment_.at_offset<std::atomic<Ref>>(state.detail())->load() == block.ref();
      case Role::channel:
        return links_.of_channel(block) == nullptr;
      case Role::term:
        return is_in_its_ring(block, state);
      case Role::fan_out:
        return links_.of_fan_out(block.ref()) == nullptr;
      case Role::retired:
      case Role::idle:
        return state.detail() == 0;
      default:
        return state == Role::key_page && block.is_run();
    }
  }

  void check_block(const Block& block, BlockState state) {
    if (has_owner(block, state)) return;
    report("the block of ", in_units(block.capacity()), " at offset ",
           std::size_t{block.ref()} * kRefBytes, " has leaked: nothing owns it (state ", std::hex,
           state.bits(), ")");
  }

  Context& bus_;
  const Cache& cache_;
  const Segment& segment_;
  LinkValidator links_;
};

/// One look, after the housekeeping.
Checker inspect(Context& bus) {
  Checker checker(bus);
  try {
    maintain_safely(bus, Effort::thorough);
    checker.run();
  } catch (const Error& error) {
    if (error.code() != Errc::busy) throw;
    checker.unchecked.insert(join("everything, since ", error.what()));
  }
  return checker;
}

}  // namespace

CheckReport Bus::check() const {
  Context& bus = usable(attachment_);
  const Checker first = inspect(bus);
  CheckReport report;
  report.damage.assign(first.damage.begin(), first.damage.end());
  report.unchecked.assign(first.unchecked.begin(), first.unchecked.end());
  for (int looks = 1; looks < 3 && !report.ok(); ++looks) {
    const Checker again = inspect(bus);
    std::erase_if(report.damage,
                  [&](const std::string& line) { return !again.damage.contains(line); });
  }
  if (report.ok()) inspect_store(bus, report);
  if (report.ok()) report.stats = measure(bus);
  if (report.ok()) report.stats.services = measure_services(bus);
  return report;
}

}  // namespace latchbus
