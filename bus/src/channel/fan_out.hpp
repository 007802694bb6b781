// Who hears of a key. Keys with the same subscribers share one fan-out, and so share channels.
//
// A fan-out never changes. A subscriber joins by pointing its keys at others, under the set-up
// lock. It leaves by letting its name lapse, which disturbs no other member's channels.
//
// [fan-out] A subscriber points the key at a new fan-out, and then reads the key. A writer commits,
// fences, and then looks at the key's fan-out again. One of the two sees the other.
#pragma once

#include <span>

#include "channel/layout.hpp"
#include "keys/cache.hpp"

namespace latchbus::detail {

/// Going through this many of a fan-out's members is one step of a `Slice`.
inline constexpr std::size_t kMembersPerStep = 8;

/// Written under the set-up lock. Its members follow.
struct FanOut {
  static constexpr std::size_t bytes_for(std::size_t members) noexcept {
    return sizeof(FanOut) + members * sizeof(Member);
  }

  Word id;    // Random-looking and even. 0 once it is being freed.
  Word hash;  // Of its members, in any order.
  HalfWord size;
  HalfWord key_count;  // Never an undercount.
  std::atomic<Ref> next;
};
LATCHBUS_PIN_LAYOUT(FanOut, 32);

/// A key's fan-out as it was at one moment. Without the set-up lock it may be freed at any time, so
/// confirm what was read from it with `is_current`.
class FanOutView {
 public:
  FanOutView() noexcept = default;
  FanOutView(const Segment& segment, Ref ref) noexcept
      : fan_out_(ref != 0 ? segment.at<FanOut>(ref) : &kNobody),
        id_(fan_out_->id.load()),
        ref_(ref) {
    const std::uint32_t size = fan_out_->size.load(kRelaxed);
    if (size != 0 && segment.contains(ref, FanOut::bytes_for(size))) size_ = size;
  }
  explicit FanOutView(const Key& key) noexcept
      : FanOutView(key.segment(), key.cell().fan_out.load()) {}

  [[nodiscard]] Ref ref() const noexcept { return ref_; }
  [[nodiscard]] std::uint64_t id() const noexcept { return id_; }
  [[nodiscard]] std::span<const std::atomic<Member>> members() const noexcept {
    return {reinterpret_cast<const std::atomic<Member>*>(fan_out_ + 1), size_};
  }
  [[nodiscard]] bool is_current(const Key& key) const noexcept {
    // [fan-out freed] Pairs with the store of 0 to its id, which comes before any reuse.
    std::atomic_thread_fence(kAcquire);
    return key.cell().fan_out.load() == ref_ && has_its_id();  // [fan-out]
  }
  [[nodiscard]] bool has_its_id() const noexcept { return fan_out_->id.load(kRelaxed) == id_; }

 private:
  static constexpr FanOut kNobody{};

  const FanOut* fan_out_ = &kNobody;
  std::uint64_t id_ = 0;
  Ref ref_ = 0;
  std::uint32_t size_ = 0;
};

/// Making and freeing fan-outs, under the set-up lock.
class FanOutTable {
 public:
  explicit FanOutTable(const Cache& cache) noexcept : cache_(cache) {}

  /// The fan-out of the members that `for_each_member(visit)` gives, made if need be, or 0 for no
  /// members. False if the bus has no room. One that no key then takes is left for maintenance.
  template <class ForEachMember>
  [[nodiscard]] bool find_or_make(ForEachMember&& for_each_member, Ref& into) const noexcept {
    std::uint64_t hash = 0;
    std::uint32_t size = 0;
    for_each_member([&](Member member) {
      hash += scramble(scramble(std::bit_cast<std::uint64_t>(member)) + 1);
      ++size;
    });
    into = size != 0 ? find(hash, size) : 0;
    if (size == 0 || into != 0) return true;
    const Block block = cache_.heap.allocate(FanOut::bytes_for(size));
    if (!block) return false;
    auto* const members = reinterpret_cast<std::atomic<Member>*>(&at(block.ref()) + 1);
    // A subscriber may close meanwhile, with no lock. The hash then matches no later search.
    std::uint32_t filled = 0;
    for_each_member([&](Member member) {
      if (filled < size) members[filled++].store(member, kRelaxed);
    });
    into = enter(block, hash, filled);
    return true;
  }

  /// Points a key at a fan-out or at none, and frees its last one if no other key has that.
  void assign(const Key& key, Ref fan_out) const noexcept;
  /// Count as a key that has it, and as that key leaving it.
  void retain(Ref fan_out) const noexcept;
  void release(Ref fan_out) const noexcept;
  /// Frees one that no key has. It is safe to repeat after a death.
  void free(const Block& block) const noexcept;

 private:
  [[nodiscard]] FanOut& at(Ref ref) const noexcept { return *cache_.segment.at<FanOut>(ref); }
  [[nodiscard]] std::atomic<Ref>& chain_for(std::uint64_t hash) const noexcept;
  [[nodiscard]] Ref find(std::uint64_t hash, std::uint32_t size) const noexcept;
  [[nodiscard]] Ref enter(const Block& block, std::uint64_t hash,
                          std::uint32_t size) const noexcept;

  const Cache& cache_;
};

}  // namespace latchbus::detail
