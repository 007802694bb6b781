#include "filter/scan.hpp"

#include <algorithm>
#include <bit>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#include "base/instructions.hpp"

namespace latchbus::detail {
namespace {

constexpr std::size_t kGroupsAhead = 12;

/// A bit for each row. Those past the last mean nothing.
struct Verdicts {
  std::uint64_t outside = 0;
  std::uint64_t on_an_edge = 0;
};

std::uint64_t first_rows(std::size_t count) {
  return count == 0 ? 0 : ~std::uint64_t{0} >> (kGroupRows - count);
}

/// `Tests` has `test_axis` and `test_column`. A caller's `flatten` compiles this for its processor.
template <class Tests>
void scan_with(const RowGroupPool& groups, const CodedEvent& event, ScanRound& round) noexcept {
  const std::span<const Link> links = round.links;
  Link* next = round.links.data();
  GroupHits* hits = round.hits.data();
  std::size_t lines = 0;
  for (const Link link : links.first(std::min(links.size(), kGroupsAhead))) groups.prefetch(link);
  for (std::size_t at = 0; at < links.size(); ++at) {
    if (at + kGroupsAhead < links.size()) groups.prefetch(links[at + kGroupsAhead]);
    lines += links[at].strip_lines();
    const RowGroup& group = groups[links[at]];
    const std::size_t rows = group.rows();
    const std::uint8_t* strip = group.strips();
    Verdicts verdicts;
    for (const LeafAxis& axis : group.axes) {
      Tests::test_axis(axis.byte_of(event.codes[axis.attribute]), strip, rows, verdicts);
      strip += 2 * rows;
    }
    for (const std::size_t height : std::span(group.heights).subspan(1)) {
      if (height == 0) break;
      Tests::test_column(event, strip, height, verdicts);
      strip += kColumnStrips * height;
    }
    const std::uint64_t possible = first_rows(rows) & ~verdicts.outside;
    const std::uint64_t certain = possible & group.whole_rows & ~verdicts.on_an_edge;
    append_if(possible != 0, hits, {certain, groups.offset_of(strip), possible & ~certain});
    append_if(group.next.is_group(), next, group.next);
  }
  round = {{round.links.data(), next}, {round.hits.data(), hits}, round.lines + lines};
}

/// Tests each strip for those rows alone that are still possible.
struct PortableTests {
  static void test_axis(std::uint8_t byte, const std::uint8_t* lows, std::size_t height,
                        Verdicts& verdicts) {
    test([byte](std::size_t /*row*/) { return byte; }, lows, height, verdicts);
  }

  static void test_column(const CodedEvent& event, const std::uint8_t* labels, std::size_t height,
                          Verdicts& verdicts) {
    test([&](std::size_t row) { return event.buckets[labels[row]]; }, labels + height, height,
         verdicts);
  }

  static void test(const auto& byte_for, const std::uint8_t* lows, std::size_t height,
                   Verdicts& verdicts) {
    for (std::uint64_t rows = first_rows(height) & ~verdicts.outside; rows != 0; rows &= rows - 1) {
      const auto row = static_cast<std::size_t>(std::countr_zero(rows));
      const int margin = std::min(byte_for(row) - lows[row], lows[height + row] - byte_for(row));
      verdicts.outside |= static_cast<std::uint64_t>(margin < 0) << row;
      verdicts.on_an_edge |= static_cast<std::uint64_t>(margin == 0) << row;
    }
  }
};

std::uint32_t* locate_portably(std::span<const GroupHits> hits, std::uint64_t GroupHits::* which,
                               std::uint32_t* offsets) noexcept {
  for (const GroupHits& group : hits) {
    for (std::uint64_t rows = group.*which; rows != 0; rows &= rows - 1) {
      *offsets++ = group.ids + (sizeof(FilterId) * std::countr_zero(rows));
    }
  }
  return offsets;
}

#if defined(__x86_64__)

// A load waits for every cache line that it spans, even under a mask, and the line after the last
// strip has not been fetched. So a column's vectors end where its strips do, and start too early.

#define LATCHBUS_AVX512 gnu::target("avx512f,avx512bw,avx512vbmi,avx512vbmi2,bmi,bmi2,popcnt")

template <std::size_t kLabels>
struct Avx512Tests {
  [[LATCHBUS_AVX512]] static void test_axis(std::uint8_t byte, const std::uint8_t* lows,
                                            std::size_t height, Verdicts& verdicts) {
    test(_mm512_set1_epi8(static_cast<char>(byte)), lows, height, 0, verdicts);
  }

