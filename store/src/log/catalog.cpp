#include "log/catalog.hpp"

#include <unistd.h>

#include <charconv>
#include <cstring>

#include "base/messages.hpp"
#include "log/disk_format.hpp"
#include "log/store_clock.hpp"

namespace latchbus::detail {
namespace {

constexpr const char* kCatalogFile = "catalog";
constexpr const char* kDraftFile = "catalog.new";
/// Room that is kept for the next catalog, so that a stream can be removed from a full disk.
constexpr const char* kSpareFile = "catalog.spare";
constexpr std::string_view kAcksSuffix = ".acks";

/// What each copy starts with. The first two fields never move.
struct CatalogHeader {
  static constexpr std::uint64_t kMagic = magic_of("lbcatlog");

  std::uint64_t magic;
  std::uint64_t version;
  std::uint64_t body_bytes;
  std::uint64_t checksum;  // Of the body, seeded with the version.
};
LATCHBUS_PIN_FORMAT(CatalogHeader, 32);

// The order of the fields, for writing and reading alike.

void visit(auto& codec, TaggedPattern& each) { codec(each.pattern, each.tag); }

void visit(auto& codec, StoredDurable& durable) {
  DurableOptions& options = durable.options;
  codec(durable.id, durable.first_id, durable.name, options.pattern, options.where,
        options.ack_wait, options.max_deliveries, options.dead_letter, options.ordered_by_key,
        options.max_pending);
}

void visit(auto& codec, StoredLog& log) {
  StreamOptions& options = log.options;
  codec(log.id, log.name, options.pattern, options.sync, options.max_bytes, options.max_age,
        options.until_acknowledged, options.segment_bytes, log.durables);
}

void visit(auto& codec, Catalog& catalog) {
  codec(catalog.salt, catalog.next_id, catalog.logs, catalog.persisted, catalog.rules);
}

/// Writes or reads, as `Medium` does: a number as 8 bytes, and text or a list after its length.
template <class Medium>
class Codec : public Medium {
 public:
  template <class... Fields>
  void operator()(Fields&... fields) {
    (field(fields), ...);
  }

 private:
  template <class T>
  void field(T& value) {
    if constexpr (std::is_scalar_v<T>) {
      value = static_cast<T>(this->number(static_cast<std::uint64_t>(value)));
    } else {
      visit(*this, value);
    }
  }
  void field(Duration& value) { value = Duration(this->number(value.count())); }
  void field(std::string& value) {
    value.resize(this->length(value.size()));
    this->letters(value);
  }
  template <class T>
  void field(std::optional<T>& value) {
    field(value ? *value : value.emplace());
  }
  template <class T>
  void field(std::vector<T>& values) {
    values.resize(this->length(values.size()));
    for (T& value : values) field(value);
  }
};

struct Output {
  std::uint64_t number(std::uint64_t value) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
    return value;
  }
  std::size_t length(std::size_t value) { return number(value); }
  void letters(const std::string& text) { bytes += text; }

  std::string bytes;
};

/// Past the end it gives zeroes, and is no longer `good`.
struct Input {
  std::uint64_t number(std::uint64_t /*unused*/) {
    std::uint64_t value = 0;
    take(&value, sizeof value);
    return value;
  }
  std::size_t length(std::size_t /*unused*/) {
    const std::uint64_t value = number(0);
    good = good && value <= rest.size();
    return good ? value : 0;
  }
  void letters(std::string& text) { take(text.data(), text.size()); }
  void take(void* into, std::size_t size) {
    good = good && size <= rest.size();
    if (good) rest.remove_prefix(rest.copy(static_cast<char*>(into), size));
  }

  std::string_view rest;
  bool good = true;
};

std::optional<Catalog> decode(const Disk& disk, std::string_view copy) {
  CatalogHeader header{};
  if (copy.size() < sizeof header) return std::nullopt;
  std::memcpy(&header, copy.data(), sizeof header);
  const std::string_view body = copy.substr(sizeof header, header.body_bytes);
  if (header.magic != CatalogHeader::kMagic ||
      header.checksum != checksum_of(std::as_bytes(std::span(body)), header.version)) {
    return std::nullopt;
  }
  if (header.version < kOldestDiskVersion || header.version > kDiskVersion) {
    fail(Errc::incompatible, "the store ", disk.path(), " has format version ", header.version,
         ", and this program reads versions ", kOldestDiskVersion, " to ", kDiskVersion,
         ". Use the release that wrote it");
  }
  Codec<Input> input{{body}};
  Catalog catalog;
  input(catalog);
  catalog.is_outdated = header.version != kDiskVersion;
  return input.good && input.rest.empty() ? std::optional(std::move(catalog)) : std::nullopt;
}

/// Like `Disk::replace`, but takes no new room. False if the spare is missing or too small.
bool replace_from_spare(const Disk& disk, std::string_view bytes) {
  const File spare = disk.open(kSpareFile);
  if (!spare || spare.size() < bytes.size()) return false;
  if (pwrite(spare.descriptor(), bytes.data(), bytes.size(), 0) != std::ssize(bytes) ||
      ftruncate(spare.descriptor(), std::ssize(bytes)) != 0) {
    return false;
  }
  disk.sync(spare, kSpareFile);
  disk.rename(kSpareFile, kCatalogFile);
  disk.sync_directory("");
  return true;
}

void keep_spare(const Disk& disk, std::size_t size) {
  try {
    if (disk.size_of(kSpareFile) < size) disk.create(kSpareFile, {}, size);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next change tries again.
  }
}

/// The number that a file's name starts with, or 0.
StoreId id_in(const std::string& name) {
  StoreId id = 0;
  std::from_chars(name.data(), name.data() + name.size(), id);
  return id;
}

}  // namespace

