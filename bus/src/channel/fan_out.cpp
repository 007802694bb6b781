#include "channel/fan_out.hpp"

namespace latchbus::detail {

std::atomic<Ref>& FanOutTable::chain_for(std::uint64_t hash) const noexcept {
  auto& chains = channel_header(cache_.segment.header()).fan_outs;
  return chains[hash % chains.size()];
}

Ref FanOutTable::find(std::uint64_t hash, std::uint32_t size) const noexcept {
  Ref ref = chain_for(hash).load();
  while (ref != 0 && (at(ref).hash.load() != hash || at(ref).size.load() != size)) {
    ref = at(ref).next.load();
  }
  return ref;
}

Ref FanOutTable::enter(const Block& block, std::uint64_t hash, std::uint32_t size) const noexcept {
  FanOut& fan_out = at(block.ref());
  fan_out.hash.store(hash, kRelaxed);
  fan_out.size.store(size, kRelaxed);
  fan_out.key_count.store(0, kRelaxed);
  fan_out.next.store(chain_for(hash).load(), kRelaxed);
  fan_out.id.store(new_id(cache_.segment.header()));
  // Dying after this line leaves a fan-out with no keys, which maintenance frees.
  cache_.heap.list(block, kListsChannels, Role::fan_out);
  chain_for(hash).store(block.ref());
  return block.ref();
}

void FanOutTable::retain(Ref fan_out) const noexcept {
  if (fan_out != 0) at(fan_out).key_count.fetch_add(1);
}

void FanOutTable::release(Ref fan_out) const noexcept {
  if (fan_out != 0 && at(fan_out).key_count.fetch_sub(1) == 1) free(cache_.heap.locate(fan_out));
}

void FanOutTable::assign(const Key& key, Ref fan_out) const noexcept {
  retain(fan_out);
  release(key.cell().fan_out.exchange(fan_out));  // [fan-out]
}

void FanOutTable::free(const Block& block) const noexcept {
  FanOut& fan_out = at(block.ref());
  std::atomic<Ref>* link = &chain_for(fan_out.hash.load());
  while (link->load() != 0 && link->load() != block.ref()) link = &at(link->load()).next;
  if (link->load() != 0) link->store(fan_out.next.load());
  fan_out.id.store(0);  // [fan-out freed]
  cache_.heap.free(block);
}

}  // namespace latchbus::detail
