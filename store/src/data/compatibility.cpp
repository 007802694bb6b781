#include "data/compatibility.hpp"

#include <algorithm>
#include <array>
#include <atomic>

#include <latchbus/error.hpp>

#include "data/descriptor_rules.hpp"

namespace latchbus {
namespace detail {
namespace {

bool are_versions_of_a_struct(const Schema& left, const Schema& right) {
  return (left.evolves || right.evolves) && left.name == right.name;
}

struct PlannedConversion {
  TypeTag from;
  TypeTag to;
  Conversion conversion;
  const PlannedConversion* next;
};

/// The lists only grow, so they need no lock.
std::atomic<const PlannedConversion*>& bucket_of_conversions(TypeTag from, TypeTag to) noexcept {
  static constinit std::array<std::atomic<const PlannedConversion*>, 64> buckets{};
  return buckets[((from ^ to) >> 1) % buckets.size()];
}

}  // namespace

std::string descriptor_conflict(const Schema& left, const Schema& right) {
  // In a fixed order, so that a damaged one gets the same verdict from both sides.
  const auto [first, second] = std::minmax(left.encoding.descriptor, right.encoding.descriptor);
  if (first.empty() || first == second) return "";
  if (left.encoding.name == "protobuf") return protobuf_conflict(left.name, first, second);
  if (left.encoding.name == "flatbuffer") return flatbuffer_conflict(left.name, first, second);
  return "";
}

std::string version_conflict(const Schema& left, const Schema& right) try {
  if (left.kind == FieldKind::encoded && right.kind == FieldKind::encoded) {
    const bool is_one_type = left.name == right.name && left.encoding.name == right.encoding.name;
    return is_one_type ? descriptor_conflict(left, right) : "";
  }
  if (are_versions_of_a_struct(left, right)) static_cast<void>(Conversion(left, right));
  return "";
} catch (const Error& error) {
  return error.what();
}

const Conversion* planned_conversion(TypeTag from, TypeTag to) noexcept {
  // [planned-conversion] Pairs with the exchange in `plan_conversion`.
  const PlannedConversion* each = bucket_of_conversions(from, to).load(std::memory_order_acquire);
  while (each != nullptr && (each->from != from || each->to != to)) each = each->next;
  return each != nullptr ? &each->conversion : nullptr;
}

const Conversion& plan_conversion(TypeTag tag, const Schema& from, const TypeInfo& to) {
  if (const Conversion* const known = planned_conversion(tag, to.tag)) return *known;
  std::atomic<const PlannedConversion*>& bucket = bucket_of_conversions(tag, to.tag);
  auto* const added = new PlannedConversion{tag, to.tag, {from, to.schema}, bucket.load()};
  // [planned-conversion] Hands the entry to the load in `planned_conversion`.
  while (!bucket.compare_exchange_weak(added->next, added)) {
  }
  return added->conversion;
}

}  // namespace detail

bool can_share_key(const Schema& left, const Schema& right) {
  return same_type(left, right) ||
         (detail::are_versions_of_a_struct(left, right) && left.kind == right.kind &&
          detail::version_conflict(left, right).empty());
}

}  // namespace latchbus
