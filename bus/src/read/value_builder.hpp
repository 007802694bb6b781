// Turns a version in the bus into a `Value` that will never change.
//
// Each step takes `confirm`, which says whether what was read is still what it was read as. A step
// that returns false has made nothing of use; the caller reads again.
#pragma once

#include <optional>
#include <string_view>

#include <latchbus/value.hpp>

#include "context/context.hpp"

namespace latchbus::detail {

class ValueBuilder {
 public:
  ValueBuilder(Context& bus, Value& value) noexcept : bus_(bus), value_(value) {}

  /// Sets all but the name and the bytes, and lets go of whatever the value held.
  void start(Seq seq, const Version& version) const noexcept {
    start(seq, version.time_ns, bus_.cache.types.tag(version.type), version.writer);
  }
  void start(Seq seq, std::uint64_t time_ns, TypeTag type, ParticipantId writer) const noexcept {
    if (value_.bytes_hazard_) value_.bytes_hazard_ = {};
    if (value_.key_hazard_) value_.key_hazard_ = {};
    value_.seq_ = seq;
    set_time(time_ns);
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

      value_.bytes_hazard_ = hold(version.block(), version.footprint());
    }
    return confirm();  // [hazard]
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
      value_.key_hazard_ = hold(place.block, 0);
    }
    return confirm();  // [hazard]
  }

  /// A name of the kind that a cell holds, as a subscriber remembers it.
  struct ShortName {
    std::array<char, KeyCell::kShortNameBytes> bytes;
    std::uint16_t size;
  };

  /// Makes a whole update of an entry that has a value, and directly follows the one before. The
  /// update must hold nothing. Confirm it afterwards.
  void take_successor(const LaneEntry& entry, const ShortName& name) const {
    take_small_successor(entry, name);
    const Version& version = entry.version;
    if (version.form != Form::held) [[likely]]
      return;
    value_.size_ = static_cast<std::uint32_t>(version.size());
    value_.held_bytes_ = bytes_in(version.block());
    value_.bytes_hazard_ = hold(version.block(), version.footprint());
  }
  void take_small_successor(const LaneEntry& entry, const ShortName& name) const noexcept {
    const Version& version = entry.version;
    value_.seq_ = entry.seq;
    set_time(version.time_ns);
    value_.type_ = bus_.cache.types.tag(version.type);
    value_.writer_ = static_cast<WriterId>(version.writer);
    value_.size_ = version.small_size;
    value_.key_size_ = name.size;
    value_.has_bytes_ = true;
    std::memcpy(value_.short_key_.data(), name.bytes.data(), name.bytes.size());
    std::memcpy(value_.copied_bytes_.data(), version.data.data(), Version::kEmbeddedBytes);
    if (version.form == Form::copied) [[unlikely]] {
      std::memcpy(&value_.copied_bytes_[Version::kEmbeddedBytes], entry.more.data(),
                  entry.more.size());
    }
  }
  /// Lets go of whatever an update that is used again has held.
  static void clear(Update& update) noexcept {
    if (update.bytes_hazard_) update.bytes_hazard_ = {};
    if (update.key_hazard_) update.key_hazard_ = {};
    update.size_ = 0;
    update.key_size_ = 0;
    update.held_bytes_ = nullptr;
    update.long_key_ = nullptr;
    update.match_count_ = 0;
  }

  /// For a name that is not in the bus.
  void copy_name(std::string_view name) const;
  /// For bytes that are not in the bus. If they are too many to copy, the value keeps `owner`.
  void share_bytes(std::span<const std::byte> bytes,
                   const std::shared_ptr<const Mapping>& owner) const noexcept;

  static void drop_bytes(Value& value) noexcept {
    value.bytes_hazard_ = {};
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
  void set_time(std::uint64_t time_ns) const noexcept {
    value_.suspended_ = bus_.header().suspended.get();
    value_.time_ = to_time_point(time_ns, value_.suspended_);
  }
  [[nodiscard]] std::byte* bytes_in(Ref block) const noexcept {
    return bus_.cache.segment.at<ValueHeader>(block)->bytes();
  }
  /// Throws `Errc::limit` if this participant holds too much.
  [[nodiscard]] HazardPointers::Slot take_hold(Ref block, std::size_t size) const {
    HazardPointers& hazards = bus_.cache.hazards;
    // One value, of whatever size, can always be read.
    const std::size_t held = hazards.bytes();
    const bool affordable = held == 0 || !bus_.channels.quota.is_due(held, size) ||
                            bus_.channels.quota.admits(held, size);
    if (affordable && hazards.count() < kMaxHeldValues) {
      if (const std::optional<HazardPointers::Slot> slot = hazards.take(block, size)) return *slot;
    }
    throw_holding_too_much(bus_, size);
  }
  [[nodiscard]] HazardPointer hold(Ref block, std::size_t size) const {
    const HazardPointers::Slot slot = take_hold(block, size);
    return {bus_.shared_from_this(), slot};
  }
  [[noreturn]] static void throw_holding_too_much(const Context& bus, std::size_t size);

  Context& bus_;
  Value& value_;
};

enum class Found : std::uint8_t { value, no_value, key_gone };

/// Reads a key's last value.
inline Found read_last(Context& bus, const Key& key, Value& into) {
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
inline std::optional<Value> read_last(Context& bus, std::string_view name, Key& key) {
  std::optional<Value> value(std::in_place);
  Found found = key ? read_last(bus, key, *value) : Found::key_gone;
  while (found == Found::key_gone) {
    key = bus.cache.index.find(name);
    found = key ? read_last(bus, key, *value) : Found::no_value;
  }
  if (found == Found::no_value) value.reset();
  return value;
}

/// Reads a key's last version and its hash, hashing the bytes if nobody has. False if it is gone.
bool read_hash(Context& bus, const Key& key, Snapshot& last, Hash& hash);

}  // namespace latchbus::detail
