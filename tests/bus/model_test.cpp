// Every way of reading a bus, checked against a plain map under seeded random operations.
#include <map>
#include <random>
#include <thread>

#include "helpers.hpp"

namespace latchbus::test {
namespace {

using Contents = std::map<std::string, std::string>;
using Hashes = std::map<std::string, Hash>;

Hashes hashes_of(const Contents& contents, std::string_view pattern = "#") {
  Hashes hashes;
  for (const auto& [key, value] : contents) {
    if (matches(pattern, key)) hashes[key] = hash_of_text(value);
  }
  return hashes;
}

void set_or_erase(Hashes& hashes, std::string_view key, Hash hash) {
  if (hash != 0) {
    hashes[std::string(key)] = hash;
  } else {
    hashes.erase(std::string(key));
  }
}

/// Names of every length class, under two prefixes.
std::vector<std::string> key_names(std::size_t count) {
  std::vector<std::string> names;
  for (std::size_t index = 0; index < count; ++index) {
    const std::size_t padding = std::array<std::size_t, 5>{0, 0, 0, 60, 300}[index % 5];
    names.push_back((index % 2 == 0 ? "a/" : "b/") + std::to_string(index) +
                    std::string(padding, 'x'));
  }
  return names;
}

/// Of every storage class, and from so few that keys often return to an earlier value.
std::string random_value(std::mt19937_64& random) {
  constexpr std::array<std::size_t, 9> kSizes = {0, 5, 32, 33, 96, 1024, 1025, 5000, 70'000};
  return patterned(kSizes[random() % kSizes.size()], random() % 2);
}

void write_at_random(Bus& bus, const std::string& key, std::mt19937_64& random, Contents& model) {
  const std::string value = random_value(random);
  switch (random() % 4) {
    case 0:
      EXPECT_EQ(bus.erase(key), model.erase(key) == 1);
      return;
    case 1: {
      Publisher<> publisher = bus.publisher(key);
      Loan loan = publisher.loan(value.size());
      std::ranges::copy(std::as_bytes(std::span(value)), loan.bytes().begin());
      publisher.publish(std::move(loan));
      break;
    }
    default:
      bus.put(key, value);
  }
  model[key] = value;
}

/// Keeps one replica of the keys' hashes by each way of hearing of changes.
class Followers {
 public:
  Followers(const Bus& bus, const std::vector<std::string>& names)
      : bus_(bus), by_hash_(bus.watch(names)), by_seq_(bus.watch(names, {Compare::sequences})) {
    for (const std::string& name : names) brought_.push_back({name, 0});
    for (const SubscriberOptions& options :
         {SubscriberOptions{}, {.queue_depth = 2}, {.delivery = Delivery::latest}}) {
      pushed_.push_back({bus.subscribe("#", options), {}, {}});
    }
  }

  /// With `quiet`, nothing is being written, so that a report of no change is a fault too.
  void catch_up(bool quiet) {
    for (Pushed& each : pushed_) follow(each);
    for (const std::size_t position : by_hash_.scan()) {
      const auto before = watched_.find(std::string(by_hash_.key(position)));
      if (quiet) {
        EXPECT_NE(before != watched_.end() ? before->second : 0, by_hash_.hash(position));
      }
      set_or_erase(watched_, by_hash_.key(position), by_hash_.hash(position));
    }
    for (const std::size_t position : by_seq_.scan()) {
      // A key that the scan saw as absent may come and go again before the next, unreported.
      const std::optional<Value> value =
          by_seq_.hash(position) != 0 ? by_seq_.get(position) : std::nullopt;
      set_or_erase(sequenced_, by_seq_.key(position), value ? value->hash() : 0);
    }
    for (const KeyHash& each : bus_.changed(brought_)) {
      std::ranges::find(brought_, each.key, &KeyHash::key)->hash = each.hash;
    }
    const Changes changes = bus_.changes_since(Cursor::parse(cursor_.text()), "a/#");
    if (changes.reset) by_cursor_.clear();
    for (const KeyHash& each : changes.keys) set_or_erase(by_cursor_, each.key, each.hash);
    cursor_ = changes.cursor;
  }

  void expect_all_equal(const Contents& model) const {
    const Hashes expected = hashes_of(model);
    for (const Pushed& each : pushed_) EXPECT_EQ(each.replica, expected);
    EXPECT_EQ(watched_, expected);
    EXPECT_EQ(sequenced_, expected);
    EXPECT_EQ(by_cursor_, hashes_of(model, "a/#"));
    Hashes brought;
    for (const KeyHash& each : brought_) set_or_erase(brought, each.key, each.hash);
    EXPECT_EQ(brought, expected);
    Contents listed;
    for (const Value& value : bus_.list()) listed[std::string(value.key())] = value.text();
    EXPECT_TRUE(listed == model);
  }

 private:
  struct Pushed {
    Subscriber subscriber;
    Hashes replica;
    std::map<std::string, Seq> last_seq;
  };

  static void follow(Pushed& pushed) {
    while (const std::optional<Update> update = pushed.subscriber.try_next()) {
      const std::string key(update->key());
      EXPECT_GT(update->seq(), std::exchange(pushed.last_seq[key], update->seq()));
      if (update->kind() != Kind::erased) {
        EXPECT_EQ(update->kind() == Kind::updated, pushed.replica.contains(key));
        EXPECT_EQ(update->hash(), hash_of(update->bytes()));
      }
      set_or_erase(pushed.replica, key, update->hash());
    }
  }

  Bus bus_;
  std::vector<Pushed> pushed_;
  WatchSet by_hash_;
  WatchSet by_seq_;
  std::vector<KeyHash> brought_;
  Cursor cursor_;
  Hashes watched_;
  Hashes sequenced_;
  Hashes by_cursor_;
};

TEST(Model, EveryWayOfReadingAgreesWithAPlainMap) {
  std::mt19937_64 random(test_seed());
  ScratchBus bus({.capacity_bytes = 128 * kMiB});
  const std::vector<std::string> names = key_names(400);
  Followers followers(*bus, names);
  Contents model;
  for (int round = 0; round < 150 && !HasFailure(); ++round) {
    for (std::uint64_t left = random() % 200; left > 0; --left) {
      const std::string& key = names[random() % (round % 2 == 0 ? names.size() : 10)];
      write_at_random(*bus, key, random, model);
      EXPECT_TRUE(text_of(bus->get(key)) == (model.contains(key) ? model[key] : "(none)"));
      if (random() % 300 == 0) drop_erased_keys(*bus);
      if (random() % 300 == 0) bus->configure("a/#", {.history = 1 + random() % 4});
    }
    followers.catch_up(true);
    followers.expect_all_equal(model);
    EXPECT_EQ(bus->stats().keys, model.size());
  }
}

TEST(Model, EveryWayOfReadingConvergesBesideConcurrentWriters) {
  const std::uint64_t seed = test_seed();
  ScratchBus bus({.capacity_bytes = 256 * kMiB});
  bus->configure("a/#", {.history = 3});
  const std::vector<std::string> names = key_names(120);
  Followers followers(*bus, names);
  std::array<Contents, 3> models;
  for (std::uint64_t round = 0; round < 12 && !HasFailure(); ++round) {
    std::atomic<std::size_t> running = models.size();
    std::vector<std::jthread> writers;
    writers.reserve(models.size());
    for (std::size_t writer = 0; writer < models.size(); ++writer) {
      writers.emplace_back([&, writer] {
        std::mt19937_64 random(seed * 1000 + round * 10 + writer);
        for (int step = 0; step < 1000; ++step) {
          const std::size_t own =
              random() % (names.size() / models.size()) * models.size() + writer;
          write_at_random(*bus, names[own], random, models[writer]);
          if (step % 200 == 0) drop_erased_keys(*bus);
        }
        --running;
      });
    }
    while (running != 0) followers.catch_up(false);
    writers.clear();
    followers.catch_up(false);
    Contents model;
    for (const Contents& part : models) model.insert(part.begin(), part.end());
    followers.expect_all_equal(model);
  }
}

TEST(Model, HistoryKeepsExactlyTheLatestVersionsAsItsDepthChanges) {
  std::mt19937_64 random(test_seed());
  ScratchBus bus;
  const Publisher<> keeps_the_key = bus->publisher("key");
  std::map<Seq, std::optional<std::string>> kept;
  std::size_t depth = 1;
  Seq latest = 0;
  for (int step = 0; step < 2000 && !HasFailure(); ++step) {
    if (random() % 40 == 0) {
      depth = 1 + random() % 9;
      bus->configure("key", {.history = depth});
    }
    if (random() % 6 == 0 && bus->erase("key")) {
      kept[++latest] = std::nullopt;
    } else {
      kept[++latest] = random_value(random);
      ASSERT_EQ(bus->put("key", kept[latest].value_or("")), latest);
    }
    while (kept.size() > depth) kept.erase(kept.begin());

    std::vector<Seq> numbers;
    for (const auto& [seq, value] : kept) {
      numbers.push_back(seq);
      EXPECT_TRUE(text_of(bus->get("key", seq)) == value.value_or("(none)"));
      EXPECT_EQ(bus->version_state("key", seq), value ? VersionState::kept : VersionState::erase);
    }
    EXPECT_EQ(bus->history("key"), numbers);
    EXPECT_EQ(bus->version_state("key", latest + 1), VersionState::never);
    if (latest > kept.size()) {
      EXPECT_EQ(bus->version_state("key", latest - kept.size()), VersionState::gone);
    }
  }
}

}  // namespace
}  // namespace latchbus::test
