#include "maintenance/channel_maintenance.hpp"

#include <algorithm>
#include <unordered_map>
#include <vector>

#include "channel/transaction_slot.hpp"
#include "channel/validation.hpp"
#include "publish/commit.hpp"

namespace latchbus::detail {
namespace {

constexpr std::uint64_t kIdleBiasNs = 1'000'000'000;
/// A ring that is larger than this, and takes longer than that to lap, is left over from a burst.
constexpr std::size_t kModestRingBytes = std::size_t{64} << 10;
constexpr std::uint64_t kSlowLapNs = 2'000'000'000;
/// What closed channels may take in all, while stalled subscribers have yet to read them.
constexpr std::size_t kMostClosedBytes = std::size_t{256} << 20;

class ChannelMaintenance {
 public:
  explicit ChannelMaintenance(Context& bus) noexcept
      : bus_(bus),
        cache_(bus.cache),
        subscribers_(bus.channels.subscribers),
        links_(subscribers_, Strictness::own_block) {}

  void run() {
    survey();
    if (!fan_outs_.empty()) {
      free_fan_outs();
      survey();
    }
    std::ranges::sort(channels_, {}, &Candidate::last_term_ns);
    const std::size_t allowed = std::min(kMostClosedBytes, cache_.segment.capacity() / 8);
    for (const Candidate& each : channels_) {
      const bool may_drop = each.is_droppable && unread_bytes_ > allowed;
      if (each.is_closed && each.is_unread && !may_drop) continue;
      const SetupScope setup(cache_);
      const ChannelView channel = ChannelView::find(cache_.segment, cache_.heap, each.ref);
      if (!setup || !channel || channel->id() != each.id || !close(channel)) continue;
      if (is_unread(channel) && !may_drop) continue;
      if (links_.of_channel(cache_.heap.locate(each.ref)) != nullptr || !evict_members(channel))
        continue;
      free(channel);
      unread_bytes_ -= each.bytes;
    }
  }

 private:
  using FanOutIds = std::unordered_map<Ref, std::uint64_t>;

  struct Candidate {
    Ref ref;
    std::uint64_t id;
    bool is_closed;
    bool is_unread;
    bool is_droppable;
    std::uint64_t last_term_ns = 0;
    std::size_t bytes = 0;
  };

  /// With no lock, so what it finds is only a reason to look again.
  void survey() {
    fan_outs_.clear();
    channels_.clear();
    unread_bytes_ = 0;
    cache_.heap.for_each_listed(kListsChannels, [this](const Block& block, BlockState state) {
      if (state == Role::fan_out && is_unused(block.ref())) {
        fan_outs_.emplace(block.ref(), fan_out_at(block.ref()).id.load());
      }
      const ChannelView channel = ChannelView::in(cache_.segment, block);
      if (!channel || (channel->phase() == Channel::kOpen && !is_spent(channel))) return;
      const bool has_unread = is_unread(channel);
      Candidate& found = channels_.emplace_back(
          Candidate{block.ref(), channel->id(), channel->phase() == Channel::kClosed, has_unread,
                    has_unread && channel->is_lossless.load(kRelaxed) == 0});
      if (!found.is_droppable) return;
      found.bytes = block.capacity();
      for (const Queue& queue : channel.queues()) {
        found.bytes += bus_.channels.quota.use_of(channel, queue);
        if (const Term* const newest = term_at(queue.term.load())) {
          found.last_term_ns = std::max(found.last_term_ns, newest->start_ns.load(kRelaxed));
        }
      }
      unread_bytes_ += found.bytes;
    });
  }

  [[nodiscard]] const Term* term_at(Ref ref) const noexcept {
    return cache_.segment.contains(ref, sizeof(Term)) ? cache_.segment.at<Term>(ref) : nullptr;
  }
  [[nodiscard]] FanOut& fan_out_at(Ref ref) const noexcept {
    return *cache_.segment.at<FanOut>(ref);
  }
  /// For one that the survey found.
  [[nodiscard]] bool is_still_unused(Ref ref, std::uint64_t id) const noexcept {
    return ref != 0 && links_.of_fan_out(ref) == nullptr && fan_out_at(ref).id.load() == id &&
           is_unused(ref);
  }

