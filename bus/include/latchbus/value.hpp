// One version of one key, as a reader has it.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include <latchbus/describe.hpp>
#include <latchbus/detail/boot_clock.hpp>
#include <latchbus/detail/hazard_pointer.hpp>
#include <latchbus/detail/typed_access.hpp>
#include <latchbus/export.hpp>
#include <latchbus/options.hpp>
#include <latchbus/types.hpp>

namespace latchbus {

class UpdateView;

namespace detail {

class ValueBuilder;

/// Room for a copied value. Copying it copies only the bytes that are in use.
struct CopiedBytes {
  CopiedBytes() noexcept {}  // NOLINT(modernize-use-equals-default): must not zero the buffer.
  CopiedBytes(const CopiedBytes& other) noexcept : size(other.size) {
    std::memcpy(bytes.data(), other.bytes.data(), size);
  }
  CopiedBytes& operator=(const CopiedBytes& other) noexcept {
    if (this == &other) return *this;
    size = other.size;
    std::memcpy(bytes.data(), other.bytes.data(), size);
    return *this;
  }
  ~CopiedBytes() = default;

  std::size_t size = 0;
  alignas(64) std::array<std::byte, kMaxCopiedBytes> bytes;
};

}  // namespace detail

/// A value never changes, whatever happens to its key. One of up to `kMaxCopiedBytes` is a copy. A
/// larger one is read in place, and counts against its reader's quota until its last copy is gone.
class LATCHBUS_API Value : public detail::TypedAccess<Value, 64> {
 public:
  // Not defaulted, so that value-initialising does not zero the buffers on the hot path.
  Value() noexcept {}  // NOLINT(modernize-use-equals-default)

  /// Views, good while this object stays put.
  [[nodiscard]] std::string_view key() const noexcept {
    return {long_key_ != nullptr ? long_key_ : short_key_.data(), key_size_};
  }
  [[nodiscard]] std::span<const std::byte> bytes() const noexcept {
    return {held_bytes_ != nullptr ? held_bytes_ : copied_.bytes.data(), size_};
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

  // `text`, `as`, `view`, `as_unchecked` and `view_unchecked` are in detail/typed_access.hpp.

 private:
  friend class detail::ValueBuilder;
  template <class T>
  friend class Reader;
  template <class... T>
  friend class GroupReader;
  friend TypedAccess;
  static constexpr std::size_t kShortKeyBytes = 96;

  [[nodiscard]] bool has_bytes() const noexcept { return has_bytes_; }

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
  alignas(8) std::array<char, kShortKeyBytes> short_key_;
  detail::CopiedBytes copied_;
};

/// A value as a subscriber gets it. An erase has no bytes.
class Update : public Value {
 public:
  Update() noexcept {}  // NOLINT(modernize-use-equals-default): as for `Value`.

  [[nodiscard]] Kind kind() const noexcept { return kind_; }
  /// Versions of this key that were lost since its previous delivery, or else since subscribing.
  /// Those that were tested and failed its filters do not count.
  [[nodiscard]] std::uint64_t missed() const noexcept { return missed_; }
  /// False if more of the same transaction follows. A plain publish is a transaction of one.
  [[nodiscard]] bool ends_transaction() const noexcept { return !is_continued_; }
  /// The subscriber's filters that the value satisfies, in rising order. A view, as `bytes()` is.
  [[nodiscard]] std::span<const FilterId> matches() const noexcept {
    return {match_count_ <= kFewMatches ? few_matches_.data() : many_matches_.get(), match_count_};
  }

 private:
  friend class detail::ValueBuilder;

  static constexpr std::size_t kFewMatches = 4;

  std::uint64_t missed_ = 0;
  Kind kind_ = Kind::created;
  bool is_continued_ = false;
  std::uint32_t match_count_ = 0;
  std::array<FilterId, kFewMatches> few_matches_;
  std::shared_ptr<const FilterId> many_matches_;
};

}  // namespace latchbus
