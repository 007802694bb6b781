// Finding the keys that a subscriber is to join, and putting it in their fan-outs.
#pragma once

#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "channel/channels.hpp"

namespace latchbus::detail {

/// With no lock: each key under the patterns, once. They come in the order of the patterns, and
/// then of their names.
std::vector<Key> keys_to_join(const Channels& channels, std::span<const std::string> patterns);

/// At least as many lines as those keys need in a progress table.
std::size_t progress_lines_for(std::span<const Key> keys);

/// For one hold of the set-up lock: gives keys fan-outs that have `member`, in place of any earlier
/// name of its slot.
class FanOutChange {
 public:
  FanOutChange(const Channels& channels, Member member, Slice& slice) noexcept
      : channels_(channels), member_(member), slice_(slice) {}
  FanOutChange(const FanOutChange&) = delete;
  FanOutChange& operator=(const FanOutChange&) = delete;
  ~FanOutChange();

  /// False if the bus has no room.
  [[nodiscard]] bool prepare(const Key& key);
  /// For the key that was prepared last. From then on its writers push to the member.
  void apply(const Key& key) const;

 private:
  const Channels& channels_;
  Member member_;
  Slice& slice_;
  /// Both fan-outs of a pair are retained, so that neither's place can pass to another.
  std::unordered_map<Ref, Ref> replacements_;
  const std::pair<const Ref, Ref>* last_ = nullptr;
};

}  // namespace latchbus::detail
