// A new bus that nobody may use yet, because its creator is still attaching its store.
//
// The creator keeps the admin lock until it has finished, and until then the bus's directory has a
// file named `unfinished`. Whoever gets the lock and finds that file knows that the creator died.
// Nobody has used such a bus, so it is safe to delete. See bus_files.cpp.
#pragma once

#include <memory>

#include "segment/segment.hpp"

namespace latchbus::detail {

class UnfinishedBus {
 public:
  /// Null if the bus is there already.
  static std::unique_ptr<UnfinishedBus> create(const BusAddress& address,
                                               const SegmentOptions& options);
  /// For any other opener: waits for the creator. False if the bus has gone, so open it again.
  [[nodiscard]] static bool await(const Segment& bus, Duration timeout);

  UnfinishedBus(BusDirectory directory, std::unique_ptr<LockFile> admin_lock) noexcept
      : directory_(std::move(directory)), admin_lock_(std::move(admin_lock)) {}
  UnfinishedBus(const UnfinishedBus&) = delete;
  UnfinishedBus& operator=(const UnfinishedBus&) = delete;
  /// Deletes the bus, unless it was finished.
  ~UnfinishedBus();

  /// Lets the others in.
  void finish();

 private:
  BusDirectory directory_;
  std::unique_ptr<LockFile> admin_lock_;
};

}  // namespace latchbus::detail
