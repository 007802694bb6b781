// Groups beside the same keys one at a time, and a transaction beside other stores'. One thread
// does it all, so the figures are of the calls, and not of cache lines that cross between cores.
#include "transactions/rows.hpp"

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include <latchbus/latchbus.hpp>

#include "support/scratch.hpp"
#if BENCH_HAS_LMDB
#include "support/lmdb_database.hpp"
#endif
#if BENCH_HAS_REDIS
#include "support/redis_client.hpp"
#endif

namespace bench {
namespace {

constexpr std::size_t kGroupRounds = 301;
/// Three frames for each, which fit a subscriber's queue.
constexpr std::uint64_t kTicksATrial = 1000;

struct Joint {
  std::uint64_t tick;
  std::array<double, 3> state{};
};
static_assert(sizeof(Joint) == 32);

/// Three keys, and both ways to write and read them.
struct Arm {
  Arm(latchbus::Bus& bus, const std::string& name)
      : group(bus.group_publisher<Joint, Joint, Joint>(name + "/0", name + "/1", name + "/2")),
        singles{bus.publisher<Joint>(name + "/0"), bus.publisher<Joint>(name + "/1"),
                bus.publisher<Joint>(name + "/2")},
        group_reader(bus.group_reader<Joint, Joint, Joint>(name + "/0", name + "/1", name + "/2")),
        readers{bus.reader<Joint>(name + "/0"), bus.reader<Joint>(name + "/1"),
                bus.reader<Joint>(name + "/2")} {}

  void publish_together(std::uint64_t tick) { group.publish({tick}, {tick}, {tick}); }
  void publish_apart(std::uint64_t tick) {
    for (auto& publisher : singles) publisher.publish({tick});
  }
  // These give the sum of the ticks.
  std::uint64_t read_together() {
    const auto all = group_reader.read();
    return std::get<0>(*all).value.tick + std::get<1>(*all).value.tick +
           std::get<2>(*all).value.tick;
  }
  std::uint64_t read_apart() {
    return readers[0].read()->value.tick + readers[1].read()->value.tick +
           readers[2].read()->value.tick;
  }

