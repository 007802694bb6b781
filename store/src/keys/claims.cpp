#include "keys/claims.hpp"

namespace latchbus::detail {
namespace {

/// A block's alignment leaves the low bits of its place spare, and so the word's top bit.
constexpr int kSpareRefBits = 2;

/// What a template's claim starts with. The text follows.
struct TemplateHeader {
  Hash hash;  // Of the text, since the block may be freed while it is being read.
  std::uint32_t size;
  std::uint32_t type;
};
LATCHBUS_PIN_LAYOUT(TemplateHeader, 16);

KeyNumber key_claimed_by(BlockState claim) noexcept {
  return static_cast<KeyNumber>(claim.detail() >> 31);
}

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
  const std::uint64_t time_ns = now_ns();
  key.has_had_several_claims().store(other != 0);
  if (spare) {
    key.cell().claim.store((other != 0 ? other : spare.ref()) >> kSpareRefBits);
    heap_.list(spare, kListsClaims, BlockState::claim(participants_.self(), key.number()));
  } else {
    heap_.chunks().offer(chunk_of(key.number()), kListsClaims);
    key.cell().claim.store(participants_.self() | kExclusive);
  }
  if (other == 0) observer_.on_first_claim(key, time_ns);
}

Block Claims::add_template(std::string_view text, TypeId type) const noexcept {
  const Block block = heap_.allocate(sizeof(TemplateHeader) + text.size());
  if (!block) return block;
  const TemplateHeader header{hash_of_text(text), static_cast<std::uint32_t>(text.size()), type};
  auto* const place = segment_.at<TemplateHeader>(block.ref());
  store_words(place, &header, sizeof header);
  store_words(place + 1, text.data(), text.size());
  heap_.list(block, kListsClaims, BlockState::claim(participants_.self(), 0));
  observer_.on_template_claim(type);
  return block;
}

void Claims::release(const Key& key, const Block& claim) const noexcept {
  const std::uint32_t word = participants_.self() | kExclusive;
  if (claim) {
    heap_.free(claim);
  } else if (key.cell().claim.load() == word && key.exists()) {
    // While the claim is ours the key cannot be dropped, so the word is still a claim. It becomes
    // that of nobody, and not 0, for `was_claimed`.
    replace_if(key.cell().claim, word, kExclusive);
  }
  if (key) {
    observer_.on_release(key);
  } else {
    observer_.on_template_release();
  }
}

std::vector<OpenPublisher> Claims::list_keys() const {
  std::vector<OpenPublisher> publishers;
  const auto add_to_list = [&](const Key& key, ParticipantId owner, bool is_exclusive) {
    if (!key || participants_.is_gone(owner)) return;
    const TypeId type = key.cell().type.load(kRelaxed);
    if (KeyName name; key.copy_name(name))
      publishers.push_back({owner, std::string(name.view()), type, is_exclusive, false});
  };
  heap_.for_each_listed(kListsClaims, [&](const Block& block, BlockState state) {
    if (state.role() == Role::claim && key_claimed_by(state) != 0) {
      add_to_list(Key::at(segment_, key_claimed_by(state)), state.taker(), false);
    } else if (state == Role::key_page) {
      for_each_key_in(segment_, block.chunk(),
                      [&](const Key& key) { add_to_list(key, exclusive_owner(key), true); });
    }
  });
  return publishers;
}

std::vector<OpenPublisher> Claims::list_templates() const {
  std::vector<OpenPublisher> publishers;
  heap_.for_each_listed(kListsClaims, [&](const Block& block, BlockState state) {
    if (state != BlockState::claim(state.taker(), 0) || participants_.is_gone(state.taker()))
      return;
    const auto* const place = segment_.at<TemplateHeader>(block.ref());
    TemplateHeader header{};
    load_words(&header, place, sizeof header);
    if (sizeof header + header.size > block.capacity() || header.type > kMaxTypes) return;
    std::string text(round_up(header.size, 8), '\0');
    load_words(text.data(), place + 1, header.size);
    text.resize(header.size);
    if (hash_of_text(text) != header.hash) return;
    publishers.push_back(
        {state.taker(), std::move(text), static_cast<TypeId>(header.type), false, true});
  });
  return publishers;
}

}  // namespace latchbus::detail
