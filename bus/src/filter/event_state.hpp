// What lies behind an `Event`: a slot for each name that was ever set or asked for.
//
// A struct or a JSON text is not taken apart when it is given, but when it is matched, since only
// then is it known which names the filters want.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <latchbus/schema.hpp>

#include "filter/field_access.hpp"
#include "filter/json.hpp"
#include "filter/name_map.hpp"
#include "filter/point.hpp"
#include "filter/workspace.hpp"

namespace latchbus::detail {

class EventState {
 public:
  enum class Origin : std::uint8_t { none, read, set };

  struct Slot {
    PointView value;
    Origin origin = Origin::none;
    bool has_members = false;    ///< Whether some slot's name is this one's, a dot, and more.
    std::uint32_t elements = 0;  ///< One past the highest subscript that follows it in a name.
    /// Holds the tail of a value that was set. It stays put when the slots move.
    std::vector<char> tail;
  };

  EventState() = default;
  explicit EventState(const Schema& schema) : schema_(schema) {}

  /// Makes the slot if there is none.
  std::uint32_t slot_for(std::string_view name);
  [[nodiscard]] std::optional<std::uint32_t> find_slot(std::string_view name) const;
  [[nodiscard]] const Slot& slot(std::uint32_t number) const noexcept { return slots_[number]; }
  [[nodiscard]] std::size_t slot_count() const noexcept { return slots_.size(); }

  void set(std::uint32_t number, PointView value);
  void clear() noexcept;
  bool read_json(std::string_view text);
  void read_struct(std::span<const std::byte> bytes);

  /// Fills the slots from the struct or the JSON, unless that is done already.
  void fill() {
    if (source_ != Source::none && filled_slots_ != slots_.size()) fill_from_source();
  }
  /// For a source, whose bytes the value may point into.
  void offer(std::uint32_t number, PointView value) noexcept {
    if (slots_[number].origin != Origin::set) store(number, value, Origin::read);
  }
  /// The slots that may hold a value. All others are absent.
  [[nodiscard]] std::span<const std::uint32_t> occupied() const noexcept {
    return {occupied_.data(), occupied_count_};
  }

  Workspace& workspace() noexcept { return workspace_; }

 private:
  enum class Source : std::uint8_t { none, json, structure };

  struct BoundField {
    std::uint32_t slot;
    FieldAccess access;
    std::vector<Enumerator> names;  ///< If the attribute is the name of the field's value.
  };

  std::uint32_t make_slot(std::string_view name);
  void mark_ancestors(std::string_view name);
  void fill_from_source();

  void store(std::uint32_t number, PointView value, Origin origin) noexcept {
    Slot& target = slots_[number];
    if (target.origin == Origin::none) occupied_[occupied_count_++] = number;
    target.origin = origin;
    target.value = value;
  }

  NameMap numbers_;
  std::vector<Slot> slots_;
  std::vector<std::uint32_t> occupied_;  ///< Has room for every slot.
  std::size_t occupied_count_ = 0;

  Source source_ = Source::none;
  std::size_t filled_slots_ = 0;
  std::optional<Schema> schema_;
  std::vector<BoundField> fields_;
  std::span<const std::byte> bytes_;
  std::unique_ptr<JsonDocument> json_;

  Workspace workspace_;
};

}  // namespace latchbus::detail
