#include "keys/history.hpp"

#include <algorithm>

namespace latchbus::detail {
namespace {

constexpr std::size_t kFirstDepth = 8;

/// The oldest number that a key at `latest` keeps.
Seq oldest_kept(Seq latest, std::size_t depth) { return latest > depth ? latest - depth + 1 : 1; }

void fill(HistoryEntry& entry, Seq seq, const Version& version) {
  // [history] Pairs with the fence in `HistoryReader::keeps`: a reader that sees any of these words
  // also sees that the entry was emptied.
  std::atomic_thread_fence(kRelease);
  store_words(&entry.version, &version, sizeof version);
  entry.seq.store(seq, kRelease);  // [history] Pairs with the load in `HistoryReader::read`.
}

}  // namespace

HistoryRing* HistoryWriter::ring() const noexcept {
  const Ref ref = key_.cell().history.load(kRelaxed);
  return ref != 0 ? key_.segment().at<HistoryRing>(ref) : nullptr;
}

const Version* HistoryWriter::kept(HistoryRing* from, Seq seq) const noexcept {
  if (seq == key_.seq()) return &key_.current();
  if (from == nullptr || seq == 0 || from->entry_for(seq).seq.load(kRelaxed) != seq) return nullptr;
  return &from->entry_for(seq).version;
}

std::size_t HistoryWriter::depth_needed() const noexcept {
  const std::size_t most = std::max<std::size_t>(key_.cell().wanted_history.load(kRelaxed), 1);
  HistoryRing* const from = ring();
  const std::size_t depth = from != nullptr ? from->depth.load(kRelaxed) : 1;
  if (depth >= most) return most;
  const bool is_full =
      from == nullptr || (key_.seq() >= depth && kept(from, key_.seq() - depth + 1) != nullptr);
  return is_full ? std::min(most, std::max(2 * depth, kFirstDepth)) : depth;
}

bool HistoryWriter::conform() const noexcept {
  const std::size_t wanted = depth_needed();
  HistoryRing* const old = ring();
  if (wanted == (old != nullptr ? old->depth.load(kRelaxed) : 1)) return true;
  if (wanted == 1) {
    discard();
    return true;
  }
  const std::size_t bytes = HistoryRing::bytes_for(wanted);
  const Block block = heap_.allocate(bytes);
  if (!block) return false;
  auto& fresh = *key_.segment().at<HistoryRing>(block.ref());
  zero_words(&fresh, bytes);
  fresh.depth.store(wanted, kRelaxed);
  const Seq first = std::max(oldest_kept(key_.seq(), wanted), key_.base_seq() + 1);
  for (Seq seq = first; seq <= key_.seq(); ++seq) {
    if (const Version* version = kept(old, seq)) fill(fresh.entry_for(seq), seq, *version);
  }
  block.set(key_.as_parent());
  replace_ring(block.ref(), wanted);
  return true;
}

void HistoryWriter::discard() const noexcept { replace_ring(0, 1); }

void HistoryWriter::replace_ring(Ref replacement, std::size_t depth) const noexcept {
  HistoryRing* const old = ring();
  // Dying on either side of this line leaves blocks that name the key in vain, for `repair`.
  key_.cell().history.store(replacement);
  if (old == nullptr) return;
  const Seq latest = key_.seq();
  for (Seq seq = oldest_kept(latest, old->depth.load(kRelaxed)); seq < oldest_kept(latest, depth);
       ++seq) {
    const Version* version = kept(old, seq);
    if (version != nullptr && version->block() != 0) heap_.retire(heap_.locate(version->block()));
  }
  heap_.retire(heap_.locate(key_.segment().ref_of(old)));
}

void HistoryWriter::add(Seq seq, const Version& version) const noexcept {
  fill(ring()->entry_for(seq), seq, version);
}

const Version& HistoryWriter::evict(Seq seq) const noexcept {
  static constexpr Version kNone{};
  HistoryEntry& entry = ring()->entry_for(seq + 1);
  return entry.seq.exchange(0) != 0 ? entry.version : kNone;
}

void HistoryWriter::move_ring(const Block& from, const Block& to) const noexcept {
  const Segment& segment = key_.segment();
  store_words(segment.at<HistoryRing>(to.ref()), ring(),
              HistoryRing::bytes_for(ring()->depth.load(kRelaxed)));
  to.set(key_.as_parent());
  key_.cell().history.store(to.ref());
  heap_.retire(from);
}

bool HistoryWriter::move_value(Seq seq, const Block& from, const Block& to) const noexcept {
  const Version* const version = kept(ring(), seq);
  if (version == nullptr || version->block() != from.ref()) return false;
  const Segment& segment = key_.segment();
  segment.at<ValueHeader>(to.ref())->hash.store(
      segment.at<ValueHeader>(from.ref())->hash.load(kRelaxed), kRelaxed);
  // Dying on either side of the move leaves a block that names the key in vain, for `repair`.
  key_.adopt(to, seq, *version);
  (seq == key_.seq() ? key_.cell().versions[seq % 2] : ring()->entry_for(seq).version)
      .move_to(to.ref());
  follow_current();
  heap_.retire(from);
  return true;
}

void HistoryWriter::follow_current() const noexcept {
  const Ref block = key_.current().block();
  if (ring() == nullptr || block == 0) return;
  HistoryEntry& entry = ring()->entry_for(key_.seq());
  if (entry.seq.load(kRelaxed) == key_.seq()) entry.version.move_to(block);
}

void HistoryWriter::for_each_block(const std::function<void(Ref)>& visit) const {
  HistoryRing* const from = ring();
  const std::size_t depth = from != nullptr ? from->depth.load(kRelaxed) : 1;
  if (from != nullptr) visit(key_.segment().ref_of(from));
  for (Seq seq = oldest_kept(key_.seq(), depth); seq <= key_.seq(); ++seq) {
    const Version* const version = kept(from, seq);
    if (version != nullptr && version->block() != 0) visit(version->block());
  }
}

bool HistoryWriter::owns(Ref block) const noexcept {
  if (block == key_.cell().history.load(kRelaxed)) return true;
  const Version* version = kept(ring(), key_.segment().at<ValueHeader>(block)->seq.load(kRelaxed));
  return version != nullptr && version->block() == block;
}

void HistoryWriter::repair() const noexcept {
  // The spare entry has either a version that was never committed, or one not yet evicted.
  if (HistoryRing* const from = ring()) from->entry_for(key_.seq() + 1).seq.store(0);
  follow_current();
  heap_.retire_orphans(key_.as_parent(), [this](Ref block) { return owns(block); });
}

HistoryReader::HistoryReader(HazardPointers& hazards, const Key& key) : key_(key) {
  while (key.exists()) {
    ref_ = key.cell().history.load();
    if (ref_ == 0) return;
    hold_.emplace(hazards, ref_);
    if (stale()) continue;
    ring_ = key.segment().at<HistoryRing>(ref_);
    return;
  }
}

bool HistoryReader::stale() const noexcept {
  return key_.cell().history.load() != ref_ || !key_.exists();
}

bool HistoryReader::read(Seq seq, Version& into) const noexcept {
  if (ring_ == nullptr || seq == 0 || ring_->entry_for(seq).seq.load() != seq) return false;
  load_words(&into, &ring_->entry_for(seq).version, sizeof into);
  return keeps(seq);
}

bool HistoryReader::keeps(Seq seq) const noexcept {
  std::atomic_thread_fence(kAcquire);  // [history]
  return ring_->entry_for(seq).seq.load() == seq && !stale();
}

}  // namespace latchbus::detail
