// How a recording is written, and which part of one is played.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <latchbus/types.hpp>

#include "mcap/compression.hpp"

namespace latchbus::tools::recording {

struct RecordingOptions {
  std::string path;
  bool overwrite = false;
  mcap::Compression compression = mcap::Compression::zstd;
  std::optional<std::uint64_t> split_bytes;
  std::optional<Duration> split_time;
  std::vector<std::string> images;  ///< Patterns, of the keys whose tensors are pictures.
  bool is_bgr = false;
};

/// A time in a recording.
struct Moment {
  Duration time{};
  bool is_from_start = true;  ///< Or else since 1970.
};

struct PlaybackOptions {
  std::vector<std::string> paths;
  std::optional<Moment> from;
  std::optional<Moment> to;
  bool loop = false;
  bool paused = false;
  bool info = false;
};

}  // namespace latchbus::tools::recording
