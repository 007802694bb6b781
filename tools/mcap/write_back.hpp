// Sends a file to the disk while it grows. Left alone, the kernel may not begin for half a minute,
// and the last sync then has everything still to do.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>

namespace latchbus::tools::mcap {

/// It has a thread of its own, since the request blocks while a slow disk's queue is full. So the
/// file's writer goes on filling the page cache meanwhile. A small file never starts the thread.
class WriteBack {
 public:
  explicit WriteBack(int descriptor) : descriptor_(descriptor) {}
  WriteBack(const WriteBack&) = delete;
  WriteBack& operator=(const WriteBack&) = delete;
  ~WriteBack() { stop(); }

  /// The file now has this many bytes. It never waits for the disk.
  void note_size(std::uint64_t size);
  /// The descriptor may then be closed.
  void stop();

 private:
  void run();

  int descriptor_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::uint64_t whole_steps_ = 0;
  bool is_ending_ = false;
  std::thread thread_;
};

}  // namespace latchbus::tools::mcap
