// The types that have been published on a bus. It only grows, so it is read with no lock.
#pragma once

#include <optional>
#include <string>

#include <latchbus/describe.hpp>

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
  [[nodiscard]] bool same(TypeId left, TypeId right) const noexcept {
    return left == right || same_type(tag(left), tag(right));
  }
  /// 0 if the bus does not have it.
  [[nodiscard]] TypeId find(TypeTag wanted) const noexcept;
  [[nodiscard]] Schema schema(TypeId id) const;
  /// For messages.
  [[nodiscard]] std::string describe(TypeId id) const;

  /// Under the set-up lock. 0 if the bus has no room, and `Errc::limit` if the table has none.
  [[nodiscard]] TypeId add(const TypeInfo& type) const;

 private:
  const Segment& segment_;
  const Heap& heap_;
  const SetupLock& setup_;
};

}  // namespace latchbus::detail
