// Whether two versions of an encoded type can each read the other's values, by the rules of their
// format. The descriptors are read here, with no library, and are not trusted.
//
// Each function gives the first conflict in words, or nothing if there is none.
#pragma once

#include <cstddef>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace latchbus::detail {

/// The descriptors are FileDescriptorSets.
std::string protobuf_conflict(std::string_view type, std::string_view left, std::string_view right);

/// The descriptors are binary schemas, as in .bfbs files.
std::string flatbuffer_conflict(std::string_view type, std::string_view left,
                                std::string_view right);

/// Ends a comparison.
struct DescriptorConflict {
  std::string reason;
};

[[noreturn]] inline void refuse_malformed_descriptor() {
  throw DescriptorConflict{"a descriptor is malformed, so the two cannot be compared"};
}

/// The pairs of types that remain to be compared. Types may hold each other, so each pair comes
/// once, and nothing recurses.
template <class Id>
class TypePairs {
 public:
  void add(Id left, Id right) {
    if (seen_.emplace(left, right).second) pending_.emplace_back(left, right);
  }
  [[nodiscard]] bool empty() const { return pending_.empty(); }
  std::pair<Id, Id> take() {
    const std::pair<Id, Id> next = pending_.back();
    pending_.pop_back();
    return next;
  }

  /// Counts work, since there could be as many pairs as the square of the types.
  void spend(std::size_t steps) {
    constexpr std::size_t kMaxSteps = 2'000'000;
    steps_ += steps;
    if (steps_ > kMaxSteps) throw DescriptorConflict{"the descriptors are too large to compare"};
  }

 private:
  std::set<std::pair<Id, Id>> seen_;
  std::vector<std::pair<Id, Id>> pending_;
  std::size_t steps_ = 0;
};

}  // namespace latchbus::detail
