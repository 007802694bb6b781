// What every `Reader` is inside, whatever its type. Nothing here is promised.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include <latchbus/describe.hpp>
#include <latchbus/export.hpp>
#include <latchbus/value.hpp>

namespace latchbus::detail {

/// Words that keep their values for as long as a sample is its key's last, and the bus is usable.
/// The library says where they are, so this header knows nothing of a bus's layout.
struct Tripwires {
  static constexpr std::uint64_t kNever = 0;

  [[nodiscard]] bool are_untouched() const noexcept {
    for (const void* place : likely) __builtin_prefetch(place);
    // Nothing is read on the strength of these: they only say that a copy is still good.
    const auto load = [](const auto* word) { return __atomic_load_n(word, __ATOMIC_RELAXED); };
    return load(seq) == expected_seq && load(identity) == expected_identity &&
           (load(trouble) | load(other_trouble)) == 0;
  }

  const std::uint64_t* seq = &kNever;
  std::uint64_t expected_seq = kNever + 1;
  const std::uint32_t* identity = nullptr;
  std::uint32_t expected_identity = 0;
  const std::uint32_t* trouble = nullptr;
  const std::uint32_t* other_trouble = nullptr;
  /// Where the next value will probably be, so that its cache misses overlap with the first.
  std::array<const void*, 2> likely{};
};

class LATCHBUS_API ReaderCore {
 public:
  struct Copy {
    alignas(16) std::array<std::byte, kMaxCopiedBytes> bytes;
    Seq seq;
    Clock::time_point time;
    WriterId writer;
    Duration suspended;
  };

  ReaderCore(const std::shared_ptr<Context>& bus, std::string_view key, const TypeInfo* type);
  ReaderCore(ReaderCore&&) noexcept;
  ReaderCore& operator=(ReaderCore&&) noexcept;
  ~ReaderCore();

  std::optional<Value> read();
  /// For a type that fits. Null if the key has no value of that type.
  const Copy* copy() {
    if (wires_.are_untouched()) [[likely]]
      return &copy_;
    return refresh() ? &copy_ : nullptr;
  }
  [[nodiscard]] bool writer_alive();
  [[nodiscard]] std::string_view key() const noexcept;

 private:
  bool refresh();

  struct State;
  std::unique_ptr<State> state_;
  Tripwires wires_;
  Copy copy_{};
};

}  // namespace latchbus::detail
