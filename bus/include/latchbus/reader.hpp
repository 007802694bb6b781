// Reads one key's last value, without looking it up each time. The key need not exist yet.
#pragma once

#include <new>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>

#include <latchbus/describe.hpp>
#include <latchbus/detail/reader_core.hpp>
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
  Duration suspended{};  ///< For `age`: how long the machine had been suspended when this was read.

  [[nodiscard]] Duration age() const noexcept { return detail::age_of(time, suspended); }
};

template <class T = void>
class Reader {
 public:
  /// The last value: a `Sample<T>`, or from a `Reader<>` a `Value`. Empty if there is none.
  /// Lock-free. Throws `Errc::type_mismatch` if the key has come to hold another type, or plain
  /// bytes. The sample of an `Array` or a `Tensor` holds its value in place, as a `Value` does.
  auto read() {
    if constexpr (std::is_void_v<T>) {
      return core_.read();
    } else if constexpr (requires { detail::MessageTraits<T>::hold(Value()); }) {
      return read_through_value(detail::MessageTraits<T>::hold);
    } else {
      if constexpr (!detail::VariableSize<T> && sizeof(T) <= kMaxCopiedBytes && alignof(T) <= 16 &&
                    std::is_copy_constructible_v<T>) {
        if (const detail::ReaderCore::Copy* const copy = core_.copy()) [[likely]] {
          // Copying the bytes made a `T` there. Going through `bit_cast` would copy it twice more.
          const T& value = *std::launder(reinterpret_cast<const T*>(copy->bytes.data()));
          return std::optional(
              Sample<T>{value, copy->seq, copy->time, copy->writer, copy->suspended});
        }
      }
      return read_through_value([](const Value& last) { return last.as<T>(); });
    }
  }

  /// Whether whoever wrote the last value is still attached. False if there is no value. It asks
  /// the kernel, so it is exact, and costs a system call.
  [[nodiscard]] bool writer_alive() { return core_.writer_alive(); }

  [[nodiscard]] std::string_view key() const noexcept { return core_.key(); }

 private:
  friend class Bus;
  explicit Reader(detail::ReaderCore core) noexcept : core_(std::move(core)) {}

  [[gnu::noinline]] auto read_through_value(auto take) {
    const std::optional<Value> last = core_.read();
    using Taken = Sample<decltype(take(*last))>;
    if (!last) return std::optional<Taken>(std::nullopt);
    return std::optional(
        Taken{take(*last), last->seq(), last->time(), last->writer(), last->suspended_});
  }

  detail::ReaderCore core_;
};

}  // namespace latchbus
