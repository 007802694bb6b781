// A client's copy of the bus, kept by one of the ways to hear of a change.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "storm/ledger.hpp"

namespace latchbus::test {

/// The hash of each key that has a value.
using Picture = std::map<std::string, Hash, std::less<>>;

class Mirror {
 public:
  explicit Mirror(Ledger& ledger) : ledger_(&ledger) {}

  [[nodiscard]] const Picture& picture() const { return picture_; }

  /// Checks that the update is whole, in order, and true to what came before it.
  void apply(const Update& update, bool keys_only = false) {
    const std::string key(update.key());
    const bool erased = update.kind() == Kind::erased;
    if (!erased && !keys_only) ledger_->verify(update);
    Seq& last = last_seqs_[key];
    ledger_->require(update.seq() > last, key, "was delivered out of order");
    ledger_->require((update.kind() == Kind::created) == (!erased && !picture_.contains(key)), key,
                     "was delivered as the wrong kind");
    ledger_->require(!picture_.contains(key) || update.missed() == update.seq() - last - 1, key,
                     "was delivered with the wrong count of missed versions");
    last = update.seq();
    paint(key, keys_only && !erased ? kUnknownHash : update.hash());
  }

  void apply(const Changes& changes) {
    if (changes.reset) picture_.clear();
    for (const KeyHash& each : changes.keys) paint(each.key, each.hash);
  }

  void apply(const WatchSet& set, std::span<const std::size_t> positions) {
    for (const std::size_t position : positions) {
      paint(std::string(set.key(position)), set.hash(position));
    }
  }

 private:
  static constexpr Hash kUnknownHash = 1;

  void paint(const std::string& key, Hash hash) {
    if (hash != 0) {
      picture_[key] = hash;
    } else {
      picture_.erase(key);
    }
  }

  Ledger* ledger_;
  Picture picture_;
  std::map<std::string, Seq> last_seqs_;
};

}  // namespace latchbus::test
