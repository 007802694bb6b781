// `Bus` as a map, and as the maker of handles. Scans, versions and checks have files of their own.
#include <latchbus/bus.hpp>
#include <latchbus/topic.hpp>

#include "measure.hpp"
#include "receiver.hpp"
#include "value_builder.hpp"
#include "write.hpp"

namespace latchbus {
namespace {

using namespace detail;

Outcome put_value(Attachment& bus, std::string_view key, std::span<const std::byte> bytes,
                  std::optional<Seq> expected, TypeId type = 0) {
  validate_key(key);
  Target target{key};
  CopiedDraft draft(bus, type, bytes);
  draft.expected = expected;
  return persevere(bus, {key, bytes.size(), type}, [&] { return draft.try_commit_to(target); });
}

bool erase_value(Attachment& bus, std::string_view key, std::optional<Seq> expected) {
  validate_key(key);
  Target target{key};
  Draft draft;
  draft.version.writer = bus.self();
  draft.expected = expected;
  return persevere(bus, {key}, [&] { return try_commit(bus, target, draft); }).ok();
}

}  // namespace

Bus Bus::open(std::string_view name, const BusOptions& options) {
  return Bus(Attachment::open(name, options));
}

bool Bus::remove(std::string_view name, const BusOptions& options) {
  return BusFiles::remove(BusAddress(name, options.directory), options.lock_timeout);
}

std::vector<std::string> Bus::names(const std::filesystem::path& directory) {
  return bus_names(directory);
}

const std::string& Bus::name() const { return require(attachment_).store.segment.name(); }

Seq Bus::put(std::string_view key, std::span<const std::byte> bytes) {
  return put_value(require(attachment_), key, bytes, std::nullopt).seq;
}

std::optional<Seq> Bus::put_if(std::string_view key, std::span<const std::byte> bytes,
                               Seq expected) {
  const Outcome outcome = put_value(require(attachment_), key, bytes, expected);
  return outcome.ok() ? std::optional(outcome.seq) : std::nullopt;
}

Seq Bus::put_as(std::string_view key, const Schema& schema, std::span<const std::byte> bytes) {
  Attachment& bus = usable(attachment_);
  validate_schema(schema);
  const TypeId type = register_type(bus, key, TypeInfo(schema));
  if (bytes.size() != schema.size * schema.count) {
    throw_outcome(bus, Status::wrong_size, {key, bytes.size(), type});
  }
  return put_value(bus, key, bytes, std::nullopt, type).seq;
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
  return usable(attachment_).store.participants.is_alive(static_cast<ParticipantId>(writer));
}

std::optional<Schema> Bus::schema(const Value& value) const {
  const TypeTable& types = usable(attachment_).store.types;
  const TypeId id = types.find(value.type_tag());
  return id != 0 ? std::optional(types.schema(id)) : std::nullopt;
}

Subscriber Bus::subscribe(std::span<const std::string> patterns,
                          const SubscriberOptions& options) const {
  return Subscriber(std::make_unique<Receiver>(attachment_, patterns, options));
}

void Bus::maintain() {
  if (require(attachment_).forked()) attachment_->require_usable();
  detail::maintain(*attachment_);
  attachment_->require_usable();
}

Stats Bus::stats() const {
  Bus(*this).maintain();
  return measure(*attachment_);
}

}  // namespace latchbus