  latchbus::GroupPublisher<Joint, Joint, Joint> group;
  std::array<latchbus::Publisher<Joint>, 3> singles;
  latchbus::GroupReader<Joint, Joint, Joint> group_reader;
  std::array<latchbus::Reader<Joint>, 3> readers;
};

/// Each trial gives the time for three keys.
void compare_group(Figures& figures, const std::string& name, const auto& together,
                   const auto& apart) {
  Samples together_ns;
  Samples apart_ns;
  for (std::size_t round = 0; round < kGroupRounds; ++round) {
    together_ns.push_back(together());
    apart_ns.push_back(apart());
  }
  figures.time_ns = figures.named[name + "_ns"] = median(together_ns);
  figures.named[name + "_singles_ns"] = median(apart_ns);
  figures.named[name + "_x_singles"] = median_ratio(together_ns, apart_ns);
}

Figures measure_group_publish() {
  const Scratch scratch;
  latchbus::Bus bus = scratch.open_bus();
  Arm arm(bus, "arm");
  std::optional<latchbus::Subscriber> subscriber;
  const auto trial = [&](const auto& publish) {
    const double trial_ns = time_ns([&] {
      for (std::uint64_t tick = 1; tick <= kTicksATrial; ++tick) publish(tick);
    });
    require(arm.read_together() == 3 * kTicksATrial, "the keys do not hold the last tick");
    require(!subscriber || subscriber->poll([](const auto&) {}, SIZE_MAX) == 3 * kTicksATrial,
            "the subscriber did not get every update");
    return trial_ns / kTicksATrial;
  };
  const auto together = [&] { return trial([&](auto tick) { arm.publish_together(tick); }); };
  const auto apart = [&] { return trial([&](auto tick) { arm.publish_apart(tick); }); };
  Figures figures;
  compare_group(figures, "alone", together, apart);
  subscriber = bus.subscribe("arm/#", {.start = latchbus::Start::now});
  compare_group(figures, "delivered", together, apart);
  return figures;
}

Figures measure_group_read() {
  constexpr std::size_t kArms = 64;
  const Scratch scratch;
  latchbus::Bus bus = scratch.open_bus();
  std::vector<Arm> arms;
  arms.reserve(kArms);
  for (std::size_t index = 0; index < kArms; ++index) arms.emplace_back(bus, std::to_string(index));
  std::uint64_t tick = 0;
  const double clock_ns = clock_reading_ns();
  const auto trial = [&](std::size_t passes, const auto& read) {
    ++tick;
    for (Arm& arm : arms) {
      arm.publish_together(tick);
      if (passes != 1) read(arm);
    }
    std::uint64_t sum = 0;
    const double trial_ns = time_ns([&] {
      for (std::size_t pass = 0; pass < passes; ++pass) {
        for (Arm& arm : arms) sum += read(arm);
      }
    });
    require(sum == 3 * tick * kArms * passes, "a read gave another tick");
    return (trial_ns - clock_ns) / static_cast<double>(kArms * passes);
  };
  Figures figures;
  for (const std::size_t passes : {16, 1}) {
    compare_group(
        figures, passes == 1 ? "fresh" : "unchanged",
        [&] { return trial(passes, [](Arm& arm) { return arm.read_together(); }); },
        [&] { return trial(passes, [](Arm& arm) { return arm.read_apart(); }); });
  }
  return figures;
}

/// Writes both keys in one transaction, and then gives what the second holds.
struct Transactor {
  std::string name;
  std::function<void(std::string_view value)> write;
  std::function<std::string()> read;
};

void add_peer_transactors([[maybe_unused]] std::vector<Transactor>& all,
                          [[maybe_unused]] const Scratch& scratch, std::string& remark) {
#if BENCH_HAS_LMDB
  // In memory and never synced, as the bus is.
  const auto lmdb =
      std::make_shared<LmdbDatabase>(scratch.path() / "lmdb", MDB_NOSYNC | MDB_WRITEMAP, 0);
  const auto as_value = [](std::string_view text) {
    return MDB_val{text.size(), const_cast<char*>(text.data())};
  };
  all.push_back({"lmdb",
                 [=](std::string_view value) {
                   LmdbDatabase::Transaction transaction = lmdb->begin(0);
                   for (const std::string_view name : {"cash", "position"}) {
                     MDB_val key = as_value(name);
                     MDB_val data = as_value(value);
                     check_status(mdb_put(transaction.get(), lmdb->handle(), &key, &data, 0));
                   }
                   check_status(mdb_txn_commit(transaction.release()));
                 },
                 [=] {
                   const LmdbDatabase::Transaction transaction = lmdb->begin(MDB_RDONLY);
                   MDB_val key = as_value("position");
                   MDB_val data{};
                   check_status(mdb_get(transaction.get(), lmdb->handle(), &key, &data));
                   return std::string(static_cast<const char*>(data.mv_data), data.mv_size);
                 }});
#else
  remark += "no LMDB. ";
#endif
#if BENCH_HAS_REDIS
  struct Connection {
    explicit Connection(const std::filesystem::path& directory)
        : server(start_redis_server(directory, false)), client(directory) {}
    Server server;
    RedisClient client;
  };
  try {
    const auto redis = std::make_shared<Connection>(scratch.path());
    // All four commands go in one write, so it takes one round trip.
    all.push_back({"redis",
                   [=](std::string_view value) {
                     redis->client.encode({"MULTI"});
                     redis->client.encode({"SET", "cash", value});
                     redis->client.encode({"SET", "position", value});
                     redis->client.encode({"EXEC"});
                     for (int reply = 0; reply < 4; ++reply) redis->client.exchange();
                   },
                   [=] { return std::string(redis->client.call({"GET", "position"})->str); }});
  } catch (const Skipped&) {
    remark += "no Redis.";
  }
#else
  remark += "no Redis.";
#endif
}

Figures measure_two_key_transaction() {
  constexpr std::size_t kRounds = 25;
  constexpr int kCommitsATrial = 500;
  const Scratch scratch;
  latchbus::Bus bus = scratch.open_bus();
  latchbus::Transaction transaction = bus.transaction();
  Figures figures;
  std::vector<Transactor> all{{"latchbus",
                               [&](std::string_view value) {
                                 transaction.put("cash", value).put("position", value).commit();
                               },
                               [&] { return bus.get("position").value().text(); }}};
  add_peer_transactors(all, scratch, figures.remark);

  std::vector<Samples> commit_ns(all.size());
  for (std::size_t round = 0; round < kRounds; ++round) {
    const std::string value(32, static_cast<char>('A' + round));
    for (std::size_t index = 0; index < all.size(); ++index) {
      const double trial_ns = time_ns([&] {
        for (int commit = 0; commit < kCommitsATrial; ++commit) all[index].write(value);
      });
      commit_ns[index].push_back(trial_ns / kCommitsATrial);
      require(all[index].read() == value, "a transaction left another value");
    }
  }
  for (std::size_t index = 0; index < all.size(); ++index) {
    figures.named[all[index].name + "_ns"] = median(commit_ns[index]);
    if (index != 0)
      figures.named["x_faster_than_" + all[index].name] =
          median_ratio(commit_ns[index], commit_ns[0]);
  }
  figures.time_ns = median(commit_ns[0]);
  return figures;
}

}  // namespace

void add_transaction_rows(Rows& rows) {
  rows.add("transactions/group_publish", measure_group_publish);
  rows.add("transactions/group_read", measure_group_read);
  rows.add("transactions/two_keys", measure_two_key_transaction);
}

}  // namespace bench
