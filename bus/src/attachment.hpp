// One `Bus::open`: all that its handles share. The last of them to go detaches it.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include <latchbus/options.hpp>

#include "backoff.hpp"
#include "housekeeping.hpp"
#include "lane.hpp"
#include "outcome.hpp"
#include "quota.hpp"
#include "residency.hpp"
#include "store.hpp"
#include "stream/store_link.hpp"
#include "subscriber_table.hpp"
#include "wake.hpp"
#include "writers.hpp"

namespace latchbus::detail {

class Attachment : public std::enable_shared_from_this<Attachment> {
 public:
  static std::shared_ptr<Attachment> open(std::string_view name, const BusOptions& options);
  Attachment(const Attachment&) = delete;
  Attachment& operator=(const Attachment&) = delete;
  ~Attachment();

  [[nodiscard]] Header& header() const noexcept { return store.segment.header(); }
  [[nodiscard]] Annex& annex() const noexcept { return subscribers.annex(); }
  [[nodiscard]] ParticipantId self() const noexcept { return store.participants.self(); }
  [[nodiscard]] bool forked() const noexcept { return forked_ != 0; }
  /// 0, except in a forked child.
  [[nodiscard]] const std::uint32_t* forked_word() const noexcept { return &forked_; }
  [[nodiscard]] bool has_housekeeper() const noexcept { return has_housekeeper_; }

  /// `done`, or why no call can be made.
  [[nodiscard]] Status usability() const noexcept {
    if (forked()) [[unlikely]]
      return Status::forked;
    const bool attached =
        header().status.load(kRelaxed) == BusStatus::open && store.participants.is_self_active();
    return attached ? Status::done : Status::detached;
  }
  void require_usable() const {
    if (const Status status = usability(); status != Status::done) [[unlikely]] {
      throw_outcome(*this, status);
    }
  }

  /// Keeps a thread making the wake-ups that publishers defer, for as long as any of them keeps
  /// the result. Null for an attachment that is to start no threads.
  [[nodiscard]] std::shared_ptr<Housekeeper> share_wake_thread();

  /// A type as any bus of this process knows it, for a value that keeps no bus.
  static std::optional<Schema> find_schema(TypeTag tag);

  /// Has this process's attachments to removed buses let go of their stores.
  static void withdraw_all_removed();

  void disarm_after_fork() noexcept { forked_ = 1; }

 private:
  Attachment(std::string_view name, const BusOptions& options);
  void require_sound_header() const;
  void preallocate(std::size_t bytes, bool lock);
  Duration patrol();
  void start_store_threads();

  std::uint32_t forked_ = 0;

 public:
  Store store;
  LaneWitness witness;
  SubscriberTable subscribers;
  Quota quota;
  Writers writers;
  Waker waker;
  const Duration lock_timeout;
  StoreLink disk;
  ResidencyKeeper residency;

 private:
  bool has_housekeeper_ = false;
  Duration wake_interval_;
  std::mutex wake_thread_mutex_;
  std::weak_ptr<Housekeeper> wake_thread_;
  std::optional<Housekeeper> housekeeper_;
  // For a bus with a store. The housekeeper starts these, if the store comes later.
  std::optional<Housekeeper> store_keeper_;
  std::optional<Housekeeper> page_keeper_;
};

/// The usable attachment behind a handle.
inline Attachment& usable(const std::shared_ptr<Attachment>& bus) {
  require(bus).require_usable();
  return *bus;
}

/// Has the set-up lock for one scope, if it could get it at once.
class SetupScope {
 public:
  explicit SetupScope(const Store& store) noexcept
      : store_(store), blocker_(store.try_begin_setup()) {}
  SetupScope(const SetupScope&) = delete;
  SetupScope& operator=(const SetupScope&) = delete;
  ~SetupScope() {
    if (blocker_ == 0) store_.setup.unlock();
  }

  explicit operator bool() const noexcept { return blocker_ == 0; }
  [[nodiscard]] Outcome refusal() const noexcept { return {Status::setup_locked, blocker_}; }

 private:
  const Store& store_;
  ParticipantId blocker_;
};

/// For work that others will do if this process does not.
inline constexpr Duration kBriefPatience = std::chrono::milliseconds(2);

/// Runs `step` under the set-up lock, if that can be had in time.
template <class Step>
void try_in_setup(const Store& store, Duration patience, Step&& step) {
  Backoff backoff(patience);
  do {
    if (const SetupScope setup(store); setup) return step();
  } while (backoff.wait());
}

}  // namespace latchbus::detail