  /// A death may have left its count of keys too high.
  [[nodiscard]] bool is_unused(Ref fan_out) const noexcept {
    return fan_out_at(fan_out).key_count.load() == 0 || !is_heard(fan_out);
  }
  [[nodiscard]] bool is_heard(Ref fan_out) const noexcept {
    return subscribers_.has_attached_member(FanOutView(cache_.segment, fan_out));
  }

  /// Runs a step under the set-up lock, and then lets others have their turn.
  template <class Step>
  bool in_turn(const Step& step) const {
    const bool is_done = try_in_slices(cache_, Duration::zero(), [&](Slice& /*slice*/) {
      step();
      return true;
    });
    if (is_done) cache_.setup.give_way();
    return is_done;
  }

  /// Takes every key out of those fan-outs, which nobody hears. No key is given one again, so one
  /// walk serves for all. False if the set-up lock was busy.
  [[nodiscard]] bool empty_out(const FanOutIds& unheard) const {
    const Segment& segment = cache_.segment;
    const auto is_unheard = [&](const Key& key) {
      const auto found = unheard.find(key.cell().fan_out.load());
      return found != unheard.end() && fan_out_at(found->first).id.load() == found->second;
    };
    const auto empty_if_unheard = [&](const Key& key) {
      if (is_unheard(key)) key.cell().fan_out.store(0);
    };
    bool is_whole = true;
    for_each_key_page(segment, [&](std::uint32_t chunk) {
      if (!is_whole) return;
      bool has_any = false;
      for_each_key_in(segment, chunk,
                      [&](const Key& key) { has_any = has_any || is_unheard(key); });
      is_whole = !has_any || in_turn([&] { for_each_key_in(segment, chunk, empty_if_unheard); });
    });
    return is_whole;
  }

  void free_fan_outs() const {
    FanOutIds unheard;
    for (const auto& each : fan_outs_) {
      const bool has_lock = in_turn([&] {
        if (!is_still_unused(each.first, each.second)) return;
        if (fan_out_at(each.first).key_count.load() != 0) {
          unheard.insert(each);
        } else {
          subscribers_.fan_outs().free(cache_.heap.locate(each.first));
        }
      });
      if (!has_lock) return;
    }
    if (unheard.empty() || !empty_out(unheard)) return;
    for (const auto& each : unheard) {
      in_turn([&] {
        if (!is_still_unused(each.first, each.second)) return;
        subscribers_.fan_outs().free(cache_.heap.locate(each.first));
      });
    }
  }

  [[nodiscard]] bool is_unread(const ChannelView& channel) const noexcept {
    bool found = false;
    for (const Queue& queue : channel.queues()) {
      for_each_unread(subscribers_, channel, queue, [&](const auto&, const auto&, Unread unread) {
        found = found || unread.messages != 0;
      });
    }
    return found;
  }

  [[nodiscard]] bool is_oversized(const Queue& queue) const noexcept {
    const Term* const newest =
        queue.ring_bytes.load(kRelaxed) > kModestRingBytes ? term_at(queue.term.load()) : nullptr;
    const Term* const oldest = newest != nullptr ? term_at(newest->next.load()) : nullptr;
    return oldest != nullptr && oldest->first.load() != Term::kInvalid
               ? oldest->start_ns.load(kRelaxed) + kSlowLapNs < now_ns()
               : newest != nullptr && newest->start_ns.load(kRelaxed) + kSlowLapNs < now_ns();
  }

  /// Whether an open channel should be closed.
  [[nodiscard]] bool is_spent(const ChannelView& channel) const noexcept {
    const Ref fan_out = channel->fan_out.load(kRelaxed);
    if (cache_.participants.is_gone(channel->owner.load(kRelaxed)) ||
        bus_.channels.writers.has_exited(channel) ||
        !cache_.segment.contains(fan_out, sizeof(FanOut)) ||
        cache_.segment.at<FanOut>(fan_out)->id.load() != channel->fan_out_id.load(kRelaxed)) {
      return true;
    }
    return std::ranges::any_of(channel.queues(),
                               [this](const Queue& queue) { return is_oversized(queue); }) &&
           !is_unread(channel);
  }

