// Finds the types of a bus's values, asking the bus once for each type.
#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>
#include <utility>

#include <latchbus/bus.hpp>

namespace latchbus::tools {

class SchemaCache {
 public:
  explicit SchemaCache(Bus bus) : bus_(std::move(bus)) {}

  /// Null for bytes, and for an update that has none. Good for as long as this object.
  const Schema* find(const Value& value) {
    if (value.type_tag() == 0) return nullptr;
    std::optional<Schema>& schema = schemas_[value.type_tag()];
    if (!schema) schema = bus_.schema(value);
    return schema && fits(*schema, value.bytes()) && has_bytes(value) ? &*schema : nullptr;
  }

 private:
  /// An empty array has no bytes either, but only an update that came without its own has no hash.
  static bool has_bytes(const Value& value) { return value.size() != 0 || value.hash() != 0; }

  Bus bus_;
  std::unordered_map<std::uint64_t, std::optional<Schema>> schemas_;
};

}  // namespace latchbus::tools
