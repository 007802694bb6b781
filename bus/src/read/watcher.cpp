#include "read/watcher.hpp"

#include <sys/mman.h>

#include <algorithm>

#include "base/messages.hpp"
#include "base/pages.hpp"
#include "data/topic_rules.hpp"
#include "keys/stamps.hpp"
#include "read/value_builder.hpp"
#include "segment/residency.hpp"

namespace latchbus::detail {
namespace {

/// Differs from every stamp, so that the row is examined on the next look.
constexpr std::uint64_t kUnknown = ~std::uint64_t{0} - 1;
template <class T>
void fetch(const T* first, std::size_t count) {
  const auto* const bytes = reinterpret_cast<const std::byte*>(first);
  const std::size_t size = count * sizeof(T);
  for (std::size_t offset = 0; offset < size; offset += 64) prefetch_for_reading(bytes + offset);
  prefetch_for_reading(bytes + size - 1);
}

/// Calls `use` on each item, a while after `start_fetching`, so that many cache misses overlap.
template <class T>
void for_each_fetched(const std::vector<T>& items, const auto& start_fetching, const auto& use) {
  constexpr std::size_t kLead = 16;
  for (std::size_t index = 0; index < items.size() + kLead; ++index) {
    if (index < items.size()) start_fetching(items[index]);
    if (index >= kLead) use(items[index - kLead]);
  }
}

/// How many rows may wait unsorted. They are each compared on every scan.
constexpr std::size_t unsorted_allowance(std::size_t keys) { return 16 + keys / 16; }

template <class T>
void reserve_roomily(std::vector<T>& items, std::size_t count) {
  if (items.capacity() >= count) return;
  items.reserve(std::max(count, items.capacity() * 3 / 2));
  // A scan touches these arrays at random, so a large one would spend its time in page walks.
  const auto start = reinterpret_cast<std::uintptr_t>(items.data());
  const PageRange pages =
      whole_pages({start, start + items.capacity() * sizeof(T)}, huge_page_bytes());
  if (pages.size() != 0) madvise(reinterpret_cast<void*>(pages.from), pages.size(), MADV_HUGEPAGE);
  touch_spare_room(items);
}

}  // namespace

Watcher::Watcher(std::shared_ptr<Context> bus, const std::vector<std::string>& keys,
                 Compare compare)
    : bus_(std::move(bus)), compare_(compare), names_(keys) {
  births_seen_ = usable(bus_).header().birth_count.load();
  reserve();
  entries_.resize(names_.size());
  for (std::uint32_t position = 0; position < names_.size(); ++position) {
    validate_key(names_[position]);
    by_tag_.push_back({tag_of_name(names_[position]), position});
    entries_[position].key_id = bus_->cache.index.find(names_[position], by_tag_.back().tag).id();
  }
  std::ranges::sort(by_tag_);
  sort_rows();
}

void Watcher::reserve() {
  const std::size_t keys = names_.size();
  const std::size_t rows = keys + unsorted_allowance(keys) + 1;
  const std::size_t pages = std::min<std::size_t>(keys, bus_->cache.segment.chunk_limit()) + 1;
  reserve_roomily(entries_, keys);
  reserve_roomily(by_tag_, keys);
  reserve_roomily(rows_, rows);
  reserve_roomily(seen_, rows);
  reserve_roomily(suspects_, rows);
  reserve_roomily(changed_, keys);
  unreported_.resize(keys);
  reserve_roomily(runs_, keys);
  reserve_roomily(changed_runs_, keys);
  reserve_roomily(changed_pages_, pages);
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
  Key key = Key::from_id(bus_->cache.segment, entries_[position].key_id);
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
  const Key key = bus_->cache.index.find(names_[position]);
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
      const Key key = Key::from_id(bus_->cache.segment, entries_[each.position].key_id);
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
    if (row != 0 && number == rows_[row - 1].number + 1 && place_of(number) % kKeysPerPart != 0) {
      ++runs_.back().length;
      continue;
    }
    if (groups_.empty() || groups_.back().chunk / kChunksPerGroup != chunk / kChunksPerGroup) {
      groups_.push_back({chunk, end_of(pages_)});
    }
    if (pages_.empty() || pages_.back().chunk != chunk) pages_.push_back({chunk, end_of(runs_)});
    runs_.push_back({row, number, 1});
  }
  groups_.push_back({0, end_of(pages_)});
  pages_.push_back({0, end_of(runs_)});
}

const std::uint64_t* Watcher::stamp_of(KeyNumber number) const noexcept {
  const KeyPage& page = Key::page_in(bus_->cache.segment, chunk_of(number));
  return reinterpret_cast<const std::uint64_t*>(&page.stamps[place_of(number)]);
}

void Watcher::find_changed_pages() {
  const Segment& segment = bus_->cache.segment;
  changed_pages_.clear();
  for (std::size_t group = 0; group + 1 < groups_.size(); ++group) {
    if (!group_changed_since(segment.header(), groups_[group].chunk, epoch_)) continue;
    for (std::uint32_t page = groups_[group].first; page < groups_[group + 1].first; ++page) {
      if (page_changed_since(segment, pages_[page].chunk, epoch_)) changed_pages_.push_back(page);
    }
  }
}

