// Writing and reading a fixed set of keys as one, without looking them up each time.
//
// A group's publish is a transaction, and its read is a `Bus::get_many`. The two need not name the
// same keys, and mix freely with every other way to write and read them.
#pragma once

#include <array>
#include <cstddef>
#include <new>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include <latchbus/detail/group_core.hpp>
#include <latchbus/reader.hpp>
#include <latchbus/schema.hpp>

namespace latchbus {

class Bus;

namespace detail {
/// One name for each type of a group.
template <class T>
using KeyOf = std::conditional_t<true, std::string_view, T>;

/// What a sample has: an array or a tensor in place, as from a `Reader`, and else a copy.
template <class T>
auto sampled(const Value& value) {
  if constexpr (requires { MessageTraits<T>::hold(value); }) {
    return MessageTraits<T>::hold(value);
  } else {
    return value.as<T>();
  }
}
template <class T>
using SampleOf = Sample<decltype(sampled<T>(std::declval<const Value&>()))>;
}  // namespace detail

/// A key of a group whose types are known only at run time.
struct GroupKey {
  std::string key;
  std::optional<Schema> schema{};  ///< Empty for bytes.
};

/// As for a `Publisher`, `publish` waits for locks and throws, and `try_publish` does neither. Both
/// return the first key's new number. One that fails changes nothing.
template <class... T>
class GroupPublisher {
 public:
  Seq publish(const T&... values) {
    return core_.publish(Values{detail::Outgoing::typed(values)...});
  }
  Result<Seq> try_publish(const T&... values) noexcept {
    return core_.try_publish(Values{detail::Outgoing::typed(values)...});
  }

 private:
  friend class Bus;
  using Values = std::array<detail::Outgoing, sizeof...(T)>;
  explicit GroupPublisher(detail::GroupPublisherCore core) noexcept : core_(std::move(core)) {}

  detail::GroupPublisherCore core_;
};

/// Takes the bytes of each key's value, in the order of the keys.
template <>
class GroupPublisher<> {
 public:
  using Values = std::span<const std::span<const std::byte>>;

  Seq publish(Values values) { return core_.publish(values); }
  Result<Seq> try_publish(Values values) noexcept { return core_.try_publish(values); }
  [[nodiscard]] std::size_t size() const noexcept { return core_.size(); }

 private:
  friend class Bus;
  explicit GroupPublisher(detail::GroupPublisherCore core) noexcept : core_(std::move(core)) {}

  detail::GroupPublisherCore core_;
};

template <class... T>
class GroupReader {
 public:
  using Samples = std::tuple<detail::SampleOf<T>...>;

  /// The keys' values at one instant. Empty if any of them had none. Lock-free. Throws
  /// `Errc::type_mismatch` if a key has come to hold another type, or plain bytes.
  std::optional<Samples> read() { return read(std::index_sequence_for<T...>()); }

 private:
  friend class Bus;
  explicit GroupReader(detail::GroupReaderCore core) noexcept : core_(std::move(core)) {}

  static constexpr bool kIsCopied = ((!detail::VariableSize<T> && sizeof(T) <= kMaxCopiedBytes &&
                                      alignof(T) <= 16 && std::is_copy_constructible_v<T>) &&
                                     ...);

  template <class One>
  static Sample<One> sample_of(const detail::ReaderCore::Copy& copy) noexcept {
    return {*std::launder(reinterpret_cast<const One*>(copy.bytes.data())), copy.seq, copy.time,
            copy.writer, copy.suspended};
  }
  template <class One>
  static detail::SampleOf<One> sample_of(const Value& value) {
    return {detail::sampled<One>(value), value.seq(), value.time(), value.writer(),
            value.suspended_};
  }

  template <std::size_t... Index>
  std::optional<Samples> read(std::index_sequence<Index...> all) {
    if constexpr (kIsCopied) {
      if (const auto* const copies = core_.copies(all)) [[likely]]
        return std::optional<Samples>(std::in_place, sample_of<T>(copies[Index])...);
    }
    return read_through_values(all);
  }
  template <std::size_t... Index>
  [[gnu::noinline]] std::optional<Samples> read_through_values(
      std::index_sequence<Index...> /*all*/) {
    std::array<std::optional<Value>, sizeof...(T)> values;
    core_.read(values);
    if (!(values[Index] && ...)) return std::nullopt;
    return std::optional<Samples>(std::in_place, sample_of<T>(*values[Index])...);
  }

  detail::GroupReaderCore core_;
};

/// Gives values of any type.
template <>
class GroupReader<> {
 public:
  /// Fills one place for each key, and empties those of the keys that had no value.
  void read(std::span<std::optional<Value>> values) { core_.read(values); }
  [[nodiscard]] std::size_t size() const noexcept { return core_.size(); }

 private:
  friend class Bus;
  explicit GroupReader(detail::GroupReaderCore core) noexcept : core_(std::move(core)) {}

  detail::GroupReaderCore core_;
};

}  // namespace latchbus
