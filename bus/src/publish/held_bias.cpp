#include "publish/held_bias.hpp"

#include <algorithm>

namespace latchbus::detail {

bool HeldBias::try_to_earn(Context& bus, Recycler& recycler, const Writer& writer, const Key& key,
                           Ref channel) noexcept {
  // A publisher that takes longer would gain too little by it.
  constexpr std::uint64_t kLongestEarningNs = 10'000'000;
  restart_count();
  const Version& last = key.current();
  const bool is_flood =
      last.time_ns - std::exchange(counting_since_ns_, last.time_ns) < kLongestEarningNs;
  if (!is_allowed_ || !is_flood || last.form == Form::held || key.cell().ttl_ms.load(kRelaxed) != 0)
    return false;

  const Heap& heap = bus.cache.heap;
  Block spare;
  form_ = last.form;
  most_bytes_ = Version::kEmbeddedBytes;
  if (form_ == Form::copied) {
    spare = recycler.allocate(heap, sizeof(ValueHeader) + last.size());
    if (!spare) return false;
    key.adopt(spare, 0, last);
    most_bytes_ =
        std::min(spare.capacity(), heap.locate(last.block()).capacity()) - sizeof(ValueHeader);
    for (std::size_t slot = 0; slot < blocks_.size(); ++slot) {
      blocks_[slot] = slot == key.seq() % 2 ? last.block() : spare.ref();
      headers_[slot] = bus.cache.segment.at<ValueHeader>(blocks_[slot]);
      headers_[slot]->hash.store(0, kRelaxed);  // Once, for all the values to come.
    }
  }
  bias_ = bus.channels.biases.grant(key, writer.number, channel, spare.ref(), state_);
  if (bias_ == nullptr && spare) heap.free(spare);
  return bias_ != nullptr;
}

}  // namespace latchbus::detail
