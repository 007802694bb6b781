// What a store has: its streams, durables, stored patterns and rules. It is one file, replaced
// whole, and replacing it is the commit of every change to any of them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <latchbus/stream_options.hpp>

#include "heap/pattern_list.hpp"
#include "log/disk.hpp"

namespace latchbus::detail {

/// Names a log or a durable's file. A store never gives one out twice, and never 0.
using StoreId = std::uint64_t;

// In these two, every option that is stored has a value.

struct StoredDurable {
  StoreId id = 0;  ///< A rewind gives it a new one.
  StoreId first_id = 0;
  std::string name;
  DurableOptions options;
};

struct StoredLog {
  [[nodiscard]] std::string directory() const;
  [[nodiscard]] std::string file_of(const StoredDurable& durable) const;
  [[nodiscard]] bool holds_keys() const noexcept { return name.empty(); }

  StoreId id = 0;
  std::string name;  ///< A stream's, or empty for the log of the stored keys.
  StreamOptions options;
  std::vector<StoredDurable> durables;
};

struct Catalog {
  /// Empty if the directory has none. Throws `Errc::damaged` or `Errc::incompatible`.
  static std::optional<Catalog> read(const Disk& disk);
  /// Like `read`, but content with either of the file's two copies. Says whether it had both.
  static std::optional<Catalog> read_either_copy(const Disk& disk, bool& whole);
  /// Gives an empty catalog to a directory that has none.
  static Catalog create(const Disk& disk);
  /// Deletes all that belongs to the store, and leaves any other files.
  void destroy(const Disk& disk);

  void write(const Disk& disk) const;
  /// Deletes the logs and durables' files that it does not name.
  void purge(const Disk& disk) const;

  /// Seeds the checksums of a log's records, so that no other log's can pass for them.
  [[nodiscard]] std::uint64_t seed_of(const StoredLog& log) const noexcept;

  std::uint64_t salt = 0;
  StoreId next_id = 1;
  std::vector<StoredLog> logs;
  std::vector<TaggedPattern> persisted;  ///< Each tagged with a `Sync`.
  std::vector<TaggedPattern> rules;      ///< As `Rules` has them.
  /// It was read in an older format. Writing it keeps out the releases that know only that one.
  bool is_outdated = false;
};

/// The element whose member has that value, or null.
template <class Range, class Wanted, class Member>
auto* find_by(Range& range, Member member, const Wanted& wanted) {
  for (auto& each : range) {
    if (each.*member == wanted) return &each;
  }
  return static_cast<decltype(range.data())>(nullptr);
}

}  // namespace latchbus::detail
