// Turns a version in the bus into a `Value` that will never change.
//
// Each step takes `confirm`, which says whether what was read is still what it was read as. A step
// that returns false has made nothing of use; the caller reads again.
#pragma once

#include <optional>
#include <string_view>

#include <latchbus/value.hpp>

#include "attachment.hpp"

namespace latchbus::detail {

class ValueBuilder {
 public:
  ValueBuilder(Attachment& bus, Value& value) noexcept : bus_(bus), value_(value) {}

  /// Sets all but the name and the bytes, and lets go of whatever the value held.
  void start(Seq seq, const Version& version) const noexcept {
    start(seq, version.time_ns, bus_.store.types.tag(version.type), version.writer);
  }
  void start(Seq seq, std::uint64_t time_ns, TypeTag type, ParticipantId writer) const noexcept {
    if (value_.bytes_hold_) value_.bytes_hold_ = {};
    if (value_.key_hold_) value_.key_hold_ = {};
    value_.seq_ = seq;
    value_.time_ = to_time_point(time_ns);
    value_.type_ = type;
    value_.writer_ = static_cast<WriterId>(writer);
    value_.size_ = 0;
    value_.has_bytes_ = false;
    value_.held_bytes_ = nullptr;
    value_.long_key_ = nullptr;
  }

  /// `copied_bytes` is where a `copied` value's bytes are, if not in its block.
  template <class Confirm>
  [[nodiscard]] bool take_bytes(const Version& version, const void* copied_bytes,
                                Confirm&& confirm) const {
    if (!version.present()) return true;
    value_.size_ = static_cast<std::uint32_t>(version.size());
    value_.has_bytes_ = true;
    if (version.form == Form::embedded) [[likely]] {
      std::memcpy(value_.copied_bytes_.data(), version.data.data(), Version::kEmbeddedBytes);
      return true;
    }
    if (version.form == Form::copied) {
      load_words(value_.copied_bytes_.data(),
                 copied_bytes != nullptr ? copied_bytes : bytes_in(version.block()), value_.size_);
    } else {
      value_.held_bytes_ = bytes_in(version.block());

      value_.bytes_hold_ = hold(version.block(), version.footprint());
    }
    return confirm();  // [hold]
  }

  template <class Confirm>
  [[nodiscard]] bool take_name(const Key& key, Confirm&& confirm) const {
    const NamePlace place = key.name_place();
    value_.key_size_ = static_cast<std::uint16_t>(place.size);
    if (place.size <= KeyCell::kShortNameBytes) [[likely]] {
      load_words(value_.short_key_.data(), place.bytes, KeyCell::kShortNameBytes);
    } else if (!confirm()) {
      return false;
    } else if (place.size <= Value::kShortKeyBytes) {
      load_words(value_.short_key_.data(), place.bytes, place.size);
    } else {
      value_.long_key_ = static_cast<const char*>(place.bytes);
      value_.key_hold_ = hold(place.block, 0);
    }
    return confirm();  // [hold]
  }

  /// For a name that is not in the bus.
  void copy_name(std::string_view name) const;
  /// For bytes that are not in the bus. If they are too many to copy, the value keeps `owner`.
  void share_bytes(std::span<const std::byte> bytes,
                   const std::shared_ptr<const Mapping>& owner) const noexcept;

  static void drop_bytes(Value& value) noexcept {
    value.bytes_hold_ = {};
    value.size_ = 0;
    value.has_bytes_ = false;
    value.held_bytes_ = nullptr;
  }

  static constexpr std::size_t kFewMatches = Update::kFewMatches;
  /// `many` points to a copy of the ids if there are more than a few.
  static void set_matches(Update& update, std::span<const FilterId> ids,
                          std::shared_ptr<const FilterId> many) noexcept {
    update.match_count_ = static_cast<std::uint32_t>(ids.size());
    if (!many) std::ranges::copy(ids, update.few_matches_.begin());
    update.many_matches_ = std::move(many);
  }
  /// For an update that may have been filled before, by another subscriber.
  static void clear_matches(Update& update) noexcept { update.match_count_ = 0; }

  static void finish(Update& update, Kind kind, std::uint64_t missed) noexcept {
    update.kind_ = kind;
    update.missed_ = missed;
  }

 private:
  [[nodiscard]] std::byte* bytes_in(Ref block) const noexcept {
    return bus_.store.segment.at<ValueHeader>(block)->bytes();
  }
  /// Throws `Errc::limit` if this participant holds too much.
  [[nodiscard]] Hold hold(Ref block, std::size_t size) const;

  Attachment& bus_;
  Value& value_;
};

enum class Found : std::uint8_t { value, no_value, key_gone };

/// Reads a key's last value.
inline Found read_last(Attachment& bus, const Key& key, Value& into) {
  const ValueBuilder builder(bus, into);
  for (Snapshot last; key.read(last);) {
    if (!last.version.present()) return Found::no_value;
    builder.start(last.seq, last.version);
    if (builder.take_bytes(last.version, nullptr, [&] { return key.is_current(last.seq); }) &&
        builder.take_name(key, [&] { return key.exists(); })) {
      return Found::value;
    }
  }
  return Found::key_gone;
}

/// The same by name, where `key` is the handle that last stood for it, if any.
inline std::optional<Value> read_last(Attachment& bus, std::string_view name, Key& key) {
  std::optional<Value> value(std::in_place);
  Found found = key ? read_last(bus, key, *value) : Found::key_gone;
  while (found == Found::key_gone) {
    key = bus.store.index.find(name);
    found = key ? read_last(bus, key, *value) : Found::no_value;
  }
  if (found == Found::no_value) value.reset();
  return value;
}

/// Reads a key's last version and its hash, hashing the bytes if nobody has. False if it is gone.
bool read_hash(Attachment& bus, const Key& key, Snapshot& last, Hash& hash);

}  // namespace latchbus::detail
