// The search lays the target over the base and walks along, counting what it would cost to
// overwrite each byte that differs. As that debt grows it probes: it takes a piece of the target
// that fits badly where it lies, and looks for the nearest place in the base where it fits exactly.
// If shifting there pays, the match splits the problem in two.
//
// A piece is sized by its cost, not its length, so in a value of mostly zeros it stretches until it
// holds something to recognise. An index of fixed-size blocks would match any zeros to any others.
#include "data/diff_search.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <vector>

namespace latchbus::detail {
namespace {

using Bytes = std::span<const std::byte>;

/// About what an edit takes to encode, apart from its bytes.
constexpr std::size_t kEditCost = 3;
/// Large pieces are looked for first, since in text small ones also match by chance.
constexpr std::size_t kLargePieceCost = 128;
constexpr std::size_t kSmallPieceCost = 16;
/// A probe looks this many times as far as the walk has come, which keeps near edits cheap.
constexpr std::size_t kReachPerByteWalked = 8;
/// Bytes that the whole search may visit for each byte of input, before it settles for what it has.
constexpr std::size_t kWorkPerByte = 32;
/// Long equal stretches are left to `memcmp`, which is vectorised.
constexpr std::size_t kStrideBytes = 64;

std::size_t common_prefix(Bytes left, Bytes right) {
  const std::size_t limit = std::min(left.size(), right.size());
  std::size_t length = 0;
  while (limit - length >= kStrideBytes && left[length] == right[length] &&
         std::memcmp(&left[length], &right[length], kStrideBytes) == 0) {
    length += kStrideBytes;
  }
  while (length < limit && left[length] == right[length]) ++length;
  return length;
}

std::size_t common_suffix(Bytes left, Bytes right) {
  const std::size_t limit = std::min(left.size(), right.size());
  std::size_t length = 0;
  while (limit - length >= kStrideBytes &&
         std::memcmp(left.last(length + kStrideBytes).data(),
                     right.last(length + kStrideBytes).data(), kStrideBytes) == 0) {
    length += kStrideBytes;
  }
  while (length < limit && left.last(length + 1)[0] == right.last(length + 1)[0]) ++length;
  return length;
}

std::size_t distance(std::size_t left, std::size_t right) {
  return std::max(left, right) - std::min(left, right);
}

/// A part of the base, and the part of the target that it must become.
struct Region {
  Bytes base;
  Bytes target;

  [[nodiscard]] Region trimmed() const {
    const std::size_t prefix = common_prefix(base, target);
    const std::size_t suffix = common_suffix(base.subspan(prefix), target.subspan(prefix));
    return {base.subspan(prefix, base.size() - prefix - suffix),
            target.subspan(prefix, target.size() - prefix - suffix)};
  }

  /// The first offset from `offset` on, and at most `end`, where the target differs from the base.
  [[nodiscard]] std::size_t skip_equal(std::size_t offset, std::size_t end) const {
    if (offset >= base.size()) return offset;
    return offset + common_prefix(base.subspan(offset), target.subspan(offset, end - offset));
  }

  [[nodiscard]] std::size_t skip_different(std::size_t offset, std::size_t end) const {
    while (offset < end && (offset >= base.size() || base[offset] != target[offset])) ++offset;
    return offset;
  }
};

/// How far overwriting in place got, and at what cost.
struct Walk {
  std::size_t end = 0;
  std::size_t cost = 0;
};

/// Walks from `begin` until `end`, or until the cost reaches `allowance`.
Walk walk(const Region& region, std::size_t begin, std::size_t end, std::size_t allowance) {
  Walk walked{begin, 0};
  while (walked.cost < allowance) {
    const std::size_t first = region.skip_equal(walked.end, end);
    if (first == end) return {end, walked.cost};
    walked.end = region.skip_different(first, std::min(end, first + allowance - walked.cost));
    walked.cost += kEditCost + walked.end - first;
  }
  return walked;
}

/// A polynomial hash of a window that slides either way, one byte at a time.
class RollingHash {
 public:
  explicit RollingHash(Bytes window) {
    for (const std::byte byte : window) {
      value_ = value_ * kFactor + number(byte);
      weight_ *= kFactor;
    }
  }

