// Which store a bus has, kept outside memory so that whoever creates the bus after a reboot can
// attach it. Each user has one small file for each bus, in `$XDG_STATE_HOME/latchbus`.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>

#include "segment/bus_directory.hpp"

namespace latchbus::detail {

struct RememberedStore {
  /// Empty if there is none, or this process cannot see it. Throws `Errc::damaged`.
  static std::optional<RememberedStore> of(const BusAddress& bus);
  /// False if this process has nowhere to write it. The file is replaced whole, or not at all.
  static bool save(const BusDirectory& bus, const std::filesystem::path& store_dir);
  /// Returns whether there was one.
  static bool forget(const BusAddress& bus);

  /// Throws `Errc::conflict` if the store is absent because its file system is not mounted.
  void require_mounted(const BusAddress& bus) const;
  /// The same, and also if the store is gone or another bus has had it since.
  void require_available(const BusAddress& bus) const;

  std::filesystem::path path;
  std::filesystem::path mount_point;  ///< Of the file system that the store was on.
  std::optional<gid_t> group;         ///< That the bus was shared with.
};

}  // namespace latchbus::detail
