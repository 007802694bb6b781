// Gives the messages of some files in the order of their log times, and of the files for equal
// times. It reads a chunk only if the index says that it may have a message that is wanted.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "mcap/reader.hpp"

namespace latchbus::tools::mcap {

using Files = std::vector<const Reader*>;

/// A message, with where it was found.
struct Found {
  Message message{};
  const Channel* channel = nullptr;
  const Reader* file = nullptr;
  std::uint64_t offset = 0;  ///< Of its span.
};

struct Selection {
  Time from = 0;
  Time to = ~Time{0};  ///< Included.
  std::function<bool(const Channel&)> is_wanted = [](const Channel& /*channel*/) { return true; };
};

class OpenSpan;

class Cursor {
 public:
  /// Chunks whose times overlap must be open together. Beyond `memory_bytes`, they are read again.
  Cursor(const Files& files, Selection selection,
         std::size_t memory_bytes = std::size_t{256} << 20);
  Cursor(const Cursor&) = delete;
  Cursor& operator=(const Cursor&) = delete;
  ~Cursor();

  /// The message's data lasts until the next call. Throws `Damaged` on coming to a bad chunk.
  std::optional<Found> next();

 private:
  struct Waiting {
    std::size_t file;
    const Span* span;
  };

  void open_what_is_due();
  void make_room(const OpenSpan& kept);

  Files files_;
  Selection selection_;
  std::size_t memory_bytes_;
  std::vector<Waiting> waiting_;                 ///< The one that starts first is last.
  std::vector<std::unique_ptr<OpenSpan>> open_;  ///< A heap, by their next messages.
  std::unique_ptr<OpenSpan> spent_;              ///< It has the last message's data.
  Buffer scratch_;
};

/// Numbers the groups of channels from 0. Empty for a channel that is not wanted.
using Grouping = std::function<std::optional<std::size_t>(const Channel&)>;

/// Gives `use` the last message of each group before `time`, oldest first. It searches backwards,
/// and reads only the chunks that may have a later message for some group than it has found.
void for_each_last_before(const Files& files, Time time, const Grouping& group_of,
                          const std::function<void(const Found&)>& use);

}  // namespace latchbus::tools::mcap
