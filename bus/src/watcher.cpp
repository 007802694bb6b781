#include "watcher.hpp"

#include <algorithm>

#include "messages.hpp"
#include "stamps.hpp"
#include "topic_rules.hpp"
#include "value_builder.hpp"

namespace latchbus::detail {
namespace {

/// Differs from every fingerprint and stamp, so that the row is examined on the next look.
constexpr std::uint64_t kUnknown = ~std::uint64_t{0} - 1;
constexpr std::size_t kPrefetchDistance = 16;

/// How many rows may wait unsorted. They are each compared on every scan.
constexpr std::size_t unsorted_allowance(std::size_t keys) { return 16 + keys / 16; }

template <class T>
void reserve_roomily(std::vector<T>& items, std::size_t count) {
  if (items.capacity() < count) items.reserve(std::max(count, items.capacity() * 3 / 2));
}

}  // namespace

Watcher::Watcher(std::shared_ptr<Attachment> bus, const std::vector<std::string>& keys,
                 Compare compare)
    : bus_(std::move(bus)), compare_(compare), names_(keys), entries_(keys.size()) {
  births_seen_ = usable(bus_).header().birth_count.load();
  reserve();
  for (std::uint32_t position = 0; position < names_.size(); ++position) {
    validate_key(names_[position]);
    by_tag_.push_back({tag_of_name(names_[position]), position});
    entries_[position].key_id = bus_->store.index.find(names_[position], by_tag_.back().tag).id();
  }
  std::ranges::sort(by_tag_);
  sort_rows();
}

void Watcher::reserve() {
  const std::size_t keys = names_.size();
  const std::size_t rows = keys + unsorted_allowance(keys) + 1;
  const std::size_t pages = std::min<std::size_t>(keys, bus_->store.segment.chunk_limit()) + 1;
  reserve_roomily(by_tag_, keys);
  reserve_roomily(rows_, rows);
  reserve_roomily(seen_, rows);
  reserve_roomily(suspects_, rows);
  reserve_roomily(changed_, rows);
  reserve_roomily(runs_, keys);
  reserve_roomily(pages_, pages);
  reserve_roomily(groups_, pages);
}

const std::string& Watcher::name(std::size_t position) const {
  if (position >= names_.size() || names_[position].empty()) {
    fail(Errc::invalid_argument, "the watch set has no key at position ", position);
  }
  return names_[position];
}

std::optional<Value> Watcher::get(std::size_t position) const {
  const std::string& wanted = name(position);
  Key key = Key::from_id(bus_->store.segment, entries_[position].key_id);
  return read_last(usable(bus_), wanted, key);
}

std::uint64_t Watcher::reported(std::size_t position) const {
  static_cast<void>(name(position));
  return entries_[position].reported;
}

std::size_t Watcher::add(std::string_view key) {
  usable(bus_);
  validate_key(key);
  if (vacancies_.empty()) {
    names_.emplace_back();
    entries_.emplace_back();
    vacancies_.push_back(static_cast<std::uint32_t>(names_.size() - 1));
    reserve();
  }
  const std::uint32_t position = vacancies_.back();
  names_[position] = key;
  vacancies_.pop_back();
  const Tagged tagged{tag_of_name(key), position};
  by_tag_.insert(std::ranges::lower_bound(by_tag_, tagged), tagged);
  look_up(position);
  return position;
}

void Watcher::remove(std::size_t position) {
  const Tagged tagged{tag_of_name(name(position)), static_cast<std::uint32_t>(position)};
  vacancies_.push_back(tagged.position);
  by_tag_.erase(std::ranges::lower_bound(by_tag_, tagged));
  names_[position].clear();
  entries_[position] = {};  // Its row stays until the next sort, and is then ignored.
}

void Watcher::look_up(std::uint32_t position) {
  const Key key = bus_->store.index.find(names_[position]);
  if (!key || key.id() == entries_[position].key_id) return;
  entries_[position].key_id = key.id();
  // One row past the allowance asks for a sort, which makes every row anew.
  if (rows_.size() - sorted_rows_ > unsorted_allowance(names_.size())) return;
  rows_.push_back({key.number(), position});
  seen_.push_back(kUnknown);
}

void Watcher::follow_births() {
  const Header& header = bus_->header();
  const std::uint64_t first = births_seen_;
  const std::uint64_t end = header.birth_count.load();
  const auto overtaken = [&] { return header.birth_count.load() - first >= kBirthsKept; };
  for (std::uint64_t birth = first; birth < end && !overtaken(); ++birth) {
    const NameTag tag = header.births[birth % kBirthsKept].load();
    for (const Tagged& each : std::ranges::equal_range(by_tag_, tag, {}, &Tagged::tag)) {
      look_up(each.position);
    }
  }
  if (overtaken()) {
    for (const Tagged& each : by_tag_) {
      const Key key = Key::from_id(bus_->store.segment, entries_[each.position].key_id);
      if (!key || !key.exists()) look_up(each.position);
    }
  }
  births_seen_ = end;
}

void Watcher::sort_rows() {
  rows_.clear();
  for (std::uint32_t position = 0; position < entries_.size(); ++position) {
    const std::uint64_t id = entries_[position].key_id;
    if (id != 0) rows_.push_back({static_cast<KeyNumber>(id), position});
  }
  std::ranges::sort(rows_, {}, &Row::number);
  sorted_rows_ = rows_.size();
  seen_.assign(rows_.size(), kUnknown);
  epoch_ = 0;

  runs_.clear();
  pages_.clear();
  groups_.clear();
  const auto end_of = [](const auto& items) { return static_cast<std::uint32_t>(items.size()); };
  for (std::uint32_t row = 0; row < rows_.size(); ++row) {
    const KeyNumber number = rows_[row].number;
    const std::uint32_t chunk = chunk_of(number);
    if (row != 0 && number == rows_[row - 1].number + 1) {
      ++runs_.back().length;
      continue;
    }
    if (groups_.empty() || groups_.back().chunk / kChunksPerGroup != chunk / kChunksPerGroup) {
      groups_.push_back({chunk, end_of(pages_)});
    }
    if (pages_.empty() || pages_.back().chunk != chunk) pages_.push_back({chunk, end_of(runs_)});
    runs_.push_back({row, static_cast<std::uint16_t>(place_of(number)), 1});
  }
  groups_.push_back({0, end_of(pages_)});
  pages_.push_back({0, end_of(runs_)});
}

const std::uint64_t* Watcher::dense_words(std::uint32_t chunk) const noexcept {
  const KeyPage& page = Key::page_in(bus_->store.segment, chunk);
  return reinterpret_cast<const std::uint64_t*>(
      (compare_ == Compare::hashes ? page.fingerprints : page.stamps).data());
}

void Watcher::find_suspects_in(std::size_t page) {
  const std::size_t earlier = suspects_.size();
  const std::uint64_t* const words = dense_words(pages_[page].chunk);
  for (std::uint32_t index = pages_[page].first; index < pages_[page + 1].first; ++index) {
    const Run& run = runs_[index];
    for (std::size_t done = 0;; ++done) {
      done += find_difference_(words + run.place + done, seen_.data() + run.first_row + done,
                               run.length - done);
      if (done == run.length) break;
      suspects_.push_back(run.first_row + static_cast<std::uint32_t>(done));
      __builtin_prefetch(&rows_[suspects_.back()]);
    }
  }
  if (Key::is_page(bus_->store.segment, pages_[page].chunk)) return;
  // The page has been freed, and what it holds now may equal anything.
  suspects_.resize(earlier);
  const Run& last = runs_[pages_[page + 1].first - 1];
  for (std::uint32_t row = runs_[pages_[page].first].first_row; row < last.first_row + last.length;
       ++row) {
    suspects_.push_back(row);
  }
}

void Watcher::examine(std::uint32_t row, std::uint64_t epoch) {
  const auto [number, position] = rows_[row];
  Entry& entry = entries_[position];
  std::uint64_t word = 0;
  load_words(&word, dense_words(chunk_of(number)) + place_of(number), sizeof word);
  if (static_cast<KeyNumber>(entry.key_id) != number) {
    seen_[row] = word;  // The key was removed, or has another row now.
    return;
  }
  // [stamped] Pairs with the writer's fence, which is between its commit and this word's stamp.
  std::atomic_thread_fence(kAcquire);
  const Key key = Key::from_id(bus_->store.segment, entry.key_id);
  Snapshot last;
  std::uint64_t found = 0;
  if (compare_ == Compare::sequences) {
    if (key.read(last) && last.version.present()) found = last.seq;
    seen_[row] = word < epoch ? word : kUnknown;  // A stamp of this epoch may hide a later change.
  } else if (read_hash(*bus_, key, last, found)) {
    // Not `word`, which may be of an older version that the key will yet return to.
    seen_[row] = key.fingerprint_for(last.seq, last.version.form, found);
  } else {
    seen_[row] = word;
  }
  if (found == entry.reported) return;
  entry.reported = found;
  changed_.push_back(position);
}

std::span<const std::size_t> Watcher::scan() {
  const Segment& segment = usable(bus_).store.segment;
  const std::uint64_t epoch = begin_scan(segment.header());
  follow_births();
  if (rows_.size() - sorted_rows_ > unsorted_allowance(names_.size())) sort_rows();

  suspects_.clear();
  for (std::size_t group = 0; group + 1 < groups_.size(); ++group) {
    if (!group_changed_since(segment.header(), groups_[group].chunk, epoch_)) continue;
    for (std::size_t page = groups_[group].first; page < groups_[group + 1].first; ++page) {
      if (page_changed_since(segment, pages_[page].chunk, epoch_)) find_suspects_in(page);
    }
  }
  for (std::size_t row = sorted_rows_; row < rows_.size(); ++row) {
    const KeyNumber number = rows_[row].number;
    if (find_difference_(dense_words(chunk_of(number)) + place_of(number), &seen_[row], 1) == 0 ||
        !Key::is_page(segment, chunk_of(number))) {
      suspects_.push_back(static_cast<std::uint32_t>(row));
    }
  }

  changed_.clear();
  for (std::size_t index = 0; index < suspects_.size() + kPrefetchDistance; ++index) {
    if (index < suspects_.size()) {
      Key::prefetch(segment, rows_[suspects_[index]].number);
      __builtin_prefetch(&entries_[rows_[suspects_[index]].position]);
    }
    if (index >= kPrefetchDistance) examine(suspects_[index - kPrefetchDistance], epoch);
  }
  epoch_ = epoch;
  std::ranges::sort(changed_);
  changed_.erase(std::ranges::unique(changed_).begin(), changed_.end());
  return changed_;
}

}  // namespace latchbus::detail
