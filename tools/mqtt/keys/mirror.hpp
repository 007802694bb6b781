// Keeps the bus's keys and the broker's topics alike: decides which write wins, and what to send.
//
// Between bridges the greater stamp wins. A stock client's message has none, so it goes by its
// arrival at the broker: it replaces what the broker had, and loses to a local write that the
// broker has yet to get. A version is sent only if it was written here, or if the broker is found
// to lack it. Nothing is ever erased because the broker lacks it.
//
// Only names are queued, and a value is read when its turn comes. So memory follows the number of
// keys and never the number of writes, and no publisher waits.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include <latchbus/bus.hpp>

#include "bridge/health.hpp"
#include "mqtt/client/connection.hpp"
#include "mqtt/envelope.hpp"
#include "mqtt/keys/index.hpp"
#include "mqtt/keys/key_queue.hpp"
#include "mqtt/keys/stamp_table.hpp"
#include "mqtt/options.hpp"

namespace latchbus::mqtt {

/// What became of a message from the broker. The log has the cause of each failure.
enum class Written : std::uint8_t {
  done,        ///< The bus has it, or something newer.
  no_room,     ///< The bus or its store is full. Nothing else should be tried first.
  not_yet,     ///< A publisher has the key to itself.
  impossible,  ///< The bus will never take it.
  overtaken,   ///< A local write got in the way. The mirror then tries again by itself.
};

struct StreamedWrite {
  std::string key;
  Content content;
};

class Mirror {
 public:
  /// The keys under `streamed` are left to their streams.
  Mirror(const Bus& bus, const Options& options, std::vector<std::string> streamed,
         Envelopes& envelopes, Index& index, StampTable& stamps, bridge::Health& health);

  // The bus's side --------------------------------------------------------------------------------

  /// Readable when `watch_bus` has work. -1 if the bridge sends no keys.
  int descriptor() { return options_.out.empty() ? -1 : subscriber_->fd(); }
  /// Takes note of local writes. Returns false if it stopped before the last of them.
  bool watch_bus();
  /// Sends as much as the connection has room for.
  void send(Connection& connection);

  // The broker's side -----------------------------------------------------------------------------

  [[nodiscard]] bool sends(const std::string& key) const;
  [[nodiscard]] bool takes(const std::string& key) const;

  /// `replayed` is for a packet that may have been retained from before. Throws
  /// `std::runtime_error` if the packet is malformed.
  Written receive(const std::string& key, const Packet& packet, bool replayed);
  /// A stream's message is always a new version.
  Written receive_streamed(const std::string& key, const Content& content);
  /// Writes all or none. Just before, it calls `prepare` on a write that will show which it was.
  Written receive_transaction(std::span<const StreamedWrite> writes,
                              const std::function<void(const StreamedWrite&)>& prepare);
  /// Sends the key's present version again, since the broker or another bridge lacks it.
  void resend(const std::string& key);

  /// An index lists this version. Returns whether the broker must be asked for the key.
  bool compare(const std::string& key, const Stamp& listed);
  /// As `compare`, for an entry of this bridge's own index, which it also keeps or drops.
  bool load_own_entry(const std::string& key, PageNumber page, const Listed& listed);
  /// Applies a tombstone from an index. Returns false if the bus did not take it.
  bool apply_tombstone(const std::string& key, const Stamp& stamp);

  /// A new connection begins. Unless `broker_remembers`, it is presumed to have nothing.
  void reconnect(bool broker_remembers);
  /// The connection has ended, or is blocked. What was in flight is to be sent again.
  void abandon_in_flight();
  /// Whether the index also lists what other bridges sent. A broker that cannot be relied on to
  /// retain their indexes makes that necessary.
  void list_all(bool on) { lists_all_ = on; }
  /// That bridge uses the same broker.
  void add_neighbour(const std::string& id) { neighbours_.insert(id); }
  /// All that can be learned of the broker is in, so whatever it still lacks is to be sent.
  void catch_up();

  [[nodiscard]] std::size_t unsent() const { return unsent_; }
  [[nodiscard]] std::size_t refused() const { return refused_.size(); }
  [[nodiscard]] std::uint64_t sent() const { return sent_; }
  [[nodiscard]] std::uint64_t conflated() const { return conflated_; }
  [[nodiscard]] std::uint64_t received() const { return received_; }

 private:
  /// Where the broker stands with a key's present version.
  enum class State : std::uint8_t {
    synced,   ///< It has it.
    unknown,  ///< It had it once, and has shown no sign of it since.
    stale,    ///< It has an older one.
    dirty,    ///< It has never had it.
    sent,     ///< It has yet to acknowledge it.
    refused,  ///< It would not take it.
  };
  struct Entry {
    Stamp stamp;
    /// The first version that was not sent, received or counted as conflated. 0 if it is unknown.
    Seq next_seq = 0;
    State state = State::synced;
    bool local = false;         ///< This bridge is the first that should restore it.
    bool shared = false;        ///< The broker may have some version of the key.
    bool is_on_broker = false;  ///< It is known to have had one.
    bool resent = false;  ///< Others may have these bytes already, and should then do nothing.
  };

  void scan();
  void notice(const Update& update);
  Reading observe(const std::string& key);
  Reading look(const std::string& key);
  void set_state(const std::string& key, Entry& entry, State state);
  void restore(const std::string& key, Entry& entry, State state);
  void confirm(const std::string& key, const Stamp& stamp, bool ours);
  bool is_ours_to_restore(const std::string& key);
  [[nodiscard]] bool is_pending(const std::string& key) const;
  void send_one(Connection& connection, const std::string& key);
  void acknowledged(const std::string& key, const Stamp& stamp, const Refusal& refusal);
  [[nodiscard]] bool came_from_this_broker(const std::string& key, const Metadata& meta) const;
  void forget(const std::string& key);
  void forget_old_erases();

  Written receive_stamped(const std::string& key, const Packet& packet, const Stamp& stamp,
                          bool replayed);
  Written receive_unstamped(const std::string& key, const Packet& packet, bool replayed);
  bool keep_default(const std::string& key, const Reading& held, const Stamp& rival);
  Written report_failure(const std::string& key, std::size_t bytes, const Error& error);
  Written apply(const std::string& key, const Reading& before, const Content& content,
                Metadata meta, bool only_if_different);
  Written apply_transaction(std::span<const StreamedWrite> writes,
                            const std::function<void(const StreamedWrite&)>& prepare);
  void note_applied(const std::string& key, bool is_erase, const Metadata& meta);
  [[nodiscard]] bool has_publisher(const std::string& key) const;
  std::optional<Seq> write(const std::string& key, const Content& content, const Metadata& meta,
                           const Reading& before);

  Bus bus_;
  const Options& options_;
  std::vector<std::string> streamed_;
  Envelopes& envelopes_;
  Index& index_;
  StampTable& stamps_;
  bridge::Health& health_;
  std::optional<Subscriber> subscriber_;
  std::size_t capacity_bytes_;
  bool lists_all_ = false;
  std::set<std::string> neighbours_;
  std::string full_key_;  ///< The last for which there was no room, until a write succeeds.

  std::unordered_map<std::string, Entry> entries_;  ///< For the keys that it sends.
  KeyQueue outbox_;
  KeyQueue deferred_;  ///< Others' versions, which their own bridges get a moment to restore.
  KeyQueue refused_;
  KeyQueue tombstones_;  ///< Those that may be forgotten, oldest first.
  std::size_t unsent_ = 0;
  std::uint64_t sent_ = 0;
  std::uint64_t received_ = 0;
  std::uint64_t conflated_ = 0;
};

}  // namespace latchbus::mqtt
