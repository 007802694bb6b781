// Verifies a bus from both ends: every link must lead to a block that names it back, and every
// block must have a parent that wants it or a taker that lives.
//
// It has the set-up lock throughout, and each key's lock for a moment. The heap has no lock, so a
// finding counts only if it is still there on a second look. It follows no link unchecked.
#include <algorithm>
#include <set>
#include <unordered_set>

#include <latchbus/bus.hpp>

#include "base/messages.hpp"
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

constexpr std::size_t kMostFindings = 100;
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
    if (const LinkValidator::Fault fault = links_.of_tables()) return report(*fault);
    check_subscribers();
    for (const std::string& fault : find_service_faults(bus_)) report(fault);
    if (!damage.empty()) return;  // What follows relies on these.
    for_each_key_page(segment_, [this](std::uint32_t chunk) {
      for_each_key_in(segment_, chunk, [this](const Key& key) { check_key(key); });
    });
    cache_.heap.for_each_listed(kListsChannels, [this](const Block& block, BlockState state) {
      const char* const what = state == Role::channel ? links_.of_channel(block) : nullptr;
      if (what != nullptr)
        report("the channel at offset ", std::size_t{block.ref()} * kRefBytes, what);
    });
    if (damage.empty()) check_order();
    if (!damage.empty()) return;
    cache_.heap.for_each_block(
        [this](const Block& block, BlockState state) { check_block(block, state); });
  }

  std::set<std::string> damage;
  std::set<std::string> unchecked;

 private:
  template <class... Parts>
  void report(const Parts&... parts) {
    if (damage.size() < kMostFindings) damage.insert(join(parts...));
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
      } else if (state != Role::free && state.role() != Role::assembling) {
        const std::uint64_t last = chunk + chunks.run_at(chunk).capacity() / kChunkBytes - 1;
        const bool whole = last == chunk || (last < segment_.chunk_count() &&
                                             chunks.state_of(static_cast<std::uint32_t>(last)) ==
                                                 BlockState(Role::follower, chunk));
        if (!whole) report("the run at chunk ", chunk, " is shorter than it says");
      }
    }
  }

  void check_subscribers() {
    bus_.channels.subscribers.for_each_slot(
        [this](std::uint32_t number, const SubscriberSlot& slot) {
          const SubscriberState state = slot.load_state();
          const std::string what = join("subscriber ", number);
          if (state.phase() == Phase::free && slot.body.load() != 0)
            report(what, " is free but has memory");
          if (state.phase() == Phase::open && cache_.participants.is_gone(state.owner())) {
            report(what, " has outlived its process");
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
      const ParticipantId holder = key.holder();
      if (bus_.channels.biases.find(holder) != nullptr) {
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

  void check_key(const Key& key) {
    ++keys_;
    if (const char* const what = links_.of_name(key))
      return report("key number ", key.number(), what);
    KeyName name;
    if (!key.copy_name(name) || !is_valid_key(name.view())) {
      report("key number ", key.number(), " has a malformed name");
      return;
    }
    const auto fault = [&](std::string_view what) { report("key ", in_quotes(name.view()), what); };
    if (cache_.index.find(name.view()).id() != key.id()) fault(" is missing from the name index");
    if (const char* const what = links_.of_fan_out(key.cell().fan_out.load())) {
      fault(what);
    } else if (!lists_its_subscribers(key, name.view())) {
      fault(" and its subscribers disagree");
    }

    bool valid = false;
    with_lock(key, [&] {
      const char* const what = find_version_fault(key);
      if (what != nullptr) fault(what);
      valid = what == nullptr;
    });
    if (valid && !bytes_match_hash(key)) fault(" has bytes that do not match their hash");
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
    if (!key.is_current(last.seq)) return true;
    ValueHeader& header = *segment_.at<ValueHeader>(last.version.block());
    const Hash cached = header.hash.load(kRelaxed);
    std::span<const std::byte> bytes(header.bytes(), last.version.size());
    alignas(8) std::array<std::byte, kMaxCopiedBytes> copy{};
    if (last.version.form == Form::copied) {  // No hold protects these.
      load_words(copy.data(), bytes.data(), bytes.size());
      if (!key.is_current(last.seq)) return true;
      bytes = std::span(copy).first(bytes.size());
    }
    return cached == 0 || cached == hash_of(bytes);
  }

  /// Exactly the subscribers whose patterns take the key are in its fan-out, and have an entry for
  /// it.
  [[nodiscard]] bool lists_its_subscribers(const Key& key, std::string_view name) const {
    const SubscriberTable& subscribers = bus_.channels.subscribers;
    std::unordered_multiset<std::uint32_t> listed;
    for (const std::atomic<Member>& each : FanOutView(key).members()) {
      if (subscribers.attached(each.load()) != nullptr) listed.insert(each.load().subscriber);
    }
    bool agree = true;
    subscribers.for_each_subscriber([&](std::uint32_t number, const SubscriberSlot& slot) {
      const bool is_wanted = subscribers.wants(slot, name);
      const Progress* const progress =
          is_wanted ? ProgressTable(cache_, slot).find(key.number()) : nullptr;
      const bool is_right =
          listed.count(number) == (is_wanted ? 1 : 0) &&
          (!is_wanted || (progress != nullptr && progress->key.load() == key.id()));
      agree = agree && (is_right || !slot.is_open());
    });
    return agree;
  }

  void check_order() {
    std::size_t listed = 0;
    std::string previous;
    for (KeyNumber number = bus_.header().first_keys[0].load(); number != 0; ++listed) {
      const Key key = Key::at(segment_, number);
      KeyName name;
      if (!key || !key.copy_name(name) || name.view() <= previous) {
        report("the ordered list of keys breaks after ", in_quotes(previous));
        return;
      }
      previous = name.view();
      number = key.cell().next[0].load();
    }
    if (listed != keys_) report("the ordered list has ", listed, " of the ", keys_, " keys");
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
  std::size_t keys_ = 0;
};

/// One look, after the housekeeping.
Checker inspect(Context& bus) {
  Checker checker(bus);
  try {
    maintain_safely(bus, Effort::thorough);
    in_setup(bus, {"the check"}, [&] {
      checker.run();
      return Status::done;
    });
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
