#include "channel/progress.hpp"

namespace latchbus::detail {
namespace {

constexpr std::size_t kSmallestLevel = 3;
/// How many lines ahead a walk fetches keys.
constexpr std::size_t kLinesAhead = 4;
/// A cursor has this many places for each line.
constexpr std::uint32_t kPlacesPerLine = 8;

/// The line that has the number, or else the free one at which a search for it ends.
KeyLine& probe(std::span<KeyLine> lines, std::uint32_t number) {
  std::size_t index = std::uint64_t{number * 0x9E3779B1U} * lines.size() >> 32;
  for (std::size_t tried = 1; tried < lines.size(); ++tried) {
    const std::uint32_t found = lines[index].number.load(kRelaxed);
    if (found == number || found == 0) break;
    if (++index == lines.size()) index = 0;
  }
  return lines[index];
}

void prefetch_keys(const Segment& segment, const KeyLine& line) {
  const KeyNumber first = KeyLine::first_key_of(line.number.load(kRelaxed));
  for_each_bit(line.members.load(kRelaxed), first,
               [&](KeyNumber number) { Key::prefetch_number(segment, number); });
}

}  // namespace

std::uint32_t ProgressTable::level_count() const noexcept {
  std::uint32_t count = 0;
  while (count < kProgressLevels && body_.levels[count].load() != 0) ++count;
  return count;
}

Progress ProgressTable::place_in(ProgressLevel& within, KeyLine& line,
                                 KeyNumber number) const noexcept {
  const Ref details = within.details.load();
  const auto first = static_cast<std::size_t>(&line - within.lines().data()) * KeyLine::kKeys;
  return {line, number, details != 0 ? segment().at<ProgressDetail>(details) + first : nullptr};
}

Progress ProgressTable::place_for(KeyNumber number) const noexcept {
  const std::uint32_t wanted = KeyLine::number_for(number);
  // The last level has at least half of the room.
  for (std::uint32_t index = level_count(); index-- > 0;) {
    ProgressLevel& each = *level(index);
    KeyLine& line = probe(each.lines(), wanted);
    if (line.number.load(kAcquire) == wanted) return place_in(each, line, number);  // [entry]
  }
  return {};
}

Progress ProgressTable::find(KeyNumber number) const noexcept {
  const Progress progress = place_for(number);
  return progress && progress.is_followed() ? progress : Progress();
}

Progress ProgressTable::seek(ProgressCursor& cursor) const noexcept {
  for (ProgressLevel* within = nullptr; (within = level(cursor.level)) != nullptr;
       cursor = {cursor.level + 1, 0}) {
    const std::span<KeyLine> lines = within->lines();
    for (std::uint32_t index = cursor.place / kPlacesPerLine; index < lines.size();
         cursor.place = ++index * kPlacesPerLine) {
      const std::uint32_t from = cursor.place % kPlacesPerLine;
      if (from == 0 && index + kLinesAhead < lines.size()) {
        prefetch_keys(segment(), lines[index + kLinesAhead]);
      }
      KeyLine& line = lines[index];
      const std::uint32_t left =
          line.members.load(kAcquire) % (1U << KeyLine::kKeys) >> from;  // [entry]
      if (left == 0) continue;
      cursor.place += static_cast<std::uint32_t>(std::countr_zero(left));
      const KeyNumber first = KeyLine::first_key_of(line.number.load(kRelaxed));
      return place_in(*within, line, first + cursor.place % kPlacesPerLine);
    }
  }
  return {};
}

bool ProgressTable::add_details_to(ProgressLevel& to, Slice& slice) const noexcept {
  if (to.details.load() != 0) return true;
  const Block block = slice.take_zeroed(ProgressLevel::detail_bytes_for(to.size));
  if (block) cache_.setup.replace(to.details, block);
  return static_cast<bool>(block);
}

bool ProgressTable::add_details(Slice& slice) const noexcept {
  for (std::uint32_t index = 0; level(index) != nullptr; ++index) {
    if (!add_details_to(*level(index), slice)) return false;
  }
  body_.has_details.store(1);
  return true;
}

bool ProgressTable::reserve(std::size_t more, Slice& slice) const noexcept {
  if (more == 0) return true;
  const std::uint32_t count = level_count();
  ProgressLevel* last = level(count - 1);
  if (last == nullptr || (last->used + more) * 4 > std::size_t{last->size} * 3) {
    const std::size_t doubled = last != nullptr ? std::size_t{last->size} * 2 : kSmallestLevel;
    const std::size_t bytes = ProgressLevel::bytes_for(std::max(doubled, more * 7 / 5 + 1));
    const Block block = count != kProgressLevels ? slice.take_zeroed(bytes) : Block();
    if (!block) return false;
    last = segment().at<ProgressLevel>(block.ref());
    last->size = static_cast<std::uint32_t>(block.capacity() / sizeof(KeyLine) - 1);
    cache_.setup.replace(body_.levels[count], block);
  }
  return body_.has_details.load() == 0 || add_details_to(*last, slice);
}

Progress ProgressTable::add(const Key& key, Slice& slice) const noexcept {
  Progress progress = place_for(key.number());
  if (!progress) {
    if (!reserve(1, slice)) return {};
    const std::uint32_t number = KeyLine::number_for(key.number());
    ProgressLevel& last = *level(level_count() - 1);
    KeyLine& line = probe(last.lines(), number);
    ++last.used;
    line.number.store(number, kRelease);  // [entry]
    progress = place_in(last, line, key.number());
  }
  if (progress.detail_ != nullptr) progress.detail_->verdicts.store({}, kRelaxed);
  // A key counts on from above every dropped one, so the last key's stale frames stay stale.
  progress.set(key.base_seq(), Progress::kUnknown, 0);
  HalfWord& members = progress.line_->members;
  // [entry] Whoever finds the key finds all the rest.
  members.store(members.load(kRelaxed) | 1U << progress.place_, kRelease);
  return progress;
}

void ProgressTable::remove(const Progress& progress) noexcept {
  progress.line_->members.fetch_and(~(1U << progress.place_));
}

void ProgressTable::free_levels() const noexcept {
  for (std::uint32_t index = level_count(); index-- > 0;) {
    if (level(index)->details.load() != 0) cache_.setup.replace(level(index)->details, {});
    cache_.setup.replace(body_.levels[index], {});
  }
}

}  // namespace latchbus::detail
