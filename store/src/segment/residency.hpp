// Keeping memory where a hot call finds it with no page fault.
#pragma once

#include <array>
#include <cstring>
#include <mutex>
#include <vector>

#include <latchbus/residency.hpp>

#include "segment/segment.hpp"

namespace latchbus::detail {

/// Maps the room that a vector has reserved.
template <class T>
void touch_spare_room(std::vector<T>& items) noexcept {
  const std::size_t spare = items.capacity() - items.size();
  if (spare != 0)
    std::memset(static_cast<void*>(items.data() + items.size()), 0, spare * sizeof(T));
}

class ResidencyKeeper {
 public:
  explicit ResidencyKeeper(const Segment& segment) noexcept : segment_(segment) {}

  /// Maps all that the bus has now, in huge pages if it can. Throws if it cannot lock it.
  void establish(bool lock);
  /// After `establish`: does the same for some of what the bus has gained since. Returns whether
  /// there was any.
  bool keep_up() noexcept;

  [[nodiscard]] Residency report() const;

 private:
  enum class Reach { one_turn, all };

  /// Returns 0, or the `errno` of a refusal to lock.
  int extend(Reach reach) noexcept;
  int map(const Mapping& mapping, bool is_heap, std::size_t from, std::size_t to) noexcept;
  void ask_for_huge_pages(const Mapping& heap, std::size_t from, std::size_t to) noexcept;
  [[nodiscard]] std::string huge_page_refusal() const;

  const Segment& segment_;
  mutable std::mutex mutex_;
  bool established_ = false;
  bool locks_ = false;
  std::array<std::size_t, 3> mapped_{};  // Of each of `Segment::extents`.
  std::size_t locked_bytes_ = 0;
  std::size_t huge_bytes_ = 0;
  int huge_page_error_ = 0;
};

}  // namespace latchbus::detail
