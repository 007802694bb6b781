// LMDB at its best for a log: a writable map, no sync at all, and integer keys appended in order.
#include "streams/peers.hpp"
#include "support/lmdb_database.hpp"

namespace bench {
namespace {

class LmdbLog final : public PeerLog {
 public:
  explicit LmdbLog(const std::filesystem::path& directory)
      : database_(directory / "lmdb", MDB_NOSYNC | MDB_WRITEMAP, MDB_INTEGERKEY) {}

  void append(const Job& job) override {
    LmdbDatabase::Transaction writing = database_.begin(0);
    ++count_;
    MDB_val key{.mv_size = sizeof count_, .mv_data = &count_};
    MDB_val value{.mv_size = sizeof job, .mv_data = const_cast<Job*>(&job)};  // Only read.
    check_status(mdb_put(writing.get(), database_.handle(), &key, &value, MDB_APPEND));
    check_status(mdb_txn_commit(writing.release()));
  }

 private:
  LmdbDatabase database_;
  std::size_t count_ = 0;
};

}  // namespace

std::unique_ptr<PeerLog> open_lmdb_log(const std::filesystem::path& directory) {
  return std::make_unique<LmdbLog>(directory);
}

}  // namespace bench
