#include "top/key_sweep.hpp"

#include <algorithm>
#include <utility>

namespace latchbus::tools::cli {
namespace {

/// Reading the clock costs about as much as reading a key.
constexpr int kKeysPerClockReading = 256;

float per_second(Seq versions, Duration elapsed) {
  return static_cast<float>(versions) / std::chrono::duration<float>(elapsed).count();
}

}  // namespace

std::vector<std::string> SweepResult::names(std::size_t from, std::size_t count) const {
  std::vector<std::string> all;
  for (std::size_t row = from; row < first.size() && row - from < count; ++row)
    all.push_back(first[row].key);
  return all;
}

void KeySweep::begin(const KeyQuery& query) {
  query_ = query;
  listing_.emplace(bus_.list(query.pattern));
  next_ = listing_->begin();
  earlier_index_ = earlier_name_offset_ = 0;
  present_.pattern = query.pattern;
  present_.time = Clock::now();
  present_.names.clear();
  present_.samples.clear();
  heap_.clear();
  total_rate_.reset();
}

std::optional<SweepResult> KeySweep::advance(Duration budget) {
  const Clock::time_point start = Clock::now();
  for (Clock::time_point now = start; now - start < budget; now = Clock::now()) {
    for (int count = 0; count < kKeysPerClockReading; ++count, ++next_) {
      if (next_ == listing_->end()) return finish();
      const Sample sample = measure(*next_, now);
      if (sample.rate >= 0) total_rate_ = total_rate_.value_or(0) + sample.rate;
      rank(*next_, sample);
      present_.names += next_->key();
      present_.samples.push_back(sample);
    }
  }
  return std::nullopt;
}

const KeySweep::Sample* KeySweep::earlier_sample(std::string_view key) {
  for (; earlier_index_ < earlier_.samples.size(); ++earlier_index_) {
    const Sample& sample = earlier_.samples[earlier_index_];
    const int order = earlier_.names.compare(earlier_name_offset_, sample.name_size, key);
    if (order >= 0) return order == 0 ? &sample : nullptr;
    earlier_name_offset_ += sample.name_size;
  }
  return nullptr;
}

KeySweep::Sample KeySweep::measure(const Value& value, Clock::time_point now) {
  Sample sample{
      .seq = value.seq(), .time = now, .name_size = static_cast<std::uint32_t>(value.key().size())};
  if (const Sample* earlier = earlier_sample(value.key())) {
    // A keystroke can start a sweep too soon after the last to measure anything.
    if (now - earlier->time < interval_ / 2) return *earlier;
    sample.rate = per_second(value.seq() - earlier->seq, now - earlier->time);
  } else if (earlier_.pattern == present_.pattern) {
    // A new key's numbers need not start at 1, so all that is known is that it was written.
    sample.rate = per_second(1, std::max(interval_, present_.time - earlier_.time));
  }
  return sample;
}

void KeySweep::rank(const Value& value, const Sample& sample) {
  Ranked entry{0, present_.samples.size(), {}};
  switch (query_.order) {
    case KeyOrder::rate:
      entry.rank = -sample.rate;
      break;
    case KeyOrder::key:
      entry.rank = static_cast<double>(entry.place);
      break;
    case KeyOrder::size:
      entry.rank = -static_cast<double>(value.size());
      break;
    case KeyOrder::age:
      entry.rank = static_cast<double>((present_.time - value.time()).count());
      break;
  }
  if (query_.reversed) entry.rank = -entry.rank;

  if (heap_.size() == query_.limit) {
    if (heap_.empty() || !(entry < heap_.front())) return;
    std::pop_heap(heap_.begin(), heap_.end());
    entry.row.key = std::move(heap_.back().row.key);  // For its memory.
    heap_.pop_back();
  }
  entry.row.key = value.key();
  if (sample.rate >= 0) entry.row.rate = sample.rate;
  heap_.push_back(std::move(entry));
  std::push_heap(heap_.begin(), heap_.end());
}

SweepResult KeySweep::finish() {
  listing_.reset();
  SweepResult result{{}, present_.samples.size(), total_rate_};
  std::sort_heap(heap_.begin(), heap_.end());
  for (Ranked& entry : heap_) result.first.push_back(std::move(entry.row));
  std::swap(earlier_, present_);
  return result;
}

}  // namespace latchbus::tools::cli
