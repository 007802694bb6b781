// The messages that one consumer has passed and that were not yet settled, which it may have to
// take after all. Where order by key matters, only each key's earliest is a candidate.
//
// Every consumer works this out for itself from the log and the acknowledgements, so keeping a key
// in order needs nothing more in shared memory.
#pragma once

#include <algorithm>
#include <list>
#include <optional>
#include <unordered_map>
#include <vector>

#include "log/ack_table.hpp"

namespace latchbus::detail {

class Backlog {
 public:
  /// `key` is a hash, or 0 for a message that waits for no other.
  [[nodiscard]] bool is_blocked(Hash key) const { return key != 0 && followers_.contains(key); }

  /// In the order of the offsets.
  void add(Offset offset, Hash key) {
    if (is_blocked(key)) return followers_[key].push_back(offset);
    if (key != 0) followers_.try_emplace(key);
    const bool reviewed = !is_under_review();
    candidates_.push_back({offset, key});
    if (reviewed) ++next_;
  }

  [[nodiscard]] bool is_empty() const noexcept { return candidates_.empty(); }
  /// Whether so many have been added that a review would pay for itself.
  [[nodiscard]] bool is_untidy() const noexcept { return candidates_.size() >= untidy_size_; }

  /// Forgets what is settled, and starts on the candidates again, oldest first.
  void start_review(const AckTable& acks) {
    std::size_t kept = 0;
    for (Candidate candidate : candidates_) {
      if (advance(candidate, acks)) candidates_[kept++] = candidate;
    }
    candidates_.resize(kept);
    if (!followers_.empty()) std::ranges::sort(candidates_, {}, &Candidate::offset);
    untidy_size_ = 2 * kept + kLeastUntidySize;
    next_ = 0;
  }
  [[nodiscard]] bool is_under_review() const noexcept { return next_ < candidates_.size(); }
  [[nodiscard]] Offset candidate() const noexcept { return candidates_[next_].offset; }
  void pass_candidate() noexcept { ++next_; }

 private:
  static constexpr std::size_t kLeastUntidySize = 256;

  struct Candidate {
    Offset offset;
    Hash key;
  };

  /// Moves to the key's earliest message that is not settled. False if it has none.
  bool advance(Candidate& candidate, const AckTable& acks) noexcept {
    while (acks.standing_of(candidate.offset).phase() == Standing::kSettled) {
      if (candidate.key == 0) return false;
      const auto queue = followers_.find(candidate.key);
      if (queue->second.empty()) {
        followers_.erase(queue);
        return false;
      }
      candidate.offset = queue->second.front();
      queue->second.pop_front();
    }
    return true;
  }

  std::vector<Candidate> candidates_;
  std::unordered_map<Hash, std::list<Offset>> followers_;  // For each key that has a candidate.
  std::size_t next_ = 0;
  std::size_t untidy_size_ = kLeastUntidySize;
};

}  // namespace latchbus::detail