  void slide_forward(std::byte leaving, std::byte entering) {
    value_ = value_ * kFactor + (number(entering) - number(leaving) * weight_);
  }
  void slide_back(std::byte entering, std::byte leaving) {
    value_ = (value_ + (number(entering) * weight_ - number(leaving))) * kInverse;
  }
  [[nodiscard]] std::uint64_t value() const { return value_; }

 private:
  static constexpr std::uint64_t kFactor = 0x9E3779B97F4A7C15;
  static constexpr std::uint64_t kInverse = 0xF1DE83E19937733D;
  static_assert(kFactor * kInverse == 1);

  static std::uint64_t number(std::byte byte) { return std::to_integer<std::uint64_t>(byte); }

  std::uint64_t value_ = 0;
  std::uint64_t weight_ = 1;
};

struct Match {
  std::size_t base_offset = 0;
  std::size_t target_offset = 0;
  std::size_t length = 0;

  [[nodiscard]] std::size_t target_end() const { return target_offset + length; }
  [[nodiscard]] std::size_t shift() const { return distance(base_offset, target_offset); }
};

/// The longest match that goes through these offsets. It is short if equal hashes misled.
Match match_through(const Region& region, std::size_t base_offset, std::size_t target_offset) {
  const std::size_t before =
      common_suffix(region.base.first(base_offset), region.target.first(target_offset));
  const std::size_t after =
      common_prefix(region.base.subspan(base_offset), region.target.subspan(target_offset));
  return {base_offset - before, target_offset - before, before + after};
}

/// A shift that leads away from where the region must end has to be undone, and one of the two
/// inserts that many bytes. It is worth it once staying in place has cost as much.
bool pays_to_shift(const Region& region, const Match& match, std::size_t debt) {
  const std::size_t shift_left =
      distance(region.base.size() - match.base_offset, region.target.size() - match.target_offset);
  const std::size_t detour =
      (match.shift() + shift_left - distance(region.base.size(), region.target.size())) / 2;
  const std::size_t price = kSmallPieceCost + detour - std::min(detour, debt);
  return walk(region, match.target_offset, match.target_end(), price).cost >= price;
}

/// Where in a region its one insertion or removal leaves the fewest bytes to overwrite.
std::size_t best_split(const Region& region) {
  const std::size_t shared = std::min(region.base.size(), region.target.size());
  if (region.base.size() == region.target.size()) return shared;
  const Region from_end{region.base.last(shared), region.target.last(shared)};
  std::size_t best = 0;
  std::ptrdiff_t gain = 0;
  std::ptrdiff_t best_gain = 0;
  for (std::size_t offset = 0; offset < shared; ++offset) {
    gain += static_cast<int>(region.base[offset] == region.target[offset]) -
            static_cast<int>(from_end.base[offset] == from_end.target[offset]);
    if (gain > best_gain) {
      best_gain = gain;
      best = offset + 1;
    }
  }
  return best;
}

class Search {
 public:
  Search(const Region& whole, const std::function<void(const Diff::Edit&)>& report)
      : whole_(whole),
        report_(report),
        work_left_(kWorkPerByte * (whole.base.size() + whole.target.size())) {}

  void run() {
    struct Task {
      Region region;
      std::size_t piece_cost;
    };
    std::vector<Task> pending{{whole_, kLargePieceCost}};
    while (!pending.empty()) {
      const Region region = pending.back().region.trimmed();
      const std::size_t piece_cost = pending.back().piece_cost;
      pending.pop_back();
      std::optional<Match> match = find_match(region, piece_cost, 0);
      // Most of the base may have been removed, which puts the rest out of the usual reach.
      if (!match && region.base.size() > 2 * region.target.size()) {
        match = find_match(region, piece_cost, region.base.size());
      }
      if (match) {
        pending.push_back({{region.base.subspan(match->base_offset + match->length),
                            region.target.subspan(match->target_end())},
                           piece_cost});
        pending.push_back(
            {{region.base.first(match->base_offset), region.target.first(match->target_offset)},
             piece_cost});
      } else if (piece_cost == kLargePieceCost) {
        pending.push_back({region, kSmallPieceCost});
      } else {
        report_with_one_shift(region);
      }
    }
  }

 private:
  void spend(std::size_t work) { work_left_ -= std::min(work, work_left_); }

