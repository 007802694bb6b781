// A bus for one test, and small helpers that most tests need.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <latchbus/latchbus.hpp>

#include "support/thrown.hpp"

namespace latchbus::test {

inline constexpr std::size_t kKiB = 1024;
inline constexpr std::size_t kMiB = 1024 * kKiB;
/// For waits that should end at once. It is long only so that a loaded machine cannot fail a test.
inline constexpr Duration kLongWait = std::chrono::seconds(30);

/// TSan cannot join a thread that was started after a fork from a process with several.
#if defined(__SANITIZE_THREAD__)
inline constexpr bool kThreadsAfterFork = false;
#else
inline constexpr bool kThreadsAfterFork = true;
#endif

/// `$XDG_STATE_HOME` for this program and its children.
const std::filesystem::path& state_home();

/// A fresh directory in /dev/shm, deleted with this object.
class ScratchDirectory {
 public:
  ScratchDirectory();
  ScratchDirectory(const ScratchDirectory&) = delete;
  ScratchDirectory& operator=(const ScratchDirectory&) = delete;
  ~ScratchDirectory();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

/// A bus named "test" in a directory of its own. When it goes, `Bus::check` must find no damage.
class ScratchBus {
 public:
  static constexpr const char* kName = "test";

  explicit ScratchBus(BusOptions options = {});
  ScratchBus(const ScratchBus&) = delete;
  ScratchBus& operator=(const ScratchBus&) = delete;
  ~ScratchBus();

  Bus* operator->() { return &bus_; }
  Bus& operator*() { return bus_; }

  /// Attaches again, as a child process must.
  [[nodiscard]] Bus open() const;
  [[nodiscard]] const BusOptions& options() const { return options_; }
  /// For a test that removes or damages the bus on purpose.
  void skip_final_check() { final_check_ = false; }

 private:
  ScratchDirectory directory_;
  int creator_pid_;
  BusOptions options_;
  Bus bus_;
  bool final_check_ = true;
};

/// Polls until `condition` holds, for what only happens in time. False after `kLongWait`.
bool eventually(const std::function<bool()>& condition);

/// `$LATCHBUS_SEED`, or else a fixed seed. It is printed, so that a failure can be replayed.
std::uint64_t test_seed();

/// `size` bytes that follow from `seed` alone.
std::string patterned(std::size_t size, std::uint64_t seed);

/// The value's text, or "(none)".
std::string text_of(const std::optional<Value>& value);

/// All the updates that are ready.
std::vector<Update> drain(Subscriber& subscriber);
/// Reads them through `poll`, keeping none, and returns how many there were.
std::size_t count_updates(Subscriber& subscriber);

}  // namespace latchbus::test
