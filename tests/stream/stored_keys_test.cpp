// Keys that are back after a reboot, and who may use a store directory.
#include <linux/magic.h>
#include <sys/vfs.h>

#include <fstream>
#include <map>
#include <random>
#include <sstream>

#include "support/child.hpp"
#include "support/stored_bus.hpp"

namespace latchbus::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;
namespace fs = std::filesystem;

struct Gain {
  double proportional, integral;
};
LATCHBUS_DESCRIBE(Gain, proportional, integral);

std::size_t log_bytes(const StoredBus& bus) {
  std::size_t bytes = 0;
  std::error_code gone;
  for (const fs::path& file : bus.files(".log")) {
    const std::uintmax_t size = fs::file_size(file, gone);
    if (!gone) bytes += size;
  }
  return bytes;
}

TEST(StoredKeys, AreBackWithTheirTypesNumbersErasesAndRules) {
  StoredBus bus;
  bus->put("config/early", "before persist");
  bus->persist("config/#");
  bus->configure("config/#", {.history = 4});
  for (int count = 0; count < 4; ++count) bus->publisher<Gain>("config/gain").publish({1.5, 0.25});
  bus->put("config/large", patterned(kMiB, 1));
  bus->put("config/empty", "");
  bus->put("config/gone", "x");
  bus->erase("config/gone");
  bus->put("state/passing", "not stored");
  bus.reboot();

  EXPECT_EQ(text_of(bus->get("config/early")), "before persist");
  EXPECT_EQ(bus->get("config/gain")->seq(), 4);
  EXPECT_EQ(bus->schema(*bus->get("config/gain")), schema_of<Gain>());
  EXPECT_THAT(thrown_by([&] { bus->put("config/gain", "bytes"); }), Fails(Errc::type_mismatch));
  EXPECT_EQ(text_of(bus->get("config/large")), patterned(kMiB, 1));
  EXPECT_EQ(text_of(bus->get("config/empty")), "");
  EXPECT_FALSE(bus->alive(bus->get("config/empty")->writer()));
  EXPECT_FALSE(bus->get("state/passing"));
  EXPECT_FALSE(bus->get("config/gone"));
  EXPECT_EQ(bus->put("config/gone", "again"), 3);
  EXPECT_EQ(bus->put("config/early", "second"), 2);
  EXPECT_THAT(bus->history("config/early"), ElementsAre(1, 2));
  EXPECT_THAT(bus->persisted(), ElementsAre("config/#"));

  bus.reboot();
  EXPECT_EQ(text_of(bus->get("config/early")), "second");
  EXPECT_EQ(bus->rules().at(0).options.history, 4);
}

TEST(StoredKeys, RestoringRepeatsNothingInAStream) {
  StoredBus bus;
  bus->persist("#", Sync::always);
  bus->stream("all", {.pattern = "#"});
  bus->put("a", "once");
  bus.reboot();
  bus->persist("a");
  EXPECT_THAT(texts(bus->stream("all").read()), ElementsAre("once"));
}

TEST(StoreDirectory, NamesNoWriterOfAnEarlierBus) {
  StoredBus bus;
  bus->stream("s").append("before");
  bus.reboot();
  bus->stream("s").append("after");
  StreamReader reader = bus->stream("s").read();
  EXPECT_EQ(reader.try_next()->writer(), WriterId{});
  EXPECT_TRUE(bus->alive(reader.try_next()->writer()));
}

TEST(StoreDirectory, HasNoDeletedFileKeptByAPublisherThatIsIdle) {
  StoredBus bus({.housekeeping_thread = false});
  const auto deleted_files = [&] {
    std::ifstream maps("/proc/self/maps");
    int count = 0;
    for (std::string line; std::getline(maps, line);) {
      if (line.find(bus.store()) != std::string::npos && line.ends_with(".log (deleted)")) ++count;
    }
    return count;
  };
  Bus idle = bus.open();
  idle.stream("removed").append("once");
  idle.stream("trimmed", {.max_bytes = 256 * kKiB}).append("once");
  bus->remove_stream("removed");
  for (int count = 0; count < 20; ++count) bus->stream("trimmed").append(patterned(40 * kKiB, 1));
  EXPECT_EQ(deleted_files(), 2);
  idle.maintain();
  EXPECT_EQ(deleted_files(), 0);
  EXPECT_EQ(idle.stream("trimmed").append("again"), 22);
}

