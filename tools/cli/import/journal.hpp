// What an import has replaced, so that it can be undone. Past 1 MiB it is kept in a file with no
// name, so the import's memory does not grow with it.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include <latchbus/bus.hpp>

#include "common/schema_cache.hpp"

namespace latchbus::tools::cli {

class Journal {
 public:
  explicit Journal(Bus bus) : bus_(std::move(bus)), schemas_(bus_) {}
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  ~Journal();

  /// Before each write of a key.
  void save(const std::string& key);
  /// Gives each key what it had, unless another program has written it since. Throws if it cannot.
  void undo();

 private:
  struct Saved {
    std::string key;
    std::optional<std::string> bytes;
    const Schema* type = nullptr;  ///< Null for bytes.
  };

  void spill();
  [[nodiscard]] std::string read(std::size_t& position, std::size_t size) const;
  /// Leaves out the keys that another program has written since.
  void for_each_saved(const std::function<void(const Saved&)>& visit) const;
  [[nodiscard]] bool is_in_place(const Saved& saved);
  void restore(const Saved& saved);

  Bus bus_;
  SchemaCache schemas_;
  int file_ = -1;
  std::size_t file_bytes_ = 0;
  std::string buffer_;  // What follows the file.
};

}  // namespace latchbus::tools::cli
