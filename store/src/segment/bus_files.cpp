// Creating, checking and removing a bus's files.
//
// A bus exists exactly when its directory has a file named `segment`. A creator, under the admin
// lock, builds everything else first and renames the segment into place, so a creator that dies
// leaves only files that the next one replaces. Joining a whole bus takes no lock.
#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <ctime>
#include <optional>

#include "base/backoff.hpp"
#include "base/hash.hpp"
#include "base/messages.hpp"
#include "segment/segment.hpp"
#include "segment/unfinished_bus.hpp"

namespace latchbus::detail {
namespace {

constexpr const char* kDraftFile = "segment.new";
constexpr const char* kUnfinishedFile = "unfinished";
constexpr std::size_t kDefaultCapacityLimit = std::size_t{16} << 30;

/// The start of a `Header`, as plain data that can be read before anything is mapped.
struct Preamble {
  Identity identity;
  BusStatus status;
  std::uint32_t chunk_count;
  std::array<std::uint64_t, 2> unused{};
  std::uint32_t participant_limit = 0;
  std::uint32_t growth_error = 0;
};
static_assert(offsetof(Preamble, status) == offsetof(Header, status) &&
              offsetof(Preamble, chunk_count) == offsetof(Header, chunk_count) &&
              offsetof(Preamble, participant_limit) == offsetof(Header, participant_limit));

std::uint64_t checksum_of(const Identity& identity) {
  return hash_of({reinterpret_cast<const std::byte*>(&identity), offsetof(Identity, checksum)});
}

std::optional<Preamble> read_preamble(const File& segment) {
  Preamble preamble{};
  if (pread(segment.descriptor(), &preamble, sizeof preamble, 0) != sizeof preamble) return {};
  return preamble;
}

Preamble checked_preamble(const BusAddress& address, const File& segment) {
  const std::optional<Preamble> found = read_preamble(segment);
  if (!found) fail_damaged(address, join("its segment is truncated to ", in_units(segment.size())));
  const Identity& identity = found->identity;
  if (identity.magic != kMagic) fail_damaged(address, "its segment is zeroed, or not a bus's");
  if (identity.layout_version != kLayoutVersion) {
    fail(Errc::incompatible, "bus ", in_quotes(address.name), " has layout version ",
         identity.layout_version, ", and this program has version ", kLayoutVersion,
         ". Use one release throughout, or stop the bus's users and destroy it");
  }
  if (identity.checksum != checksum_of(identity) || identity.header_bytes != sizeof(Header) ||
      found->chunk_count < kFirstChunk || found->participant_limit > kMaxAttachments ||
      found->chunk_count > chunks_within(identity.capacity_bytes)) {
    fail_damaged(address, "its segment's header is overwritten");
  }
  return *found;
}

/// What is wrong with the files beside a good header, if anything.
std::string find_damage(const BusFiles& files, const Preamble& preamble) {
  if (preamble.status != BusStatus::open) return "some of its files were deleted while in use";
  struct Part {
    const char* name;
    const File& file;
    std::uint64_t inode;
    std::size_t least_bytes;
  };
  const auto& inodes = preamble.identity.inodes;
  for (const Part& part :
       {Part{kSegmentFile, files.segment, files.segment.inode(),
             preamble.chunk_count * kChunkBytes},
        Part{kLocksFile, files.locks->file(), inodes[0], 0},
        Part{kChunksFile, files.chunks, inodes[1], preamble.chunk_count * sizeof(ChunkEntry)},
        Part{kHazardsFile, files.hazards, inodes[2],
             std::max(kSpareHazardTables, preamble.participant_limit) * sizeof(HazardTable)}}) {
    if (!part.file || part.file.inode() != part.inode) {
      return join("its file '", part.name, "' is missing or was replaced");
    }
    if (part.file.size() < part.least_bytes) {
      return join("its file '", part.name, "' is truncated from ", in_units(part.least_bytes),
                  " to ", in_units(part.file.size()));
    }
  }
  return {};
}

/// Empty if there is no bus in the directory, or only one that is being removed.
std::optional<BusFiles> join_bus(BusDirectory& directory) {
  File segment = directory.open_file(kSegmentFile);
  if (!segment) return std::nullopt;
  const Preamble preamble = checked_preamble(directory.address(), segment);
  if (preamble.status == BusStatus::removed) return std::nullopt;

  auto locks = std::make_unique<LockFile>(directory.file(), kLocksFile, 0);
  if (!locks->file() && errno != ENOENT) fail_system(errno, "open the bus's lock file");
  File chunks = directory.open_file(kChunksFile);
  File hazards = directory.open_file(kHazardsFile);
  BusFiles files{std::move(directory), std::move(locks),   std::move(segment),
                 std::move(chunks),    std::move(hazards), preamble.identity};
  const std::string fault = find_damage(files, preamble);
  if (fault.empty()) return files;
  if (!files.segment.was_deleted()) fail_damaged(files.directory.address(), fault);
  directory = std::move(files.directory);
  return std::nullopt;
}

std::size_t choose_capacity(const BusAddress& address, const SegmentOptions& options) {
  struct statvfs found{};
  if (statvfs(address.path.parent_path().c_str(), &found) != 0) {
    fail_system(errno,
                join("create bus ", in_quotes(address.name), " in ", address.path.parent_path()));
  }
  // A tmpfs with no limit reports no blocks.
  const std::size_t room = found.f_blocks != 0 ? found.f_blocks * found.f_frsize : SIZE_MAX;
  const std::size_t capacity =
      options.capacity_bytes != 0 ? options.capacity_bytes : std::min(room, kDefaultCapacityLimit);
  if (capacity > room || room < kMinCapacityBytes) {
    fail(Errc::full, "bus ", in_quotes(address.name), " needs a capacity of ",
         in_units(std::max(capacity, kMinCapacityBytes)), ", but ", address.path.parent_path(),
         " holds only ", in_units(room), ". Give it more room (docker run --shm-size)");
  }
  return capacity;
}

void require_fit(const BusAddress& address, const SegmentOptions& options, std::size_t capacity) {
  if (options.capacity_bytes != 0 && options.capacity_bytes != capacity) {
    fail(Errc::conflict, "bus ", in_quotes(address.name), " has a capacity of ", capacity,
         " bytes (", in_units(capacity), "), not the ", options.capacity_bytes, " (",
         in_units(options.capacity_bytes), ") asked for. Leave the option out, or destroy the bus");
  }
  if (options.preallocate_bytes > capacity) {
    fail(Errc::conflict, "cannot preallocate ", in_units(options.preallocate_bytes), " of bus ",
         in_quotes(address.name), ", whose capacity is ", in_units(capacity));
  }
}

enum class Creation { whole, unfinished };

void build_bus(const BusDirectory& directory, const File& locks, std::size_t capacity,
               Creation creation) {
  const auto make = [&](const char* name, std::size_t size) {
    File file = directory.create_file(name);
    const int error = file ? file.grow(0, size) : ENOENT;
    if (error != 0) fail_system(error, join("create ", directory.address().path / name));
    directory.admit(file);
    return file;
  };
  directory.admit(locks);
  directory.remove_file(kUnfinishedFile);  // A creator that died may have left it.
  if (creation == Creation::unfinished) make(kUnfinishedFile, 0);
  const File chunks = make(kChunksFile, kFirstChunk * sizeof(ChunkEntry));
  const File hazards = make(kHazardsFile, kSpareHazardTables * sizeof(HazardTable));
  const File segment = make(kDraftFile, kFirstChunk * kChunkBytes);

  // A bus that its creator cannot map would stay, and refuse the lower capacity that is the cure.
  const Mapping trial(segment, capacity + kMaxAttachments * sizeof(HazardTable));

  Identity identity{kMagic,   kLayoutVersion,    sizeof(Header),
                    capacity, random_identity(), {locks.inode(), chunks.inode(), hazards.inode()},
                    0};

  identity.checksum = checksum_of(identity);
  const Preamble preamble{identity, BusStatus::open, kFirstChunk};
  const int here = directory.file().descriptor();
  if (pwrite(segment.descriptor(), &preamble, sizeof preamble, 0) != sizeof preamble ||
      renameat(here, kDraftFile, here, kSegmentFile) != 0) {
    fail_system(errno, join("create ", directory.address().path / kSegmentFile));
  }
}

/// Returns the admin lock if it made the bus. The caller tries to join again, whoever won.
std::unique_ptr<LockFile> create_bus(const BusDirectory& directory, const SegmentOptions& options,
                                     std::size_t capacity, std::optional<gid_t> group,
                                     Creation creation) {
  std::unique_ptr<LockFile> admin_lock = directory.enter(options.lock_timeout);
  if (!admin_lock) return nullptr;
  if (const File segment = directory.open_file(kSegmentFile)) {
    const std::optional<Preamble> found = read_preamble(segment);
    if (found && found->status == BusStatus::removed) directory.erase();  // Its remover died.
    return nullptr;
  }
  const uid_t owner = directory.file().status().st_uid;
  if (owner != geteuid() && !group) {
    fail(Errc::permission, "cannot create a private bus in ", directory.address().path,
         ", which belongs to uid ", owner, ". Create it with its group, or use another name");
  }
  try {
    if (owner == geteuid()) directory.share_with(group);
    build_bus(directory, admin_lock->file(), capacity, creation);
  } catch (const Error&) {
    directory.erase();
    throw;
  }
  return admin_lock;
}

/// At most one is set. With neither, try again.
struct Opening {
  std::optional<BusFiles> joined{};
  std::unique_ptr<UnfinishedBus> unfinished{};
};

Opening try_to_open(const BusAddress& address, const SegmentOptions& options,
                    std::optional<gid_t> group, Creation creation) {
  std::optional<BusDirectory> directory = BusDirectory::open(address);
  if (directory) {
    if (std::optional<BusFiles> files = join_bus(*directory)) return {.joined = std::move(files)};
  }
  if (!options.create) {
    fail(Errc::not_found, "there is no bus ", in_quotes(address.name), " in ",
         address.path.parent_path());
  }
  const std::size_t capacity = choose_capacity(address, options);
  require_fit(address, options, capacity);
  if (!directory) {
    BusDirectory::make(address);
    return {};
  }
  std::unique_ptr<LockFile> admin_lock = create_bus(*directory, options, capacity, group, creation);
  if (!admin_lock || creation == Creation::whole) return {};
  return {.unfinished =
              std::make_unique<UnfinishedBus>(*std::move(directory), std::move(admin_lock))};
}

Opening join_or_create(const BusAddress& address, const SegmentOptions& options,
                       Creation creation) {
  const std::size_t asked = options.capacity_bytes;
  if (asked != 0 && (asked < kMinCapacityBytes || asked > kMaxCapacityBytes)) {
    fail(Errc::invalid_argument, "a capacity of ", in_units(asked), " is outside the range from ",
         in_units(kMinCapacityBytes), " to ", in_units(kMaxCapacityBytes));
  }
  const std::optional<gid_t> group = find_group(options.group);
  Backoff colleague(std::min<Duration>(options.lock_timeout, std::chrono::milliseconds(250)));
  for (;;) {
    try {
      Opening opening = try_to_open(address, options, group, creation);
      if (opening.joined || opening.unfinished) return opening;
    } catch (const Error& error) {
      // What another member of the group is creating is private for a moment.
      if (!group || error.code() != Errc::permission || !colleague.wait()) throw;
    }
  }
}

}  // namespace

BusFiles BusFiles::open(const BusAddress& address, const SegmentOptions& options) {
  BusFiles files = *join_or_create(address, options, Creation::whole).joined;
  require_fit(address, options, files.identity.capacity_bytes);
  const std::optional<gid_t> group = find_group(options.group);
  if (const std::optional<gid_t> actual = files.directory.group(); group && actual != group) {
    fail(Errc::conflict, "bus ", in_quotes(address.name), " is ",
         actual ? join("shared with gid ", *actual) : "private", ", not shared with group ",
         in_quotes(options.group), " (gid ", *group, "). Destroy it and create it again");
  }
  return files;
}

std::unique_ptr<UnfinishedBus> UnfinishedBus::create(const BusAddress& address,
                                                     const SegmentOptions& options) {
  return join_or_create(address, options, Creation::unfinished).unfinished;
}

bool UnfinishedBus::await(const Segment& bus, Duration timeout) {
  const BusDirectory& directory = bus.directory();
  if (directory.open_file(kUnfinishedFile)) {
    const std::unique_ptr<LockFile> admin_lock = directory.enter(timeout);
    bus.notice_deletion();
    const bool is_there = admin_lock && bus.header().status.load() == BusStatus::open;
    if (is_there && directory.open_file(kUnfinishedFile)) directory.erase();
  }
  bus.notice_deletion();  // The segment is deleted first, so this tells why the file is absent.
  return bus.header().status.load() == BusStatus::open;
}

UnfinishedBus::~UnfinishedBus() {
  try {
    if (admin_lock_) directory_.erase();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next opener deletes it.
  }
}

void UnfinishedBus::finish() {
  directory_.remove_file(kUnfinishedFile);
  admin_lock_.reset();
}

bool BusFiles::exists(const std::filesystem::path& directory, std::uint64_t identity) {
  const File segment(
      ::open((directory / kSegmentFile).c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  const std::optional<Preamble> found = segment ? read_preamble(segment) : std::nullopt;
  return found && found->identity.random == identity && found->status == BusStatus::open;
}

bool BusFiles::remove(const BusAddress& address, Duration lock_timeout) {
  for (;;) {
    const std::optional<BusDirectory> directory = BusDirectory::open(address);
    if (!directory) return false;
    const std::unique_ptr<LockFile> admin_lock = directory->enter(lock_timeout);
    if (!admin_lock) continue;
    const File segment = directory->open_file(kSegmentFile);
    const std::optional<Preamble> found = segment ? read_preamble(segment) : std::nullopt;
    if (found && found->identity.magic == kMagic &&
        found->identity.layout_version == kLayoutVersion) {
      // Through a mapping, since under a file size limit a write raises SIGXFSZ.
      const Mapping start(segment, sizeof(Preamble));
      reinterpret_cast<Header*>(start.base())->status.store(BusStatus::removed);
    }
    directory->erase();
    return static_cast<bool>(segment);
  }
}

}  // namespace latchbus::detail
