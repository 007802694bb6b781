// What a writer brings to a commit.
#pragma once

#include <optional>
#include <span>

#include "context/context.hpp"

namespace latchbus::detail {

class Push;

/// Told of a commit just before its key is unlocked.
class CommitObserver {
 public:
  /// A plain key has no history or log to keep, and would take another such draft unchecked.
  virtual void on_commit(Writer& writer, const Key& key, const Push& push,
                         bool key_is_plain) noexcept = 0;

 protected:
  ~CommitObserver() = default;
};

/// A change that is ready to commit.
struct Draft {
  Version version{};  ///< All but its time. `absent` is an erase.
  std::span<const std::byte> bytes;
  Block block;  ///< Taken by this participant, and filled. The commit links it.
  std::optional<Seq> expected;
  bool holds_claim = false;  ///< It is the exclusive publisher's, or an expiry.
  bool backpressure = false;
  bool skip_unchanged = false;
  bool awaits_sync = true;  ///< Where a log has `Sync::always`.
  bool defers_wakes = false;
  Recycler* recycler = nullptr;  ///< A publisher's own, in place of its thread's.
  CommitObserver* observer = nullptr;
};

/// A bus with no store never reads the route, which is on a cache line of its own.
inline bool goes_to_disk(const Context& bus, const Key& key) noexcept {
  return bus.header().store_control.load() != 0 && key.route().bits != 0;
}

}  // namespace latchbus::detail