std::string StoredLog::directory() const {
  return join(kStreamsDirectory, '/', id, name.empty() ? "" : ".", name);
}

std::string StoredLog::file_of(const StoredDurable& durable) const {
  return join(directory(), '/', durable.id, '.', durable.name, kAcksSuffix);
}

std::optional<Catalog> Catalog::read_either_copy(const Disk& disk, bool& whole) {
  const std::optional<std::string> bytes = disk.read(kCatalogFile);
  if (!bytes && disk.list(kStreamsDirectory).empty()) return std::nullopt;
  if (!bytes) {
    fail(Errc::damaged, disk.path(), " has files under '", kStreamsDirectory, "' but no '",
         kCatalogFile, "'. Restore that from a backup, or choose another store directory");
  }
  std::optional<Catalog> first = decode(disk, *bytes);
  std::optional<Catalog> second = decode(disk, std::string_view(*bytes).substr(bytes->size() / 2));
  whole = first && second;
  if (!first && !second) {
    fail(Errc::damaged, disk.path() / kCatalogFile, " is damaged from offset 0, or is not a ",
         "store's. Restore it from a backup, or choose another store directory");
  }
  return first ? std::move(first) : std::move(second);
}

std::optional<Catalog> Catalog::read(const Disk& disk) {
  bool whole = true;
  std::optional<Catalog> catalog = read_either_copy(disk, whole);
  if (whole) return catalog;
  const std::string bytes = disk.read(kCatalogFile).value_or("");
  disk.fail_damaged(kCatalogFile,
                    join("one of its two copies, at offset ",
                         decode(disk, bytes) ? bytes.size() / 2 : 0, ", is overwritten"));
}

Catalog Catalog::create(const Disk& disk) {
  disk.make_directory(kStreamsDirectory);
  disk.make_directory(kTypesDirectory);
  disk.sync_directory("");
  Catalog catalog;
  catalog.salt = random_identity();
  catalog.write(disk);
  return catalog;
}

void Catalog::destroy(const Disk& disk) {
  // Emptied first, so that a death part-way leaves an empty store and not a damaged one.
  logs.clear();
  persisted.clear();
  rules.clear();
  write(disk);
  purge(disk);
  disk.sync_directory(kStreamsDirectory);
  // These go before the catalog, since without it they would be taken for someone else's.
  for (const std::string& name : disk.list(kTypesDirectory)) {
    disk.remove(join(kTypesDirectory, '/', name));
  }
  disk.make_directory(kTypesDirectory);  // It may have been lost.
  disk.sync_directory(kTypesDirectory);
  for (const char* name :
       {kClockFile, kCatalogFile, kDraftFile, kSpareFile, kStreamsDirectory, kTypesDirectory}) {
    disk.remove(name);
    disk.sync_directory("");
  }
}

void Catalog::write(const Disk& disk) const {
  Codec<Output> output;
  Catalog fields = *this;
  output(fields);
  const CatalogHeader header{CatalogHeader::kMagic, kDiskVersion, output.bytes.size(),
                             checksum_of(std::as_bytes(std::span(output.bytes)), kDiskVersion)};
  std::string copy(reinterpret_cast<const char*>(&header), sizeof header);
  copy += output.bytes;
  copy.resize(round_up(copy.size(), kPageBytes));  // So that no bad sector takes both copies.
  const std::string bytes = copy + copy;
  try {
    disk.replace(kCatalogFile, kDraftFile, bytes);
  } catch (const Error& error) {
    if (error.code() != Errc::full || !replace_from_spare(disk, bytes)) throw;
  }
  keep_spare(disk, bytes.size());
}

void Catalog::purge(const Disk& disk) const {
  for (const std::string& name : disk.list(kStreamsDirectory)) {
    const StoreId id = id_in(name);
    // A higher number is from a later catalog than this one, which must be from a backup.
    if (id != 0 && id <= next_id && find_by(logs, &StoredLog::id, id) == nullptr) {
      disk.remove(join(kStreamsDirectory, '/', name));
    }
  }
  for (const StoredLog& log : logs) {
    for (const std::string& name : disk.list(log.directory())) {
      if (name.ends_with(kAcksSuffix) &&
          find_by(log.durables, &StoredDurable::id, id_in(name)) == nullptr) {
        disk.remove(join(log.directory(), '/', name));
      }
    }
  }
}

std::uint64_t Catalog::seed_of(const StoredLog& log) const noexcept {
  return scramble(salt + log.id);
}

}  // namespace latchbus::detail
