#include "filter/row_group.hpp"

#include <cstring>

namespace latchbus::detail {
namespace {

/// Which of a group's `heights` a strip has.
constexpr std::size_t level_of(std::size_t strip) {
  return strip < kAxisStrips ? 0 : 1 + ((strip - kAxisStrips) / kColumnStrips);
}

/// Copies a body, with a few bytes put in or left out here and there.
class Splicer {
 public:
  Splicer(const RowGroup& from, RowGroupDraft& to)
      : from_(from.strips()), size_(from.size() - sizeof(RowGroup)), to_(to.body.data()) {}

  void copy_up_to(std::size_t offset) {
    std::memcpy(to_, from_ + done_, offset - done_);
    to_ += offset - done_;
    done_ = offset;
  }
  void copy_the_rest() { copy_up_to(size_); }
  void skip(std::size_t bytes) { done_ += bytes; }
  void put(const auto& value) {
    std::memcpy(to_, &value, sizeof value);
    to_ += sizeof value;
  }

 private:
  const std::uint8_t* from_;
  std::size_t size_;
  std::size_t done_ = 0;
  std::uint8_t* to_;
};

std::uint64_t bits_below(std::size_t position) { return (std::uint64_t{1} << position) - 1; }

}  // namespace

RowGroupDraft RowGroupDraft::of(const RowGroup& empty, std::span<const Row> rows) noexcept {
  RowGroupDraft draft;
  draft.header = empty;
  for (std::size_t position = 0; position < rows.size(); ++position) {
    if (rows[position].is_whole) draft.header.whole_rows |= std::uint64_t{1} << position;
    for (std::size_t level = 0; level <= rows[position].columns; ++level) {
      ++draft.header.heights[level];
    }
  }
  std::uint8_t* out = draft.body.data();
  for (std::size_t strip = 0; strip < kMaxStrips; ++strip) {
    for (const Row& row : rows.first(draft.header.heights[level_of(strip)])) {
      *out++ = row.bytes[strip];
    }
  }
  for (const Row& row : rows) {
    std::memcpy(out, &row.id, sizeof row.id);
    out += sizeof row.id;
  }
  return draft;
}

RowGroupDraft RowGroupDraft::with(const RowGroup& group, const Row& row) noexcept {
  // It goes just after the rows that have more columns.
  const std::size_t position = row.columns < kMaxColumns ? group.heights[row.columns + 1] : 0;
  RowGroupDraft draft;
  draft.header = group;
  const std::uint64_t before = bits_below(position);
  draft.header.whole_rows = (group.whole_rows & before) | (group.whole_rows & ~before) << 1 |
                            std::uint64_t{row.is_whole ? 1U : 0U} << position;
  for (std::size_t level = 0; level <= row.columns; ++level) ++draft.header.heights[level];

  Splicer splicer(group, draft);
  for (std::size_t strip = 0, start = 0; level_of(strip) <= row.columns; ++strip) {
    splicer.copy_up_to(start + position);
    splicer.put(row.bytes[strip]);
    start += group.heights[level_of(strip)];
  }
  splicer.copy_up_to(group.strips_size() + (position * sizeof row.id));
  splicer.put(row.id);
  splicer.copy_the_rest();
  return draft;
}

RowGroupDraft RowGroupDraft::without(const RowGroup& group, std::size_t position) noexcept {
  RowGroupDraft draft;
  draft.header = group;
  const std::uint64_t before = bits_below(position);
  draft.header.whole_rows = (group.whole_rows & before) | (group.whole_rows >> 1 & ~before);
  for (std::uint8_t& height : draft.header.heights) {
    if (position < height) --height;
  }

  Splicer splicer(group, draft);
  for (std::size_t strip = 0, start = 0;
       strip < kMaxStrips && position < group.heights[level_of(strip)]; ++strip) {
    splicer.copy_up_to(start + position);
    splicer.skip(1);
    start += group.heights[level_of(strip)];
  }
  splicer.copy_up_to(group.strips_size() + (position * sizeof(FilterId)));
  splicer.skip(sizeof(FilterId));
  splicer.copy_the_rest();
  return draft;
}

std::size_t find_row(const RowGroup& group, FilterId id) noexcept {
  const std::uint8_t* const ids = group.ids();
  std::size_t position = 0;
  while (position < group.rows() &&
         std::memcmp(ids + (position * sizeof id), &id, sizeof id) != 0) {
    ++position;
  }
  return position;
}

}  // namespace latchbus::detail
