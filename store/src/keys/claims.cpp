#include "keys/claims.hpp"

namespace latchbus::detail {
namespace {

/// A block's alignment leaves the low bits of its place spare, and so the word's top bit.
constexpr int kSpareRefBits = 2;

}  // namespace

Ref Claims::find(const Key& key) const noexcept {
  const auto is_claim = [&](BlockState state) {
    return state == BlockState::claim(state.taker(), key.number()) &&
           !participants_.is_gone(state.taker());
  };
  const std::uint32_t word = key.cell().claim.load();
  const Ref hint = (word & kExclusive) == 0 ? word << kSpareRefBits : 0;
  const Block hinted = key.segment().contains(hint, 1) ? heap_.locate(hint) : Block();
  if (hinted && is_claim(hinted.state())) return hint;

  Ref found = 0;
  if (!key.has_had_several_claims().load()) return found;
  heap_.for_each_listed(kListsClaims, [&](const Block& block, BlockState state) {
    if (is_claim(state)) found = block.ref();
  });
  return found;
}

void Claims::add(const Key& key, const Block& spare) const noexcept {
  const Ref other = find(key);
  key.has_had_several_claims().store(other != 0);
  if (!spare) return key.cell().claim.store(participants_.self() | kExclusive);
  key.cell().claim.store((other != 0 ? other : spare.ref()) >> kSpareRefBits);
  heap_.list(spare, kListsClaims, BlockState::claim(participants_.self(), key.number()));
}

void Claims::release(const Key& key, const Block& claim) const noexcept {
  if (claim) return heap_.free(claim);
  // While the claim is ours the key cannot be dropped, so the word is still a claim.
  const std::uint32_t word = participants_.self() | kExclusive;
  if (key.cell().claim.load() == word && key.exists()) replace_if(key.cell().claim, word, 0);
}

}  // namespace latchbus::detail