TEST(StoredKeys, GoOnAgeingWhileTheMachineIsDown) {
  StoredBus bus({.housekeeping_thread = false});
  bus->persist("#");
  bus->configure("lease", {.ttl = 30ms});
  bus->put("kept", "x");
  bus->put("lease", "x");
  const Value lease = bus->get("lease").value();
  bus.shut_down();
  ASSERT_TRUE(eventually([&] { return lease.age() > 40ms; }));
  bus.boot();
  EXPECT_FALSE(bus->get("lease"));
  EXPECT_GT(bus->get("kept")->age(), 35ms);
}

TEST(StoredKeys, ThatAreNoLongerPersistedDoNotComeBack) {
  StoredBus bus({.housekeeping_thread = false});
  bus->persist("a/#");
  bus->persist("b/#");
  for (const char* key : {"a/1", "a/2", "b/1"}) bus->put(key, "stored");
  EXPECT_TRUE(bus->unpersist("a/#"));
  EXPECT_FALSE(bus->unpersist("a/#"));
  EXPECT_TRUE(bus->unpersist("b/#"));
  bus->erase("a/1");
  bus->persist("a/#");
  bus.reboot();
  EXPECT_FALSE(bus->get("a/1"));
  EXPECT_TRUE(bus->get("a/2"));
  EXPECT_FALSE(bus->get("b/1"));
}

TEST(StoredKeys, TakeDiskInProportionToWhatIsLive) {
  StoredBus bus;
  bus->persist("#");
  std::mt19937_64 random(test_seed());
  std::map<std::string, std::pair<Seq, std::string>> model;
  for (int count = 0; count < 20000; ++count) {
    const std::string key = std::to_string(random() % 100);
    auto& [seq, text] = model[key];
    if (random() % 8 == 0) {
      seq += bus->erase(key) ? 1 : 0;
      text = "(none)";
    } else {
      text = patterned(random() % 4000, count);
      seq = bus->put(key, text);
    }
  }
  // Of the 33 MiB written. A busy log also has up to 8 MiB of room made ahead.
  EXPECT_TRUE(eventually([&] { return log_bytes(bus) < 10 * kMiB; })) << log_bytes(bus);
  bus.reboot();
  for (const auto& [key, version] : model) {
    ASSERT_EQ(text_of(bus->get(key)), version.second);
    ASSERT_GT(bus->put(key, "next"), version.first);
  }

  bus->put("large", patterned(16 * kMiB, 1));
  bus->erase("large");
  EXPECT_TRUE(eventually([&] { return log_bytes(bus) < kMiB; })) << log_bytes(bus);
}

TEST(StoredKeys, ThatAreErasedBesideCompactionsLeaveTheDisk) {
  StoredBus bus({.sync_interval = 1ms});
  bus->persist("#");
  constexpr int kKeys = 30000;
  for (int key = 0; key < kKeys; ++key) bus->put(std::to_string(key), patterned(1000, key));
  for (int key = 0; key < kKeys; ++key) bus->erase(std::to_string(key));
  bus->put("last", patterned(2 * kMiB, 1));
  bus->erase("last");
  EXPECT_TRUE(eventually([&] { return log_bytes(bus) < kMiB; })) << log_bytes(bus);
}

TEST(StoredKeys, PersistingBesideAWriterMissesNothing) {
  StoredBus bus;
  constexpr int kKeys = 200;
  Child writer([&](const Channel& parent) {
    Bus own = bus.open();
    for (int count = 0; !own.get("stop"); ++count) {
      own.put("k/" + std::to_string(count % kKeys), std::to_string(count));
      if (count == kKeys) parent.send();
    }
  });
  writer.receive();
  bus->persist("k/#");
  bus->put("stop", "");
  ASSERT_EQ(writer.wait(), 0);
  const auto contents = [&] {
    std::map<std::string, std::pair<Seq, std::string>> all;
    for (const Value& value : bus->list("k/#")) {
      all[std::string(value.key())] = {value.seq(), value.text()};
    }
    return all;
  };
  const auto before = contents();
  bus.reboot();
  EXPECT_EQ(before.size(), kKeys);
  EXPECT_EQ(contents(), before);
}

