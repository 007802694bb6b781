// Rebuilding an index's forest aside, while it goes on matching and changing.
#include <algorithm>
#include <chrono>
#include <exception>
#include <limits>
#include <new>
#include <utility>

#include "filter/index_state.hpp"

namespace latchbus::detail {
namespace {

[[maybe_unused]] const auto& early_indexes = ProcessList<IndexState>::instance();

constexpr Duration kLeastRest = std::chrono::milliseconds(20);
constexpr Duration kRestAfterFailure = std::chrono::seconds(2);

/// A forest is replaced once the changes to it come to a quarter of its filters.
constexpr std::size_t kFiltersForEachChange = 4;
constexpr std::size_t kFewestChangesToRebuild = 64;
/// So many changes may be applied to a new forest while further ones wait.
constexpr std::size_t kChangesToFinishWith = 32;

void apply(std::span<const Journal::Change> changes, Forest& forest,
           const std::atomic<bool>& abandon) {
  std::vector<Box> boxes;
  for (const Journal::Change& change : changes) {
    if (abandon) return;
    forest.plan(*change.predicate, boxes);
    for (const Box& box : boxes) change.removed ? forest.erase(box) : forest.insert(box);
  }
}

}  // namespace

/// Keeps out changes, and forks as well, so that a child inherits no lock from the worker but
/// `rebuilding_`.
class IndexState::UpkeepLock {
 public:
  explicit UpkeepLock(IndexState& index)
      : forks_(index.indexes_.lock()), changes_(index.changing_) {}

 private:
  std::unique_lock<std::mutex> forks_;
  std::lock_guard<std::mutex> changes_;
};

void IndexState::wake_worker() noexcept {
  if (!adaptive_) return;
  if (!worker_.is_started()) {
    try {
      const auto lock = indexes_.lock();
      indexes_.members().reserve(indexes_.members().size() + 1);
      // If the system has no thread to spare, a later call tries again.
      if (!worker_.is_started() && worker_.start() == 0) indexes_.members().push_back(this);
    } catch (const std::bad_alloc&) {
      return;
    }
  }
  worker_.wake();
}

bool IndexState::shut_down() noexcept {
  if (worker_.is_started()) {
    worker_.stop();
    const auto lock = indexes_.lock();
    std::erase(indexes_.members(), this);
  }
  const std::unique_lock unchanging(changing_, std::try_to_lock);
  return unchanging.owns_lock();
}

// The worker's half-built forest is lost with its stack. The next change or sample starts another.
void IndexState::disarm_after_fork() noexcept {
  worker_.forget_after_fork();
  new (&rebuilding_) std::mutex;
  if (const std::unique_lock lock(changing_, std::try_to_lock); lock) journal_.close();
  if (is_rebuilding_.exchange(false)) changes_to_rebuild_ = 0;
}

Duration IndexState::do_upkeep() noexcept {
  const Clock::time_point start = Clock::now();
  try {
    const std::lock_guard lock(rebuilding_);
    if (has_changed_much() || has_drifted()) build_and_replace();
  } catch (const std::exception&) {
    // Memory ran out. The old forest is still right.
    return kRestAfterFailure;
  }
  return std::max(Clock::now() - start, kLeastRest);
}

bool IndexState::has_drifted() {
  return sampler_.completed() != samples_reviewed_ &&
         drift_.review(forest()->model(), latest_sample());
}

EventSample IndexState::latest_sample() {
  const UpkeepLock lock(*this);
  samples_reviewed_ = sampler_.completed();
  return sampler_.latest();
}

void IndexState::rebuild() {
  const std::lock_guard lock(rebuilding_);
  if (rebuilds_ != 0 || has_changed_much()) build_and_replace();
}

void IndexState::build_and_replace() {
  const Clock::time_point start = Clock::now();
  is_rebuilding_ = true;
  try {
    const EventSample sample = latest_sample();
    if (std::unique_ptr<Forest> built = build(sample)) catch_up_and_replace(std::move(built));
    drift_.note_rebuild(sample, Clock::now() - start);
  } catch (...) {
    const UpkeepLock lock(*this);
    journal_.close();
    changes_to_rebuild_ = 0;
    is_rebuilding_ = false;
    throw;
  }
  is_rebuilding_ = false;
}

std::unique_ptr<Forest> IndexState::build(const EventSample& sample) {
  std::vector<const Predicate*> predicates;
  predicates.reserve(size_);
  std::size_t attribute_count = 0;
  for (;;) {
    const UpkeepLock lock(*this);
    if (!journal_.copy_slice(predicates_, predicates)) continue;
    attribute_count = names_.size();
    changes_ = 0;
    changes_to_rebuild_ =
        std::max(predicates.size() / kFiltersForEachChange, kFewestChangesToRebuild);
    break;
  }
  return Forest::build(Model(predicates, attribute_count, sample), predicates, scanner_,
                       worker_.stopping());
}

void IndexState::catch_up_and_replace(std::unique_ptr<Forest> built) {
  for (std::size_t backlog = std::numeric_limits<std::size_t>::max();;) {
    std::vector<Journal::Change> changes;
    {
      const UpkeepLock lock(*this);
      changes = journal_.take_changes();
      // If changes come about as fast as they can be applied, only holding them up ends this.
      if (changes.size() <= kChangesToFinishWith || changes.size() > backlog / 4 * 3) {
        apply(changes, *built, worker_.stopping());
        if (worker_.stopping()) return;
        sampler_.restart_for(predicates_.size());
        journal_.close();
        forests_[1 - lock_.side()] = std::move(built);
        lock_.change_sides();
        ++rebuilds_;
        break;
      }
    }
    apply(changes, *built, worker_.stopping());
    backlog = changes.size();
  }
  lock_.wait_for_other_side();
  // Freeing it takes milliseconds, so that happens after the lock is dropped.
  std::unique_ptr<Forest> old;
  const UpkeepLock lock(*this);
  old = std::move(forests_[1 - lock_.side()]);
}

}  // namespace latchbus::detail
