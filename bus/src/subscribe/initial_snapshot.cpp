#include "subscribe/initial_snapshot.hpp"

namespace latchbus::detail {
namespace {

/// Reading ahead stops well short of the limits on held values, which the program's own reads
/// share.
constexpr std::size_t kMostHeldAhead = 256;

}  // namespace

bool InitialSnapshot::read_now(Context& bus, Progress& progress, bool takes_bytes, bool has_room,
                               bool is_joining) {
  const Key key = Key::from_id(bus.cache.segment, progress.key.load());
  Ready ready{&progress, {}, bytes_.size(), {}};
  const Version& version = ready.offer.version;
  while (progress.read(key, ready.offer)) {
    // The value that it found on joining is in none of its frames. Under back-pressure that must
    // not be a loss, so it joins at the newer one. Otherwise its frames tell the rest.
    if (is_joining && version.is_lossless && version.present()) {
      progress.withheld_seen = ready.offer.withheld.count - ready.offer.withheld.includes_last;
      progress.last_seq.store(ready.offer.seq - 1);
    }
    if (ready.offer.seq != progress.last_seq.load(kRelaxed) + 1 ||
        !(has_room || version.is_lossless) || (takes_bytes && !keep_bytes(bus, key, ready))) {
      return false;
    }
    if (!key.is_current(ready.offer.seq)) continue;  // [hazard]
    ready_.push_back(std::move(ready));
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

void InitialSnapshot::add(Context& bus, Progress& progress, bool takes_bytes, bool is_joining,
                          std::size_t& room) {
  try {
    if (read_now(bus, progress, takes_bytes, room != 0, is_joining)) {
      room -= std::min<std::size_t>(room, 1);
      return;
    }
  } catch (const Error&) {
    room = 0;  // Other readers have left no quota, so the rest wait their turn.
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

bool InitialSnapshot::is_delivered() noexcept {
  while (next_undelivered_ != unread_.size() && !unread_[next_undelivered_]->is_in_snapshot)
    ++next_undelivered_;
  next_unread_ = std::max(next_unread_, next_undelivered_);
  return empty() && next_undelivered_ == unread_.size();
}

}  // namespace latchbus::detail
