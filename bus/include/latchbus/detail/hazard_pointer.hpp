// How a `Value` keeps its bytes. Nothing here is promised.
#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include <latchbus/export.hpp>

namespace latchbus::detail {

class Context;

/// Keeps one block of the bus from being reused, and the bus mapped. Copies share the hold.
class LATCHBUS_API HazardPointer {
 public:
  HazardPointer() noexcept = default;
  HazardPointer(std::shared_ptr<Context> bus, std::uint32_t slot) noexcept
      : bus_(std::move(bus)), slot_(slot) {}
  HazardPointer(const HazardPointer& other) noexcept : bus_(other.bus_), slot_(other.slot_) {
    if (bus_) share();
  }
  HazardPointer(HazardPointer&&) noexcept = default;
  HazardPointer& operator=(HazardPointer other) noexcept {
    bus_.swap(other.bus_);
    std::swap(slot_, other.slot_);
    return *this;
  }
  ~HazardPointer() {
    if (bus_) release();
  }

  explicit operator bool() const noexcept { return bus_ != nullptr; }
  /// False in a forked child, whose copy protects nothing.
  [[nodiscard]] bool is_in_force() const noexcept;

 private:
  void share() noexcept;
  void release() noexcept;

  std::shared_ptr<Context> bus_;
  std::uint32_t slot_ = 0;
};

}  // namespace latchbus::detail
