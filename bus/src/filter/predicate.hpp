// A filter as an index keeps it: exact, unchanging, and as small as it can be, in 32-bit words.
//
//   predicate  id, size, term..., tail...
//   term       header, [number of edges, if the header has no room for it], edge...
//   edge       1 word   the key's top 31 bits and its lowest, if the rest are 0, as for small
//                       integers
//              2 words  the key
//              3 words  the key, and how many words lie between this edge and its tail
//   tail       its size in bytes, and the bytes
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>

#include <latchbus/types.hpp>

#include "filter/parsed_filter.hpp"
#include "filter/point.hpp"

namespace latchbus::detail {

/// An attribute's number in one index.
using AttributeNumber = std::uint16_t;

class PredicateTerm {
 public:
  struct Header {
    std::uint32_t attribute : 16;
    std::uint32_t compared_with : 3;
    std::uint32_t edge_words : 2;
    std::uint32_t ends_clause : 1;
    std::uint32_t ends_predicate : 1;
    std::uint32_t edge_count : 9;  ///< 0 if it is in the next word.
  };
  static constexpr std::size_t kMaxEdgesInHeader = 511;

  explicit PredicateTerm(const std::uint32_t* words) noexcept
      : header_(std::bit_cast<Header>(words[0])),
        edge_count_(header_.edge_count != 0 ? header_.edge_count : words[1]),
        edges_(words + (header_.edge_count != 0 ? 1 : 2)) {}

  [[nodiscard]] AttributeNumber attribute() const noexcept { return header_.attribute; }
  [[nodiscard]] Kinds compared_with() const noexcept { return header_.compared_with; }
  [[nodiscard]] bool ends_clause() const noexcept { return header_.ends_clause != 0; }
  [[nodiscard]] bool ends_predicate() const noexcept { return header_.ends_predicate != 0; }
  [[nodiscard]] const std::uint32_t* end() const noexcept {
    return edges_ + (edge_count_ * header_.edge_words);
  }

  /// The edges are those of a `ValueSet`.
  [[nodiscard]] std::size_t edge_count() const noexcept { return edge_count_; }
  [[nodiscard]] PointView edge(std::size_t number) const noexcept {
    const std::uint32_t* const words = edges_ + (number * header_.edge_words);
    if (header_.edge_words == 1) return {widen(words[0])};
    const std::uint64_t key = std::uint64_t{words[0]} << 32 | words[1];
    if (header_.edge_words == 2) return {key};
    const std::uint32_t* const tail = words + words[2];
    return {key, {reinterpret_cast<const char*>(tail + 1), tail[0]}};
  }

  [[nodiscard]] bool contains(const PointView& value) const noexcept {
    if (edge_count_ != 2 || header_.edge_words != 1) return search_for(value);
    return value.key - widen(edges_[0]) < widen(edges_[1]) - widen(edges_[0]);
  }

  static std::uint32_t narrow(std::uint64_t key) noexcept {
    return static_cast<std::uint32_t>(key >> 32 | (key & 1));
  }
  static std::uint64_t widen(std::uint32_t word) noexcept {
    return std::uint64_t{word & ~1U} << 32 | (word & 1);
  }

 private:
  [[nodiscard]] bool search_for(const PointView& value) const noexcept;

  Header header_;
  std::size_t edge_count_;
  const std::uint32_t* edges_;
};

class Predicate {
 public:
  struct Deleter {
    void operator()(const Predicate* predicate) const noexcept;
  };
  using Owner = std::unique_ptr<const Predicate, Deleter>;

  /// `numbers` has the index's number for each of the filter's names that its clauses use.
  static Owner make(FilterId id, const ParsedFilter& filter,
                    std::span<const AttributeNumber> numbers);

  [[nodiscard]] FilterId id() const noexcept { return id_; }
  /// What it takes of the heap, with the allocator's usual overhead.
  [[nodiscard]] std::size_t bytes() const noexcept {
    return (sizeof(Predicate) + (4 * std::size_t{words_}) + 8 + 15) / 16 * 16;
  }
  [[nodiscard]] bool is_always_true() const noexcept { return always_true_ != 0; }
  /// Whether it is one clause, with one range for each attribute.
  [[nodiscard]] bool is_one_box() const noexcept { return one_box_ != 0; }

  template <class Visit>
  void for_each_term(const Visit& visit) const {
    for (const std::uint32_t* words = first_term(); words != nullptr;) {
      const PredicateTerm term(words);
      visit(term);
      words = term.ends_predicate() ? nullptr : term.end();
    }
  }

  /// `values` go by attribute number.
  [[nodiscard]] bool matches(const PointView* values) const noexcept {
    bool holds = true;
    for (const std::uint32_t* words = first_term(); words != nullptr;) {
      const PredicateTerm term(words);
      holds = holds && term.contains(values[term.attribute()]);
      if (term.ends_clause()) {
        if (holds || term.ends_predicate()) return holds;
        holds = true;
      }
      words = term.end();
    }
    return is_always_true();
  }

  /// For a predicate that `is_one_box`. It is quicker where most of the terms hold.
  [[nodiscard]] bool box_holds(const PointView* values) const noexcept {
    std::size_t failures = 0;
    for_each_term([&](const PredicateTerm& term) {
      failures += static_cast<std::size_t>(!term.contains(values[term.attribute()]));
    });
    return failures == 0;
  }

 private:
  Predicate() = default;

  [[nodiscard]] const std::uint32_t* first_term() const noexcept {
    return words_ == 0 ? nullptr : reinterpret_cast<const std::uint32_t*>(this + 1);
  }

  FilterId id_;
  std::uint32_t words_ : 30;
  std::uint32_t always_true_ : 1;
  std::uint32_t one_box_ : 1;
};

}  // namespace latchbus::detail
