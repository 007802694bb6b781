#include "streams/rows.hpp"

#include <fcntl.h>
#include <pthread.h>

#include <atomic>
#include <list>

#include <latchbus/latchbus.hpp>

#include "bench_timing/process.hpp"
#include "bench_timing/shared.hpp"
#include "bench_timing/statistics.hpp"
#include "streams/peers.hpp"
#include "support/scratch.hpp"

namespace bench {
namespace {

namespace fs = std::filesystem;
using latchbus::Bus;

constexpr std::size_t kRounds = 9;
constexpr std::size_t kMiB = std::size_t{1} << 20;

/// A bus in memory, whose store is on the disk.
struct Site {
  [[nodiscard]] latchbus::BusOptions options() const {
    return {.store_dir = disk.path() / "store", .directory = memory.path()};
  }
  [[nodiscard]] Bus open() const { return Bus::open("bench", options()); }
  void remove_bus() const { Bus::remove("bench", options()); }

  Scratch memory;
  Scratch disk = Scratch::on_disk();
};

std::unique_ptr<PeerLog> open_lmdb([[maybe_unused]] const Site& site) {
#if BENCH_HAS_LMDB
  return open_lmdb_log(site.disk.path());
#else
  throw Skipped("built without LMDB (liblmdb-dev)");
#endif
}

std::unique_ptr<PeerQueue> start_redis([[maybe_unused]] const Site& site) {
#if BENCH_HAS_REDIS
  return start_redis_queue(site.disk.path());
#else
  throw Skipped("built without Redis (libhiredis-dev)");
#endif
}

/// The mean time of `step(job)`, on jobs numbered from 1.
double time_each_ns(std::uint64_t count, const auto& step) {
  const double total_ns = time_ns([&] {
    for (Job job{1}; job.number <= count; ++job.number) step(job);
  });
  return total_ns / static_cast<double>(count);
}

/// Each process runs `prepare(index)`, and then all run what that returned. Gives the time from the
/// first start to the last end, and the sum of the results.
std::pair<double, std::uint64_t> run_together(unsigned processes,
                                              const std::function<Worker(unsigned)>& prepare) {
  struct Board {
    pthread_barrier_t ready;
    std::array<Clock::time_point, 8> starts;
    std::array<Clock::time_point, 8> ends;
    std::atomic<std::uint64_t> sum;
  };
  const auto board = make_shared_with_children<Board>();
  pthread_barrierattr_t shared;
  pthread_barrierattr_init(&shared);
  pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
  pthread_barrier_init(&board->ready, &shared, processes);
  std::list<Child> children;
  for (unsigned index = 0; index < processes; ++index) {
    children.emplace_back([&] {
      const Worker work = prepare(index);
      pthread_barrier_wait(&board->ready);
      board->starts.at(index) = Clock::now();
      board->sum += work();
      board->ends.at(index) = Clock::now();
      pthread_barrier_wait(&board->ready);  // Closing the bus would disturb those still at work.
    });
  }
  for (Child& child : children) child.join();
  return {nanoseconds(std::ranges::max(std::span(board->ends).first(processes)) -
                      std::ranges::min(std::span(board->starts).first(processes))),
          board->sum};
}

// Each trial is long enough to take in a sync of the store, which LMDB is spared.
Figures measure_publishing() {
  constexpr std::uint64_t kPublishes = 1'000'000;
  constexpr std::uint64_t kPipelined = 1000;
  const Site site;
  const std::unique_ptr<PeerLog> lmdb = open_lmdb(site);
  const std::unique_ptr<PeerQueue> redis = start_redis(site);
  Bus bus = site.open();
  const latchbus::Stream stream = bus.stream("jobs", {.pattern = "jobs/#"});
  latchbus::Publisher<Job> publisher = bus.publisher<Job>("jobs/new");

  Samples own_ns;
  Samples lmdb_ns;
  Samples redis_ns;
  Samples pipelined_ns;
  for (std::size_t round = 0; round < kRounds; ++round) {
    own_ns.push_back(time_each_ns(kPublishes, [&](const Job& job) { publisher.publish(job); }));
    bus.sync();  // So that none of it is done in a peer's time.
    lmdb_ns.push_back(time_each_ns(100'000, [&](const Job& job) { lmdb->append(job); }));
    redis_ns.push_back(time_each_ns(3'000, [&](const Job& job) { redis->append(job); }));
    pipelined_ns.push_back(time_each_ns(50, [&](const Job&) { redis->fill(kPipelined); }) /
                           kPipelined);
  }
  require(stream.read(latchbus::From::at(kRounds * kPublishes)).try_next()->as<Job>().number ==
              kPublishes,
          "the stream does not end with the last job");
  return {.time_ns = median(own_ns),
          .named = {{"lmdb_ns", median(lmdb_ns)},
                    {"redis_ns", median(redis_ns)},
                    {"pipelined_redis_ns", median(pipelined_ns)},
                    {"x_lmdb", median_ratio(lmdb_ns, own_ns)},
                    {"x_pipelined_redis", median_ratio(pipelined_ns, own_ns)},
                    {"x_redis", median_ratio(redis_ns, own_ns)}}};
}

/// A file whose blocks have all been written once, so that syncing it touches no metadata.
class BareFile {
 public:
  explicit BareFile(const fs::path& path)
      : file_(checked(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600), "open")) {
    // A page at a time, so that the kernel caches it in pages and writes back no more than one.
    const std::array<char, 4096> page{};
    for (std::size_t size = 0; size < kMiB; size += page.size()) {
      checked(::write(file_.number(), page.data(), page.size()), "write");
    }
    checked(::fsync(file_.number()), "fsync");
  }

  void overwrite_and_sync(const Job& job) {
    checked(::pwrite(file_.number(), &job, sizeof job, position_), "pwrite");
    checked(::fdatasync(file_.number()), "fdatasync");
    position_ = (position_ + off_t{sizeof job}) % off_t{kMiB};
  }

 private:
  Descriptor file_;
  off_t position_ = 0;
};

Figures measure_syncing() {
  constexpr std::uint64_t kEach = 600;
  constexpr unsigned kPublishers = 8;
  const Site site;
  BareFile bare(site.disk.path() / "bare");
  site.open().stream("jobs", {.pattern = "jobs/#", .sync = latchbus::Sync::always});
  const auto time_publishers_ns = [&](unsigned count) {
    const auto prepare = [&](unsigned index) -> Worker {
      const auto publisher = std::make_shared<latchbus::Publisher<Job>>(
          site.open().publisher<Job>("jobs/" + std::to_string(index)));
      publisher->publish({});
      return [publisher] {
        for (Job job{1}; job.number <= kEach; ++job.number) publisher->publish(job);
        return kEach;
      };
    };
    const auto [total_ns, published] = run_together(count, prepare);
    return total_ns / static_cast<double>(published);
  };

  Samples bare_ns;
  Samples one_ns;
  Samples eight_ns;
  for (std::size_t round = 0; round < kRounds; ++round) {
    bare_ns.push_back(time_each_ns(kEach, [&](const Job& job) { bare.overwrite_and_sync(job); }));
    one_ns.push_back(time_publishers_ns(1));
    eight_ns.push_back(time_publishers_ns(kPublishers));
  }
  require(site.open().stream("jobs").info().synced == kRounds * (1 + kPublishers) * (kEach + 1),
          "some publishes were not synced");
  return {.time_ns = median(one_ns),
          .named = {{"bare_ns", median(bare_ns)},
                    {"x_bare", median_ratio(one_ns, bare_ns)},
                    {"eight_x_one", median_ratio(one_ns, eight_ns)}}};
}

Figures measure_workers() {
  constexpr std::uint64_t kOwnJobs = 500'000;
  constexpr std::uint64_t kRedisJobs = 4'000;
  const Site site;
  const std::unique_ptr<PeerQueue> redis = start_redis(site);
  const auto connect_worker = [&](unsigned) -> Worker {
    return [durable = std::make_shared<latchbus::Durable>(
                site.open().stream("jobs").durable("workers"))] {
      std::uint64_t sum = 0;
      while (const std::optional<latchbus::Message> message = durable->try_next()) {
        sum += message->as_unchecked<Job>().number;
        require(message->ack(), "a job was taken from its worker");
      }
      return sum;
    };
  };
  const auto time_job_ns = [](std::uint64_t jobs, const std::function<Worker(unsigned)>& prepare) {
    const auto [total_ns, sum] = run_together(2, prepare);
    require(sum == jobs * (jobs + 1) / 2, "the workers did not do each job once");
    return total_ns / static_cast<double>(jobs);
  };

  Samples own_ns;
  Samples redis_ns;
  for (std::size_t round = 0; round < kRounds; ++round) {
    time_each_ns(kOwnJobs,
                 [stream = std::make_shared<latchbus::Stream>(site.open().stream("jobs"))](
                     const Job& job) { stream->append(std::as_bytes(std::span(&job, 1))); });
    own_ns.push_back(time_job_ns(kOwnJobs, connect_worker));
    redis->fill(kRedisJobs);
    redis_ns.push_back(time_job_ns(kRedisJobs, [&](unsigned) { return redis->connect_worker(); }));
  }
  return {.time_ns = median(own_ns),
          .named = {{"redis_ns", median(redis_ns)}, {"x_redis", median_ratio(redis_ns, own_ns)}}};
}

/// Taking a message and giving it back with a delay, beside those that are delayed already.
Figures measure_delaying() {
  const auto time_nack_ns = [](std::uint64_t jobs) {
    const Site site;
    latchbus::Stream stream = site.open().stream("jobs");
    for (std::uint64_t job = 0; job < jobs; ++job) stream.append("job");
    latchbus::Durable worker = stream.durable("worker");
    return time_each_ns(jobs, [&](const Job&) {
      require(worker.try_next().value().nack(std::chrono::hours(1)), "a job was taken back");
    });
  };
  Samples few_ns;
  Samples many_ns;
  for (std::size_t round = 0; round < kRounds; ++round) {
    few_ns.push_back(time_nack_ns(5'000));
    many_ns.push_back(time_nack_ns(50'000));
  }
  return {.time_ns = median(many_ns),
          .named = {{"5000_ns", median(few_ns)}, {"x_5000", median_ratio(many_ns, few_ns)}}};
}

/// For each key: storing it, erasing it, and the compactions that follow.
Figures measure_erasing() {
  std::uintmax_t left_bytes = 0;
  const auto time_key_ns = [&](std::uint64_t keys) {
    const Site site;
    const std::string value(1000, 'x');
    const double total_ns = time_ns([&] {
      Bus bus = site.open();
      bus.persist("#");
      for (std::uint64_t key = 0; key < keys; ++key) bus.put(std::to_string(key), value);
      for (std::uint64_t key = 0; key < keys; ++key) bus.erase(std::to_string(key));
    });
    left_bytes = 0;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(site.disk.path())) {
      if (entry.is_regular_file()) left_bytes += entry.file_size();
    }
    return total_ns / static_cast<double>(keys);
  };
  Samples few_ns;
  Samples many_ns;
  for (std::size_t round = 0; round < 3; ++round) {
    few_ns.push_back(time_key_ns(10'000));
    many_ns.push_back(time_key_ns(100'000));
  }
  return {.time_ns = median(many_ns),
          .named = {{"10000_ns", median(few_ns)},
                    {"x_10000", median_ratio(many_ns, few_ns)},
                    {"left_MiB", static_cast<double>(left_bytes) / kMiB}}};
}

/// For each MiB of the store.
Figures measure_backup() {
  const auto time_mib_ns = [](std::size_t mib) {
    const Site site;
    Bus bus = site.open();
    latchbus::Stream stream = bus.stream("jobs");
    const std::string text(1024 - 64, 'x');
    for (std::size_t count = 0; count < mib * 1024; ++count) stream.append(text);
    bus.sync();
    return time_ns([&] { bus.backup(site.disk.path() / "backup"); }) / static_cast<double>(mib);
  };
  Samples small_ns;
  Samples large_ns;
  for (std::size_t round = 0; round < 3; ++round) {
    small_ns.push_back(time_mib_ns(32));
    large_ns.push_back(time_mib_ns(320));
  }
  return {.time_ns = median(large_ns),
          .named = {{"32MiB_ns", median(small_ns)}, {"x_32MiB", median_ratio(large_ns, small_ns)}}};
}

class Reopening {
 public:
  explicit Reopening(std::size_t bytes) {
    latchbus::Stream stream = site_.open().stream("jobs");
    while (stream.info().disk_bytes < bytes) append(stream, 16 * kMiB);
  }

  /// Opens the store on a new bus and reads the last message, after a publisher has died with that
  /// much unsynced. Nothing of what is synced is in the page cache.
  [[nodiscard]] double time_ms(std::size_t tail_bytes) const {
    Child([&] {
      latchbus::BusOptions options = site_.options();
      options.housekeeping_thread = false;
      latchbus::Stream stream = Bus::open("bench", options).stream("jobs");
      append(stream, tail_bytes);
      ::_exit(0);
    }).join();
    site_.remove_bus();
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(site_.disk.path())) {
      // Advice to drop a file's pages also starts writing them, so the tail's files are left.
      if (tail_bytes != 0 &&
          fs::file_time_type::clock::now() - entry.last_write_time() < std::chrono::seconds(1))
        continue;
      const Descriptor file(checked(::open(entry.path().c_str(), O_RDONLY | O_CLOEXEC), "open"));
      ::posix_fadvise(file.number(), 0, 0, POSIX_FADV_DONTNEED);
    }
    std::optional<latchbus::Stream> stream;
    const double elapsed_ns = time_ns([&] {
      stream = site_.open().stream("jobs");
      require(stream->read(latchbus::From::at(stream->info().last)).try_next().has_value(),
              "the last message is missing");
    });
    return elapsed_ns / 1e6;
  }

 private:
  static void append(latchbus::Stream& stream, std::size_t bytes) {
    constexpr std::size_t kRecordBytes = 120;
    time_each_ns(bytes / kRecordBytes,
                 [&](const Job& job) { stream.append(std::as_bytes(std::span(&job, 1))); });
  }

  Site site_;
};

Figures measure_reopening() {
  constexpr std::size_t kLargeBytes = std::size_t{10} << 30;
  if (fs::space(Scratch::on_disk().path()).available < kLargeBytes + 2048 * kMiB) {
    throw Skipped("it needs 12 GiB of disk");
  }
  const Reopening small(100 * kMiB);
  const Reopening large(kLargeBytes);
  Samples small_ms;
  Samples large_ms;
  for (std::size_t round = 0; round < kRounds; ++round) {
    small_ms.push_back(small.time_ms(0));
    large_ms.push_back(large.time_ms(0));
  }
  Samples short_tail_ms;
  Samples long_tail_ms;
  for (std::size_t round = 0; round < 3; ++round) {
    short_tail_ms.push_back(large.time_ms(16 * kMiB));
    long_tail_ms.push_back(large.time_ms(128 * kMiB));
  }
  return {.time_ns = median(large_ms) * 1e6,
          .named = {{"100MiB_ms", median(small_ms)},
                    {"x_100MiB", median_ratio(large_ms, small_ms)},
                    {"16MiB_tail_ms", median(short_tail_ms)},
                    {"128MiB_tail_ms", median(long_tail_ms)}}};
}

}  // namespace

void add_stream_rows(Rows& rows) {
  rows.add_repeated("streams/publish", measure_publishing);
  rows.add("streams/beside_camera", measure_loop_beside_camera);
  rows.add("streams/sync_always", measure_syncing);
  rows.add("streams/workers", measure_workers);
  rows.add("streams/delayed_nack", measure_delaying);
  rows.add("streams/erase_stored", measure_erasing);
  rows.add("streams/backup", measure_backup);
  rows.add("streams/reopen", measure_reopening);
}

}  // namespace bench
