// The types that have been published on a bus. It only grows, so it is read with no lock.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <latchbus/describe.hpp>

#include "data/schema_codec.hpp"
#include "heap/setup_lock.hpp"
#include "keys/key_layout.hpp"

namespace latchbus::detail {

class TypeTable {
 public:
  TypeTable(const Segment& segment, const Heap& heap, const SetupLock& setup) noexcept
      : segment_(segment), heap_(heap), setup_(setup) {}

  /// 0 for bytes.
  [[nodiscard]] TypeTag tag(TypeId id) const noexcept {
    return segment_.header().types[id].tag.load(kRelaxed);
  }
  /// `can_share_key`.
  [[nodiscard]] bool same(TypeId left, TypeId right) const noexcept {
    return left == right || are_versions(left, right) ||
           agree(description(left), description(right));
  }
  /// Whether a value that was published as `id` may be read as `wanted`, with no conversion.
  [[nodiscard]] bool holds(TypeId id, const TypeInfo& wanted) const noexcept;
  /// Its text lies in the bus.
  [[nodiscard]] Description description(TypeId id) const noexcept;
  /// 0 if the bus does not have it.
  [[nodiscard]] TypeId find(TypeTag wanted) const noexcept;
  [[nodiscard]] Schema schema(TypeId id) const;
  /// The versions of an evolving struct or an encoded type that may share a key with this one.
  [[nodiscard]] std::vector<TypeId> versions_of(const TypeInfo& type) const;
  /// For messages.
  [[nodiscard]] std::string describe(TypeId id) const;
  /// For messages: why two versions of one type cannot share a key, or nothing.
  [[nodiscard]] std::string conflict(TypeId left, TypeId right) const;

  /// Under the set-up lock. 0 if the bus has no room, and `Errc::limit` if the table has none.
  [[nodiscard]] TypeId add(const TypeInfo& type) const;
  /// Records `type.alias`, which a type that came from a store or another compiler may lack.
  void add_alias(TypeId id, const TypeInfo& type) const noexcept;
  /// Copies every description into this process, for values that outlive the bus.
  void remember_all() const noexcept;

 private:
  /// What a slot's block starts with. The text follows, and then a bit for each earlier type, which
  /// is set if that is another version of this one. So a commit never compares two versions.
  struct BlockHeader {
    HalfWord alias;  // Written by any process that registers the type.
  };

  [[nodiscard]] bool are_versions(TypeId left, TypeId right) const noexcept;

  const Segment& segment_;
  const Heap& heap_;
  const SetupLock& setup_;
};

}  // namespace latchbus::detail
