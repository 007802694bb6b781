#include "support/scratch_bus.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <random>
#include <system_error>
#include <thread>

namespace latchbus::test {
namespace {

BusOptions placed_in(BusOptions options, const std::filesystem::path& directory) {
  options.directory = directory;
  return options;
}

/// Keeps the stores that tests' buses remember out of the real home directory.
class StateHome {
 public:
  StateHome() { setenv("XDG_STATE_HOME", path.c_str(), 1); }
  ~StateHome() {
    std::error_code ignored;
    if (getpid() == owner_) std::filesystem::remove_all(path, ignored);
  }

  // The library makes it when it is needed.
  const std::filesystem::path path =
      "/dev/shm/latchbus_test_state." + std::to_string(std::random_device()());

 private:
  pid_t owner_ = getpid();
};

const StateHome kStateHome;

}  // namespace

const std::filesystem::path& state_home() { return kStateHome.path; }

ScratchDirectory::ScratchDirectory() {
  std::string name = "/dev/shm/latchbus_test.XXXXXX";
  if (mkdtemp(name.data()) == nullptr) {
    throw std::system_error(errno, std::generic_category(), "mkdtemp");
  }
  path_ = name;
}

ScratchDirectory::~ScratchDirectory() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

ScratchBus::ScratchBus(BusOptions options)
    : creator_pid_(getpid()),
      options_(placed_in(std::move(options), directory_.path())),
      bus_(open()) {}

Bus ScratchBus::open() const {
  BusOptions options = options_;
  // qemu-user, like TSan, cannot start a thread after a fork from a process with several.
  const bool threads_after_fork = kThreadsAfterFork && LATCHBUS_EMULATED == 0;
  if (!threads_after_fork && getpid() != creator_pid_) options.housekeeping_thread = false;
  return Bus::open(kName, options);
}

ScratchBus::~ScratchBus() {
  if (!final_check_) return;
  try {
    EXPECT_THAT(bus_.check().damage, testing::IsEmpty());
  } catch (const std::exception& error) {
    ADD_FAILURE() << "the final check threw: " << error.what();
  }
}

bool eventually(const std::function<bool()>& condition) {
  const auto deadline = Clock::now() + kLongWait;
  while (!condition()) {
    if (Clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  return true;
}

std::uint64_t test_seed() {
  const char* chosen = std::getenv("LATCHBUS_SEED");
  const std::uint64_t seed = chosen != nullptr ? std::stoull(chosen) : 1;
  std::cout << "LATCHBUS_SEED=" << seed << '\n';
  return seed;
}

std::string patterned(std::size_t size, std::uint64_t seed) {
  std::string bytes(size, '\0');
  std::uint64_t word = seed;
  for (std::size_t offset = 0; offset < size; offset += sizeof word) {
    word = (word ^ (word >> 29)) * 0xBF58476D1CE4E5B9 + 0x9E3779B97F4A7C15;
    std::memcpy(&bytes[offset], &word, std::min(sizeof word, size - offset));
  }
  return bytes;
}

std::string text_of(const std::optional<Value>& value) { return value ? value->text() : "(none)"; }

std::vector<Update> drain(Subscriber& subscriber) {
  std::vector<Update> updates;
  while (std::optional<Update> update = subscriber.try_next())
    updates.push_back(*std::move(update));
  return updates;
}

std::size_t count_updates(Subscriber& subscriber) {
  std::size_t total = 0;
  while (const std::size_t count = subscriber.poll([](const UpdateView&) {})) total += count;
  return total;
}

}  // namespace latchbus::test
