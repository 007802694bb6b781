// Stretches of logs that a fast publisher is about to write, for another thread to get ready. The
// kernel must find and zero each new page of a file, which costs more than the rest of a publish.
// It is only ever a head start: a publisher readies whatever it finds unready.
//
// That thread also unmaps what has been written, which leaves the bytes in the file. A sync
// interrupts the publisher's processor once for each page that is still mapped for writing.
#pragma once

#include <sys/mman.h>

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "base/file.hpp"
#include "base/pages.hpp"

namespace latchbus::detail {

class PageQueue {
 public:
  struct Stretch {
    std::size_t from;
    std::size_t to;
  };

  /// `notify` should lead to a call of `serve`. With none, nothing is queued.
  void set_server(std::function<void()> notify) {
    const std::lock_guard lock(mutex_);
    notify_ = std::move(notify);
  }

  /// The file must be that long.
  void request(const std::shared_ptr<const Mapping>& mapping, Stretch written, Stretch ahead) {
    const std::lock_guard lock(mutex_);
    if (!notify_ || requests_.size() >= kMostRequests) return;
    requests_.push_back({mapping, written, ahead});
    notify_();
  }

  void serve() {
    std::unique_lock lock(mutex_);
    const std::vector<Request> taken = std::exchange(requests_, {});
    lock.unlock();
    for (const Request& each : taken) {
      if (const std::shared_ptr<const Mapping> mapping = each.mapping.lock()) {
        unmap(*mapping, each.written);
        static_cast<void>(mapping->prepare_for_writing(each.ahead.from, each.ahead.to));
      }
    }
  }

 private:
  static constexpr std::size_t kMostRequests = 64;

  struct Request {
    std::weak_ptr<const Mapping> mapping;
    Stretch written;
    Stretch ahead;
  };

  static void unmap(const Mapping& mapping, Stretch written) noexcept {
    const std::size_t page = page_bytes();
    const std::size_t from = written.from / page * page;
    const std::size_t to = written.to / page * page;
    madvise(mapping.base() + from, to - from, MADV_DONTNEED);
  }

  std::mutex mutex_;
  std::function<void()> notify_;
  std::vector<Request> requests_;
};

}  // namespace latchbus::detail
