// A process's objects of one class, so that a forked child can disarm its copies of them.
//
// A program and its plugins may each have a copy of the library, and so a list of their own. One
// copy may destroy what another made, so an object keeps a reference to the list that it joined.
#pragma once

#include <pthread.h>

#include <algorithm>
#include <mutex>
#include <vector>

namespace latchbus::detail {

/// `T::disarm_after_fork` runs in the child. A fork waits for whoever holds `lock()`.
template <class T>
class ProcessList {
 public:
  /// Call it first from a static initialiser. Left to the list's first use, that could be under way
  /// in one thread as another forks, and the child would wait for it for ever.
  static ProcessList& instance() {
    static auto* const list = new ProcessList;  // Threads may use it while the process exits.
    return *list;
  }

  std::unique_lock<std::mutex> lock() { return std::unique_lock(mutex_); }

  /// The caller holds `lock()`.
  std::vector<T*>& members() { return members_; }

 private:
  ProcessList() {
    pthread_atfork([] { instance().mutex_.lock(); }, [] { instance().mutex_.unlock(); },
                   [] {
                     for (T* member : instance().members_) member->disarm_after_fork();
                     instance().members_.clear();
                     instance().mutex_.unlock();
                   });
  }

  std::mutex mutex_;
  std::vector<T*> members_;
};

}  // namespace latchbus::detail
