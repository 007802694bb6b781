#include "api/attachment.hpp"

#include <latchbus/nodes.hpp>

#include "api/adoption.hpp"
#include "base/messages.hpp"
#include "channel/validation.hpp"
#include "maintenance/maintenance.hpp"
#include "segment/growth.hpp"

namespace latchbus::detail {
namespace {

void validate_real_time_options(const BusOptions& options) {
  if (options.lock_memory && options.preallocate_bytes == 0) {
    fail(Errc::invalid_argument,
         "lock_memory locks what is preallocated, so it needs preallocate_bytes");
  }
  if (options.wake_interval < std::chrono::microseconds(10) ||
      options.wake_interval > std::chrono::seconds(1)) {
    fail(Errc::invalid_argument, "a wake_interval of ", options.wake_interval.count(),
         " ns is outside the range from 10 us to 1 s");
  }
}

}  // namespace

Presence::Presence(Context& bus) noexcept : bus_(bus) { bus_.channels.announcer.on_node_change(); }

// It is done while still attached, so that if the process dies part-way its reaper wakes everyone.
Presence::~Presence() {
  if (bus_.usability() != Status::done || !has_valid_header(bus_.channels.subscribers)) return;
  bus_.cache.participants.mark_closed();
  bus_.channels.announcer.on_node_change();
}

Attachment::Attachment(std::string_view name, const BusOptions& options)
    : Context(name, options, maintainer),
      residency(cache.segment),
      maintainer(*this, residency, options.wake_interval) {}

std::shared_ptr<Attachment> Attachment::connect(std::string_view name, const BusOptions& options) {
  // A forked child must not detach its parent, nor join a thread that it does not have.
  const auto close = [](Attachment* bus) {
    if (!bus->forked()) delete bus;
  };
  try {
    return {new Attachment(name, options), close};
  } catch (const std::bad_alloc&) {
    fail(Errc::limit, "there is no memory left to open bus ", in_quotes(name),
         ". Raise the address space limit (ulimit -v), or under mlockall ulimit -l");
  }
}

std::shared_ptr<Attachment> Attachment::open(std::string_view name, BusOptions options) {
  validate_store_options(options);
  validate_real_time_options(options);
  if (!options.node.empty()) validate_node_name(options.node);
  std::unique_ptr<UnfinishedBus> created;
  std::shared_ptr<Attachment> bus;
  do {
    bus.reset();
    created = create_bus_for_store(name, options);
    bus = connect(name, options);
  } while (!created && !UnfinishedBus::await(bus->cache.segment, options.lock_timeout));
  if (!has_valid_header(bus->channels.subscribers)) {
    fail_damaged(bus->cache.segment.directory().address(), "its tables are overwritten");
  }
  if (bus->cache.participants.took_over()) clean_up_after_the_gone(*bus);
  if (bus->channels.header().crowd.load() <= kFewParticipants || take_turn(*bus)) {
    maintain_safely(*bus);
  }
  bus->presence.emplace(*bus);
  if (options.preallocate_bytes != 0) {
    bus->preallocate(options.preallocate_bytes, options.lock_memory);
  }
  attach_store(*bus, options, created.get());
  if (bus->has_threads()) bus->maintainer.start_threads();
  bus->cache.is_trusted = true;
  return bus;
}

void Attachment::preallocate(std::size_t bytes, bool lock) {
  const auto chunks = static_cast<std::uint32_t>(std::min<std::size_t>(
      round_up(bytes, kGrowthUnitBytes) / kChunkBytes, cache.segment.chunk_limit()));
  if (const int error = cache.heap.chunks().preallocate(chunks)) {
    fail_system(error, join("grow bus ", in_quotes(cache.segment.name()), " from ",
                            in_units(cache.segment.file_bytes()), " to ", in_units(bytes)));
  }
  residency.establish(lock);
}

}  // namespace latchbus::detail
