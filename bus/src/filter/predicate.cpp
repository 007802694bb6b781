#include "filter/predicate.hpp"

#include <algorithm>
#include <map>
#include <new>
#include <string_view>
#include <utility>
#include <vector>

namespace latchbus::detail {
namespace {

std::uint32_t words_for_each(std::span<const Point> edges) {
  std::uint32_t words = 1;
  for (const Point& edge : edges) {
    if (!edge.tail.empty()) return 3;
    if (PredicateTerm::widen(PredicateTerm::narrow(edge.key)) != edge.key) words = 2;
  }
  return words;
}

class Encoder {
 public:
  Encoder() { words_.reserve(32); }

  void add_term(PredicateTerm::Header header, std::span<const Point> edges) {
    const bool count_fits = edges.size() <= PredicateTerm::kMaxEdgesInHeader;
    header.edge_words = words_for_each(edges);
    header.edge_count = count_fits ? edges.size() : 0;
    words_.push_back(std::bit_cast<std::uint32_t>(header));
    if (!count_fits) words_.push_back(static_cast<std::uint32_t>(edges.size()));
    for (const Point& edge : edges) {
      if (header.edge_words == 1) {
        words_.push_back(PredicateTerm::narrow(edge.key));
        continue;
      }
      if (header.edge_words == 3) edges_by_tail_[edge.tail].push_back(words_.size());
      words_.push_back(static_cast<std::uint32_t>(edge.key >> 32));
      words_.push_back(static_cast<std::uint32_t>(edge.key));
      if (header.edge_words == 3) words_.push_back(0);
    }
  }

  std::vector<std::uint32_t> finish() && {
    for (const auto& [tail, edges] : edges_by_tail_) {
      const std::size_t start = words_.size();
      for (const std::size_t edge : edges) {
        words_[edge + 2] = static_cast<std::uint32_t>(start - edge);
      }
      words_.push_back(static_cast<std::uint32_t>(tail.size()));
      words_.resize(words_.size() + ((tail.size() + 3) / 4));
      tail.copy(reinterpret_cast<char*>(&words_[start] + 1), tail.size());
    }
    return std::move(words_);
  }

 private:
  std::vector<std::uint32_t> words_;
  /// Multiplying a filter out repeats its strings, and each is stored once.
  std::map<std::string_view, std::vector<std::size_t>> edges_by_tail_;
};

}  // namespace

bool PredicateTerm::search_for(const PointView& value) const noexcept {
  std::size_t at_or_below = 0;
  for (std::size_t end = edge_count_; at_or_below < end;) {
    const std::size_t middle = (at_or_below + end) / 2;
    if (edge(middle) <= value) {
      at_or_below = middle + 1;
    } else {
      end = middle;
    }
  }
  return at_or_below % 2 == 1;
}

void Predicate::Deleter::operator()(const Predicate* predicate) const noexcept {
  ::operator delete(const_cast<Predicate*>(predicate));
}

Predicate::Owner Predicate::make(FilterId id, const ParsedFilter& filter,
                                 std::span<const AttributeNumber> numbers) {
  Encoder encoder;
  bool one_box = filter.clauses.size() == 1;
  for (const Clause& clause : filter.clauses) {
    for (const ParsedTerm& term : clause) {
      const bool ends_clause = &term == &clause.back();
      PredicateTerm::Header header{};
      header.attribute = numbers[term.attribute];
      header.compared_with = filter.compared_with[term.attribute];
      header.ends_clause = ends_clause ? 1 : 0;
      header.ends_predicate = ends_clause && &clause == &filter.clauses.back() ? 1 : 0;
      encoder.add_term(header, term.values.edges());
      one_box = one_box && term.values.range_count() == 1;
    }
  }
  const std::vector<std::uint32_t> words = std::move(encoder).finish();

  auto* const predicate = new (::operator new(sizeof(Predicate) + (4 * words.size()))) Predicate;
  predicate->id_ = id;
  predicate->words_ = words.size();
  predicate->always_true_ = words.empty() && !filter.clauses.empty() ? 1 : 0;
  predicate->one_box_ = one_box ? 1 : 0;
  std::ranges::uninitialized_copy(
      words, std::span(reinterpret_cast<std::uint32_t*>(predicate + 1), words.size()));
  return Owner(predicate);
}

}  // namespace latchbus::detail
