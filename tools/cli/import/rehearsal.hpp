// Plays an import through without writing, to find beforehand what the bus would refuse.
//
// Its memory is bounded: past so many keys it follows only those whose hashes are lowest, which are
// a fair sample of the rest.
#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <unordered_map>
#include <vector>

#include <latchbus/bus.hpp>

#include "common/schema_cache.hpp"
#include "import/entry.hpp"

namespace latchbus::tools::cli {

class Rehearsal {
 public:
  /// With no `bus`, every key starts absent.
  explicit Rehearsal(const std::optional<Bus>& bus);

  /// Throws `Error` if the value is too large, or its key would have another type by then.
  void take(const Entry& entry);

  /// Throws `Error` if what was taken cannot fit. It errs towards letting the import try.
  void require_room(const Bus& bus) const;

 private:
  struct KeyState {
    bool present = false;
    const Schema* type = nullptr;  ///< Null for bytes.
    std::size_t value_bytes = 0;
    std::size_t bytes_before = 0;
    std::size_t bytes_after = 0;
    std::size_t history_bytes = 0;     ///< That the import adds.
    std::size_t versions_to_keep = 0;  ///< Before its history starts to drop any.
  };

  KeyState state_on_bus(const std::string& key);
  const Schema* kept(const Schema* type);
  [[nodiscard]] bool follows(Hash key) const { return key <= ~Hash{0} >> halvings_; }
  void count(const KeyState& state, double times);
  [[nodiscard]] double least_growth_bytes() const;

  std::optional<Bus> bus_;
  std::optional<SchemaCache> schemas_;
  std::deque<Schema> types_;
  std::unordered_map<Hash, KeyState> followed_;
  std::vector<Rule> histories_;
  int halvings_ = 0;
  // Of the growth of each key that is followed.
  double sum_ = 0;
  double squares_ = 0;
  double peak_growth_bytes_ = 0;
};

}  // namespace latchbus::tools::cli
