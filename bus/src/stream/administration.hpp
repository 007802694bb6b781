// Changing what a store has. It is done under the bus's admin lock, which the kernel frees at a
// death.
//
// The catalog on disk is the truth. The bus's log slots and its keys' routes are made to follow it
// by `settle`, which is safe to repeat, and which whoever next has the admin lock does for the
// dead.
#pragma once

#include <memory>
#include <string_view>

#include "context/context.hpp"
#include "log/log_recovery.hpp"
#include "log/store.hpp"

namespace latchbus::detail {

class Administration {
 public:
  Administration(Context& bus, Duration timeout);
  explicit Administration(Context& bus) : Administration(bus, bus.lock_timeout()) {}
  Administration(const Administration&) = delete;
  Administration& operator=(const Administration&) = delete;
  /// Undoes a change that was begun and not saved, as far as it can.
  ~Administration();

  [[nodiscard]] Store& store() const noexcept { return store_; }
  /// Begins a change. Make any files that the new catalog will name, and then `save`.
  [[nodiscard]] Catalog& edit() noexcept;
  [[nodiscard]] const Catalog& catalog() const noexcept { return catalog_; }
  /// Commits the catalog. `pattern` takes every key whose logs that changes.
  void save(std::string_view pattern = {});

  /// Adds a log to the catalog that is being edited, and makes its files.
  StoredLog& add_log(std::string_view name, const StreamOptions& options);
  /// Routes keys by the catalog that is being edited, ahead of saving it.
  void route(std::string_view pattern) const;

 private:
  void settle(std::string_view pattern);
  /// After a change that failed, or that a death cut short.
  void settle_unfinished();
  [[nodiscard]] LogNumber free_slot() const;

  Context& bus_;
  Store& store_;
  StoreControl& control_;
  std::unique_ptr<LockFile> admin_lock_;
  StoreLock lock_;  // Its own, since the attachment may give up the store's at any time.
  Catalog catalog_;
};

/// Takes the bus's admin lock, or throws.
std::unique_ptr<LockFile> take_admin_lock(const Context& bus, Duration timeout);

/// Recovers a log that no slot has, and gives it that slot.
LogEnd open_log(StoreControl& control, LogNumber number, const Disk& disk, const Catalog& catalog,
                const StoredLog& log);

/// Makes the keys under `pattern` go to the logs that the catalog has for them.
void route_keys(Context& bus, const StoreControl& control, const Catalog& catalog,
                std::string_view pattern);

/// Copies the bus's rules to its store, if it has one.
void save_rules(Context& bus);

}  // namespace latchbus::detail
