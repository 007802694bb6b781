// Processes publish to streams and stored keys, work off a queue and change the store's
// definitions, and are killed at random instructions.
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <iostream>
#include <map>
#include <random>

#include "storm/fuse.hpp"
#include "support/child.hpp"
#include "support/stored_bus.hpp"
#include "support/torture.hpp"

namespace latchbus::test {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kKeys = 4;
constexpr std::size_t kWorkers = 3;
constexpr std::size_t kMostJobs = std::size_t{1} << 16;

std::string key_name(std::size_t key) { return "kept/" + std::to_string(key); }

/// A value follows from its first 8 bytes, so it shows whether it is whole.
std::string value_for(std::uint64_t nonce) {
  std::string text = patterned(8 + nonce % (nonce % 8 == 0 ? 9000 : 90), nonce);
  std::memcpy(text.data(), &nonce, sizeof nonce);
  return text;
}

std::uint64_t nonce_in(const Value& value) {
  std::uint64_t nonce = 0;
  std::memcpy(&nonce, value.bytes().data(), std::min(sizeof nonce, value.bytes().size()));
  if (value.text() != value_for(nonce)) throw std::runtime_error("a value is torn");
  return nonce;
}

/// What the workers' calls have returned, in memory that they share with the supervisor.
struct Receipts {
  struct Job {
    std::atomic<std::uint64_t> nonce;
    std::atomic<bool> done;          // Set before the acknowledgement.
    std::atomic<bool> acknowledged;  // And this after.
  };
  std::array<std::atomic<Seq>, kKeys> seqs;
  std::array<Job, kMostJobs> jobs;
};

class StoreWorker {
 public:
  StoreWorker(Bus bus, Receipts& receipts, std::mt19937_64& random)
      : bus_(std::move(bus)), receipts_(receipts), random_(random) {}

  void take_a_step() {
    const std::uint64_t choice = random_() % 100;
    if (choice < 40) return publish();
    if (choice < 60) return append();
    if (choice < 94) return work();
    if (choice < 97) return bus_.maintain();
    change_definitions();
  }

 private:
  void publish() {
    const std::size_t key = random_() % kKeys;
    receipts_.seqs[key] = bus_.put(key_name(key), value_for(random_()));
  }

  void append() {
    const std::uint64_t nonce = random_();
    receipts_.jobs.at(jobs_.append(value_for(nonce))).nonce = nonce;
  }

  void work() {
    const std::optional<Message> message = queue_.try_next();
    if (!message) return;
    Receipts::Job& job = receipts_.jobs.at(message->offset());
    if (job.acknowledged) throw std::runtime_error("an acknowledgement was undone");
    if (nonce_in(*message) % 16 == 0 || random_() % 8 == 0) return;
    job.done = true;
    job.acknowledged = message->ack();
  }

  void change_definitions() {
    const std::uint64_t choice = random_() % 4;
    if (choice == 0 && !bus_.remove_stream("passing")) bus_.stream("passing", {.pattern = "#"});
    if (choice == 1 && !bus_.unpersist("spare")) bus_.persist("spare");
    if (choice == 2) jobs_.rewind("audit");
    if (choice == 3 && !jobs_.remove_durable("passing")) {
      static_cast<void>(jobs_.durable("passing", {.max_pending = 8}));
    }
  }

  Bus bus_;
  Receipts& receipts_;
  std::mt19937_64& random_;
  Stream jobs_ = bus_.stream("jobs");
  Durable queue_ = jobs_.durable("queue");
};

/// One store, through some kills and then a reboot.
class StoreStorm {
 public:
  StoreStorm() {
    bus_->persist("kept/#");
    for (const char* name : {"first", "second"}) {
      bus_->stream(name, {.pattern = "kept/#", .segment_bytes = 64 * kKiB});
    }
    bus_->stream("dead");
    Stream jobs = bus_->stream("jobs", {.segment_bytes = 64 * kKiB});
    static_cast<void>(jobs.durable("audit", {.max_pending = 8}));
    static_cast<void>(
        jobs.durable("queue", {.ack_wait = 1h, .max_deliveries = 3, .dead_letter = "dead"}));
  }
  ~StoreStorm() { munmap(&receipts_, sizeof receipts_); }

  void blow(std::mt19937_64& random) {
    std::array<std::optional<Child>, kWorkers> workers;
    for (std::optional<Child>& worker : workers) {
      worker.emplace([&, seed = random()](const Channel&) { live_and_die(seed); });
    }
    for (std::optional<Child>& worker : workers) EXPECT_EQ(worker->wait(), 128 + SIGKILL);
    if (random() % 2 == 0) expect_keys_and_streams_to_agree();
  }

