// A bus: a table of keys in shared memory, each latching its last value.
//
// A `Bus` may be copied, and shared between threads. Any other handle is used by one thread at a
// time, and may move. Handles and values may be destroyed in any order. In a forked child the
// inherited ones are inert: calls fail with `Errc::forked`, and destructors do nothing.
//
// Calls throw `Error`. "Nothing there" is no error, but an empty `std::optional`.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <latchbus/array.hpp>
#include <latchbus/changes.hpp>
#include <latchbus/client.hpp>
#include <latchbus/describe.hpp>
#include <latchbus/diff.hpp>
#include <latchbus/error.hpp>
#include <latchbus/export.hpp>
#include <latchbus/group.hpp>
#include <latchbus/listing.hpp>
#include <latchbus/nodes.hpp>
#include <latchbus/options.hpp>
#include <latchbus/publisher.hpp>
#include <latchbus/reader.hpp>
#include <latchbus/residency.hpp>
#include <latchbus/server.hpp>
#include <latchbus/stats.hpp>
#include <latchbus/stream.hpp>
#include <latchbus/subscriber.hpp>
#include <latchbus/tensor.hpp>
#include <latchbus/transaction.hpp>
#include <latchbus/types.hpp>
#include <latchbus/value.hpp>
#include <latchbus/watch_set.hpp>

namespace latchbus {

/// Why `Bus::get` does or does not give a certain version.
enum class VersionState : std::uint8_t {
  kept = 0,
  erase = 1,  ///< That number was taken by an erase.
  gone = 2,   ///< It is older than the history that is kept.
  never = 3,  ///< The key has not had that number.
};

/// A key's last write, which may be an erase.
struct LastWrite {
  Seq seq = 0;
  Clock::time_point time{};
  WriterId writer{};
  bool if_absent = false;  ///< It expected no value, by `put_if` or in a transaction.
};

class LATCHBUS_API Bus {
 public:
  /// Joins the bus, creating it if need be. Names are made of letters, digits, `_`, `-` and `.`.
  static Bus open(std::string_view name, const BusOptions& options = {});

  /// Deletes the bus and forgets where its store is. Returns whether there was either to do. Those
  /// still attached get `Errc::removed`. Of the options, `directory` and `lock_timeout` apply.
  /// Stored data stays, unless `remove_store`.
  static bool remove(std::string_view name, const BusOptions& options = {});

  /// The names of the buses in `directory`, sorted. See `BusOptions::directory` for the default.
  static std::vector<std::string> names(const std::filesystem::path& directory = {});

  [[nodiscard]] const std::string& name() const;
  /// A random number that tells this bus from any other, and from an earlier one of its name.
  [[nodiscard]] std::uint64_t identity() const;

  // The bus as a map ----------------------------------------------------------------------------

  Seq put(std::string_view key, std::span<const std::byte> bytes);
  Seq put(std::string_view key, std::string_view text) {
    return put(key, std::as_bytes(std::span(text)));
  }

  /// Writes only if the key's value has the number `expected`; 0 means "only if absent".
  std::optional<Seq> put_if(std::string_view key, std::span<const std::byte> bytes, Seq expected);
  std::optional<Seq> put_if(std::string_view key, std::string_view text, Seq expected) {
    return put_if(key, std::as_bytes(std::span(text)), expected);
  }

  /// Returns whether there was a value. The key forgets its type unless a publisher has it open.
  bool erase(std::string_view key);
  /// Erases only if the key's value has the number `expected`, and returns whether it did.
  bool erase_if(std::string_view key, Seq expected);

  [[nodiscard]] std::optional<Value> get(std::string_view key) const;
  [[nodiscard]] Listing list(std::string_view pattern = "#") const;

  // Publishing and reading one key --------------------------------------------------------------

  /// A key remembers its type: one that differs is `Errc::type_mismatch`. `void` means bytes.
  template <class T = void>
  Publisher<T> publisher(std::string_view key, const PublisherOptions& options = {}) {
    return Publisher<T>({attachment_, key, detail::type_info<T>(), options});
  }

  template <class T = void>
  [[nodiscard]] Reader<T> reader(std::string_view key) const {
    return Reader<T>({attachment_, key, detail::type_info<T>()});
  }

  /// The `writer()` of all that is written through this `Bus::open`.
  [[nodiscard]] WriterId writer_id() const;
  /// Whether a value's writer is still attached. It asks the kernel.
  [[nodiscard]] bool alive(WriterId writer) const;

  /// The type that a value of this bus was published as. Empty for bytes.
  [[nodiscard]] std::optional<Schema> schema(const Value& value) const;

  /// For a type that is known only at run time. Each value must fit it: see `fits`.
  Publisher<> publisher_as(std::string_view key, const Schema& schema,
                           const PublisherOptions& options = {});
  Seq put_as(std::string_view key, const Schema& schema, std::span<const std::byte> bytes);
  std::optional<Seq> put_as_if(std::string_view key, const Schema& schema,
                               std::span<const std::byte> bytes, Seq expected);