  /// False while its writer may still be in it.
  [[nodiscard]] bool close(const ChannelView& channel) const noexcept {
    const WriterSlot& slot =
        subscribers_.header().writers[channel->writer_slot.load() % kMaxWriters];
    const auto is_in_use = [&] {
      // [closing] A transaction may be using any of its thread's channels.
      return slot.owner.load() != 0 &&
             (TransactionSlot::is_under_way(slot) ||
              (slot.busy.load() != 0 && (slot.channel.load() == channel.ref() ||
                                         slot.first_channel.load() == channel.ref())));
    };
    if (channel->phase() == Channel::kClosed) return !is_in_use();
    channel->state.fetch_or(Channel::kClosing);
    // The first look is for a writer that is taking a bias, and the second for one that had it.
    if (is_in_use() || !bus_.channels.biases.revoke_on(channel.ref(), Biases::Wait::for_barrier) ||
        is_in_use()) {
      return false;
    }
    channel->state.store(channel->id() | Channel::kClosed);
    return !is_in_use();  // A writer may have named it meanwhile, and died. A repair then reads it.
  }

  /// False if some member is still polling the channel. It parks the next time that it looks.
  [[nodiscard]] bool evict_members(const ChannelView& channel) const noexcept {
    bool all = true;
    for (const Queue& queue : channel.queues()) {
      for (Position& position : channel.positions_in(queue)) {
        const Member member = position.member.load(kRelaxed);
        const std::uint64_t state = position.state.load();
        SubscriberSlot* const slot = subscribers_.attached(member);
        if (slot == nullptr || state == 0) continue;
        if (Position::phase_of(state) >= Position::kActive) {
          all = false;
          continue;
        }
        // Told first, in case we die.
        if (position.taken.load() < queue.count.load()) ring(*slot, member, Doorbell::kLoss);
        all = replace_if(position.state, state, 0) && all;
      }
    }
    return all;
  }

  /// Each step is safe to repeat.
  void free(const ChannelView& channel) const noexcept {
    const auto free_loose_term = [&](Queue& queue) {
      const Ref ref = queue.loose_term.load();
      const Block block = term_at(ref) != nullptr ? cache_.heap.locate(ref) : Block();
      if (block && block.change(channel.as_parent(), {Role::taken, bus_.self()}))
        cache_.heap.free(block);
    };
    for (Queue& queue : channel.queues()) {
      const Ref loose = queue.loose_term.load();
      if (for_each_term(cache_.segment, queue, [&](Ref ref, const Term&) { return ref != loose; }))
        free_loose_term(queue);
      while (const Ref newest = queue.term.load()) {
        std::atomic<Ref>& link = cache_.segment.at<Term>(newest)->next;
        const Ref oldest = link.load();
        queue.loose_term.store(oldest);
        (oldest != newest ? link : queue.term)
            .store(oldest != newest ? cache_.segment.at<Term>(oldest)->next.load() : 0);
        free_loose_term(queue);
      }
    }
    for (Position& position : channel.positions()) position.state.store(0, kRelaxed);
    channel->state.store(Channel::kClosed);  // No writer's or third party's id matches it now.
    cache_.heap.free(cache_.heap.locate(channel.ref()));
  }

  Context& bus_;
  const Cache& cache_;
  const SubscriberTable& subscribers_;
  LinkValidator links_;
  FanOutIds fan_outs_;
  std::vector<Candidate> channels_;
  std::size_t unread_bytes_ = 0;
};

}  // namespace

bool pass_through_lock(Context& bus, const Key& key, WriterSlot* dead) {
  Writer* const writer = bus.channels.writers.mine();
  if (writer == nullptr || !is_safe_to_write(bus.channels.subscribers, key) ||
      !lock_key(bus, *writer, key).ok()) {
    return false;
  }
  // In this order: a slot that is busy is not freed, and so cannot pass to a live thread meanwhile.
  if (dead != nullptr && dead->busy.load() == key.number() &&
      bus.cache.participants.is_gone(dead->owner.load())) {
    dead->busy.store(0);
  }
  key.unlock();
  return true;
}

bool maintain_biases(Context& bus) noexcept {
  const Biases& biases = bus.channels.biases;
  bool all = true;
  biases.for_each([&](Bias& bias, const Key& key) {
    Snapshot last{};
    if (bus.cache.participants.is_gone(bias.owner.load())) {
      all = pass_through_lock(bus, key) && all;
    } else if (key.read(last) && last.version.time_ns + kIdleBiasNs < now_ns()) {
      pass_through_lock(bus, key);
    } else if (Biases::is_wanted_back(bias)) {
      static_cast<void>(biases.revoke(bias, Biases::Wait::for_barrier));
    }
  });
  return all;
}

void maintain_channels(Context& bus) { ChannelMaintenance(bus).run(); }

}  // namespace latchbus::detail
