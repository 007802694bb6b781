// What filters see of a value: the fields of its struct, or else the members of its JSON.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include <latchbus/filter.hpp>

#include "context/context.hpp"

namespace latchbus::detail {

/// A type, and a key that has it.
struct KnownType {
  TypeTag tag = 0;
  Schema schema;
  std::string key;
  Context* bus = nullptr;  ///< Where its other versions are.
};

/// Throws `Errc::invalid_argument` if some filter does not suit the type.
using SchemaCheck = std::function<void(const Schema&)>;

/// Runs the check, and names the key in its error. A struct passes if any version of it does, since
/// a filter may name a field that came later.
void check_against(const KnownType& type, const SchemaCheck& check);

/// The types that keys under `pattern` have or are held to. `narrower` may be empty.
std::vector<KnownType> types_under(Context& bus, std::string_view pattern,
                                   std::string_view narrower = {});

/// From the bus, or else from its store.
std::optional<Schema> find_schema(Context& bus, TypeTag tag);

/// Lets a message with that tag be checked against other descriptions of its type, even if only the
/// store has its own.
void remember_stored_type(Context& bus, TypeTag tag);

class ContentReader {
 public:
  ContentReader(Context& bus, SchemaCheck check) : bus_(bus), check_(std::move(check)) {}

  /// The value's attributes, good until the next call and for as long as the bytes are. The first
  /// value of a type that fails the check throws; read it again, and its missing fields are absent.
  Event& read(TypeTag type, std::string_view key, std::span<const std::byte> bytes);

  /// Makes the next read throw again, if the last one did for that reason.
  void repeat_report() noexcept;

  /// Takes a type as known, ahead of its first value.
  void learn(KnownType type);
  /// Calls `visit` on each type that it has learnt or read.
  void for_each_type(const std::function<void(const KnownType&)>& visit) const;

 private:
  struct Binding {
    KnownType type;
    std::optional<Event> event;  // None if the type's description is lost.
    bool checked = false;
  };

  Binding& binding_for(TypeTag type, std::string_view key);

  Context& bus_;
  SchemaCheck check_;
  Event untyped_;
  std::unordered_map<TypeTag, Binding> bindings_;
  Binding* recent_ = nullptr;
  bool reported_ = false;  // The last read threw for `recent_`.
};

}  // namespace latchbus::detail
