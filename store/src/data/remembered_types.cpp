#include "data/remembered_types.hpp"

#include <array>
#include <atomic>
#include <new>
#include <string>

namespace latchbus::detail {
namespace {

struct RememberedType {
  TypeTag tag;
  std::string text;
  const RememberedType* next;
};

std::atomic<const RememberedType*>& bucket_of_type(TypeTag tag) noexcept {
  static constinit std::array<std::atomic<const RememberedType*>, 256> buckets{};
  return buckets[tag >> 56];
}

}  // namespace

void remember_type(TypeTag tag, std::string_view text) noexcept try {
  if (text.empty() || !remembered_type(tag).text.empty()) return;
  std::atomic<const RememberedType*>& bucket = bucket_of_type(tag);
  auto* const added = new RememberedType{tag, std::string(text), bucket.load()};
  // [remembered-type] Hands the entry to the load in `remembered_type`.
  while (!bucket.compare_exchange_weak(added->next, added)) {
  }
} catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): a read is then refused.
}

Description remembered_type(TypeTag tag) noexcept {
  // [remembered-type] Pairs with the exchange in `remember_type`.
  const RememberedType* each = bucket_of_type(tag).load(std::memory_order_acquire);
  while (each != nullptr && each->tag != tag) each = each->next;
  return {.tag = tag, .text = each != nullptr ? each->text : std::string_view()};
}

}  // namespace latchbus::detail
