// The names by which a recording says what MCAP has no field for. No key starts with `$`, so these
// topics are never a key's.
#pragma once

#include <string_view>

namespace latchbus::tools::recording {

/// Before a key: the topic of its erases. With one for each key, the index can tell whose they are.
inline constexpr std::string_view kErasedTopic = "$erased/";
inline constexpr std::string_view kMissedTopic = "$missed";
/// The topic of a stream's messages that have no key.
inline constexpr std::string_view kKeylessTopic = "$keyless";

/// A channel's metadata: what to add to each `sequence`, which has only 32 bits, unless that is 0.
inline constexpr const char* kSequenceBase = "latchbus.sequence_base";

/// The metadata record that begins a file, and its entries.
inline constexpr const char* kOpening = "latchbus.start";
inline constexpr const char* kStartedAt = "started_at";

/// The one that ends it.
inline constexpr const char* kClosing = "latchbus.end";
inline constexpr const char* kMissedInFile = "missed";
/// The next file's name, if this one ended only because it had no more channels.
inline constexpr const char* kContinuedIn = "continued_in";

}  // namespace latchbus::tools::recording
