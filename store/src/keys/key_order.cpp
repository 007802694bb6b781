#include "keys/key_order.hpp"

#include <algorithm>

#include "data/topic_rules.hpp"

namespace latchbus::detail {
namespace {

/// Each retry means that the very next key was dropped under the reader. A link that never leads to
/// a key is damage, which `Bus::check` reports; it must not hang the reader.
constexpr int kTriesOnALink = 1'000'000;

}  // namespace

std::size_t KeyOrder::height_for(std::uint32_t generation) noexcept {
  const auto zeroes = static_cast<std::size_t>(std::countl_zero(scramble(generation)));
  return std::min(1 + zeroes / 2, kMaxKeyHeight);
}

HalfWord& KeyOrder::link(const Key& from, std::size_t level) const noexcept {
  if (!from) return segment_.header().first_keys[level];
  if (level < KeyCell::kLowLinks) return from.cell().next[level];
  const Ref extension = from.cell().extension.load(kRelaxed);
  return segment_.at<KeyExtension>(extension)->next[level - KeyCell::kLowLinks];
}

bool KeyOrder::hop(const Key& from, std::size_t level, Key& to, KeyName& name) const noexcept {
  // Read before `link` reads it. It only moves down, so if it is the same later, so was that.
  const Ref extension = from && level >= KeyCell::kLowLinks ? from.cell().extension.load() : 0;
  const HalfWord* const next = &link(from, level);
  if (from && !from.exists()) return false;
  for (int tries = 0; tries < kTriesOnALink; ++tries) {
    const KeyNumber number = next->load();
    to = number != 0 ? Key::at(segment_, number) : Key{};
    // Seen in the link both before and after its generation was, the key was really in the list.
    const bool linked = next->load() == number;
    if (from && !(from.has_extension_at(extension) && from.exists())) return false;
    if (number == 0 || (linked && to && to.copy_name(name))) return true;
  }
  to = {};
  return true;
}

Key KeyOrder::last_before(std::string_view name) const noexcept {
  KeyName ahead;
  Key from;
  for (std::size_t level = kMaxKeyHeight; level > 0;) {
    Key to;
    if (!hop(from, level - 1, to, ahead)) {
      from = {};
      level = kMaxKeyHeight;
    } else if (to && ahead.view() < name) {
      from = to;
    } else {
      --level;
    }
  }
  return from;
}

// Under the lock nothing needs confirming, so each step touches only the line with name and links.
KeyOrder::Path KeyOrder::links_before(std::string_view name) const noexcept {
  Path path{};
  Key from;
  KeyNumber known_after = 0;
  for (std::size_t level = kMaxKeyHeight; level > 0;) {
    HalfWord& next = link(from, level - 1);
    const KeyNumber number = next.load(kRelaxed);
    if (number != 0 && number != known_after) {
      // Fetched meanwhile, in case this is as far as the level goes.
      if (level > 1) Key::prefetch_name(segment_, link(from, level - 2).load(kRelaxed));
      const Key to(segment_, number, 0);
      const NamePlace place = to.name_place();
      if (std::string_view(static_cast<const char*>(place.bytes), place.size) < name) {
        from = to;
        continue;
      }
      known_after = number;
    }
    path[--level] = &next;
  }
  return path;
}

void KeyOrder::insert(const Key& key, std::string_view name) const noexcept {
  const Path path = links_before(name);
  for (std::size_t level = 0; level < height_for(key.generation()); ++level) {
    link(key, level).store(path[level]->load(kRelaxed), kRelaxed);
    path[level]->store(key.number());
  }
}

void KeyOrder::erase(const Key& key, std::string_view name) const noexcept {
  const Path path = links_before(name);
  for (std::size_t level = height_for(key.generation()); level-- > 0;) {
    replace_if(*path[level], key.number(), link(key, level).load(kRelaxed));
  }
}

void KeyOrder::replace(const Key& key, const Key& copy, std::string_view name) const noexcept {
  const Path path = links_before(name);
  for (std::size_t level = 0; level < height_for(key.generation()); ++level) {
    replace_if(*path[level], key.number(), copy.number());
  }
}

KeyWalk::KeyWalk(const Segment& segment, std::string_view pattern) noexcept
    : order_(segment), pattern_(pattern), prefix_(literal_prefix(pattern)) {}

bool KeyWalk::advance() noexcept {
  KeyName& ahead = names_[1 - current_];
  Key from = key_ ? key_ : order_.last_before(prefix_);
  for (;;) {
    Key to;
    if (!order_.hop(from, 0, to, ahead)) {
      from = order_.last_before(std::max(prefix_, name()));
    } else if (!to) {
      return false;
    } else if (ahead.view() <= name() || ahead.view() < prefix_) {
      from = to;
    } else {
      key_ = to;
      current_ = 1 - current_;
      return true;
    }
  }
}

bool KeyWalk::next_with_prefix() noexcept {
  const bool is_exact = prefix_.size() == pattern_.size();
  return advance() && (is_exact ? name() == prefix_ : name().starts_with(prefix_));
}

bool KeyWalk::next() noexcept {
  while (next_with_prefix()) {
    if (matches(pattern_, name())) return true;
  }
  return false;
}

void KeyWalk::resume_after(const Key& key) noexcept {
  if (key.copy_name(names_[current_])) key_ = key;
}

}  // namespace latchbus::detail