TEST(StoreDirectory, ALaterOpenerBringsItToARunningBus) {
  StoredBus earlier;
  earlier->persist("#");
  earlier->configure("#", {.history = 2, .ttl = 1h});
  for (int count = 0; count < 6; ++count) {
    for (const char* key : {"restored", "overwritten", "erased"}) earlier->put(key, "stored");
    earlier->publisher<Gain>("claimed").publish({2, 3});
  }
  earlier.shut_down();
  {
    ScratchBus running;
    running->configure("#", {.history = 3});
    running->put("overwritten", patterned(500, 1));
    running->put("erased", "live");
    running->erase("erased");
    running->put("new", "live");
    const Publisher<Gain> claim = running->publisher<Gain>("claimed");
    Subscriber subscriber = running->subscribe("restored");

    BusOptions options = running.options();
    options.store_dir = earlier.store();
    const Bus bringer = Bus::open(ScratchBus::kName, options);
    EXPECT_EQ(running->stats().store_dir, earlier.store());
    EXPECT_EQ(subscriber.try_next()->seq(), 6);
    EXPECT_EQ(running->get("claimed")->seq(), 6);
    EXPECT_GT(running->get("overwritten")->seq(), 6);
    running->put("afterwards", "by the first opener");
  }
  earlier.boot();
  EXPECT_EQ(text_of(earlier->get("overwritten")), patterned(500, 1));
  EXPECT_FALSE(earlier->get("erased"));
  EXPECT_GT(earlier->put("erased", "again"), 7);
  EXPECT_TRUE(earlier->get("new") && earlier->get("afterwards") && earlier->get("restored"));
  const KeyOptions merged = earlier->rules().at(0).options;
  EXPECT_EQ(std::tuple(merged.history, merged.ttl), std::tuple(3, 1h));
}

TEST(StoreDirectory, ServesOneBusAndABusHasOne) {
  StoredBus bus;
  const ScratchDirectory elsewhere;
  EXPECT_THAT(thrown_by([&] {
                Bus::open("other", {.store_dir = bus.store(), .directory = elsewhere.path()});
              }),
              Fails(Errc::conflict, {bus.store(), "latchbus.test"}));
  EXPECT_THAT(thrown_by([&] { Bus::salvage(bus.store()); }), Fails(Errc::conflict));

  BusOptions options = bus.scratch().options();
  options.store_dir = elsewhere.path() / "second";
  EXPECT_THAT(thrown_by([&] { Bus::open(ScratchBus::kName, options); }),
              Fails(Errc::conflict, {bus.store(), options.store_dir}));
  EXPECT_FALSE(fs::exists(options.store_dir));

  fs::create_directory_symlink(bus.store(), options.store_dir);
  Bus::open(ScratchBus::kName, options).stream("s").append("by another path");
  EXPECT_EQ(bus->stream("s").info().last, 1);
}

TEST(StoreDirectory, OutlastsItsBusUnlessToldOtherwise) {
  const ScratchDirectory directory;
  BusOptions options{.store_dir = directory.path() / "deep/store", .directory = directory.path()};
  Bus old = Bus::open("b", options);
  old.persist("#");
  old.put("k", "kept");
  // A process that is still attached to the removed bus must let go of the directory.
  Child bystander([&](const Channel& parent) {
    Bus own = Bus::open("b", {.store_dir = options.store_dir,
                              .housekeeping_thread = false,
                              .directory = options.directory});
    parent.send();
    parent.receive();
    EXPECT_THAT(thrown_by([&] { own.maintain(); }), Fails(Errc::removed));
    report_and_hang(parent);
  });
  bystander.receive();
  EXPECT_TRUE(Bus::remove("b", options));
  options.lock_timeout = 1ms;
  EXPECT_THAT(thrown_by([&] { Bus::open("b", options); }), Fails(Errc::conflict, {"in use"}));
  bystander.send();
  bystander.receive();
  EXPECT_EQ(text_of(Bus::open("b", options).get("k")), "kept");
  EXPECT_THAT(thrown_by([&] { old.put("k", "stale"); }), Fails(Errc::removed));

  std::ofstream(options.store_dir / "notes.txt") << "not the store's";
  EXPECT_TRUE(Bus::remove("b", {.directory = directory.path(), .remove_store = true}));
  EXPECT_THAT(std::vector<fs::path>(fs::directory_iterator(options.store_dir), {}),
              ElementsAre(options.store_dir / "notes.txt"));
  EXPECT_THAT(Bus::open("b", options).persisted(), IsEmpty());
}