  [[LATCHBUS_AVX512]] static void test_column(const CodedEvent& event, const std::uint8_t* labels,
                                              std::size_t height, Verdicts& verdicts) {
    const std::size_t early = kGroupRows - height;
    test(look_up(event, _mm512_loadu_si512(labels - early)), labels + height, height, early,
         verdicts);
  }

  [[LATCHBUS_AVX512]] static __m512i look_up(const CodedEvent& event, __m512i labels) {
    const auto* const table = reinterpret_cast<const __m512i*>(event.buckets.data());
    // The forms without a mask draw a false warning from g++ 12.
    if (kLabels <= 64) return _mm512_maskz_permutexvar_epi8(~__mmask64{0}, labels, table[0]);
    return _mm512_mask_blend_epi8(_mm512_movepi8_mask(labels),
                                  _mm512_permutex2var_epi8(table[0], labels, table[1]),
                                  _mm512_permutex2var_epi8(table[2], labels, table[3]));
  }

  [[LATCHBUS_AVX512]] static void test(__m512i bytes, const std::uint8_t* lows, std::size_t height,
                                       std::size_t early, Verdicts& verdicts) {
    const __m512i low = _mm512_loadu_si512(lows - early);
    const __m512i high = _mm512_loadu_si512(lows + height - early);
    const __m512i clamped = _mm512_min_epu8(_mm512_max_epu8(bytes, low), high);
    const __m512i margin =
        _mm512_min_epu8(_mm512_xor_si512(bytes, low), _mm512_xor_si512(bytes, high));
    verdicts.outside |= _mm512_cmpneq_epu8_mask(bytes, clamped) >> early;
    verdicts.on_an_edge |= _mm512_testn_epi8_mask(margin, margin) >> early;
  }
};

[[LATCHBUS_AVX512, gnu::flatten]] void scan_with_avx512(const RowGroupPool& groups,
                                                        const CodedEvent& event,
                                                        ScanRound& round) noexcept {
  if (event.labels <= 64) return scan_with<Avx512Tests<64>>(groups, event, round);
  scan_with<Avx512Tests<kMaxLabels>>(groups, event, round);
}

[[LATCHBUS_AVX512]] std::uint32_t* locate_with_avx512(std::span<const GroupHits> hits,
                                                      std::uint64_t GroupHits::* which,
                                                      std::uint32_t* offsets) noexcept {
  constexpr int kLanes = 16;
  static constexpr auto kOffsets = [] {
    std::array<std::uint8_t, kGroupRows> bytes{};
    for (std::size_t row = 0; row < kGroupRows; ++row) bytes[row] = row * sizeof(FilterId);
    return bytes;
  }();
  for (const GroupHits& group : hits) {
    const int count = std::popcount(group.*which);
    const __m512i first = _mm512_set1_epi32(static_cast<int>(group.ids));
    __m512i chosen = _mm512_maskz_compress_epi8(group.*which, _mm512_loadu_si512(kOffsets.data()));
    int done = 0;
    do {
      const __m128i sixteen = _mm512_maskz_extracti32x4_epi32(0xF, chosen, 0);
      _mm512_storeu_si512(offsets + done,
                          _mm512_add_epi32(first, _mm512_maskz_cvtepu8_epi32(0xFFFF, sixteen)));
      chosen = _mm512_maskz_alignr_epi32(0xFFFF, chosen, chosen, 4);
      done += kLanes;
    } while (done < count);
    offsets += count;
  }
  return offsets;
}

#define LATCHBUS_AVX2 gnu::target("avx2,bmi,bmi2")

template <std::size_t kLabels>
struct Avx2Tests {
  static constexpr std::ptrdiff_t kLanes = 32;

