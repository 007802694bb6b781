// `Stream`, and the calls of `Bus` that concern its store.
#include <algorithm>

#include <latchbus/bus.hpp>
#include <latchbus/topic.hpp>

#include "base/messages.hpp"
#include "log/salvage.hpp"
#include "stream/administration.hpp"
#include "stream/append.hpp"
#include "stream/backup.hpp"
#include "stream/compaction.hpp"
#include "stream/consumer.hpp"
#include "stream/definitions.hpp"
#include "stream/playback.hpp"
#include "stream/settings.hpp"
#include "stream/store_maintenance.hpp"

namespace latchbus {
namespace detail {

class StreamState {
 public:
  /// Throws if the bus or the stream has gone.
  [[nodiscard]] Context& usable_bus() const {
    bus->require_usable();
    if (log->is_removed()) log->throw_removed();
    return *bus;
  }

  std::shared_ptr<Context> bus;
  std::shared_ptr<const Log> log;
};

}  // namespace detail
namespace {

using namespace detail;

constexpr std::size_t kKeysSegmentBytes = std::size_t{64} << 20;

std::vector<DurableInfo> describe_durables(Store& store, const Log& log) {
  const std::uint64_t version = store.control().catalog_version.load();
  const std::shared_ptr<const Catalog> catalog = store.catalog();
  const StoredLog& stream = stored_form_of(log, *catalog);
  std::vector<DurableInfo> durables;
  try {
    for (const StoredDurable& durable : stream.durables) {
      const AckTable acks(store.disk(), stream.file_of(durable), *durable.options.max_pending);
      durables.push_back(describe_durable(log, durable, acks));
    }
  } catch (const Error&) {
    // A file goes as soon as its durable is rewound or removed.
    if (store.control().catalog_version.load() == version) throw;
    return describe_durables(store, log);
  }
  std::ranges::sort(durables, {}, &DurableInfo::name);
  return durables;
}

StreamInfo describe_stream(Store& store, const Log& log) {
  const Offset first = log.first();
  const Offset synced = log.synced();
  return {.name = log.name(),
          .options = stored_form_of(log, *store.catalog()).options,
          .first = first,
          .last = log.last(),
          .synced = synced,
          .disk_bytes = log.files().disk_bytes(),
          .durables = describe_durables(store, log),
          .failure = log.failure()};
}

}  // namespace

Stream::Stream(std::shared_ptr<StreamState> state) noexcept : state_(std::move(state)) {}

const std::string& Stream::name() const { return require(state_).log->name(); }

Offset Stream::append(std::span<const std::byte> bytes, std::string_view key) {
  Context& bus = require(state_).usable_bus();
  const Log& log = *state_->log;
  if (!key.empty()) validate_key(key);
  if (bytes.size() > kMaxValueBytes) {
    throw_status(bus, Status::too_large, {log.name(), bytes.size()});
  }
  const Offset offset = append_alone(bus, log, {.key = key, .bytes = bytes, .writer = bus.self()});
  if (log.slot().syncs_always.load(kRelaxed) != 0) log.await_flush(offset);
  return offset;
}

void Stream::sync() {
  static_cast<void>(require(state_).usable_bus());
  state_->log->flush();
  state_->log->flush_state();
}

StreamReader Stream::read(const From& from) const {
  static_cast<void>(require(state_).usable_bus());
  return StreamReader(
      std::make_unique<Playback>(state_->bus, state_->log, offset_of(*state_->log, from)));
}

Durable Stream::durable(std::string_view name, const DurableOptions& options) {
  StoredDurable durable = open_durable(require(state_).usable_bus(), *state_->log, name, options);
  return Durable(std::make_unique<Consumer>(state_->bus, state_->log, std::move(durable)));
}

void Stream::rewind(std::string_view durable, const From& from) {
  rewind_durable(require(state_).usable_bus(), *state_->log, durable, from);
}

bool Stream::remove_durable(std::string_view name) {
  return detail::remove_durable(require(state_).usable_bus(), *state_->log, name);
}

std::vector<DurableInfo> Stream::durables() const {
  return describe_durables(require(state_).usable_bus().store.get(), *state_->log);
}

StreamInfo Stream::info() const {
  return describe_stream(require(state_).usable_bus().store.get(), *state_->log);
}

Stream Bus::stream(std::string_view name, const StreamOptions& options) {
  std::shared_ptr<const Log> log = open_stream(usable(attachment_), name, options);
  catch_up_on_age(attachment_->store.get(), *log);
  return Stream(std::make_shared<StreamState>(attachment_, std::move(log)));
}

bool Bus::remove_stream(std::string_view name) {
  return detail::remove_stream(usable(attachment_), name);
}

std::vector<StreamInfo> Bus::streams() const {
  Context& bus = usable(attachment_);
  const StoreControl* const control = bus.store.control();
  std::vector<StreamInfo> streams;
  for (LogNumber number = 1; control != nullptr && number < control->log_limit.load(); ++number) {
    Store& store = bus.store.get();
    try {
      if (const auto log = store.log_in(number)) streams.push_back(describe_stream(store, *log));
    } catch (const Error& error) {
      if (error.code() != Errc::removed) throw;
    }
  }
  std::ranges::sort(streams, {}, &StreamInfo::name);
  return streams;
}

void Bus::persist(std::string_view pattern, Sync sync) {
  Context& bus = usable(attachment_);
  validate_pattern(pattern);
  if (sync > Sync::always) {
    fail(Errc::invalid_argument, "the stored keys under ", in_quotes(pattern),
         " cannot have a sync that is neither interval nor always");
  }
  const TaggedPattern wanted{std::string(pattern), static_cast<std::uint64_t>(sync)};
  Administration administration(bus);
  const Catalog& catalog = administration.catalog();
  if (std::ranges::find(catalog.persisted, wanted) != catalog.persisted.end()) return;
  if (find_by(catalog.logs, &StoredLog::name, "") == nullptr) {
    administration.add_log("", settle_options("", nullptr, {.segment_bytes = kKeysSegmentBytes}));
    administration.save();
  }
  std::vector<TaggedPattern>& persisted = administration.edit().persisted;
  if (TaggedPattern* const known = find_by(persisted, &TaggedPattern::pattern, pattern)) {
    *known = wanted;
    return administration.save(pattern);
  }
  // The values go in before the catalog names the pattern. A whole compaction also clears out
  // anything that was stored under it at some earlier time.
  persisted.push_back(wanted);
  administration.route(pattern);
  compact(bus);
  administration.save();
}

bool Bus::unpersist(std::string_view pattern) {
  Context& bus = usable(attachment_);
  validate_pattern(pattern);
  Administration administration(bus);
  if (find_by(administration.catalog().persisted, &TaggedPattern::pattern, pattern) == nullptr) {
    return false;
  }
  std::erase_if(administration.edit().persisted,
                [&](const TaggedPattern& each) { return each.pattern == pattern; });
  administration.save(pattern);
  administration.store().control().compaction_wanted.fetch_add(1);
  try {
    compact_if_due(bus);    // Or it would fall to any process, though that may be only a reader.
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it stays wanted.
  }
  return true;
}

std::vector<std::string> Bus::persisted() const {
  Context& bus = usable(attachment_);
  std::vector<std::string> patterns;
  if (bus.store.control() == nullptr) return patterns;
  const std::shared_ptr<const Catalog> catalog = bus.store.get().catalog();
  for (const TaggedPattern& each : catalog->persisted) patterns.push_back(each.pattern);
  std::ranges::sort(patterns);
  return patterns;
}

void Bus::sync() {
  if (Context& bus = usable(attachment_); bus.store.control() != nullptr) sync_store(bus);
}

void Bus::sync_own_writes() { sync_own_logs(usable(attachment_)); }

void Bus::backup(const std::filesystem::path& directory) const {
  back_up(usable(attachment_), directory);
}

SalvageReport Bus::salvage(const std::filesystem::path& store_dir) {
  const Disk disk = Disk::as_found(std::filesystem::absolute(store_dir));
  if (bool whole = true; !Catalog::read_either_copy(disk, whole)) return salvage_store(disk);
  Context::withdraw_all_removed();
  const StoreLock lock = StoreLock::take(disk, nullptr, BusOptions{}.lock_timeout);
  return salvage_store(disk);
}

}  // namespace latchbus
