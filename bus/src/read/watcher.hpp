// What is behind a `WatchSet`.
//
// Each watched key has a row: its number, and the stamp last seen for it.
// Rows are sorted by number, so that neighbouring keys form runs that are compared as vectors,
// and only where a stamp has moved. A row that differs is only a suspect; its key is then
// read properly. Keys that appear later are found through the bus's list of recent births, and wait
// in unsorted rows until there are enough to be worth a sort.
//
// Every array has room for every key, so that a scan allocates nothing.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <latchbus/value.hpp>

#include "context/context.hpp"
#include "read/compare.hpp"
#include "read/position_set.hpp"

namespace latchbus::detail {

class Watcher {
 public:
  Watcher(std::shared_ptr<Context> bus, const std::vector<std::string>& keys, Compare compare);

  std::span<const std::size_t> scan();
  std::size_t add(std::string_view key);
  void remove(std::size_t position);

  [[nodiscard]] std::size_t size() const noexcept { return names_.size() - vacancies_.size(); }
  [[nodiscard]] const std::string& name(std::size_t position) const;
  [[nodiscard]] std::optional<Value> get(std::size_t position) const;
  [[nodiscard]] std::uint64_t reported(std::size_t position) const;

 private:
  struct Entry {
    std::uint64_t key_id = 0;    // 0 while the bus has no such key.
    std::uint64_t reported = 0;  // The hash or number that the client was last given.
  };
  struct Row {
    KeyNumber number;
    std::uint32_t position;
  };
  /// Rows for neighbouring keys in one part of a page.
  struct Run {
    std::uint32_t first_row;
    KeyNumber first_key;
    std::uint32_t length;
  };
  /// The runs of one page, or the pages of one group. The next span says where it ends.
  struct Span {
    std::uint32_t chunk;
    std::uint32_t first;
  };
  struct Tagged {
    NameTag tag;
    std::uint32_t position;
    auto operator<=>(const Tagged&) const = default;
  };

  void reserve();
  void look_up(std::uint32_t position);
  void follow_births();
  void sort_rows();
  void examine_biased_keys();
  void find_changed_pages();
  void find_changed_runs();
  void find_suspects_in(const Run& run);
  [[nodiscard]] bool is_still_page(std::uint32_t chunk) const noexcept;
  [[nodiscard]] const std::uint64_t* stamp_of(KeyNumber number) const noexcept;
  void examine(std::uint32_t row, std::uint64_t epoch);

  std::shared_ptr<Context> bus_;
  Compare compare_;
  FindDifference find_difference_ = choose_comparer().find_difference;

  // By position. A removed key's name is empty.
  std::vector<std::string> names_;
  std::vector<Entry> entries_;
  std::vector<std::uint32_t> vacancies_;
  std::vector<Tagged> by_tag_;

  // By row. The first `sorted_rows_` are in runs.
  std::vector<Row> rows_;
  std::vector<std::uint64_t> seen_;
  std::size_t sorted_rows_ = 0;
  std::vector<Run> runs_;
  std::vector<Span> pages_;
  std::vector<Span> groups_;

  // What each stage of a scan hands to the next.
  std::vector<std::uint32_t> changed_pages_;
  std::vector<Run> changed_runs_;
  std::vector<std::uint32_t> suspects_;
  PositionSet unreported_;
  std::vector<std::size_t> changed_;
  std::uint64_t epoch_ = 0;  // Pages with an earlier stamp hold no news.
  std::uint64_t births_seen_ = 0;
};

}  // namespace latchbus::detail
