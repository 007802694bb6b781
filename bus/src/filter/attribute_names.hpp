// Numbers the names that an index's filters use. A number that none uses any more may be given to
// another name.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include <latchbus/schema.hpp>

#include "filter/event_state.hpp"
#include "filter/name_map.hpp"
#include "filter/parsed_filter.hpp"
#include "filter/predicate.hpp"

namespace latchbus::detail {

class AttributeNames {
 public:
  AttributeNames();

  /// One past the highest number.
  [[nodiscard]] std::size_t size() const noexcept { return entries_.size(); }
  [[nodiscard]] std::size_t bytes() const noexcept;

  /// If so, `numbers_for` changes nothing that `read` uses.
  [[nodiscard]] bool knows_all_of(const ParsedFilter& filter) const;
  /// A number for each of the filter's names that its clauses use. They are safe from reuse only
  /// until the next call, unless `retain` comes first.
  std::vector<AttributeNumber> numbers_for(const ParsedFilter& filter);
  void retain(const Predicate& predicate) noexcept;
  void release(const Predicate& predicate) noexcept;

  void check(const Schema& schema) const;

  /// Fills the event's `Workspace::values` and `Workspace::present`.
  void read(EventState& event) const;

 private:
  struct Entry {
    std::string name;
    std::uint64_t named_in_version = 0;
    std::uint64_t wanted_in_call = 0;
    std::size_t terms = 0;
    std::array<std::size_t, 3> terms_by_kind{};  ///< By the bit of `Kinds`.
  };

  AttributeNumber number_for_new(const std::string& name, std::size_t names_in_filter);
  void count(const Predicate& predicate, std::size_t change) noexcept;
  void bind(EventState& event) const;

  std::uint64_t serial_;
  std::uint64_t version_ = 0;
  std::uint64_t calls_ = 0;
  NameMap numbers_;
  std::vector<Entry> entries_;
  std::size_t in_use_ = 0;
  std::size_t reuse_cursor_ = 0;
};

}  // namespace latchbus::detail
