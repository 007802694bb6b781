// Bringing into their streams the writes that a running bus took before its store was attached.
//
// The streams are locked from before any key is routed to them until these writes are in, so each
// write is appended once, and before any later write of its key. A version that the bus no longer
// has is counted in `StoreControl::unlogged_writes`.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "context/context.hpp"
#include "log/store.hpp"

namespace latchbus::detail {

class EarlyWrites {
 public:
  /// Locks the streams, which nobody can be using yet.
  EarlyWrites(Context& bus, Store& store, const Catalog& catalog);
  EarlyWrites(const EarlyWrites&) = delete;
  EarlyWrites& operator=(const EarlyWrites&) = delete;
  ~EarlyWrites();

  /// Copies the key's versions that are new since the last call.
  void collect(std::string_view name);
  /// The same for every key.
  void collect_all();

  // For a key that was collected, and has then been restored.

  /// Its present version has moved from one number to another. It counted on from `base`.
  void renumber(std::string_view name, Seq base, Seq from, Seq to) noexcept;
  /// It has its stored version, which is in the streams already, in place of any default.
  void replace(std::string_view name, Seq seq) noexcept;

  /// Once keys are routed. No message gets a time before `earliest_ns`, by the store's clock.
  void append(std::uint64_t earliest_ns);

 private:
  struct Write {
    Seq seq;
    Version version;
    bool follows_absence;
    std::vector<std::byte> bytes;
  };
  struct KeyWrites {
    std::vector<LogNumber> streams;
    Seq seen = 0;  // Every version up to here has been copied or counted.
    std::vector<Write> writes;
  };

  /// Null if no stream takes the key.
  KeyWrites* find(std::string_view name);
  void copy_locked(const Key& key, KeyWrites& into);
  void append_to(LogNumber stream, const Record& record, TypeId type);

  Context& bus_;
  Store& store_;
  StoreControl& control_;
  std::map<LogNumber, std::string> patterns_;
  std::map<std::string, KeyWrites, std::less<>> keys_;
};

}  // namespace latchbus::detail
