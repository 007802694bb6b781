// An attachment's way to its bus's store. The store may come at any time, from any process, so the
// directory is opened when it is first needed. Threads may share it.
#pragma once

#include <atomic>
#include <filesystem>
#include <memory>
#include <mutex>

#include <latchbus/stats.hpp>

#include "log/page_queue.hpp"
#include "log/store_control.hpp"

namespace latchbus::detail {

class Store;

class StoreLink {
 public:
  StoreLink(const Segment& segment, ParticipantId self, Duration lock_timeout) noexcept;
  ~StoreLink();

  /// Null unless the bus has a store.
  [[nodiscard]] StoreControl* control() const noexcept { return store_control(segment_); }

  /// Throws if the bus has no store, or this process cannot open it.
  [[nodiscard]] Store& get() {
    Store* const store = opened_.load(kAcquire);  // [store]
    return store != nullptr ? *store : open_at_known_path();
  }
  [[nodiscard]] bool is_open() const noexcept { return opened_.load() != nullptr; }
  /// Opens the store where this process has it, which in a container may be another path.
  Store& open_at(StoreControl& control, const std::filesystem::path& path);

  /// Fills in the fields about the store, without opening it.
  void describe(Stats& stats) const;

  /// For a bus that is removed or lost: syncs its logs, and lets another bus have the directory.
  /// It does nothing while one of this attachment's threads is appending.
  void withdraw() noexcept;

  /// Whether this attachment has appended to the log of stored keys.
  std::atomic<bool> stores_keys = false;
  PageQueue pages;

 private:
  Store& open_at_known_path();

  const Segment& segment_;
  ParticipantId self_;
  Duration lock_timeout_;
  std::mutex mutex_;
  bool withdrawn_ = false;
  std::unique_ptr<Store> store_;
  std::atomic<Store*> opened_ = nullptr;
};

[[noreturn]] void throw_no_store(std::string_view bus);

}  // namespace latchbus::detail