  // Several keys at once ------------------------------------------------------------------------

  [[nodiscard]] Transaction transaction();

  /// The keys' values as they were at one instant, in the order given. It takes no lock.
  [[nodiscard]] std::vector<std::optional<Value>> get_many(
      std::span<const std::string_view> keys) const;
  [[nodiscard]] std::vector<std::optional<Value>> get_many(
      std::initializer_list<std::string_view> keys) const {
    return get_many(std::span(keys.begin(), keys.size()));
  }
  [[nodiscard]] std::vector<std::optional<Value>> get_many(
      std::span<const std::string> keys) const {
    return get_many(std::vector<std::string_view>(keys.begin(), keys.end()));
  }

  /// Adds to an integer, and returns the sum. The key keeps its form: any integer type, or decimal
  /// text. One with no value starts as a `std::int64_t` of 0. An overflow is `Errc::limit`.
  std::int64_t add(std::string_view key, std::int64_t amount = 1);

  /// One key for each type. `backpressure` and `skip_unchanged` are refused.
  template <class First, class... Rest>
  GroupPublisher<First, Rest...> group_publisher(std::string_view first,
                                                 detail::KeyOf<Rest>... rest,
                                                 const PublisherOptions& options = {}) {
    const std::array<detail::GroupMember, 1 + sizeof...(Rest)> members{
        {{first, detail::type_info<First>()}, {rest, detail::type_info<Rest>()}...}};
    return GroupPublisher<First, Rest...>({attachment_, members, options});
  }
  template <class First, class... Rest>
  [[nodiscard]] GroupReader<First, Rest...> group_reader(std::string_view first,
                                                         detail::KeyOf<Rest>... rest) const {
    const std::array<detail::GroupMember, 1 + sizeof...(Rest)> members{
        {{first, detail::type_info<First>()}, {rest, detail::type_info<Rest>()}...}};
    return GroupReader<First, Rest...>({attachment_, members});
  }

  /// The same, for keys and types that are known only at run time.
  GroupPublisher<> group_publisher_as(std::span<const GroupKey> keys,
                                      const PublisherOptions& options = {});
  [[nodiscard]] GroupReader<> group_reader(std::span<const std::string> keys) const;

  // Push ----------------------------------------------------------------------------------------

  [[nodiscard]] Subscriber subscribe(std::span<const std::string> patterns,
                                     const SubscriberOptions& options = {}) const;
  [[nodiscard]] Subscriber subscribe(std::string_view pattern,
                                     const SubscriberOptions& options = {}) const {
    return subscribe({pattern}, options);
  }
  [[nodiscard]] Subscriber subscribe(std::initializer_list<std::string_view> patterns,
                                     const SubscriberOptions& options = {}) const {
    return subscribe(std::vector<std::string>(patterns.begin(), patterns.end()), options);
  }

  // Request and reply ---------------------------------------------------------------------------

  /// A service's name follows the rules for keys, and is apart from any key's. Its servers and
  /// clients may start in any order, and must agree on its types. `void` means bytes.
  template <class Question = void, class Answer = void>
  [[nodiscard]] Server<Question, Answer> server(std::string_view name,
                                                const ServerOptions& options = {}) {
    return Server<Question, Answer>(
        {attachment_, name, {detail::type_info<Question>(), detail::type_info<Answer>()}, options});
  }
  template <class Question = void, class Answer = void>
  [[nodiscard]] Client<Question, Answer> client(std::string_view name,
                                                const ClientOptions& options = {}) {
    return Client<Question, Answer>(
        {attachment_, name, {detail::type_info<Question>(), detail::type_info<Answer>()}, options});
  }

  /// For types that are known only at run time. No schema means bytes.
  [[nodiscard]] Server<> server_as(std::string_view name, const std::optional<Schema>& request,
                                   const std::optional<Schema>& reply,
                                   const ServerOptions& options = {});
  [[nodiscard]] Client<> client_as(std::string_view name, const std::optional<Schema>& request,
                                   const std::optional<Schema>& reply,
                                   const ClientOptions& options = {});

  /// Those that have a server or a client, sorted by name.
  [[nodiscard]] std::vector<ServiceStats> services() const;

  // Nodes ---------------------------------------------------------------------------------------

  /// The name of this attachment: see `BusOptions::node`.
  [[nodiscard]] std::string node() const;
  /// Those that are attached now. It asks the kernel.
  [[nodiscard]] std::vector<Node> nodes() const;
  [[nodiscard]] NodeWatch watch_nodes() const;
  /// A node of that name, as soon as there is one. Empty after `timeout`.
  std::optional<Node> wait_for_node(std::string_view name, Duration timeout = kForever) const;
  /// Waits until no node has that name, which may be at once. False after `timeout`.
  bool wait_for_node_exit(std::string_view name, Duration timeout = kForever) const;

