// A bus's directory: finding it, trusting it, and taking turns to create or remove what is in it.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <latchbus/types.hpp>

#include "base/file.hpp"
#include "base/lock_file.hpp"

namespace latchbus::detail {

inline constexpr const char* kSegmentFile = "segment";
inline constexpr const char* kChunksFile = "chunks";
inline constexpr const char* kHazardsFile = "hazards";
inline constexpr const char* kLocksFile = "locks";

struct BusAddress {
  /// Checks the name, and fills in the default for an empty `parent`.
  BusAddress(std::string_view bus_name, const std::filesystem::path& parent);

  std::string name;
  std::filesystem::path path;
};

/// For the name of a bus, or of anything else that becomes a file's. Throws if it cannot be one.
void validate_name(std::string_view what, std::string_view name);

[[noreturn]] void fail_damaged(const BusAddress& address, const std::string& fault);

std::vector<std::string> bus_names(const std::filesystem::path& parent);

/// Empty for an empty name.
std::optional<gid_t> find_group(const std::string& name);

class BusDirectory {
 public:
  /// Empty if it is not there. Refuses a link, and a directory that a stranger could have made.
  static std::optional<BusDirectory> open(const BusAddress& address);
  /// Makes it, private, unless it is there.
  static void make(const BusAddress& address);

  [[nodiscard]] const BusAddress& address() const noexcept { return address_; }
  [[nodiscard]] const File& file() const noexcept { return directory_; }
  /// The group that it is shared with.
  [[nodiscard]] std::optional<gid_t> group() const noexcept;

  /// Closed if it is not there.
  [[nodiscard]] File open_file(const char* name) const;
  /// Replaces whatever has the name. Closed if the directory has been deleted.
  [[nodiscard]] File create_file(const char* name) const;
  /// Fine if it is not there.
  void remove_file(const char* name) const;
  /// Gives a file the directory's own permissions, whatever the umask.
  void admit(const File& file) const;
  /// Gives the directory to a group or, with none, to its owner alone.
  void share_with(std::optional<gid_t> group) const;

  /// Takes the admin lock, which serialises creation, removal and changes to the store. Null if the
  /// directory was deleted meanwhile. Dropping the result releases the admin lock.
  [[nodiscard]] std::unique_ptr<LockFile> enter(Duration timeout) const;

  /// Under the admin lock: deletes the bus's files, the segment first, and then the directory.
  void erase() const;

 private:
  BusDirectory(BusAddress address, File directory)
      : address_(std::move(address)), directory_(std::move(directory)) {}
  [[noreturn]] void fail_on(const char* action, const char* name) const;

  BusAddress address_;
  File directory_;
};

}  // namespace latchbus::detail
