// Reads one key's last value, without looking it up each time. The key need not exist yet.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <variant>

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
  enum class Copy : std::uint8_t { made, no_value, other_type };

  ReaderCore(const std::shared_ptr<Attachment>& bus, std::string_view key, const TypeInfo* type);
  ReaderCore(ReaderCore&&) noexcept;
  ReaderCore& operator=(ReaderCore&&) noexcept;
  ~ReaderCore();

  std::optional<Value> read();
  /// For a type of up to `kMaxCopiedBytes`. It may write up to the next multiple of 8.
  Copy copy(void* value, Sample<std::byte>& rest);
  [[nodiscard]] bool is_copy_good() const noexcept { return wires_.are_untouched(); }
  [[nodiscard]] bool writer_alive();
  [[nodiscard]] std::string_view key() const noexcept;

 private:
  struct State;
  std::unique_ptr<State> state_;
  Tripwires wires_;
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
    } else if constexpr (!keeps_a_copy()) {
      return read_through_value();
    } else {
      if (!core_.is_copy_good()) [[unlikely]]
        refresh();
      return last_;
    }
  }

  /// Whether whoever wrote the last value is still attached. False if there is no value. It asks
  /// the kernel, so it is exact, and costs a system call.
  [[nodiscard]] bool writer_alive() { return core_.writer_alive(); }

  [[nodiscard]] std::string_view key() const noexcept { return core_.key(); }

 private:
  friend class Bus;
  explicit Reader(detail::ReaderCore core) noexcept : core_(std::move(core)) {}

  std::optional<Sample<T>> read_through_value() {
    const std::optional<Value> last = core_.read();
    if (!last) return std::nullopt;
    return Sample<T>{last->template as<T>(), last->seq(), last->time(), last->writer()};
  }

  void refresh() {
    struct {
      std::array<std::byte, sizeof(T)> value;
      std::array<std::byte, 7> spare;
    } bytes;
    Sample<std::byte> rest;
    const auto copy = core_.copy(&bytes, rest);
    if (copy == detail::ReaderCore::Copy::made) [[likely]] {
      last_.emplace(Sample<T>{std::bit_cast<T>(bytes.value), rest.seq, rest.time, rest.writer});
      return;
    }
    last_.reset();
    if (copy == detail::ReaderCore::Copy::no_value) return;
    if (const std::optional<Sample<T>> sample = read_through_value()) last_.emplace(*sample);
  }

  static constexpr bool keeps_a_copy() noexcept {
    if constexpr (std::is_void_v<T>) {
      return false;
    } else {
      return sizeof(T) <= kMaxCopiedBytes;
    }
  }

  detail::ReaderCore core_;
  std::conditional_t<keeps_a_copy(), std::optional<Sample<T>>, std::monostate> last_;
};

}  // namespace latchbus