  [[LATCHBUS_AVX2]] static void test_axis(std::uint8_t byte, const std::uint8_t* lows,
                                          std::size_t height, Verdicts& verdicts) {
    for (auto end = static_cast<std::ptrdiff_t>(height); end > 0; end -= kLanes) {
      test(_mm256_set1_epi8(static_cast<char>(byte)), lows, height, end, verdicts);
    }
  }

  [[LATCHBUS_AVX2]] static void test_column(const CodedEvent& event, const std::uint8_t* labels,
                                            std::size_t height, Verdicts& verdicts) {
    for (auto end = static_cast<std::ptrdiff_t>(height); end > 0; end -= kLanes) {
      test(look_up(event, load_up_to(labels + end)), labels + height, height, end, verdicts);
    }
  }

  [[LATCHBUS_AVX2]] static __m256i load_up_to(const std::uint8_t* end) {
    return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(end - kLanes));
  }

  /// A shuffle picks among 16 bytes, and gives 0 where the top bit of the choice is set.
  [[LATCHBUS_AVX2]] static __m256i look_up(const CodedEvent& event, __m256i labels) {
    __m256i bytes = _mm256_setzero_si256();
    for (std::size_t first = 0; first < kLabels; first += 16) {
      const __m256i table = _mm256_broadcastsi128_si256(
          _mm_load_si128(reinterpret_cast<const __m128i*>(&event.buckets[first])));
      const __m256i choice =
          _mm256_adds_epu8(_mm256_sub_epi8(labels, _mm256_set1_epi8(static_cast<char>(first))),
                           _mm256_set1_epi8(128 - 16));
      bytes = _mm256_or_si256(bytes, _mm256_shuffle_epi8(table, choice));
    }
    return bytes;
  }

  /// Tests the 32 rows before `end`, or as many as there are.
  [[LATCHBUS_AVX2]] static void test(__m256i bytes, const std::uint8_t* lows, std::size_t height,
                                     std::ptrdiff_t end, Verdicts& verdicts) {
    const __m256i low = load_up_to(lows + end);
    const __m256i high = load_up_to(lows + height + end);
    const int inside = _mm256_movemask_epi8(
        _mm256_cmpeq_epi8(bytes, _mm256_min_epu8(_mm256_max_epu8(bytes, low), high)));
    const int on_an_edge = _mm256_movemask_epi8(
        _mm256_or_si256(_mm256_cmpeq_epi8(bytes, low), _mm256_cmpeq_epi8(bytes, high)));
    verdicts.outside |= static_cast<std::uint64_t>(~inside) << kLanes >> (kGroupRows - end);
    verdicts.on_an_edge |= static_cast<std::uint64_t>(on_an_edge) << kLanes >> (kGroupRows - end);
  }
};

[[LATCHBUS_AVX2, gnu::flatten]] void scan_with_avx2(const RowGroupPool& groups,
                                                    const CodedEvent& event,
                                                    ScanRound& round) noexcept {
  if (event.labels <= 32) return scan_with<Avx2Tests<32>>(groups, event, round);
  scan_with<Avx2Tests<kMaxLabels>>(groups, event, round);
}

#endif

}  // namespace

Scanner Scanner::choose() noexcept {
  Scanner best{"portable", scan_with<PortableTests>, locate_portably};
#if defined(__x86_64__)
  // These scans need more of each family than the library's other vector code does.
  const std::string_view family = choose_instructions();
  if (family == best.name || !__builtin_cpu_supports("bmi2")) return best;
  best = {"avx2", scan_with_avx2, locate_portably};
  if (family == "avx512" && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512vbmi") && __builtin_cpu_supports("avx512vbmi2")) {
    best = {"avx512", scan_with_avx512, locate_with_avx512};
  }
#endif
  return best;
}

}  // namespace latchbus::detail