  std::optional<Match> find_match(const Region& region, std::size_t piece_cost,
                                  std::size_t min_reach) {
    const std::size_t end = region.target.size();
    std::size_t debt = 0;
    std::size_t offset = 0;
    while (offset < end && work_left_ > 0) {
      // The further a probe looks, the more it needs to tell a true match from chance.
      const Walk piece = walk(region, offset, end, piece_cost + std::bit_width(debt));
      if (piece.cost < piece_cost) break;
      const std::size_t reach = std::max(min_reach, kReachPerByteWalked * piece.end);
      if (const std::optional<Match> found = probe(region, offset, piece.end, reach)) {
        const Match match = nearest_equivalent(region, *found, piece);
        if (pays_to_shift(region, match, debt)) return match;
      }
      // Probes thin out as they fail, so that new content costs only a few.
      const Walk skipped = walk(region, piece.end, end, debt / 2);
      debt += piece.cost + skipped.cost;
      const std::size_t next = region.skip_equal(skipped.end, end);
      spend(next - offset);
      offset = next;
    }
    return std::nullopt;
  }

  /// In periodic data, a piece that starts with inserted bytes may fit a whole period away. The
  /// piece after it shows whether a smaller shift gets as far.
  Match nearest_equivalent(const Region& region, const Match& match, const Walk& piece) {
    if (match.target_end() <= piece.end) return match;
    const Walk next = walk(region, piece.end, match.target_end(), piece.cost);
    const std::optional<Match> other = probe(region, piece.end, next.end, match.shift());
    const bool better = other && other->shift() > 0 && other->shift() < match.shift() &&
                        other->target_end() >= match.target_end();
    return better ? *other : match;
  }

  /// The match through the nearest window of the base that hashes as this piece of the target.
  std::optional<Match> probe(const Region& region, std::size_t begin, std::size_t end,
                             std::size_t reach) {
    const Bytes base = region.base;
    const Bytes piece = region.target.subspan(begin, end - begin);
    if (piece.size() > base.size()) return std::nullopt;
    const std::size_t last = base.size() - piece.size();
    const std::size_t start = std::min(begin, last);
    const std::size_t steps = std::min(reach, std::max(start, last - start));
    const std::uint64_t wanted = RollingHash(piece).value();
    RollingHash ahead(base.subspan(start, piece.size()));
    RollingHash behind = ahead;
    std::size_t step = 0;
    for (; step < steps && ahead.value() != wanted && behind.value() != wanted; ++step) {
      if (const std::size_t from = start + step; from < last) {
        ahead.slide_forward(base[from], base[from + piece.size()]);
      }
      if (step < start) {
        const std::size_t to = start - step - 1;
        behind.slide_back(base[to], base[to + piece.size()]);
      }
    }
    spend(piece.size() + step);
    if (ahead.value() != wanted && behind.value() != wanted) return std::nullopt;
    const Match match =
        match_through(region, ahead.value() == wanted ? start + step : start - step, begin);
    spend(match.length);
    return match;
  }

  void report_with_one_shift(const Region& region) const {
    const std::size_t split = best_split(region);
    const std::size_t tail = std::min(region.base.size(), region.target.size()) - split;
    report_overwrites({region.base.first(split), region.target.first(split)});
    if (region.base.size() != region.target.size()) {
      report_edit(region.base.subspan(split, region.base.size() - split - tail),
                  region.target.subspan(split, region.target.size() - split - tail));
    }
    report_overwrites({region.base.last(tail), region.target.last(tail)});
  }

  void report_overwrites(const Region& region) const {
    const std::size_t end = region.target.size();
    for (std::size_t first = region.skip_equal(0, end); first < end;) {
      const std::size_t length = region.skip_different(first, end) - first;
      report_edit(region.base.subspan(first, length), region.target.subspan(first, length));
      first = region.skip_equal(first + length, end);
    }
  }

  void report_edit(Bytes removed, Bytes inserted) const {
    report_({static_cast<std::size_t>(removed.data() - whole_.base.data()), removed.size(),
             static_cast<std::size_t>(inserted.data() - whole_.target.data()), inserted.size()});
  }

  Region whole_;
  const std::function<void(const Diff::Edit&)>& report_;
  std::size_t work_left_;
};

}  // namespace

void find_edits(Bytes base, Bytes target, const std::function<void(const Diff::Edit&)>& report) {
  Search({base, target}, report).run();
}

}  // namespace latchbus::detail