TEST(StoreDirectory, IsRefusedIfItWouldTakeOverSomeoneElsesFiles) {
  for (const char* const name : {"types/notes.txt", "clock", "lock"}) {
    const ScratchDirectory directory;
    const fs::path store = directory.path() / "project";
    fs::create_directories((store / name).parent_path());
    std::ofstream(store / name) << "mine";
    EXPECT_THAT(
        thrown_by([&] { Bus::open("b", {.store_dir = store, .directory = directory.path()}); }),
        Fails(Errc::conflict, {"not a store", *fs::path(name).begin()}));
    Bus::remove("b", {.store_dir = store, .directory = directory.path(), .remove_store = true});
    EXPECT_EQ(fs::file_size(store / name), 4) << name;
  }
}

TEST(StoreDirectory, ThatIsRefusedLeavesNoBusBehind) {
  StoredBus owner;
  const ScratchDirectory directory;
  std::ofstream(directory.path() / "file") << "text";
  fs::create_directories(directory.path() / "videos/streams/1.holiday");
  for (const fs::path& store :
       {owner.store(), directory.path() / "file", directory.path() / "videos",
        directory.path() / "file/below", fs::path()}) {
    const BusOptions options{
        .store_dir = store, .directory = directory.path(), .sync_interval = 1s};
    EXPECT_THROW(Bus::open("b", options), Error) << store;
    EXPECT_THAT(Bus::names(directory.path()), IsEmpty()) << store;
  }
}

TEST(StoreDirectory, IsNotWrittenByABusThatHasOutlastedARebootOnADisk) {
  const ScratchDirectory directory;
  const fs::path parent = fs::current_path() / directory.path().filename();
  const BusOptions options{.store_dir = directory.path() / "store", .directory = parent};
  struct statfs here{};
  std::string boot;
  if (!(std::ifstream("/proc/sys/kernel/random/boot_id") >> boot) || statfs(".", &here) != 0 ||
      here.f_type == TMPFS_MAGIC) {
    GTEST_SKIP() << "this needs a boot id, and a working directory on a disk";
  }
  fs::create_directory(parent);
  Bus::open("b", options).stream("s").append("before");
  {
    std::fstream segment(parent / "latchbus.b/segment");
    const std::size_t at = (std::ostringstream() << segment.rdbuf()).str().find(boot);
    EXPECT_NE(at, std::string::npos);
    segment.seekp(static_cast<std::streamoff>(at)) << "other";
  }
  EXPECT_THAT(thrown_by([&] { Bus::open("b", options); }),
              Fails(Errc::conflict, {"restarted", "Destroy"}));
  Bus::remove("b", options);
  EXPECT_EQ(Bus::open("b", options).stream("s").append("after"), 2);
  fs::remove_all(parent);
}

TEST(StoredKeys, AreClearedOutByWhoeverUnpersistsThemAndNotByAReader) {
  StoredBus bus({.housekeeping_thread = false});
  for (const char* pattern : {"kept", "dropped"}) bus->persist(pattern);
  bus->put("kept", "value");
  bus->put("dropped", patterned(512 * kKiB, 1));
  ASSERT_TRUE(bus->unpersist("dropped"));
  EXPECT_LT(log_bytes(bus), 512 * kKiB);

  // A compaction would start a new file, under locks that a stopped reader must not have.
  const std::vector<fs::path> before = bus.files(".log");
  bus.open().maintain();
  EXPECT_EQ(bus.files(".log"), before);
}

TEST(StoredKeys, RefuseASyncThatIsNeitherKind) {
  StoredBus bus;
  EXPECT_THAT(thrown_by([&] { bus->persist("#", Sync{2}); }),
              Fails(Errc::invalid_argument, {"sync"}));
  EXPECT_THAT(bus->persisted(), IsEmpty());
}

TEST(StoreDirectory, IsRefusedIfItIsNotOne) {
  const ScratchDirectory directory;
  const auto open = [&](const fs::path& store) {
    return [&, store] { Bus::open("b", {.store_dir = store, .directory = directory.path()}); };
  };
  std::ofstream(directory.path() / "file") << "text";
  EXPECT_THAT(thrown_by(open(directory.path() / "file")),
              Fails(Errc::invalid_argument, {"not a directory"}));

  fs::create_directories(directory.path() / "videos/streams/1.holiday");
  EXPECT_THAT(thrown_by(open(directory.path() / "videos")), Fails(Errc::damaged, {"no 'catalog'"}));
  EXPECT_TRUE(fs::exists(directory.path() / "videos/streams/1.holiday"));

  EXPECT_THAT(
      thrown_by([&] { Bus::open("b", {.directory = directory.path(), .sync_interval = 1s}); }),
      Fails(Errc::invalid_argument, {"no store directory"}));
}

}  // namespace
}  // namespace latchbus::test
