// Reads one key's last value, without looking it up each time. The key need not exist yet.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <memory>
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

class LATCHBUS_API ReaderCore {
 public:
  ReaderCore(const std::shared_ptr<Attachment>& bus, std::string_view key, const TypeInfo* type);
  ReaderCore(ReaderCore&&) noexcept;
  ReaderCore& operator=(ReaderCore&&) noexcept;
  ~ReaderCore();

  std::optional<Value> read();
  [[nodiscard]] bool writer_alive();
  [[nodiscard]] std::string_view key() const noexcept;

 private:
  struct State;
  std::unique_ptr<State> state_;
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
      const std::optional<Value> last = core_.read();
      if (!last) return std::optional<Sample<T>>(std::nullopt);
      return std::optional(Sample<T>{last->as<T>(), last->seq(), last->time(), last->writer()});
    }
  }

  /// Whether whoever wrote the last value is still attached. False if there is no value. It asks
  /// the kernel, so it is exact, and costs a system call.
  [[nodiscard]] bool writer_alive() { return core_.writer_alive(); }

  [[nodiscard]] std::string_view key() const noexcept { return core_.key(); }

 private:
  friend class Bus;
  explicit Reader(detail::ReaderCore core) noexcept : core_(std::move(core)) {}

  detail::ReaderCore core_;
};

}  // namespace latchbus
