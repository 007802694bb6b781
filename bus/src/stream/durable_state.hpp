// A durable as one consumer and its messages share it, and a consumer's claim on one message.
// Threads may share both. A rewind gives the durable a new file, and its consumers a new state.
#pragma once

#include <atomic>
#include <memory>

#include "context/context.hpp"
#include "log/ack_table.hpp"
#include "log/store.hpp"

namespace latchbus::detail {

/// How long a message waits after that many deliveries have failed: not at all after the first,
/// then 10 ms, doubling up to `ack_wait`. One that is due to become a dead letter does not wait.
Duration backoff_after(std::uint32_t deliveries, const DurableOptions& options) noexcept;

class DurableState {
 public:
  DurableState(std::shared_ptr<Context> bus, std::shared_ptr<const Log> log,
               const StoredLog& stream, const StoredDurable& durable);

  [[nodiscard]] Context& bus() const noexcept { return *bus_; }
  [[nodiscard]] const AckTable& acks() const noexcept { return acks_; }
  [[nodiscard]] StoreId id() const noexcept { return id_; }
  /// By the store's clock, which deadlines go by.
  [[nodiscard]] std::uint64_t now_ms() const noexcept { return control_.store_now() / 1'000'000; }
  [[nodiscard]] std::uint64_t deadline_after(Duration wait) const noexcept;

  /// False once the durable has been rewound or removed.
  [[nodiscard]] bool is_current() const;

  // Each is false if the message no longer has the state `seen`.

  [[nodiscard]] bool settle(Offset offset, AckState seen) const noexcept;
  [[nodiscard]] bool give_back(Offset offset, AckState seen, Duration delay) const noexcept;

  /// Moves the floor past what retention has dropped. Returns how many of those were not settled.
  [[nodiscard]] std::uint64_t write_off_dropped() const noexcept;

 private:
  /// Has consumers look again at a message that they have passed over.
  void announce_change(Offset offset) const noexcept;

  std::shared_ptr<Context> bus_;
  std::shared_ptr<const Log> log_;
  const StoreControl& control_;
  AckTable acks_;
  StoreId id_;
  bool ordered_;
  mutable std::atomic<std::uint64_t> current_at_version_ = ~std::uint64_t{0};
};

class Lease {
 public:
  Lease(std::shared_ptr<const DurableState> durable_state, Offset offset, AckState held,
        Duration ack_wait, Duration backoff) noexcept
      : durable_state_(std::move(durable_state)),
        offset_(offset),
        held_(held),
        ack_wait_(ack_wait),
        backoff_(backoff) {}
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  /// Gives the message back, unless it is settled or another's.
  ~Lease();

  [[nodiscard]] bool ack() const { return is_usable() && durable_state_->settle(offset_, held_); }
  [[nodiscard]] bool nack(Duration delay) const {
    if (delay <= Duration::zero()) delay = backoff_;
    return is_usable() && durable_state_->give_back(offset_, held_, delay);
  }
  [[nodiscard]] bool extend() const;

 private:
  [[nodiscard]] bool is_held() const noexcept {
    return durable_state_->acks().state_of(offset_).word() == held_.word();
  }
  [[nodiscard]] bool is_usable() const;

  std::shared_ptr<const DurableState> durable_state_;
  Offset offset_;
  AckState held_;
  Duration ack_wait_;
  Duration backoff_;
};

DurableInfo describe_durable(const Log& log, const StoredDurable& durable, const AckTable& acks);

}  // namespace latchbus::detail
