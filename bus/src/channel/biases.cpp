#include "channel/biases.hpp"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "keys/stamps.hpp"

namespace latchbus::detail {
namespace {

/// The low bits of `Bias::state`. Above them is the holder, or for `kQuiet` an epoch.
enum BiasPhase : std::uint8_t { kInForce, kRevoking, kRevoked, kQuiet };

BiasPhase phase_in(std::uint64_t state) { return static_cast<BiasPhase>(state & 3); }
std::uint64_t in_phase(std::uint64_t state, BiasPhase phase) { return state >> 2 << 2 | phase; }

long membarrier(int command) { return syscall(SYS_membarrier, command, 0, 0); }

}  // namespace

Biases::Biases(const Cache& cache) noexcept
    : cache_(cache), header_(channel_header(cache.segment.header())) {}

bool Biases::enable_in_this_process() noexcept {
  return membarrier(MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED) == 0;
}

bool Biases::revoke(Bias& bias, Wait wait) const noexcept {
  std::uint64_t state = bias.state.load();
  if (phase_in(state) == kInForce) {
    replace_if(bias.state, state, in_phase(state, kRevoking));  // [bias]
    state = in_phase(state, kRevoking);
  }
  // If the state has moved on meanwhile, the writer has fenced since the caller's own stores.
  if (phase_in(state) != kRevoking || bias.state.load() != state) return true;
  if (!cache_.participants.is_gone(bias.owner.load())) {
    if (wait == Wait::never) return false;
    if (membarrier(MEMBARRIER_CMD_GLOBAL_EXPEDITED) != 0) {  // [bias]
      set_bits(header_.lacks_barrier, 1);
      return false;
    }
  }
  replace_if(bias.state, state, in_phase(state, kRevoked));
  return true;
}

bool Biases::revoke_on(Ref channel, Wait wait) const noexcept {
  bool all = true;
  for_each_bit(header_.biases_in_use.load(), 0, [&](std::uint32_t index) {
    Bias& bias = header_.biases[index];
    if (bias.channel.load() == channel) all = revoke(bias, wait) && all;
  });
  return all;
}

void Biases::give_up(Bias& bias, std::uint64_t state) noexcept {
  if (!replace_if(bias.state, state, in_phase(state, kRevoked))) {
    replace_if(bias.state, in_phase(state, kRevoking), in_phase(state, kRevoked));
  }
}

bool Biases::is_wanted_back(const Bias& bias) noexcept {
  return phase_in(bias.state.load()) == kRevoking;
}

void Biases::note_if_quiet(Bias& bias, const Key& key) const noexcept {
  if (!revoke(bias, Wait::for_barrier)) return;
  const std::uint64_t state = bias.state.load();
  if (phase_in(state) != kRevoked || bias.key.load() != key.id() || is_busy(bias, key)) return;
  replace_if(bias.state, state, current_epoch(cache_.segment.header()) << 2 | kQuiet);
}

std::uint64_t Biases::stamp_of(const Bias& bias) noexcept {
  const std::uint64_t state = bias.state.load();
  return phase_in(state) == kQuiet ? state >> 2 : kStampPending;
}

Bias* Biases::grant(const Key& key, std::uint32_t writer_slot, Ref channel, Ref spare,
                    std::uint64_t& state) const noexcept {
  if (header_.lacks_barrier.load() != 0) return nullptr;
  for (std::uint32_t index = 0; index < kMaxBiases; ++index) {
    Bias& bias = header_.biases[index];
    // Dying from here on leaves the key locked, and its repair frees the entry.
    if (!replace_if(bias.key, 0, key.id())) continue;
    const std::uint32_t serial = (bias.holder.load() / kMaxBiases + 1) % (1U << 24);
    const ParticipantId holder = 2U << 30 | serial * kMaxBiases | index;
    bias.owner.store(cache_.participants.self());
    bias.writer_slot.store(writer_slot);
    bias.channel.store(channel);
    bias.blocks[0].store(key.current().block());
    bias.blocks[1].store(spare);
    bias.holder.store(holder);
    state = std::uint64_t{holder} << 2 | kInForce;
    bias.state.store(state);
    header_.biases_in_use.fetch_or(bit(index));
    key.set_lock(holder);
    full_fence();  // [bias] Whoever has not seen the bias has had its own stores seen by us.
    return &bias;
  }
  return nullptr;
}

void Biases::end(Bias& bias, const Key& key) const noexcept {
  full_fence();  // [epoch]
  if (const std::uint64_t epoch = stamp_of(bias); epoch != kStampPending) {
    stamp_past_change(key, epoch);
  } else {
    stamp_change(key);
  }
  for (const std::atomic<Ref>& link : bias.blocks) {
    const Ref block = link.load();
    if (block != 0 && block != key.current().block()) cache_.heap.retire(cache_.heap.locate(block));
  }
  free(bias);
}

void Biases::forget(const Key& key) const noexcept {
  for (Bias& bias : header_.biases) {
    if (bias.key.load() == key.id()) free(bias);
  }
}

void Biases::free(Bias& bias) const noexcept {
  bias.state.store(kRevoked);
  header_.biases_in_use.fetch_and(~bit(static_cast<std::size_t>(&bias - header_.biases.data())));
  bias.key.store(0);
}

}  // namespace latchbus::detail
