// Who does one attachment's maintenance: its threads, or else the calls that need it done.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "context/context.hpp"
#include "maintenance/duty.hpp"
#include "segment/residency.hpp"

namespace latchbus::detail {

class Maintainer final : public Maintenance {
 public:
  Maintainer(Context& bus, ResidencyKeeper& residency, Duration wake_interval);
  Maintainer(const Maintainer&) = delete;
  Maintainer& operator=(const Maintainer&) = delete;
  /// Stops the threads, and syncs the store, since this attachment may be the bus's last.
  ~Maintainer();

  void start_threads();
  /// For a program with no threads: what they would do besides `maintain`.
  void do_threads_work();

  void maintain() override;
  void make_room() override;
  bool make_room_on_disk() noexcept override;
  void drop_some_erased_keys(Slice& slice) noexcept override;
  [[nodiscard]] std::shared_ptr<BackgroundThread> share_wake_thread() override;

 private:
  Rest run_pass();
  Rest stand_by();
  Rest run_store_round();
  void start_store_threads();

  Context& bus_;
  ResidencyKeeper& residency_;
  Duration wake_interval_;
  Duty duty_;
  std::atomic<bool> is_resting_long_ = false;  // The store's thread then rests too.
  std::uint32_t writing_threads_ = 0;          // When it last stood by.
  std::mutex wake_thread_mutex_;
  std::weak_ptr<BackgroundThread> wake_thread_;
  BackgroundThread pass_thread_;
  // For a bus with a store. If the store comes later, a maintenance pass starts them.
  BackgroundThread store_thread_;
  BackgroundThread page_thread_;
};

}  // namespace latchbus::detail
