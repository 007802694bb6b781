// LMDB at its best: in memory, loaded in order so that its pages are full, and read with no copy
// through one transaction for a whole block, although that would hide any newer value.
#include <lmdb.h>

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>

#include "keys/peer.hpp"
#include "keys/population.hpp"
#include "support/statistics.hpp"

namespace bench {
namespace {

using Transaction = std::unique_ptr<MDB_txn, decltype(&mdb_txn_abort)>;

constexpr std::size_t kMapBytes = std::size_t{1} << 30;

void check_status(int status) {
  if (status != MDB_SUCCESS) throw std::runtime_error(std::string("LMDB: ") + mdb_strerror(status));
}

MDB_val name_of(const Key& key) {
  // LMDB only reads it.
  return {.mv_size = key.name().size(), .mv_data = const_cast<char*>(key.name().data())};
}

MDB_env* create_environment() {
  MDB_env* environment = nullptr;
  check_status(mdb_env_create(&environment));
  return environment;
}

class Lmdb final : public Peer {
 public:
  explicit Lmdb(const std::filesystem::path& directory)
      : environment_(create_environment(), mdb_env_close) {
    check_status(mdb_env_set_mapsize(environment_.get(), kMapBytes));
    check_status(mdb_env_open(environment_.get(), (directory / "lmdb").c_str(),
                              MDB_NOSUBDIR | MDB_NOSYNC | MDB_NOTLS, 0600));
    Transaction loading = begin(0);
    check_status(mdb_dbi_open(loading.get(), nullptr, 0, &database_));
    for (const Key& key : keys_in_name_order(kMillion)) {
      Reading reading{.index = key.index()};
      MDB_val name = name_of(key);
      MDB_val value{.mv_size = sizeof(reading), .mv_data = &reading};
      check_status(mdb_put(loading.get(), database_, &name, &value, MDB_APPEND));
    }
    check_status(mdb_txn_commit(loading.release()));
  }

  double time_fetch_ns(std::span<const Key> keys) override {
    const Transaction reading = begin(MDB_RDONLY);
    return time_ns([&] {
      for (const Key& key : keys) {
        MDB_val name = name_of(key);
        MDB_val value{};
        check_status(mdb_get(reading.get(), database_, &name, &value));
        check_value(key, {static_cast<const std::byte*>(value.mv_data), value.mv_size});
      }
    });
  }

 private:
  Transaction begin(unsigned flags) {
    MDB_txn* transaction = nullptr;
    check_status(mdb_txn_begin(environment_.get(), nullptr, flags, &transaction));
    return {transaction, mdb_txn_abort};
  }

  std::unique_ptr<MDB_env, decltype(&mdb_env_close)> environment_;
  MDB_dbi database_ = 0;
};

}  // namespace

std::unique_ptr<Peer> open_lmdb(const std::filesystem::path& directory) {
  return std::make_unique<Lmdb>(directory);
}

}  // namespace bench
