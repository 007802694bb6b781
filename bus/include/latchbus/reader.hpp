// Reads one key's last value, without looking it up each time. The key need not exist yet.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <optional>
#include <string_view>
#include <utility>

#include <latchbus/describe.hpp>
#include <latchbus/export.hpp>
#include <latchbus/types.hpp>
#include <latchbus/value.hpp>

namespace latchbus {

class Bus;

template <class T>
struct Sample {
  T value;
  Seq seq = 0;
  Clock::time_point time;
  WriterId writer{};

  [[nodiscard]] Duration age() const noexcept { return detail::age_of(time); }
};

namespace detail {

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
  };

  ReaderCore(const std::shared_ptr<Attachment>& bus, std::string_view key, const TypeInfo* type);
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

}  // namespace detail

template <class T = void>
class Reader {
 public:
  /// The last value: a `Sample<T>`, or from a `Reader<>` a `Value`. Empty if there is none.
  /// Lock-free. Throws `Errc::type_mismatch` if the key has come to hold another type.
  auto read() {
    if constexpr (std::is_void_v<T>) {
      return core_.read();
    } else {
      if constexpr (sizeof(T) <= kMaxCopiedBytes && alignof(T) <= 16 &&
                    std::is_copy_constructible_v<T>) {
        if (const detail::ReaderCore::Copy* const copy = core_.copy()) [[likely]] {
          // Copying the bytes made a `T` there. Going through `bit_cast` would copy it twice more.
          const T& value = *std::launder(reinterpret_cast<const T*>(copy->bytes.data()));
          return std::optional(Sample<T>{value, copy->seq, copy->time, copy->writer});
        }
      }
      return read_through_value();
    }
  }

  /// Whether whoever wrote the last value is still attached. False if there is no value. It asks
  /// the kernel, so it is exact, and costs a system call.
  [[nodiscard]] bool writer_alive() { return core_.writer_alive(); }

  [[nodiscard]] std::string_view key() const noexcept { return core_.key(); }

 private:
  friend class Bus;
  explicit Reader(detail::ReaderCore core) noexcept : core_(std::move(core)) {}

  [[gnu::noinline]] auto read_through_value() {
    const std::optional<Value> last = core_.read();
    if (!last) return std::optional<Sample<T>>(std::nullopt);
    return std::optional(Sample<T>{last->as<T>(), last->seq(), last->time(), last->writer()});
  }

  detail::ReaderCore core_;
};

}  // namespace latchbus
