// LMDB at its best: in memory, loaded in order so that its pages are full, and read with no copy
// through one transaction for a whole trial, although that would hide any newer value.
#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>

#include "bench_timing/statistics.hpp"
#include "keys/peer.hpp"
#include "keys/population.hpp"
#include "support/lmdb_database.hpp"

namespace bench {
namespace {

MDB_val name_of(const Key& key) {
  // LMDB only reads it.
  return {.mv_size = key.name().size(), .mv_data = const_cast<char*>(key.name().data())};
}

class Lmdb final : public Peer {
 public:
  explicit Lmdb(const std::filesystem::path& directory)
      : database_(directory / "lmdb", MDB_NOSYNC | MDB_NOTLS, 0) {
    LmdbDatabase::Transaction loading = database_.begin(0);
    for (const Key& key : keys_in_name_order(kMillion)) {
      Reading reading{.index = key.index()};
      MDB_val name = name_of(key);
      MDB_val value{.mv_size = sizeof(reading), .mv_data = &reading};
      check_status(mdb_put(loading.get(), database_.handle(), &name, &value, MDB_APPEND));
    }
    check_status(mdb_txn_commit(loading.release()));
  }

  double time_fetch_ns(std::span<const Key> keys) override {
    const LmdbDatabase::Transaction reading = database_.begin(MDB_RDONLY);
    return time_ns([&] {
      for (const Key& key : keys) {
        MDB_val name = name_of(key);
        MDB_val value{};
        check_status(mdb_get(reading.get(), database_.handle(), &name, &value));
        check_value(key, {static_cast<const std::byte*>(value.mv_data), value.mv_size});
      }
    });
  }

 private:
  LmdbDatabase database_;
};

}  // namespace

std::unique_ptr<Peer> open_lmdb(const std::filesystem::path& directory) {
  return std::make_unique<Lmdb>(directory);
}

}  // namespace bench
