#include "subscribe/initial_snapshot.hpp"

#include <algorithm>

namespace latchbus::detail {
namespace {

/// Reading ahead stops well short of the limits on held values, which the program's own reads
/// share.
constexpr std::size_t kMostHeldAhead = kMaxHeldValues / 2;

}  // namespace

bool InitialSnapshot::read_now(Context& bus, const Key& key, const Progress& progress,
                               Reading& reading) {
  Ready ready{progress.number(), {}, bytes_.size(), {}};
  const Offer& offer = ready.offer;
  while (progress.read(key, ready.offer)) {
    // The value that it found on joining is in none of its frames. If that has been replaced, it
    // joins at the newer version, and so has missed nothing.
    if (reading.is_joining && offer.seq > progress.last_seq() + 1) {
      if (!offer.version.present() && !progress.is_known()) {
        progress.set(offer.seq, Progress::kUnknown, offer.withheld.count);
        return true;
      }
      progress.start_before(offer, progress.flags());
    }
    if (offer.seq != progress.last_seq() + 1 || (reading.room == 0 && !offer.version.is_lossless) ||
        (reading.takes_bytes && !keep_bytes(bus, key, ready))) {
      return false;
    }
    if (!key.is_current(offer)) continue;  // [hazard]
    ready_.push_back(std::move(ready));
    reading.room -= std::min<std::size_t>(reading.room, 1);
    return true;
  }
  return false;
}

bool InitialSnapshot::keep_bytes(Context& bus, const Key& key, Ready& ready) {
  const Version& version = ready.offer.version;
  ready.hazard = {};
  if (version.form == Form::held) {
    const HazardPointers& hazards = bus.cache.hazards;
    if (hazards.count() >= kMostHeldAhead ||
        hazards.bytes() + version.footprint() > bus.cache.segment.capacity() / 16) {
      return false;
    }
    ready.hazard = hold(bus, version.block(), version.footprint());
  } else if (version.form == Form::copied) {
    bytes_.resize(ready.offset + round_up(version.size(), 8));
    load_words(&bytes_[ready.offset], key.bytes_of(version).data(), version.size());
  }
  return true;
}

void InitialSnapshot::add(Context& bus, const Key& key, const Progress& progress,
                          Reading& reading) {
  try {
    if (read_now(bus, key, progress, reading)) return;
  } catch (const Error&) {
    reading.room = 0;  // Other readers have left no quota, so the rest wait their turn.
  }
  add_unread(progress);
}

void InitialSnapshot::add_gone(Context& bus, std::string_view name) {
  // The number is 0, since that of the erase may be long forgotten.
  Version erase{};
  erase.time_ns = now_ns();
  Update& update = gone_.emplace_back();
  const ValueBuilder builder(bus, update);
  builder.start(0, erase);
  builder.copy_name(name);
  ValueBuilder::finish(update, Kind::erased, 0);
}

std::uint64_t InitialSnapshot::joined_ns() const noexcept {
  const auto later = ready() != nullptr
                         ? std::ranges::upper_bound(joins_, next_ready_, {}, &Join::first_ready)
                         : std::ranges::upper_bound(joins_, next_unread_, {}, &Join::first_unread);
  return later != joins_.begin() ? std::prev(later)->time_ns : 0;
}

bool InitialSnapshot::is_delivered(const ProgressTable& table) noexcept {
  for (; next_undelivered_ != unread_.size(); ++next_undelivered_) {
    const Progress progress = table.find(unread_[next_undelivered_]);
    if (progress && progress.is_in_snapshot()) break;
  }
  next_unread_ = std::max(next_unread_, next_undelivered_);
  return empty() && next_undelivered_ == unread_.size();
}

}  // namespace latchbus::detail
