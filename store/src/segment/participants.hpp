// Who is attached, and who has died.
//
// A participant locks the byte of the lock file that its id names, and only then takes its slot.
// So a slot that is active with its byte free is proof of death, and nothing else is. Whoever
// notices records it in the slot, after which anyone can tell without a system call.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "segment/segment.hpp"

namespace latchbus::detail {

class Participants {
 public:
  /// Attaches, under the program's name if `node` is empty. `Errc::limit` if every slot is taken by
  /// the living.
  Participants(const Segment& segment, std::string_view node);
  Participants(const Participants&) = delete;
  Participants& operator=(const Participants&) = delete;
  /// Detaches, by which time this participant must own nothing.
  ~Participants();

  static constexpr std::uint32_t slot_of(ParticipantId id) noexcept { return id % kMaxAttachments; }

  [[nodiscard]] ParticipantId self() const noexcept { return self_; }
  /// Whether its slot was that of a dead one, which is then no longer marked for a clean-up.
  [[nodiscard]] bool took_over() const noexcept { return took_over_; }
  [[nodiscard]] std::uint32_t slot_limit() const noexcept {
    return segment_.header().participant_limit.load();
  }

  /// The id in a slot, or 0 unless it is active.
  [[nodiscard]] ParticipantId active_in(std::uint32_t slot) const noexcept {
    const std::uint64_t state = state_of(slot).load();
    return state >> 32 == kActive ? static_cast<ParticipantId>(state) : 0;
  }
  /// The last id that a slot has had, whether or not that is still attached. 0 if there was none.
  [[nodiscard]] ParticipantId latest_in(std::uint32_t slot) const noexcept {
    return static_cast<ParticipantId>(state_of(slot).load());
  }
  /// Whether it has detached or is known to be dead. Once true, always true.
  [[nodiscard]] bool is_gone(ParticipantId id) const noexcept {
    return state_of(slot_of(id)).load() != pack(kActive, id);
  }
  /// False if this process closed its descriptors, and so has been taken for dead.
  [[nodiscard]] bool is_self_active() const noexcept {
    return own_state_->load(kRelaxed) == pack(kActive, self_);
  }
  /// Asks the kernel, and records a death.
  [[nodiscard]] bool is_alive(ParticipantId id) const noexcept;

  /// Says that this participant is about to detach, while it can still wake those who want to know.
  void mark_closed() const noexcept { slot_for(self_).last_closed.store(self_); }
  /// Whether it is gone, or is detaching.
  [[nodiscard]] bool has_left(ParticipantId id) const noexcept {
    return is_gone(id) || slot_for(id).last_closed.load() == id;
  }
  /// Whether it is known to have ended without closing. A later death in its slot hides that.
  [[nodiscard]] bool has_died(ParticipantId id) const noexcept;

  /// Whether this is the only one that is active.
  [[nodiscard]] bool is_alone() const noexcept {
    for (std::uint32_t slot = 0; slot < slot_limit(); ++slot) {
      if (const ParticipantId id = active_in(slot); id != 0 && id != self_) return false;
    }
    return is_self_active();
  }

  /// Records every death, and returns how many live.
  std::uint32_t check_liveness() const noexcept;
  /// Those recorded as dead, and not yet cleaned up after.
  [[nodiscard]] std::vector<ParticipantId> dead() const;
  /// Frees the slot of one that has been cleaned up after.
  void bury(ParticipantId id) const noexcept;

  [[nodiscard]] int pid_of(ParticipantId id) const noexcept;
  [[nodiscard]] std::string name_of(ParticipantId id) const;
  /// For messages: "pid 812 (viewer)".
  [[nodiscard]] std::string describe(ParticipantId id) const;

 private:
  enum Phase : std::uint32_t { kFree = 0, kActive = 1, kDead = 2 };

  static constexpr std::uint64_t pack(Phase phase, ParticipantId id) noexcept {
    return std::uint64_t{phase} << 32 | id;
  }
  [[nodiscard]] Word& state_of(std::uint32_t slot) const noexcept {
    return segment_.header().participants[slot].state;
  }
  [[nodiscard]] ParticipantSlot& slot_for(ParticipantId id) const noexcept {
    return segment_.header().participants[slot_of(id)];
  }
  bool try_take(std::uint32_t slot, Phase from, std::string_view node);

  const Segment& segment_;
  const Word* own_state_ = nullptr;
  ParticipantId self_ = 0;
  bool took_over_ = false;
};

}  // namespace latchbus::detail
