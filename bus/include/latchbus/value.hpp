// One version of one key, as a reader has it.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <new>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

#include <latchbus/describe.hpp>
#include <latchbus/detail/boot_clock.hpp>
#include <latchbus/detail/hazard_pointer.hpp>
#include <latchbus/export.hpp>
#include <latchbus/options.hpp>
#include <latchbus/types.hpp>

namespace latchbus {

class Value;

namespace detail {

class ValueBuilder;

/// Throws `Errc::type_mismatch` unless the value was published as that type.
LATCHBUS_API void require_type(const Value& value, const TypeInfo& wanted);

}  // namespace detail

/// A value never changes, whatever happens to its key. One of up to `kMaxCopiedBytes` is a copy. A
/// larger one is read in place, and counts against its reader's quota until its last copy is gone.
class LATCHBUS_API Value {
 public:
  // Not defaulted, so that value-initialising does not zero the buffers on the hot path.
  Value() noexcept {}  // NOLINT(modernize-use-equals-default)

  /// Views, good while this object stays put.
  [[nodiscard]] std::string_view key() const noexcept {
    return {long_key_ != nullptr ? long_key_ : short_key_.data(), key_size_};
  }
  [[nodiscard]] std::span<const std::byte> bytes() const noexcept {
    return {held_bytes_ != nullptr ? held_bytes_ : copied_bytes_.data(), size_};
  }

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] Seq seq() const noexcept { return seq_; }
  /// 0 for an erase or a `keys_only` update. Unless its writer did, the first to ask hashes it.
  [[nodiscard]] Hash hash() const noexcept;
  [[nodiscard]] Clock::time_point time() const noexcept { return time_; }
  /// Counts the time for which the machine was suspended too.
  [[nodiscard]] Duration age() const noexcept { return detail::age_of(time_, suspended_); }
  [[nodiscard]] WriterId writer() const noexcept { return writer_; }
  /// The same for values with the same schema, and 0 for bytes: a key for caching `Bus::schema`.
  [[nodiscard]] std::uint64_t type_tag() const noexcept { return type_; }

  [[nodiscard]] std::string text() const {
    return {reinterpret_cast<const char*>(bytes().data()), size_};
  }

  /// A copy as a `T`. Throws `Errc::type_mismatch` unless it was published as a `T`. Plain bytes,
  /// such as the text "0.25", are no `T`.
  template <class T>
  [[nodiscard]] T as() const {
    require<T>();
    return copy_as<T>();
  }

  /// Like `as`, but a view with no copy.
  template <class T>
    requires(alignof(T) <= 16 || sizeof(T) > kMaxCopiedBytes)
  [[nodiscard]] const T& view() const {
    require<T>();
    return *reinterpret_cast<const T*>(bytes().data());
  }

  /// Like `as` and `view`, for any value that has the size of a `T`.
  template <class T>
  [[nodiscard]] T as_unchecked() const {
    require_size<T>();
    return copy_as<T>();
  }
  template <class T>
    requires(alignof(T) <= 16 || sizeof(T) > kMaxCopiedBytes)
  [[nodiscard]] const T& view_unchecked() const {
    require_size<T>();
    return *reinterpret_cast<const T*>(bytes().data());
  }

 private:
  friend class detail::ValueBuilder;
  template <class T>
  friend class Reader;
  friend void detail::require_type(const Value& value, const detail::TypeInfo& wanted);
  static constexpr std::size_t kShortKeyBytes = 96;

  template <class T>
  void require() const {
    const detail::TypeInfo& wanted = *detail::type_info<T>();
    if (size_ != sizeof(T) || type_ != wanted.tag) [[unlikely]]
      detail::require_type(*this, wanted);
  }
  template <class T>
  void require_size() const {
    static_assert(detail::reflect::check_publishable<T>());
    if (size_ != sizeof(T)) throw_mismatch(schema_of<T>());
  }
  [[noreturn]] void throw_mismatch(const Schema& wanted) const;

  template <class T>
  [[nodiscard]] T copy_as() const {
    alignas(T) std::array<std::byte, sizeof(T)> copy;
    std::memcpy(copy.data(), bytes().data(), sizeof(T));
    if constexpr (std::is_trivially_copyable_v<T>) {
      return std::bit_cast<T>(copy);
    } else {
      return *std::launder(reinterpret_cast<T*>(copy.data()));
    }
  }

  Seq seq_ = 0;
  Clock::time_point time_;
  Duration suspended_{};
  detail::TypeTag type_ = 0;
  WriterId writer_{};
  std::uint32_t size_ = 0;
  std::uint16_t key_size_ = 0;
  bool has_bytes_ = false;
  const std::byte* held_bytes_ = nullptr;
  const char* long_key_ = nullptr;
  detail::HazardPointer bytes_hazard_;
  detail::HazardPointer key_hazard_;
  alignas(16) std::array<std::byte, kMaxCopiedBytes> copied_bytes_;
  alignas(8) std::array<char, kShortKeyBytes> short_key_;
};

/// A value as a subscriber gets it. An erase has no bytes.
class Update : public Value {
 public:
  Update() noexcept {}  // NOLINT(modernize-use-equals-default): as for `Value`.

  [[nodiscard]] Kind kind() const noexcept { return kind_; }
  /// Versions skipped since this key's previous delivery; 0 on its first. Those that were tested
  /// and failed its filters do not count.
  [[nodiscard]] std::uint64_t missed() const noexcept { return missed_; }
  /// The subscriber's filters that the value satisfies, in rising order. A view, as `bytes()` is.
  [[nodiscard]] std::span<const FilterId> matches() const noexcept {
    return {match_count_ <= kFewMatches ? few_matches_.data() : many_matches_.get(), match_count_};
  }

 private:
  friend class detail::ValueBuilder;

  static constexpr std::size_t kFewMatches = 4;

  std::uint64_t missed_ = 0;
  Kind kind_ = Kind::created;
  std::uint32_t match_count_ = 0;
  std::array<FilterId, kFewMatches> few_matches_;
  std::shared_ptr<const FilterId> many_matches_;
};

}  // namespace latchbus
