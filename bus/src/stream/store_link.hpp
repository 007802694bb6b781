// An attachment's way to its bus's store. The store may come at any time, from any process, so the
// directory is opened when it is first needed. Threads may share it.
#pragma once

#include <atomic>
#include <filesystem>
#include <memory>
#include <mutex>

#include "disk/page_queue.hpp"
#include "disk/store_control.hpp"

namespace latchbus::detail {

class Archive;

class StoreLink {
 public:
  StoreLink(const Segment& segment, ParticipantId self, Duration lock_timeout) noexcept;
  ~StoreLink();

  /// Null unless the bus has a store.
  [[nodiscard]] StoreControl* control() const noexcept { return store_control(segment_); }

  /// Throws if the bus has no store, or this process cannot open it.
  [[nodiscard]] Archive& archive() {
    Archive* const archive = opened_.load(kAcquire);  // [archive]
    return archive != nullptr ? *archive : open_usual();
  }
  [[nodiscard]] bool is_open() const noexcept { return opened_.load() != nullptr; }
  /// Opens the store where this process has it, which in a container may be another path.
  Archive& open_at(StoreControl& control, const std::filesystem::path& path);

  /// For a bus that is removed or lost: syncs its logs, and lets another bus have the directory.
  /// It does nothing while one of this attachment's threads is appending.
  void withdraw() noexcept;

  /// Whether this attachment has appended to the log of stored keys.
  std::atomic<bool> stores_keys = false;
  PageQueue pages;

 private:
  Archive& open_usual();

  const Segment& segment_;
  ParticipantId self_;
  Duration lock_timeout_;
  std::mutex mutex_;
  bool withdrawn_ = false;
  std::unique_ptr<Archive> archive_;
  std::atomic<Archive*> opened_ = nullptr;
};

[[noreturn]] void throw_no_store(std::string_view bus);

}  // namespace latchbus::detail
