// A copy of a store, taken while it is written.
#include <fstream>

#include "support/child.hpp"
#include "support/stored_bus.hpp"

namespace latchbus::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;
namespace fs = std::filesystem;

std::vector<fs::path> entries_of(const fs::path& directory) {
  return {fs::directory_iterator(directory), {}};
}

TEST(Backup, HasStreamsDurablesRulesAndStoredKeysAndOpensBesideTheOriginal) {
  StoredBus bus;
  bus->persist("config/#");
  bus->configure("config/#", {.history = 3});
  bus->publisher<double>("config/gain").publish(0.5);
  Stream jobs = bus->stream("jobs", {.segment_bytes = 64 * kKiB});
  const std::string large = patterned(100 * kKiB, 1);
  for (const std::string& text : {std::string("done"), large, std::string("done too")}) {
    jobs.append(text);
  }
  Durable worker = jobs.durable("worker");
  worker.try_next()->ack();
  const std::optional<Message> held = worker.try_next();
  worker.try_next()->ack();

  const ScratchDirectory backups;
  bus->backup(backups.path() / "monday/");
  jobs.append("later");
  EXPECT_THAT(entries_of(backups.path()), ElementsAre(backups.path() / "monday"));

  StoredBus copy({.store_dir = backups.path() / "monday"});
  EXPECT_EQ(copy->get("config/gain")->as<double>(), 0.5);
  EXPECT_EQ(copy->rules().at(0).options.history, 3);
  Durable restored = copy->stream("jobs").durable("worker");
  EXPECT_THAT(consume(restored), ElementsAre(large));
  EXPECT_EQ(copy->stream("jobs").append("own"), 4);
  EXPECT_EQ(texts(jobs.read(From::at(4))).at(0), "later");
}

TEST(Backup, IsOfOneInstantWhilePublishingRetentionAndCompactionGoOn) {
  StoredBus bus({.sync_interval = 1ms});
  bus->persist("#");
  bus->stream("short", {.pattern = "#", .max_bytes = 256 * kKiB});
  static_cast<void>(
      bus->stream("queue", {.pattern = "#", .until_acknowledged = true}).durable("d"));
  const Child writer([&](const Channel& parent) {
    Bus own = bus.open();
    Durable durable = own.stream("queue").durable("d");
    for (Seq seq = 1;; ++seq) {
      own.put("key", patterned(2000, seq));
      durable.try_next()->ack();
      if (seq % 1000 != 0) continue;
      // So much for each backup, or under a sanitizer each would have more to copy than the last.
      parent.send();
      parent.receive();
    }
  });
  for (int round = 0; round < 10; ++round) {
    writer.receive();
    writer.send();
    const ScratchDirectory empty;
    bus->backup(empty.path());
    StoredBus copy({.store_dir = empty.path()});
    const Value value = copy->get("key").value();
    EXPECT_EQ(value.text(), patterned(2000, value.seq()));
    EXPECT_EQ(copy->stream("short").info().last, value.seq());
    EXPECT_EQ(copy->stream("queue").info().last, value.seq());
    EXPECT_EQ(copy->stream("queue").durables().at(0).lost, 0);
  }
}

TEST(Backup, ReplacesNothingAndClearsAwayWhatAKilledOneLeft) {
  StoredBus bus;
  bus->stream("jobs").append("job");
  const ScratchDirectory backups;
  std::ofstream(backups.path() / "notes") << "mine";
  for (const fs::path& taken : {backups.path(), backups.path() / "notes"}) {
    EXPECT_THAT(thrown_by([&] { bus->backup(taken); }), Fails(Errc::conflict, {"new or empty"}));
  }
  EXPECT_THAT(thrown_by([&] { bus->backup(bus.store() / "streams/x"); }),
              Fails(Errc::invalid_argument));
  EXPECT_THAT(thrown_by([&] { ScratchBus()->backup(backups.path() / "new"); }),
              Fails(Errc::invalid_argument, {"no store"}));
  fs::remove(backups.path() / "notes");

  fs::create_directories(backups.path() / ".new.latchbus-partial/streams/9.stale");
  bus->backup(backups.path() / "new");
  EXPECT_THAT(entries_of(backups.path()), ElementsAre(backups.path() / "new"));
  EXPECT_EQ(entries_of(backups.path() / "new/streams").size(), 1);
}

TEST(Backup, OfADamagedStoreFailsAndLeavesNothing) {
  StoredBus bus;
  bus.scratch().skip_final_check();
  for (const char* text : {"first", "second"}) bus->stream("jobs").append(text);
  std::fstream(bus.files(".log").at(0)).seekp(4096 + 56) << "worst";
  const ScratchDirectory backups;
  EXPECT_THAT(thrown_by([&] { bus->backup(backups.path() / "new"); }),
              Fails(Errc::damaged, {bus.store()}));
  EXPECT_THAT(entries_of(backups.path()), IsEmpty());
}

}  // namespace
}  // namespace latchbus::test
