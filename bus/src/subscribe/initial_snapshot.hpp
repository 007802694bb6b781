// The values that were current when a subscriber joined, which it gets first.
//
// A queue's worth, or more, is read at once, so that publishes that follow cannot replace them. So
// is what was published under back-pressure, as far as it can be held. The rest wait their turn.
#pragma once

#include <optional>
#include <vector>

#include "read/value_builder.hpp"

namespace latchbus::detail {

/// All is served by index, since freeing memory is no work for a hot call.
class InitialSnapshot {
 public:
  static constexpr std::size_t kLeastReadAhead = 1024;

  struct Ready {
    KeyNumber key;
    Offer offer;
    std::size_t offset;    // Of a copied value's bytes.
    HazardPointer hazard;  // For a held one.
  };

  /// How a subscriber has its values read.
  struct Reading {
    bool takes_bytes;
    bool is_joining;  ///< Nothing has been offered to it yet, so it may start from a later version.
    std::size_t room;  ///< How many more are read now.
  };

  /// The keys that are added from now on were joined at that time.
  void note_join(std::uint64_t time_ns) {
    joins_.push_back({ready_.size(), unread_.size(), time_ns});
  }
  /// Adds a key whose value is the version after its last.
  void add(Context& bus, const Key& key, const Progress& progress, Reading& reading);
  void add_unread(const Progress& progress) { unread_.push_back(progress.number()); }
  /// Adds an erase for a key that the client had, and that is gone.
  void add_gone(Context& bus, std::string_view name);

  [[nodiscard]] bool empty() const noexcept {
    return next_gone_ == gone_.size() && next_ready_ == ready_.size() &&
           next_unread_ == unread_.size();
  }
  /// Whether each of its keys has been delivered, in that version or a later one.
  [[nodiscard]] bool is_delivered(const ProgressTable& table) noexcept;

  // Each is null or 0 if there is none left.
  [[nodiscard]] Update* take_gone() noexcept {
    return next_gone_ != gone_.size() ? &gone_[next_gone_++] : nullptr;
  }
  [[nodiscard]] const Ready* ready() const noexcept {
    return next_ready_ != ready_.size() ? &ready_[next_ready_] : nullptr;
  }
  [[nodiscard]] KeyNumber unread() const noexcept {
    return next_unread_ != unread_.size() ? unread_[next_unread_] : 0;
  }

  /// When the key of `ready`, or else of `unread`, was joined. 0 after a restart.
  [[nodiscard]] std::uint64_t joined_ns() const noexcept;

  [[nodiscard]] const std::byte* bytes_of(const Ready& ready) const noexcept {
    return bytes_.data() + ready.offset;
  }
  void pop_ready() noexcept { ready_[next_ready_++].hazard = {}; }
  void pop_unread() noexcept { ++next_unread_; }

 private:
  struct Join {
    std::size_t first_ready;
    std::size_t first_unread;
    std::uint64_t time_ns;
  };

  /// False if it must wait its turn.
  bool read_now(Context& bus, const Key& key, const Progress& progress, Reading& reading);
  /// False if too much is held already.
  bool keep_bytes(Context& bus, const Key& key, Ready& ready);

  std::vector<Join> joins_;
  std::vector<Update> gone_;
  std::vector<Ready> ready_;
  std::vector<std::byte> bytes_;
  std::vector<KeyNumber> unread_;
  std::size_t next_gone_ = 0;
  std::size_t next_ready_ = 0;
  std::size_t next_unread_ = 0;
  std::size_t next_undelivered_ = 0;  // Among the unread.
};

}  // namespace latchbus::detail
