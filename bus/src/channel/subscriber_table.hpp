// The subscribers' slots, and making and unmaking subscribers.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "channel/fan_out.hpp"
#include "channel/progress.hpp"

namespace latchbus::detail {

struct SubscriberShape {
  std::uint32_t depth = 0;
  std::uint64_t queue_bytes = 0;
  std::uint32_t flags = 0;
  std::optional<LogNumber> log{};  ///< For a listener.
};

/// Slots' numbers, with no allocation.
class SubscriberSet {
 public:
  void add(std::uint32_t number) noexcept {
    std::uint64_t& used = used_words_[number / 64 / 64];
    if ((used & bit(number / 64)) == 0) words_[number / 64] = 0;
    used |= bit(number / 64);
    words_[number / 64] |= bit(number);
  }
  /// Calls `visit(number)` on each, in order.
  template <class Visit>
  void for_each(Visit&& visit) const {
    for (std::uint32_t group = 0; group < used_words_.size(); ++group) {
      for_each_bit(used_words_[group], group * 64,
                   [&](std::uint32_t word) { for_each_bit(words_[word], word * 64, visit); });
    }
  }

 private:
  static constexpr std::size_t kWords = round_up(kSlotLimit, 64) / 64;

  std::array<std::uint64_t, round_up(kWords, 64) / 64> used_words_{};
  std::array<std::uint64_t, kWords> words_;  // Left unset until used, as most new keys need none.
};

class SubscriberTable final : public KeyCompanion {
 public:
  explicit SubscriberTable(const Cache& cache) noexcept : cache_(cache), fan_outs_(cache) {}

  [[nodiscard]] const Cache& cache() const noexcept { return cache_; }
  [[nodiscard]] const FanOutTable& fan_outs() const noexcept { return fan_outs_; }
  [[nodiscard]] ChannelHeader& header() const noexcept {
    return channel_header(cache_.segment.header());
  }

  // These need no lock.

  /// The number may be garbage.
  [[nodiscard]] bool has_slot(std::uint32_t number) const noexcept {
    return number < kSlotLimit && page(number / kSlotsPerPage) != nullptr;
  }
  /// For a slot that has been used.
  [[nodiscard]] SubscriberSlot& slot(std::uint32_t number) const noexcept {
    return page(number / kSlotsPerPage)[number % kSlotsPerPage];
  }
  /// Calls `visit(number, slot)` on each slot from `first` on that has ever been used.
  template <class Visit>
  void for_each_slot(Visit&& visit, std::uint32_t first = 0) const {
    for (std::uint32_t number = first; number < kSlotLimit; ++number) {
      if (page(number / kSlotsPerPage) != nullptr && slot(number).state.load() != 0) {
        visit(number, slot(number));
      } else if (number < kMaxListeners) {
        number = kMaxListeners - 1;  // Each range is used from its start.
      } else {
        return;
      }
    }
  }
  /// The same, less the listeners.
  template <class Visit>
  void for_each_subscriber(Visit&& visit) const {
    for_each_slot(visit, kMaxListeners);
  }

  [[nodiscard]] Member member_in(std::uint32_t number) const noexcept {
    return {static_cast<std::uint16_t>(number), 0, slot(number).doorbell.load().incarnation};
  }
  /// A member's slot, unless it has closed or restarted. The member may be garbage.
  [[nodiscard]] SubscriberSlot* attached(Member member) const noexcept {
    const std::uint32_t number = member.subscriber;
    if (!has_slot(number)) return nullptr;
    SubscriberSlot& found = slot(number);
    const bool is_in_use = found.load_state().is_in_use();
    return is_in_use && found.doorbell.load().incarnation == member.incarnation ? &found : nullptr;
  }
  /// The same, unless it is suspended too.
  [[nodiscard]] SubscriberSlot* listening(Member member) const noexcept {
    SubscriberSlot* const found = attached(member);
    return found != nullptr && found->is_open() ? found : nullptr;
  }

  /// Moves a subscriber on from the state that it was seen in.
  static bool advance(SubscriberSlot& slot, SubscriberState seen, Phase phase) noexcept {
    return replace_if(slot.state, seen.bits(), seen.then(phase, seen.owner()).bits());
  }

  // The rest need the set-up lock.

  enum class Claimed : std::uint8_t { yes, no_slot, no_room };
  /// A slot for this participant, suspended.
  [[nodiscard]] Claimed claim(const SubscriberShape& shape, std::uint32_t& number) const noexcept;
  /// False if the bus has no room.
  [[nodiscard]] bool make_body(SubscriberSlot& slot) const noexcept;
  /// Lets the subscriber's name lapse in every fan-out and channel that has it.
  static void start_incarnation(SubscriberSlot& slot) noexcept;

  /// Frees the slots that are closing, as far as it can. False if the slice ran out first.
  bool finish_closing(Slice& slice) const noexcept;
  /// The same for one slot.
  bool finish_closing(std::uint32_t number, Slice& slice) const noexcept;

  /// From now on the subscriber follows each key that is made under the pattern. False if the bus
  /// has no room.
  [[nodiscard]] bool add_pattern(std::uint32_t number, std::string_view pattern) const noexcept;
  /// The subscribers in use that have a pattern that takes the key.
  [[nodiscard]] SubscriberSet subscribers_to(std::string_view name) const noexcept;
  [[nodiscard]] bool has_attached_member(const FanOutView& fan_out) const noexcept;

  [[nodiscard]] bool on_make(const Key& key, std::string_view name,
                             Slice& slice) const noexcept override;
  void on_drop(const Key& key, std::string_view name) const noexcept override;

  /// Whether the subscriber has passed the key's last version, and keeps nothing by its number.
  [[nodiscard]] bool is_done_with(std::uint32_t number, const Key& key) const noexcept;
  /// For `on_move`. False if the bus has no room, or the slice lacks a block.
  [[nodiscard]] bool make_room_to_move(const Key& key, KeyNumber target,
                                       Slice& slice) const noexcept;
  void on_move(const Key& key, const Key& copy, std::string_view name) const noexcept override;

 private:
  [[nodiscard]] SubscriberSlot* page(std::uint32_t index) const noexcept {
    const Ref ref = header().slot_pages[index].load();
    return ref != 0 ? cache_.segment.at<SubscriberSlot>(ref) : nullptr;
  }
  [[nodiscard]] bool make_zeroed(std::atomic<Ref>& link, std::size_t bytes) const noexcept;
  [[nodiscard]] PatternIndex index() const noexcept {
    return {cache_.setup, cache_.segment.header().setup.subscription_index};
  }
  void remove_pattern(SubscriberBody& body, TreeNode& entry) const noexcept;
  void free_if_closing(std::uint32_t number, std::size_t closing, Slice& slice) const noexcept;

  // These free what a closing subscriber has. They return false if the slice runs out first, or if
  // a writer may still be looking at it. `closing` is how many there are.
  [[nodiscard]] bool strip(SubscriberSlot& slot, std::size_t closing, Slice& slice) const noexcept;
  [[nodiscard]] bool leave_keys(const SubscriberSlot& slot, Slice& slice) const noexcept;

  const Cache& cache_;
  FanOutTable fan_outs_;
};

}  // namespace latchbus::detail