  // Scans ---------------------------------------------------------------------------------------

  /// Those of `seen` whose hash is now another, in the order given, with the present hash.
  [[nodiscard]] std::vector<KeyHash> changed(std::span<const KeyHash> seen) const;
  [[nodiscard]] std::vector<KeyHash> changed(std::initializer_list<KeyHash> seen) const {
    return changed(std::span(seen.begin(), seen.size()));
  }

  [[nodiscard]] WatchSet watch(const std::vector<std::string>& keys,
                               const WatchOptions& options = {}) const;

  /// Never skips a change. It may repeat a key that was being written during the previous call,
  /// or whose writer died in mid-publish.
  [[nodiscard]] Changes changes_since(const Cursor& cursor, std::string_view pattern = "#") const;

  // Versions ------------------------------------------------------------------------------------

  /// Sets the given options for the keys under `pattern`, now and in future, for every process.
  void configure(std::string_view pattern, const KeyOptions& options);
  [[nodiscard]] std::vector<Rule> rules() const;

  /// That exact version. If it is empty, `version_state` says why.
  [[nodiscard]] std::optional<Value> get(std::string_view key, Seq seq) const;
  [[nodiscard]] VersionState version_state(std::string_view key, Seq seq) const;
  /// The numbers of the versions that are kept, erases included, oldest first.
  [[nodiscard]] std::vector<Seq> history(std::string_view key) const;
  /// Empty if the key was never written, or if the bus has forgotten its erase.
  [[nodiscard]] std::optional<LastWrite> last_write(std::string_view key) const;
  /// Empty unless both versions are kept.
  [[nodiscard]] std::optional<Diff> diff(std::string_view key, Seq from, Seq to) const;

  // The store, on a bus that has a `store_dir` ---------------------------------------------------

  /// Keeps the keys under `pattern` on disk, from their present values on. After a reboot they are
  /// back, with their types and numbers, as soon as the bus is opened.
  void persist(std::string_view pattern, Sync sync = Sync::interval);
  /// Returns whether that very pattern was stored. Its keys stay in the bus.
  bool unpersist(std::string_view pattern);
  [[nodiscard]] std::vector<std::string> persisted() const;

  /// Opens a stream, creating it if need be. Names follow the rule for buses.
  Stream stream(std::string_view name, const StreamOptions& options = {});
  /// Deletes it with its durables, and returns whether it was there.
  bool remove_stream(std::string_view name);
  /// Sorted by name. Like `persisted`, it is empty on a bus with no store.
  [[nodiscard]] std::vector<StreamInfo> streams() const;

  /// Returns once all that is stored or acknowledged so far would survive a power cut.
  void sync();
  /// The same for the streams and stored keys that this `Bus::open` has written or consumed. Call
  /// it before exiting, to learn of a failing disk.
  void sync_own_writes();

  /// Copies the store as it is at one instant, while publishers carry on. The directory must be new
  /// or empty. It becomes a whole store, which any bus can open, or else stays as it was.
  void backup(const std::filesystem::path& directory) const;

  /// The cure for a store that is `Errc::damaged`: keeps all that can be read. No bus may have it.
  static SalvageReport salvage(const std::filesystem::path& store_dir);

  // Upkeep --------------------------------------------------------------------------------------

  /// Does the housekeeping first, so that what is dead or released is not counted.
  [[nodiscard]] Stats stats() const;

  /// Frees what dead processes held, reclaims replaced values and expires old ones. It never waits
  /// for a lock. Call it every 40 ms or so if no process on the bus has a housekeeping thread.
  /// In a process with none it also syncs and compacts the store, and for that it does wait.
  void maintain();

  /// How much more the capacity allows, in the units of `footprint_of`. The indexes take a little
  /// of it, and the file system may have less.
  [[nodiscard]] std::size_t available_bytes() const;

  /// Gives free memory back to the system, and returns how many bytes. If the bus's file system
  /// later fills up, a process that is attached now can get SIGBUS: see docs/room.md.
  std::size_t trim();

  /// Makes the wake-ups that this `Bus::open`'s publishers have deferred. Only a program with no
  /// housekeeping thread needs it. If there are none, it makes no system call.
  void wake_sleepers();

  /// What `preallocate_bytes` and `lock_memory` have achieved in this process.
  [[nodiscard]] Residency residency() const;

  /// Verifies the bus's invariants, accounts for every byte, and reads all that its store has. Safe
  /// beside running processes.
  [[nodiscard]] CheckReport check() const;

 private:
  explicit Bus(std::shared_ptr<detail::Context> attachment) noexcept
      : attachment_(std::move(attachment)) {}

  std::shared_ptr<detail::Context> attachment_;
};

}  // namespace latchbus
