// What the handles of one `Bus::open` share. Opening, closing and the threads are the business of
// `Attachment`, in api/.
#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include <latchbus/options.hpp>

#include "base/background_thread.hpp"
#include "base/process_list.hpp"
#include "channel/channels.hpp"
#include "context/status.hpp"
#include "context/store_link.hpp"
#include "keys/setup_scope.hpp"

namespace latchbus::detail {

/// What a writer may ask of the layers above it.
class Maintenance {
 public:
  /// Cleans up after the dead.
  virtual void maintain() = 0;
  /// For a call that found the bus full: frees all that can be freed.
  virtual void make_room() = 0;
  /// For a call that found the disk full. Returns whether a compaction has made room.
  virtual bool make_room_on_disk() noexcept = 0;
  /// Under the set-up lock: a small step of it, if any is due.
  virtual void drop_some_erased_keys(Slice& slice) noexcept = 0;
  /// Keeps a thread making the wake-ups that publishers defer, for as long as any of them keeps
  /// the result. Null for an attachment that is to start no threads.
  [[nodiscard]] virtual std::shared_ptr<BackgroundThread> share_wake_thread() = 0;

 protected:
  ~Maintenance() = default;
};

class Context : public std::enable_shared_from_this<Context> {
  std::uint32_t forked_ = 0;  // First, on the cache line that every call reads.

 public:
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  [[nodiscard]] Header& header() const noexcept { return cache.segment.header(); }
  [[nodiscard]] ParticipantId self() const noexcept { return cache.participants.self(); }
  [[nodiscard]] Duration lock_timeout() const noexcept { return lock_timeout_; }
  /// False if the program asked for none, and so calls `Bus::maintain` itself.
  [[nodiscard]] bool has_threads() const noexcept { return has_threads_; }
  [[nodiscard]] bool locks_memory() const noexcept { return locks_memory_; }
  [[nodiscard]] bool forked() const noexcept { return forked_ != 0; }
  /// 0, except in a forked child.
  [[nodiscard]] const std::uint32_t* forked_word() const noexcept { return &forked_; }

  /// `done`, or why no call can be made.
  [[nodiscard]] Status::Code usability() const noexcept {
    if (forked()) [[unlikely]]
      return Status::forked;
    const bool attached =
        header().status.load(kRelaxed) == BusStatus::open && cache.participants.is_self_active();
    return attached ? Status::done : Status::detached;
  }
  void require_usable() const {
    if (const Status::Code code = usability(); code != Status::done) [[unlikely]] {
      throw_status(*this, code);
    }
  }

  /// A type as any bus of this process knows it, for a value that keeps no bus.
  static std::optional<Schema> find_schema(TypeTag tag);
  /// Has this process's attachments to removed buses let go of their stores.
  static void withdraw_all_removed();

  void disarm_after_fork() noexcept {
    forked_ = 1;
    channels.writers.stop_clocks();
  }

  Cache cache;
  Channels channels;
  StoreLink store;
  Maintenance& maintenance;

 protected:
  /// `maintainer` is only remembered, so it need not be constructed yet.
  Context(std::string_view name, const BusOptions& options, Maintenance& maintainer);
  ~Context();

 private:
  ProcessList<Context>& list_;
  Duration lock_timeout_;
  bool has_threads_;
  bool locks_memory_;
};

/// The usable context behind a handle.
inline Context& usable(const std::shared_ptr<Context>& bus) {
  require(bus).require_usable();
  return *bus;
}

}  // namespace latchbus::detail