void Watcher::find_changed_runs() {
  const Segment& segment = bus_->cache.segment;
  const auto part_stamps = [&](std::uint32_t page) {
    return Key::page_in(segment, pages_[page].chunk).part_stamps.data();
  };
  changed_runs_.clear();
  for_each_fetched(
      changed_pages_,
      [&](std::uint32_t page) {
        fetch(part_stamps(page), 1);
        fetch(&runs_[pages_[page].first], 8);
      },
      [&](std::uint32_t page) {
        decltype(KeyPage::part_stamps) stamps;
        load_words(stamps.data(), part_stamps(page), sizeof stamps);
        const bool freed = !is_still_page(pages_[page].chunk);
        for (std::uint32_t run = pages_[page].first; run < pages_[page + 1].first; ++run) {
          const std::uint32_t part = place_of(runs_[run].first_key) / kKeysPerPart;
          if (freed || stamps[part].load(kRelaxed) >= epoch_) changed_runs_.push_back(runs_[run]);
        }
      });
}

// Once a page has been freed, what it holds may equal anything.
bool Watcher::is_still_page(std::uint32_t chunk) const noexcept {
  // [overwrite] Pairs with the release that frees the page.
  std::atomic_thread_fence(kAcquire);
  return Key::is_page(bus_->cache.segment, chunk);
}

void Watcher::find_suspects_in(const Run& run) {
  const std::size_t earlier = suspects_.size();
  const std::uint64_t* const words = stamp_of(run.first_key);
  for (std::size_t done = 0;; ++done) {
    done += find_difference_(words + done, seen_.data() + run.first_row + done, run.length - done);
    if (done == run.length) break;
    suspects_.push_back(run.first_row + static_cast<std::uint32_t>(done));
    fetch(&rows_[suspects_.back()], 1);
  }
  if (is_still_page(chunk_of(run.first_key))) return;
  suspects_.resize(earlier);
  for (std::uint32_t done = 0; done < run.length; ++done) suspects_.push_back(run.first_row + done);
}

void Watcher::examine(std::uint32_t row, std::uint64_t epoch) {
  const auto [number, position] = rows_[row];
  Entry& entry = entries_[position];
  std::uint64_t word = 0;
  load_words(&word, stamp_of(number), sizeof word);
  if (static_cast<KeyNumber>(entry.key_id) != number) {
    seen_[row] = word;  // The key was removed, or has another row now.
    return;
  }
  // [stamped] Pairs with the writer's fence, which is between its commit and this word's stamp.
  std::atomic_thread_fence(kAcquire);
  Snapshot last;
  std::uint64_t found = 0;
  const auto read = [&](const Key& key) {
    if (compare_ == Compare::hashes) return read_hash(*bus_, key, last, found);
    const bool exists = key.read(last);
    if (exists && last.version.present()) found = last.seq;
    return exists;
  };
  // A key that is gone may only have moved. The next scan gives it its new row.
  for (Key key = Key::from_id(bus_->cache.segment, entry.key_id); key && !read(key);) {
    found = 0;
    key = bus_->cache.index.find(names_[position]);
  }
  seen_[row] = word < epoch ? word : kUnknown;  // A stamp of this epoch may hide a later change.
  if (found == entry.reported) return;
  entry.reported = found;
  unreported_.insert(position);
}

// Before the stamps are read, since a bias that ends is stamped before it goes.
void Watcher::examine_biased_keys() {
  bus_->channels.biases.for_each([this](const Bias& /*bias*/, const Key& key) {
    const std::span<const Row> sorted = std::span(rows_).first(sorted_rows_);
    const auto found = std::ranges::equal_range(sorted, key.number(), {}, &Row::number);
    for (const Row& row : found) examine(static_cast<std::uint32_t>(&row - rows_.data()), 0);
    for (auto row = static_cast<std::uint32_t>(sorted_rows_); row < rows_.size(); ++row) {
      if (rows_[row].number == key.number()) examine(row, 0);
    }
  });
}

std::span<const std::size_t> Watcher::scan() {
  const Segment& segment = usable(bus_).cache.segment;
  const std::uint64_t epoch = begin_scan(segment.header());
  follow_births();
  if (rows_.size() - sorted_rows_ > unsorted_allowance(names_.size())) sort_rows();

  examine_biased_keys();
  find_changed_pages();
  find_changed_runs();
  suspects_.clear();
  for_each_fetched(
      changed_runs_,
      [this](const Run& run) {
        fetch(stamp_of(run.first_key), run.length);
        fetch(&seen_[run.first_row], run.length);
      },
      [this](const Run& run) { find_suspects_in(run); });
  for (auto row = static_cast<std::uint32_t>(sorted_rows_); row < rows_.size(); ++row) {
    find_suspects_in({row, rows_[row].number, 1});
  }

  for_each_fetched(
      suspects_,
      [&](std::uint32_t row) {
        Key::prefetch_value(segment, rows_[row].number);
        fetch(&entries_[rows_[row].position], 1);
      },
      [&](std::uint32_t row) { examine(row, epoch); });
  epoch_ = epoch;
  changed_.clear();
  unreported_.move_into(changed_);
  return changed_;
}

}  // namespace latchbus::detail
