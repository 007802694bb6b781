#include "segment/participants.hpp"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "base/messages.hpp"

namespace latchbus::detail {
namespace {

constexpr std::uint32_t kGenerations = (std::uint32_t{1} << 31) / kMaxAttachments - 1;
using ProcessName = std::array<char, sizeof(ParticipantSlot::name)>;

}  // namespace

Participants::Participants(const Segment& segment, std::string_view node) : segment_(segment) {
  if (node.empty()) node = program_invocation_short_name;
  for (std::uint32_t slot = 0; slot < kMaxAttachments; ++slot) {
    if (try_take(slot, kFree, node)) return;
  }
  // Perhaps all have died, with nobody left to bury them. Cleaning up goes by who is gone, not by
  // slot, so one may be taken over by a newcomer that then does the clean-up.
  check_liveness();
  for (const ParticipantId id : dead()) {
    slot_for(id).last_dead.store(id);
    took_over_ = try_take(slot_of(id), kDead, node);
    if (took_over_) return;
  }
  fail(Errc::limit, "bus ", in_quotes(segment.name()), " has reached its limit of ",
       kMaxAttachments, " attachments. Close some, or share one Bus between threads");
}

bool Participants::try_take(std::uint32_t slot, Phase from, std::string_view node) {
  const std::uint64_t state = state_of(slot).load();
  if (state >> 32 != from) return false;
  // A fresh slot starts at random, since the users of a deleted bus may still lock this file.
  const std::uint64_t previous = state != 0 ? static_cast<ParticipantId>(state) / kMaxAttachments
                                            : segment_.header().identity.random;
  const auto id =
      static_cast<ParticipantId>((previous % kGenerations + 1) * kMaxAttachments + slot);

  segment_.make_hazard_table(slot);
  if (!segment_.locks().try_lock(id)) return false;
  raise_to(segment_.header().participant_limit, slot + 1);
  if (!replace_if(state_of(slot), state, pack(kActive, id))) {
    segment_.locks().unlock(id);
    return false;
  }
  self_ = id;
  own_state_ = &state_of(slot);
  ProcessName name{};
  node.copy(name.data(), name.size());
  ParticipantSlot& own = segment_.header().participants[slot];
  std::atomic_thread_fence(kRelease);  // [node name] Pairs with the fence in `name_of`.
  store_words(own.name.data(), name.data(), name.size());
  own.process.store(static_cast<std::uint64_t>(getpid()) << 32 | id);
  return true;
}

Participants::~Participants() {
  replace_if(state_of(slot_of(self_)), pack(kActive, self_), pack(kFree, self_));
}

bool Participants::is_alive(ParticipantId id) const noexcept {
  if (is_gone(id)) return false;
  if (id == self_ || !segment_.locks().is_free(id)) return true;
  replace_if(state_of(slot_of(id)), pack(kActive, id), pack(kDead, id));
  return false;
}

std::uint32_t Participants::check_liveness() const noexcept {
  std::uint32_t living = 0;
  for (std::uint32_t slot = 0; slot < slot_limit(); ++slot) {
    if (const ParticipantId id = active_in(slot); id != 0 && is_alive(id)) ++living;
  }
  return living;
}

std::vector<ParticipantId> Participants::dead() const {
  std::vector<ParticipantId> ids;
  for (std::uint32_t slot = 0; slot < slot_limit(); ++slot) {
    const std::uint64_t state = state_of(slot).load();
    if (state >> 32 == kDead) ids.push_back(static_cast<ParticipantId>(state));
  }
  return ids;
}

void Participants::bury(ParticipantId id) const noexcept {
  if (state_of(slot_of(id)).load() == pack(kDead, id)) slot_for(id).last_dead.store(id);
  replace_if(state_of(slot_of(id)), pack(kDead, id), pack(kFree, id));
}

bool Participants::has_died(ParticipantId id) const noexcept {
  return state_of(slot_of(id)).load() == pack(kDead, id) || slot_for(id).last_dead.load() == id;
}

int Participants::pid_of(ParticipantId id) const noexcept {
  const std::uint64_t process = slot_for(id).process.load();
  return static_cast<ParticipantId>(process) == id ? static_cast<int>(process >> 32) : 0;
}

std::string Participants::name_of(ParticipantId id) const {
  ProcessName name{};
  load_words(name.data(), slot_for(id).name.data(), name.size());
  // [node name] Whoever has read any of the next participant's name then sees that one's id.
  std::atomic_thread_fence(kAcquire);
  return {name.data(), strnlen(name.data(), name.size())};
}

std::string Participants::describe(ParticipantId id) const {
  const int pid = pid_of(id);
  return pid != 0 ? join("pid ", pid, " (", name_of(id), ")") : "a process that has since gone";
}

}  // namespace latchbus::detail
