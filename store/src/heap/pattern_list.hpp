// A few texts, each with a number, in one block that is replaced whole. Under the set-up lock.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "heap/setup_lock.hpp"

namespace latchbus::detail {

struct TaggedPattern {
  std::string pattern;
  std::uint64_t tag = 0;

  friend auto operator<=>(const TaggedPattern&, const TaggedPattern&) = default;
};

class PatternList {
 public:
  PatternList(const Segment& segment, std::atomic<Ref>& link) noexcept
      : segment_(segment), link_(link) {}

  /// Calls `visit(pattern, tag)` on each, and allocates nothing.
  template <class Visit>
  void for_each(Visit&& visit) const {
    const Ref ref = link_.load();
    if (ref == 0) return;
    for (const auto* entry = segment_.at<Entry>(ref); entry->size != 0; entry += entry->span()) {
      visit(std::string_view(reinterpret_cast<const char*>(entry + 1), entry->size), entry->tag);
    }
  }

  /// Whether `for_each` would stay within the heap.
  [[nodiscard]] bool is_walkable() const noexcept {
    for (Ref ref = link_.load(); ref != 0;) {
      if (!segment_.contains(ref, sizeof(Entry))) return false;
      const Entry& entry = *segment_.at<Entry>(ref);
      if (entry.size == 0) break;
      if (entry.size > kMaxKeyBytes) return false;
      ref += static_cast<Ref>(entry.span() * sizeof(Entry) / kRefBytes);
    }
    return true;
  }

  [[nodiscard]] std::vector<TaggedPattern> load() const;
  /// False if the bus has no room.
  [[nodiscard]] bool store(const std::vector<TaggedPattern>& patterns, const Heap& heap,
                           const SetupLock& setup) const noexcept;

 private:
  /// The pattern follows. A size of 0 ends the list.
  struct Entry {
    std::uint64_t size;
    std::uint64_t tag;

    [[nodiscard]] std::size_t span() const noexcept {
      return 1 + round_up(size, sizeof(Entry)) / sizeof(Entry);
    }
  };

  const Segment& segment_;
  std::atomic<Ref>& link_;
};

}  // namespace latchbus::detail
