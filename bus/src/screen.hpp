// A subscriber's few, small filters, compiled for the structs on the bus, so that a publisher can
// leave it asleep. A screen only ever spares work: whatever has none is passed on, and the
// subscriber tests all that it gets.
//
// The subscriber raises its `filter_generation` as its filters change, which puts every screen out
// of use at once. New ones are written under the set-up lock: by the subscriber, or by whoever
// brings the bus a new type.
#pragma once

#include <array>
#include <span>

#include "attachment.hpp"
#include "filter/program.hpp"

namespace latchbus::detail {

struct Screen {
  Word stamp;  // The generation that it is for, and below it the type. 0 while it is written.
  FilterProgram program;
};

struct Screens {
  static constexpr std::size_t kCount = 7;
  static constexpr std::size_t kMostFilters = 16;

  std::array<Screen, kCount> each;
};
LATCHBUS_PIN_LAYOUT(Screens, 7224);

/// Whether a struct surely matches none of the subscriber's filters. The caller has the lock of one
/// of its keys.
bool fails_screen(const Segment& segment, const SubscriberBody& body, TypeId type,
                  std::span<const std::byte> bytes) noexcept;

// These need the set-up lock. Where the bus has no room, they leave the subscriber unscreened.

void install_screens(const Attachment& bus, std::uint32_t subscriber,
                     std::span<const Filter> filters);
void screen_new_type(const Attachment& bus, TypeId type);

}  // namespace latchbus::detail
