// A subscriber's interests, by index, and its set of dirty keys.
//
// They lie in pages that double in size, so a narrow subscriber is small and nothing ever moves:
//
//   | summary bits | dirty bits | interests | progress |
//
// [dirty] A writer commits, fences, and sets the bits from the bottom up. The subscriber clears
// them from the top down, and then reads the key. So it either sees the version or is left a bit.
#pragma once

#include <bit>
#include <cstdint>
#include <optional>

#include "channel/layout.hpp"
#include "segment/segment.hpp"

namespace latchbus::detail {

class InterestPage {
 public:
  static constexpr std::uint32_t size_of(std::uint32_t page) noexcept { return 64U << page; }
  static constexpr std::uint32_t first_index(std::uint32_t page) noexcept {
    return size_of(page) - 64;
  }
  static constexpr std::uint32_t holding(std::uint32_t index) noexcept {
    return static_cast<std::uint32_t>(std::bit_width(index + 64)) - 7;
  }
  static constexpr std::uint32_t summary_words(std::uint32_t page) noexcept {
    return (size_of(page) + 4095) / 4096;
  }
  static constexpr std::size_t bitmap_bytes(std::uint32_t page) noexcept {
    return round_up(std::size_t{8} * (summary_words(page) + size_of(page) / 64), 64);
  }
  static constexpr std::size_t bytes_for(std::uint32_t page) noexcept {
    return bitmap_bytes(page) + size_of(page) * (sizeof(Interest) + sizeof(Progress));
  }

  InterestPage(std::byte* start, std::uint32_t page) noexcept : start_(start), page_(page) {}

  [[nodiscard]] Word* summaries() const noexcept { return reinterpret_cast<Word*>(start_); }
  [[nodiscard]] Word* dirty_words() const noexcept { return summaries() + summary_words(page_); }
  [[nodiscard]] Interest* interests() const noexcept {
    return reinterpret_cast<Interest*>(start_ + bitmap_bytes(page_));
  }
  [[nodiscard]] Progress* progress() const noexcept {
    return reinterpret_cast<Progress*>(interests() + size_of(page_));
  }

 private:
  std::byte* start_;
  std::uint32_t page_;
};

class Interests {
 public:
  Interests(const Segment& segment, SubscriberSlot& slot) noexcept
      : segment_(&segment),
        slot_(&slot),
        body_(segment.at<SubscriberBody>(slot.body.load(kRelaxed))) {}

  [[nodiscard]] SubscriberBody& body() const noexcept { return *body_; }
  [[nodiscard]] std::uint32_t count() const noexcept { return body_->interest_count.load(); }
  [[nodiscard]] InterestPage page(std::uint32_t number) const noexcept {
    return {segment_->at<std::byte>(body_->pages[number].load(kRelaxed)), number};
  }
  [[nodiscard]] Interest& interest(std::uint32_t index) const noexcept {
    return page(InterestPage::holding(index)).interests()[place_in_page(index)];
  }
  [[nodiscard]] Progress& progress(std::uint32_t index) const noexcept {
    return page(InterestPage::holding(index)).progress()[place_in_page(index)];
  }

  [[nodiscard]] bool is_dirty(std::uint32_t index) const noexcept {
    const std::uint32_t place = place_in_page(index);
    return (page(InterestPage::holding(index)).dirty_words()[place / 64].load() & bit(place)) != 0;
  }

  /// Dying part-way leaves the key locked, and its repair marks it again.
  void mark_dirty(std::uint32_t index) const noexcept {
    const std::uint32_t number = InterestPage::holding(index);
    const std::uint32_t place = place_in_page(index);
    set_bits(page(number).dirty_words()[place / 64], bit(place));
    set_bits(page(number).summaries()[place / 4096], bit(place / 64));
    set_bits(slot_->dirty_pages, 1U << number);
  }

 private:
  static std::uint32_t place_in_page(std::uint32_t index) noexcept {
    return index - InterestPage::first_index(InterestPage::holding(index));
  }

  const Segment* segment_;
  SubscriberSlot* slot_;
  SubscriberBody* body_;
};

/// The subscriber's side of its dirty set. It finishes one round before it starts another, so a
/// fast key cannot starve the rest.
class DirtyReader {
 public:
  [[nodiscard]] bool may_have_any(const SubscriberSlot& slot) const noexcept {
    return (keys_ | words_ | pages_ | slot.dirty_pages.load()) != 0;
  }

  std::optional<std::uint32_t> next(SubscriberSlot& slot, const Interests& interests) noexcept {
    while (keys_ == 0) {
      if (words_ != 0) {
        word_ = (summary_ - 1) * 64 + pop_lowest(words_);
        keys_ = take(interests.page(page()).dirty_words()[word_]);
      } else if (pages_ == 0) {
        pages_ = take(slot.dirty_pages);
        if (pages_ == 0) return std::nullopt;
      } else if (summary_ < InterestPage::summary_words(page())) {
        words_ = take(interests.page(page()).summaries()[summary_++]);
      } else {
        pop_lowest(pages_);
        summary_ = 0;
      }
    }
    return InterestPage::first_index(page()) + word_ * 64 + pop_lowest(keys_);
  }

 private:
  static std::uint64_t take(auto& bits) noexcept { return bits.load() != 0 ? bits.exchange(0) : 0; }
  static std::uint32_t pop_lowest(std::uint64_t& bits) noexcept {
    const auto lowest = static_cast<std::uint32_t>(std::countr_zero(bits));
    bits &= bits - 1;
    return lowest;
  }
  [[nodiscard]] std::uint32_t page() const noexcept {
    return static_cast<std::uint32_t>(std::countr_zero(pages_));
  }

  // Bits taken and not yet served, at each level.
  std::uint64_t pages_ = 0;
  std::uint64_t words_ = 0;
  std::uint64_t keys_ = 0;
  std::uint32_t summary_ = 0;
  std::uint32_t word_ = 0;
};

/// Calls `visit` on each interest in a key. The caller has the key's lock or the set-up lock.
template <class Visit>
void for_each_interest(const Segment& segment, const KeyCell& cell, Visit&& visit) {
  for (Ref ref = cell.interests.load(); ref != 0;) {  // [fan-out]
    Interest& interest = *segment.at<Interest>(ref);
    visit(interest);
    ref = interest.next.load();
  }
}

}  // namespace latchbus::detail
