// Turns a version in the bus into a `Value` that will never change.
//
// Each step takes `confirm`, which says whether what was read is still what it was read as. A step
// that returns false has made nothing of use; the caller reads again.
#pragma once

#include <optional>
#include <string_view>

#include <latchbus/update_view.hpp>

#include "context/context.hpp"

namespace latchbus::detail {

[[noreturn]] void throw_holding_too_much(const Context& bus, std::size_t size);

/// Keeps a block from being reused. Throws `Errc::limit` if this participant holds too much.
inline HazardPointer hold(Context& bus, Ref block, std::size_t size) {
  HazardPointers& hazards = bus.cache.hazards;
  const Quota& quota = bus.channels.quota;
  // One value, of whatever size, can always be read.
  const std::size_t held = hazards.bytes();
  const bool affordable = held == 0 || !quota.is_due(held, size) || quota.admits(held, size);
  if (affordable && hazards.count() < kMaxHeldValues) {
    if (const std::optional<HazardPointers::Slot> slot = hazards.take(block, size)) {
      return {bus.shared_from_this(), *slot};
    }
  }
  throw_holding_too_much(bus, size);
}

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
    value_.copied_.size = 0;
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
    if (version.form != Form::held) value_.copied_.size = value_.size_;
    if (version.form == Form::embedded) [[likely]] {
      std::memcpy(value_.copied_.bytes.data(), version.data.data(), Version::kEmbeddedBytes);
      return true;
    }
    if (version.form == Form::copied) {
      if (copied_bytes != nullptr) {
        std::memcpy(value_.copied_.bytes.data(), copied_bytes, value_.size_);
      } else {
        load_words(value_.copied_.bytes.data(), bytes_in(version.block()), value_.size_);
      }
    } else {
      value_.held_bytes_ = bytes_in(version.block());

      value_.bytes_hazard_ = hold(bus_, version.block(), version.footprint());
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
      value_.key_hazard_ = hold(bus_, place.block, 0);
    }
    return (place.block == 0 || key.has_extension_at(place.block)) && confirm();  // [hazard]
  }

  /// Makes an update of a view that follows its key's last, and whose key is short.
  static void copy_view(const UpdateView& view, Update& into) noexcept {
    clear(into);
    into.seq_ = view.seq_;
    into.suspended_ = view.suspended_;
    into.time_ = Clock::time_point(view.since_boot()) - view.suspended_;
    into.type_ = view.type_;
    into.writer_ = view.writer_;
    into.size_ = static_cast<std::uint32_t>(view.size_);
    into.key_size_ = static_cast<std::uint16_t>(view.key_.size());
    into.has_bytes_ = true;
    std::memcpy(into.short_key_.data(), view.key_.data(), kShortKeyBytes);
    into.copied_.size = view.size_;
    copy_bytes(into.copied_.bytes.data(), view.bytes_, view.size_);
    finish(into, Kind::updated, 0);
  }
  /// The key of such a view has room for this many bytes.
  static constexpr std::size_t kShortKeyBytes = Value::kShortKeyBytes;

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
  /// The same with no allocation. If it is too long to copy, the value keeps it.
  void share_name(const std::shared_ptr<const std::string>& name) const noexcept;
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
    update.is_continued_ = false;
    update.missed_ = missed;
  }
  static void mark_as_continued(Update& update) noexcept { update.is_continued_ = true; }

 private:
  void set_time(std::uint64_t time_ns) const noexcept {
    value_.suspended_ = bus_.header().suspended.get();
    value_.time_ = to_time_point(time_ns, value_.suspended_);
  }
  [[nodiscard]] std::byte* bytes_in(Ref block) const noexcept {
    return bus_.cache.segment.at<ValueHeader>(block)->bytes();
  }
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
    if (builder.take_bytes(last.version, nullptr, [&] { return key.is_current(last); }) &&
        builder.take_name(key, [&] { return key.exists(); })) {
      return Found::value;
    }
  }
  return Found::key_gone;
}

/// The same by name, where `key` is the handle that last stood for it, if any.
inline bool read_last(Context& bus, std::string_view name, Key& key, Value& into) {
  Found found = key ? read_last(bus, key, into) : Found::key_gone;
  while (found == Found::key_gone) {
    key = bus.cache.index.find(name);
    found = key ? read_last(bus, key, into) : Found::no_value;
  }
  return found == Found::value;
}
inline std::optional<Value> read_last(Context& bus, std::string_view name, Key& key) {
  std::optional<Value> value(std::in_place);
  if (!read_last(bus, name, key, *value)) value.reset();
  return value;
}

/// Reads a key's last version and its hash, hashing the bytes if nobody has. False if it is gone.
bool read_hash(Context& bus, const Key& key, Snapshot& last, Hash& hash);

}  // namespace latchbus::detail
