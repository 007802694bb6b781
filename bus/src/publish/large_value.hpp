// Takes a large value through the steps of its `Extent` in each of its logs, so that their locks
// are held for no longer than a small value needs.
//
// If a step fails, the value is copied under the locks like a small one. That way works wherever
// anything can, and reports the cause where nothing can.
#pragma once

#include <functional>
#include <list>

#include "context/context.hpp"
#include "log/extent.hpp"

namespace latchbus::detail {

class LargeValue {
 public:
  /// How the caller locks all the logs, or else none, and unlocks them. Neither throws.
  struct Locks {
    std::function<Status()> lock;
    std::function<void()> unlock;
  };

  LargeValue(Context& bus, std::size_t key_bytes, std::span<const std::byte> value,
             RoomFor purpose);

  void add(LogNumber number);
  /// Returns with the logs locked, unless it fails.
  Status place_and_lock(const Locks& locks) noexcept;
  /// After that: the extent that is ready for its record. Null if the log needs the whole value.
  [[nodiscard]] const Extent* extent_in(const Log& log) const noexcept;

 private:
  /// Gives up all extents if the step throws.
  template <class Step>
  void on_each_extent(const Step& step) noexcept;
  Status lock_with_retries(const Locks& locks) const;
  /// Under the locks. Returns whether all are installed.
  bool install_if_confirmed();
  Status claim_all() noexcept;

  Context& bus_;
  Store& store_;
  Store::UnlockedWrite unlocked_write_;
  std::size_t key_bytes_;
  std::span<const std::byte> value_;
  RoomFor purpose_;
  std::list<Extent> extents_;
  bool is_given_up_ = false;
};

}  // namespace latchbus::detail
