// An LMDB environment of one file, and its one database.
#pragma once

#include <lmdb.h>

#include <cstddef>
#include <filesystem>
#include <memory>
#include <stdexcept>
#include <string>

namespace bench {

inline void check_status(int status) {
  if (status != MDB_SUCCESS) throw std::runtime_error(std::string("LMDB: ") + mdb_strerror(status));
}

class LmdbDatabase {
 public:
  using Transaction = std::unique_ptr<MDB_txn, decltype(&mdb_txn_abort)>;

  LmdbDatabase(const std::filesystem::path& file, unsigned environment_flags,
               unsigned database_flags)
      : environment_(create_environment(), mdb_env_close) {
    check_status(mdb_env_set_mapsize(environment_.get(), kMapBytes));
    check_status(
        mdb_env_open(environment_.get(), file.c_str(), MDB_NOSUBDIR | environment_flags, 0600));
    Transaction opening = begin(0);
    check_status(mdb_dbi_open(opening.get(), nullptr, database_flags, &database_));
    check_status(mdb_txn_commit(opening.release()));
  }

  [[nodiscard]] MDB_dbi handle() const { return database_; }

  Transaction begin(unsigned flags) {
    MDB_txn* transaction = nullptr;
    check_status(mdb_txn_begin(environment_.get(), nullptr, flags, &transaction));
    return {transaction, mdb_txn_abort};
  }

 private:
  static constexpr std::size_t kMapBytes = std::size_t{1} << 30;

  static MDB_env* create_environment() {
    MDB_env* environment = nullptr;
    check_status(mdb_env_create(&environment));
    return environment;
  }

  std::unique_ptr<MDB_env, decltype(&mdb_env_close)> environment_;
  MDB_dbi database_ = 0;
};

}  // namespace bench
