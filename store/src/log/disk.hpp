// A store's directory. Names are relative to it, and every failure is an `Error` that gives a path.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.hpp"

namespace latchbus::detail {

inline constexpr const char* kStreamsDirectory = "streams";
inline constexpr const char* kTypesDirectory = "types";

class Disk {
 public:
  /// What it makes can be used by its owner, and by `group` if there is one.
  Disk(const std::filesystem::path& path, std::optional<gid_t> group);
  /// With the permissions that the store has, for work on it with no bus.
  static Disk as_found(const std::filesystem::path& path);
  /// Makes the directory and its parents, unless they are there. An empty one is given to the
  /// group.
  static void make(const std::filesystem::path& path, std::optional<gid_t> group);
  /// Throws unless this process could make files there, or make the directory. It changes nothing.
  static void require_writable(const std::filesystem::path& path);

  [[nodiscard]] const std::filesystem::path& path() const noexcept { return path_; }
  [[nodiscard]] std::optional<gid_t> group() const noexcept { return group_; }
  [[nodiscard]] const File& root() const noexcept { return root_; }

  /// Closed if it is not there.
  [[nodiscard]] File open(const std::string& name) const;
  [[nodiscard]] std::optional<std::string> read(const std::string& name) const;
  /// In no order. Empty if the directory is not there.
  [[nodiscard]] std::vector<std::string> list(const std::string& directory) const;
  /// 0 if it is not there.
  [[nodiscard]] std::size_t size_of(const std::string& name) const noexcept;

  /// A file of `size` bytes with no holes, that starts with `start`. It replaces any of that name.
  File create(const std::string& name, std::span<const std::byte> start, std::size_t size) const;
  /// An empty file with no name, which goes with its process unless it is given one by `link`.
  [[nodiscard]] File create_unnamed(const std::string& directory) const;
  void link(const File& unnamed, const std::string& name) const;
  /// Gives `name` these bytes, whole or not at all, and makes that last. `draft` is a free name.
  void replace(const std::string& name, const std::string& draft, std::string_view bytes) const;
  void make_directory(const std::string& name) const;
  void rename(const std::string& from, const std::string& to) const;
  /// The same, for a file that another may just have renamed.
  void rename_if_there(const std::string& from, const std::string& to) const;
  /// With all that is in it. Fine if it is not there.
  void remove(const std::string& name) const;
  void admit(const File& file) const;

  // These throw `Errc::io` if the device refuses.
  void sync(const File& file, const std::string& name) const;
  void sync_directory(const std::string& name) const;

  [[noreturn]] void fail_on(int error_number, std::string_view action,
                            const std::string& name) const;
  [[noreturn]] void fail_damaged(const std::string& name, const std::string& fault) const;

 private:
  std::filesystem::path path_;
  std::optional<gid_t> group_;
  File root_;
};

/// The bytes of a stored struct.
template <class T>
std::span<const std::byte> bytes_of(const T& object) noexcept {
  return std::as_bytes(std::span(&object, 1));
}

}  // namespace latchbus::detail
