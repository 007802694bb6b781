// `Bus` as a map, and as the maker of handles. Scans, versions and checks have files of their own.
#include <latchbus/bus.hpp>
#include <latchbus/topic.hpp>

#include "api/adoption.hpp"
#include "api/attachment.hpp"
#include "context/measure.hpp"
#include "log/remembered_store.hpp"
#include "maintenance/maintenance.hpp"
#include "publish/write.hpp"
#include "read/content.hpp"
#include "read/value_builder.hpp"
#include "subscribe/receiver.hpp"

namespace latchbus {
namespace {

using namespace detail;

Status put_value(Context& bus, std::string_view key, std::span<const std::byte> bytes,
                 std::optional<Seq> expected, TypeId type = 0) {
  validate_key(key);
  Target target{key};
  CopiedDraft draft(bus, type, bytes);
  draft.expected = expected;
  return retry(bus, {key, bytes.size(), type}, [&] { return draft.try_commit_to(target); });
}

bool erase_value(Context& bus, std::string_view key, std::optional<Seq> expected) {
  validate_key(key);
  Target target{key};
  Draft draft;
  draft.version.writer = bus.self();
  draft.expected = expected;
  return retry(bus, {key}, [&] { return try_commit(bus, target, draft); }).ok();
}

/// Maintenance comes first, since that is what notices that the bus's files were deleted.
Context& maintained(const std::shared_ptr<Context>& bus, Effort effort) {
  if (!require(bus).forked()) maintain(*bus, effort);
  return usable(bus);
}

TypeId type_for(Context& bus, std::string_view key, const Schema& schema,
                std::span<const std::byte> bytes) {
  validate_schema(schema);
  const TypeId type = register_type(bus, key, TypeInfo(schema));
  if (!fits(schema, bytes)) throw_status(bus, Status::wrong_size, {key, bytes.size(), type});
  return type;
}

/// The directory that `Bus::remove` is to clear. Throws if it is not the bus's own.
std::filesystem::path store_of(std::string_view name, const BusOptions& options) {
  std::shared_ptr<Context> bus;
  try {
    bus = Attachment::open(
        name, {.housekeeping_thread = false, .create = false, .directory = options.directory});
  } catch (const Error& error) {
    if (error.code() != Errc::not_found && options.store_dir.empty()) throw;
  }
  StoreControl* const control = bus ? bus->store.control() : nullptr;
  if (control == nullptr) {
    if (!options.store_dir.empty()) return options.store_dir;
    const BusAddress address(name, options.directory);
    const std::optional<RememberedStore> remembered = RememberedStore::of(address);
    if (remembered) remembered->require_available(address);
    return remembered ? remembered->path : "";
  }
  const std::filesystem::path path =
      options.store_dir.empty() ? control->path.data() : options.store_dir;
  std::error_code ignored;
  if (!options.store_dir.empty() || std::filesystem::exists(path, ignored))
    bus->store.open_at(*control, path);
  return path;
}

}  // namespace

Bus Bus::open(std::string_view name, const BusOptions& options) {
  return Bus(Attachment::open(name, options));
}

bool Bus::remove(std::string_view name, const BusOptions& options) {
  const BusAddress address(name, options.directory);
  const std::filesystem::path store_dir = options.remove_store ? store_of(name, options) : "";
  const bool was_there = BusFiles::remove(address, options.lock_timeout);
  const bool was_remembered = RememberedStore::forget(address);
  if (!store_dir.empty()) destroy_store(store_dir, options.lock_timeout);
  return was_there || was_remembered;
}

std::vector<std::string> Bus::names(const std::filesystem::path& directory) {
  return bus_names(directory);
}

const std::string& Bus::name() const { return require(attachment_).cache.segment.name(); }

std::uint64_t Bus::identity() const { return require(attachment_).header().identity.random; }

Seq Bus::put(std::string_view key, std::span<const std::byte> bytes) {
  return put_value(require(attachment_), key, bytes, std::nullopt).seq;
}

std::optional<Seq> Bus::put_if(std::string_view key, std::span<const std::byte> bytes,
                               Seq expected) {
  const Status status = put_value(require(attachment_), key, bytes, expected);
  return status.ok() ? std::optional(status.seq) : std::nullopt;
}

Seq Bus::put_as(std::string_view key, const Schema& schema, std::span<const std::byte> bytes) {
  Context& bus = usable(attachment_);
  return put_value(bus, key, bytes, std::nullopt, type_for(bus, key, schema, bytes)).seq;
}

std::optional<Seq> Bus::put_as_if(std::string_view key, const Schema& schema,
                                  std::span<const std::byte> bytes, Seq expected) {
  Context& bus = usable(attachment_);
  const Status status = put_value(bus, key, bytes, expected, type_for(bus, key, schema, bytes));
  return status.ok() ? std::optional(status.seq) : std::nullopt;
}

Publisher<> Bus::publisher_as(std::string_view key, const Schema& schema,
                              const PublisherOptions& options) {
  validate_schema(schema);
  const TypeInfo type(schema);
  return Publisher<>({attachment_, key, &type, options});
}

bool Bus::erase(std::string_view key) {
  return erase_value(require(attachment_), key, std::nullopt);
}

bool Bus::erase_if(std::string_view key, Seq expected) {
  return erase_value(require(attachment_), key, expected);
}

[[gnu::flatten]] std::optional<Value> Bus::get(std::string_view key) const {
  Key found;
  std::optional<Value> value = read_last(usable(attachment_), key, found);
  if (!found) validate_key(key);  // A key that is there was checked when it was made.
  return value;
}

Listing Bus::list(std::string_view pattern) const { return {attachment_, pattern}; }

bool Bus::alive(WriterId writer) const {
  return usable(attachment_).cache.participants.is_alive(static_cast<ParticipantId>(writer));
}

std::optional<Schema> Bus::schema(const Value& value) const {
  return find_schema(usable(attachment_), value.type_tag());
}

Subscriber Bus::subscribe(std::span<const std::string> patterns,
                          const SubscriberOptions& options) const {
  return Subscriber(std::make_unique<Receiver>(attachment_, patterns, options));
}

void Bus::maintain() {
  Context& bus = maintained(attachment_, Effort::routine);
  if (!bus.has_threads()) Attachment::of(bus).maintainer.do_threads_work();
}

void Bus::wake_sleepers() { usable(attachment_).channels.waker.pay_if_owing(); }

Residency Bus::residency() const { return Attachment::of(usable(attachment_)).residency.report(); }

Stats Bus::stats() const {
  Stats stats = measure(maintained(attachment_, Effort::thorough));
  stats.services = services();
  return stats;
}

}  // namespace latchbus
