#include "mcap/write_back.hpp"

#include <fcntl.h>

namespace latchbus::tools::mcap {
namespace {

/// Only whole steps are sent, so a page that is on its way is never written to again.
constexpr std::uint64_t kStepBytes = 8 << 20;

}  // namespace

void WriteBack::note_size(std::uint64_t size) {
  const std::lock_guard lock(mutex_);
  if (size / kStepBytes == whole_steps_) return;
  whole_steps_ = size / kStepBytes;
  if (!thread_.joinable()) thread_ = std::thread([this] { run(); });
  changed_.notify_one();
}

void WriteBack::stop() {
  {
    const std::lock_guard lock(mutex_);
    is_ending_ = true;
  }
  changed_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void WriteBack::run() {
  for (std::uint64_t step = 0;; ++step) {
    {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&] { return is_ending_ || step < whole_steps_; });
      if (is_ending_) return;
    }
    // A pipe refuses this. A disk's error is not lost: the file's sync reports it.
    const auto offset = static_cast<off_t>(step * kStepBytes);
    if (sync_file_range(descriptor_, offset, kStepBytes, SYNC_FILE_RANGE_WRITE) != 0) return;
  }
}

}  // namespace latchbus::tools::mcap
