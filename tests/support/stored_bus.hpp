// A bus with a store, which a test can put through a reboot.
#pragma once

#include <algorithm>

#include "support/scratch_bus.hpp"

namespace latchbus::test {

class StoredBus {
 public:
  /// The store is in a scratch directory, unless the options name one.
  explicit StoredBus(BusOptions options = {}) : options_(std::move(options)) {
    if (options_.store_dir.empty()) options_.store_dir = directory_.path() / "store";
    boot();
  }

  Bus* operator->() { return &**bus_; }
  Bus& operator*() { return **bus_; }
  ScratchBus& scratch() { return *bus_; }
  [[nodiscard]] Bus open() const { return bus_->open(); }
  [[nodiscard]] const std::filesystem::path& store() const { return options_.store_dir; }

  /// Deletes all that was in shared memory, as a reboot does.
  void shut_down() { bus_.reset(); }
  void boot() { bus_.emplace(options_); }
  void reboot() {
    shut_down();
    boot();
  }

  /// The store's files whose names end so, sorted.
  [[nodiscard]] std::vector<std::filesystem::path> files(std::string_view ending) const {
    std::vector<std::filesystem::path> found;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(store())) {
      if (entry.path().native().ends_with(ending)) found.push_back(entry.path());
    }
    std::ranges::sort(found);
    return found;
  }

 private:
  ScratchDirectory directory_;
  BusOptions options_;
  std::optional<ScratchBus> bus_;
};

/// The texts of the messages that are ready.
inline std::vector<std::string> texts(StreamReader reader) {
  std::vector<std::string> all;
  while (const std::optional<Message> message = reader.try_next()) all.push_back(message->text());
  return all;
}

/// The same, acknowledging each.
inline std::vector<std::string> consume(Durable& durable) {
  std::vector<std::string> all;
  while (const std::optional<Message> message = durable.try_next()) {
    all.push_back(message->text());
    EXPECT_TRUE(message->ack());
  }
  return all;
}

}  // namespace latchbus::test
