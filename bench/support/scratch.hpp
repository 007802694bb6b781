// Files that are deleted however the run ends.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string_view>

#include <latchbus/latchbus.hpp>

#include "support/rows.hpp"

namespace bench {

/// A process that outlives the run and then deletes its files. It waits for the end of a pipe that
/// every process of the run inherits, so it works after a crash or SIGKILL too. Make one, first.
class Janitor {
 public:
  Janitor();
  Janitor(const Janitor&) = delete;
  Janitor& operator=(const Janitor&) = delete;
  ~Janitor();

  static void remove_at_end(const std::filesystem::path& path);

 private:
  pid_t pid_;
};

/// One row's directory, in memory: under `$LATCHBUS_DIR`, or else /dev/shm.
class Scratch {
 public:
  Scratch();
  /// Or on a disk: under `$LATCHBUS_BENCH_DISK`, or else /var/tmp.
  static Scratch on_disk();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  /// With default options, as a user would have it.
  [[nodiscard]] latchbus::Bus open_bus(std::string_view name = "bench") const {
    return latchbus::Bus::open(name, {.directory = path_});
  }

 private:
  Scratch(const char* variable, const char* otherwise);

  std::filesystem::path path_;
};

}  // namespace bench
