// Any number of filters, arranged so that an event quickly finds all and only those it satisfies.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include <latchbus/export.hpp>
#include <latchbus/filter.hpp>
#include <latchbus/schema.hpp>
#include <latchbus/types.hpp>

namespace latchbus {

namespace detail {
class IndexState;
}

/// How many different names the filters in one index may use at a time.
inline constexpr std::size_t kMaxIndexAttributes = 65535;

struct FilterIndexOptions {
  /// Whether the index reshapes itself as its filters and events change. For that it starts a
  /// thread, with signals blocked, when it first holds 128 filters. If not, call `rebuild`.
  bool adaptive = true;
};

struct FilterIndexStats {
  std::size_t filters = 0;
  std::size_t bytes = 0;       ///< Of memory, apart from a rebuild that is under way.
  std::size_t trees = 0;       ///< 0 while each filter is tested in turn.
  std::uint64_t rebuilds = 0;  ///< Those that have finished.
  bool rebuilding = false;     ///< Whether one is due or under way.
  std::string_view simd;       ///< "avx512", "avx2" or "portable". `$LATCHBUS_SIMD` caps it.
};

/// Any calls may run at once, from any threads, each thread with an `Event` of its own. Matches run
/// side by side and never wait for a rebuild; `add` and `remove` shut them out for microseconds. A
/// match sees every change that returned before it began.
///
/// A forked child may destroy its copy. It may also use it, unless another thread was in a call at
/// the fork. Once moved from, an index may only be assigned to.
class LATCHBUS_API FilterIndex {
 public:
  explicit FilterIndex(const FilterIndexOptions& options = {});
  FilterIndex(FilterIndex&&) noexcept;
  FilterIndex& operator=(FilterIndex&&) noexcept;
  ~FilterIndex();

  /// Ids rise from 0, by one until a filter is removed, and come round again only after 2^32.
  /// The index does not keep the filter's text. Throws `Errc::limit` past `kMaxIndexAttributes`.
  FilterId add(const Filter& filter);
  FilterId add(std::string_view text) { return add(Filter(text)); }

  /// False if no filter has that id.
  bool remove(FilterId id);

  /// The filters that `event` satisfies, each once, in no set order. The ids are kept in the event,
  /// until it is next matched. An event is quickest when it stays with one index.
  [[nodiscard]] std::span<const FilterId> match(Event& event) const;

  /// `Filter::check` for all the filters, at a cost that grows with their names alone. It passes
  /// over tests that cannot affect a result, as in "false and x > 1".
  void check(const Schema& schema) const;

  /// Reshapes the index now, on this thread, for its filters and the events that it has sampled.
  /// An index that has always been too small for trees stays as it is.
  void rebuild();

  [[nodiscard]] std::size_t size() const noexcept;
  [[nodiscard]] FilterIndexStats stats() const;

 private:
  std::unique_ptr<detail::IndexState> state_;
};

}  // namespace latchbus
