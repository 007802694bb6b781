// Patterns in a process's own memory, indexed by level: testing a key costs by its depth, however
// many there are.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace latchbus::detail {

class PatternSet {
 public:
  static constexpr std::size_t kNone = ~std::size_t{0};

  void add(std::string_view pattern, std::size_t rank = 0);
  /// The lowest rank of the patterns that take the key, or `kNone`.
  [[nodiscard]] std::size_t first_to_take(std::string_view key) const noexcept {
    return search(0, key, 0);
  }
  [[nodiscard]] bool takes(std::string_view key) const noexcept {
    return first_to_take(key) != kNone;
  }

 private:
  /// What follows the levels that some patterns start with.
  struct Level {
    std::map<std::string, std::size_t, std::less<>> by_text;  // Places in `levels_`.
    std::size_t by_wildcard = kNone;
    // The ranks of the patterns that end here, and that have only a '#' left.
    std::size_t ending = kNone;
    std::size_t taking_all = kNone;
  };

  /// For the rest of the key, from that offset on.
  [[nodiscard]] std::size_t search(std::size_t place, std::string_view key,
                                   std::size_t offset) const noexcept;

  std::vector<Level> levels_ = std::vector<Level>(1);
};

}  // namespace latchbus::detail
