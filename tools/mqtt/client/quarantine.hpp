// Finds a message that makes the broker hang up, which is how many brokers refuse one.
//
// The topics that were in flight at a hang-up are suspects, and are then sent one at a time. A
// suspect that is alone in flight at three hang-ups in a row is not sent again for a while. That
// is final only if the broker took other messages meanwhile, since a sick one hangs up on any.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <unordered_map>

#include <latchbus/types.hpp>

namespace latchbus::mqtt {

class Quarantine {
 public:
  [[nodiscard]] bool suspects(const std::string& topic) const { return topics_.contains(topic); }

  enum class Verdict : std::uint8_t { allowed, delayed, refused };

  /// A smaller message to the same topic gets its own chance, since size may be the cause.
  [[nodiscard]] Verdict judge(const std::string& topic, std::size_t bytes) const {
    const auto found = topics_.find(topic);
    if (found == topics_.end() || bytes < found->second.bytes ||
        Clock::now() >= found->second.forbidden_until) {
      return Verdict::allowed;
    }
    return found->second.broker_was_well ? Verdict::refused : Verdict::delayed;
  }

  void suspect(const std::string& topic) { topics_[topic]; }

  /// The broker hung up with only this message in flight.
  void blame(const std::string& topic, std::size_t bytes, bool took_others) {
    Suspect& suspect = topics_[topic];
    if (++suspect.hang_ups < kHangUps) return;
    suspect.bytes = bytes;
    suspect.broker_was_well = took_others;
    suspect.forbidden_until = Clock::now() + (took_others ? kRefusedTime : kDelayedTime);
  }

  /// The broker answered a message to this topic.
  void clear(const std::string& topic) {
    const auto found = topics_.find(topic);
    if (found == topics_.end()) return;
    found->second.hang_ups = 0;
    if (Clock::now() >= found->second.forbidden_until) topics_.erase(found);
  }

 private:
  static constexpr int kHangUps = 3;
  static constexpr Duration kRefusedTime = std::chrono::minutes(10);
  static constexpr Duration kDelayedTime = std::chrono::seconds(15);

  struct Suspect {
    int hang_ups = 0;
    bool broker_was_well = false;
    std::size_t bytes = 0;
    Clock::time_point forbidden_until;
  };

  std::unordered_map<std::string, Suspect> topics_;
};

}  // namespace latchbus::mqtt