  void expect_nothing_lost_by_a_reboot() {
    expect_keys_and_streams_to_agree();
    bus_.reboot();
    expect_keys_and_streams_to_agree();
    expect_every_job_to_be_accounted_for();
  }

  std::uint64_t messages() {
    std::uint64_t count = 0;
    for (const char* name : {"first", "jobs"}) count += bus_->stream(name).info().last;
    return count;
  }

 private:
  [[noreturn]] void live_and_die(std::uint64_t seed) {
    std::mt19937_64 random(seed);
    StoreWorker worker(bus_.open(), receipts_, random);
    Fuse(SIGKILL).light(Clock::now() + Duration(random() % Duration(4ms).count()));
    for (;;) {
      try {
        worker.take_a_step();
      } catch (const Error& error) {
        if (error.code() != Errc::removed) throw;  // By another, as soon as it was made.
      }
    }
  }

  void expect_keys_and_streams_to_agree() {
    bus_->maintain();
    StreamReader first = bus_->stream("first").read(From::at(checked_ + 1));
    StreamReader second = bus_->stream("second").read(From::at(checked_ + 1));
    for (; const std::optional<Message> message = first.try_next(); ++checked_) {
      const std::optional<Message> twin = second.try_next();
      ASSERT_TRUE(twin && nonce_in(*twin) == nonce_in(*message)) << "at " << message->offset();
      auto& [seq, nonce] = latest_[std::string(message->key())];
      ASSERT_EQ(message->seq(), ++seq) << message->key();
      nonce = nonce_in(*message);
    }
    EXPECT_FALSE(second.try_next());
    for (std::size_t key = 0; key < kKeys; ++key) {
      const std::optional<Value> value = bus_->get(key_name(key));
      EXPECT_EQ(latest_[key_name(key)],
                value ? Version(value->seq(), nonce_in(*value)) : Version());
      EXPECT_GE(latest_[key_name(key)].first, receipts_.seqs[key]);
    }
  }

  void expect_every_job_to_be_accounted_for() {
    Stream jobs = bus_->stream("jobs");
    Durable queue = jobs.durable("queue");
    EXPECT_TRUE(eventually([&] {  // Some may be backing off.
      while (const std::optional<Message> message = queue.try_next()) {
        Receipts::Job& job = receipts_.jobs.at(message->offset());
        EXPECT_FALSE(job.acknowledged) << message->offset();
        job.done = message->ack();
      }
      return queue.info().lag == 0;
    }));
    const std::vector<std::string> dead = texts(bus_->stream("dead").read());
    StreamReader reader = jobs.read();
    while (const std::optional<Message> message = reader.try_next()) {
      Receipts::Job& job = receipts_.jobs.at(message->offset());
      EXPECT_THAT(job.nonce.exchange(0), testing::AnyOf(0U, nonce_in(*message)));
      EXPECT_TRUE(job.done || std::ranges::count(dead, message->text()) != 0) << message->offset();
    }
    EXPECT_TRUE(std::ranges::all_of(receipts_.jobs, [](const auto& job) { return job.nonce == 0; }))
        << "an append that returned was undone";
  }

  using Version = std::pair<Seq, std::uint64_t>;

  StoredBus bus_{{.lock_timeout = kLongWait, .housekeeping_thread = false, .sync_interval = 1ms}};
  Receipts& receipts_ = *static_cast<Receipts*>(
      mmap(nullptr, sizeof(Receipts), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  Offset checked_ = 0;
  std::map<std::string, Version> latest_;
};

TEST(StormInStore, NothingIsTornUndoneOrLost) {
  constexpr std::size_t kGustsBetweenReboots = 20;
  std::mt19937_64 random(test_seed());
  std::size_t kills = 0;
  std::uint64_t messages = 0;
  for (; kills < (is_torture() ? 12'000 : 300); kills += kGustsBetweenReboots * kWorkers) {
    StoreStorm storm;
    for (std::size_t gust = 0; gust < kGustsBetweenReboots; ++gust) storm.blow(random);
    storm.expect_nothing_lost_by_a_reboot();
    ASSERT_FALSE(HasFailure()) << "after " << kills << " kills";
    messages += storm.messages();
  }
  std::cout << kills << " kills, among " << messages << " messages\n";
  EXPECT_GT(messages, 0U);
}

}  // namespace
}  // namespace latchbus::test
