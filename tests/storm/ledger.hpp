// The storm's keys and values, and a record of them outside the bus that no kill can tear.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <latchbus/latchbus.hpp>

namespace latchbus::test {

/// Keys that are used alike. Each is named `prefix/number`, and the numbers run across families.
struct Family {
  std::string_view prefix;
  std::uint32_t first;
  std::uint32_t count;

  [[nodiscard]] bool has(std::uint32_t key) const { return key - first < count; }
  [[nodiscard]] std::string pattern() const { return std::string(prefix) + "/#"; }
};

inline constexpr Family kCounter{"counter", 0, 1};
inline constexpr Family kSteady{"steady", 1, 5};
inline constexpr Family kVersioned{"versioned", 6, 3};
inline constexpr Family kExclusive{"exclusive", 9, 2};
inline constexpr Family kPressed{"pressed", 11, 2};
inline constexpr Family kExpiring{"expiring", 13, 3};
/// Their values have the type `Seal`, so publishers can run filters on them.
inline constexpr Family kTyped{"typed", 16, 2};
inline constexpr Family kChurning{"churning", 18, 500};
/// Those that are never erased.
inline constexpr Family kLasting{"", 0, kExpiring.first};
inline constexpr std::uint32_t kKeyCount = kChurning.first + kChurning.count;

const std::vector<std::string>& key_names();

/// Starts every value. The bytes after it follow from it, so a value shows whether it is whole.
struct Seal {
  std::uint32_t key;
  std::uint32_t size;
  std::uint64_t nonce;
};
void seal(std::span<std::byte> bytes, std::uint32_t key, std::uint64_t nonce);

/// What a worker was doing, for the supervisor to read once it is dead.
enum class Activity : std::uint8_t { own_code, bus_call, waiting_for_update };

/// Lives in memory that is shared with every child.
class Ledger {
 public:
  static constexpr std::size_t kWorkers = 6;

  struct alignas(64) Worker {
    std::atomic<Activity> activity;
    std::atomic<std::uint64_t> calls;
  };

  /// The latest write to a key that has returned.
  struct Receipt {
    Seq seq;
    std::uint64_t nonce;
  };
  [[nodiscard]] Receipt receipt(std::uint32_t key) const;
  /// `before` is the key's receipt from before the write began.
  void record(std::uint32_t key, Receipt before, Seq seq, std::uint64_t nonce);

  /// Checks that the value is whole and its key's own.
  Seal verify(const Value& value);
  /// Checks too that it is no older than a receipt from before the read began.
  void verify_read(const Bus& bus, std::uint32_t key, Receipt before,
                   const std::optional<Value>& value);

  /// Keeps the first fault. A worker may be killed before it could report in any slower way.
  void require(bool condition, std::string_view key, std::string_view fault);
  [[nodiscard]] bool has_fault() const { return has_fault_; }
  [[nodiscard]] std::string fault() const { return fault_.data(); }

  std::array<Worker, kWorkers> workers;

 private:
  /// A receipt is one word: the number, and below it the low bits of the nonce.
  static constexpr int kNonceBits = 24;
  static constexpr std::uint64_t kNonces = std::uint64_t{1} << kNonceBits;

  std::array<std::atomic<std::uint64_t>, kKeyCount> receipts_;
  std::atomic<bool> has_fault_;
  std::array<char, 1024> fault_;
};

}  // namespace latchbus::test
