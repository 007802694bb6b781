// Whoever creates a bus attaches its store, and a late attach loses as little as it can.
#include <sched.h>
#include <sys/mount.h>

#include <fstream>

#include "support/child.hpp"
#include "support/stored_bus.hpp"

namespace latchbus::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;
namespace fs = std::filesystem;

/// A bus that has had a store, on a machine that has just been restarted.
class AfterAReboot : public testing::Test {
 protected:
  AfterAReboot() { set_up_store(); }

  void set_up_store() const {
    {
      Bus bus = open_with(store_);
      bus.persist("config/#");
      bus.stream("orders", {.pattern = "orders/#", .sync = Sync::always});
      bus.stream("all", {.pattern = "#"});
      bus.put("config/limit", "42");
    }
    reboot();
  }
  void reboot() const { fs::remove_all(directory_.path() / "latchbus.shop"); }

  [[nodiscard]] Bus open_with(const fs::path& store, const char* name = "shop") const {
    return Bus::open(
        name, {.store_dir = store, .housekeeping_thread = false, .directory = directory_.path()});
  }
  Bus open() const { return open_with(""); }  // NOLINT(modernize-use-nodiscard)
  /// As a process does that has another home directory.
  [[nodiscard]] Bus open_from_a_container(const fs::path& store = "") const {
    const std::string usual = state_home();
    setenv("XDG_STATE_HOME", "/proc/no_home", 1);
    Bus bus = open_with(store);
    setenv("XDG_STATE_HOME", usual.c_str(), 1);
    return bus;
  }
  bool remove(bool with_store = false) const {  // NOLINT(modernize-use-nodiscard)
    return Bus::remove("shop", {.directory = directory_.path(), .remove_store = with_store});
  }

  ScratchDirectory directory_;
  fs::path store_ = directory_.path() / "disk/store";
};

TEST_F(AfterAReboot, WhoeverCreatesTheBusAttachesItsStore) {
  Bus early = open();
  EXPECT_FALSE(early.put_if("config/limit", "10", 0));
  early.put("orders/1", "first");
  EXPECT_EQ(text_of(early.get("config/limit")), "42");
  EXPECT_THAT(texts(early.stream("orders").read()), ElementsAre("first"));
  EXPECT_EQ(early.stats().store_dir, store_);
  EXPECT_TRUE(early.stats().store_remembered);
  EXPECT_EQ(open_with(store_).identity(), early.identity());
}

TEST_F(AfterAReboot, TheBusIsKnownByItsDirectoryAndName) {
  const ScratchDirectory other;
  EXPECT_EQ(Bus::open("shop", {.directory = other.path()}).stats().store_dir, "");
  EXPECT_EQ(open_with("", "other").stats().store_dir, "");
  fs::create_directory_symlink(directory_.path(), other.path() / "link");
  EXPECT_EQ(Bus::open("shop", {.directory = other.path() / "link/"}).stats().store_dir, store_);
}

TEST_F(AfterAReboot, NobodyWritesBeforeTheCreatorHasAttachedTheStore) {
  for (int round = 1; round <= 10; ++round) {
    Child stranger([&](const Channel& parent) {
      setenv("XDG_STATE_HOME", "/proc/no_home", 1);
      parent.send();
      ASSERT_TRUE(eventually([&] { return !Bus::names(directory_.path()).empty(); }));
      Bus bus = open();
      EXPECT_EQ(bus.stats().store_dir, store_);
      for (int count = 0; count < 2; ++count) bus.put("orders/1", "order");
    });
    stranger.receive();
    EXPECT_EQ(open().stats().unlogged_writes, 0);
    ASSERT_EQ(stranger.wait(), 0);
    EXPECT_EQ(open().stream("orders").info().last, 2 * round);
    reboot();
  }
}

TEST_F(AfterAReboot, ABusWhoseCreatorDiedBeforeAttachingIsMadeAgain) {
  const std::uint64_t first = open_from_a_container().identity();
  std::ofstream(directory_.path() / "latchbus.shop/unfinished").close();
  const Bus bus = open();
  EXPECT_NE(bus.identity(), first);
  EXPECT_EQ(text_of(bus.get("config/limit")), "42");
}

TEST_F(AfterAReboot, RemovingTheBusForgetsItsStoreUntilThatIsGivenAgain) {
  EXPECT_TRUE(remove());
  EXPECT_FALSE(remove());
  EXPECT_EQ(open().stats().store_dir, "");
  EXPECT_TRUE(remove());
  EXPECT_EQ(text_of(open_with(store_).get("config/limit")), "42");
  reboot();
  EXPECT_EQ(text_of(open().get("config/limit")), "42");
  reboot();
  EXPECT_TRUE(remove(true));
  EXPECT_TRUE(fs::is_empty(store_));
}

TEST_F(AfterAReboot, AStoreThatIsGoneIsAnErrorAndMakesNoBus) {
  fs::remove_all(store_);
  EXPECT_THAT(thrown_by([&] { open(); }), Fails(Errc::conflict, {store_, "gone", "destroy"}));
  EXPECT_THAT(Bus::names(directory_.path()), IsEmpty());
  EXPECT_FALSE(fs::exists(store_));
  EXPECT_THAT(open_with(store_).persisted(), IsEmpty());
}

TEST_F(AfterAReboot, AStoreThatIsNotMountedIsNotMadeAnew) {
  Child child([&](const Channel& parent) {
    const fs::path disk = store_.parent_path();
    const bool mounted = unshare(CLONE_NEWNS) == 0 &&
                         mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0 &&
                         fs::remove_all(store_) != 0 &&
                         mount("disk", disk.c_str(), "tmpfs", 0, "size=16m") == 0;
    parent.send(mounted ? 1 : 0);
    if (!mounted) return;
    set_up_store();
    ASSERT_EQ(umount(disk.c_str()), 0);
    for (const fs::path& given : {fs::path(), store_}) {
      EXPECT_THAT(thrown_by([&] { return open_with(given); }),
                  Fails(Errc::conflict, {"mounted", disk}));
    }
    EXPECT_TRUE(fs::is_empty(disk));
  });
  if (child.receive() == 0) GTEST_SKIP() << "this needs a mount namespace";
  EXPECT_EQ(child.wait(), 0);
}

TEST_F(AfterAReboot, AStoreThatAnotherBusHasTakenIsLeftToIt) {
  EXPECT_TRUE(open_with(store_, "other").get("config/limit"));
  fs::remove_all(directory_.path() / "latchbus.other");
  EXPECT_THAT(thrown_by([&] { open(); }), Fails(Errc::conflict, {"latchbus.other"}));
  EXPECT_THAT(thrown_by([&] { remove(true); }), Fails(Errc::conflict, {"latchbus.other"}));
  EXPECT_TRUE(remove());
  EXPECT_TRUE(open_with("", "other").get("config/limit"));
}

TEST_F(AfterAReboot, AnotherStoreIsRefusedByARunningBusAndReplacesTheOldInANewOne) {
  const fs::path second = directory_.path() / "second";
  open();
  EXPECT_THAT(thrown_by([&] { return open_with(second); }),
              Fails(Errc::conflict, {store_, second}));
  reboot();
  EXPECT_EQ(open().stats().store_dir, store_);
  reboot();
  EXPECT_FALSE(open_with(second).get("config/limit"));
  reboot();
  EXPECT_EQ(open().stats().store_dir, second);
}

TEST_F(AfterAReboot, ADamagedLogLeavesNoBusBehind) {
  for (const auto& entry : fs::recursive_directory_iterator(store_)) {
    if (entry.path().extension() == ".log") fs::resize_file(entry.path(), 100);
  }
  for (const fs::path& given : {fs::path(), store_}) {
    EXPECT_THAT(thrown_by([&] { return open_with(given); }), Fails(Errc::damaged, {"salvage"}));
    EXPECT_THAT(Bus::names(directory_.path()), IsEmpty());
  }
}

TEST_F(AfterAReboot, ADamagedStateFileIsNamedAndWrittenAgain) {
  for (const auto& entry : fs::directory_iterator(state_home() / "latchbus")) {
    if (entry.path().filename().native().starts_with("shop.")) fs::resize_file(entry.path(), 30);
  }
  EXPECT_THAT(thrown_by([&] { open(); }), Fails(Errc::damaged, {state_home(), "store_dir"}));
  EXPECT_TRUE(open_with(store_).get("config/limit"));
  reboot();
  EXPECT_TRUE(open().get("config/limit"));
}

TEST_F(AfterAReboot, AnOpenerWithNowhereToRememberTheStoreSaysSo) {
  const Bus bus = open_from_a_container(store_);
  EXPECT_FALSE(bus.stats().store_remembered);
  EXPECT_TRUE(open_with(store_).stats().store_remembered);
}

TEST_F(AfterAReboot, ALateAttachKeepsAStoredValueFromATransactionsDefault) {
  reboot();
  Bus early = open_from_a_container();
  EXPECT_TRUE(early.transaction().expect("config/limit", 0).put("config/limit", "10").commit());
  EXPECT_EQ(text_of(open().get("config/limit")), "42");
}

TEST_F(AfterAReboot, ALateAttachKeepsAStoredValueFromADefaultButNotFromAWrite) {
  {
    Bus bus = open();
    bus.publisher<double>("config/typed").publish(0.5);
    for (const char* key : {"config/changed", "config/written", "config/erased"})
      bus.put(key, "old");
    bus.erase("config/erased");
  }
  reboot();
  Bus early = open_from_a_container();
  for (const char* key : {"config/limit", "config/typed", "config/changed", "config/erased"}) {
    EXPECT_TRUE(early.put_if(key, "10", 0));
  }
  for (const char* key : {"config/changed", "config/written"}) early.put(key, "new");
  Subscriber subscriber = early.subscribe("config/limit");
  open();
  EXPECT_EQ(drain(subscriber).back().text(), "42");
  EXPECT_THAT(texts(early.stream("all").read(From::at(7))), ElementsAre("10", "new", "new"));
  EXPECT_EQ(early.stats().unlogged_writes, 1);  // The default that "changed" had.

  const auto expect_values = [](const Bus& bus) {
    EXPECT_EQ(text_of(bus.get("config/limit")), "42");
    EXPECT_EQ(bus.get("config/typed")->as<double>(), 0.5);
    EXPECT_EQ(text_of(bus.get("config/changed")), "new");
    EXPECT_EQ(text_of(bus.get("config/written")), "new");
    EXPECT_EQ(text_of(bus.get("config/erased")), "10");
  };
  expect_values(early);
  remove();
  expect_values(open_with(store_));
}

TEST_F(AfterAReboot, ALateAttachBringsEarlyWritesIntoTheirStreamsAndCountsTheRest) {
  Bus early = open_from_a_container();
  early.configure("orders/kept", {.history = 8});
  early.put("orders/b", patterned(5000, 1));
  early.put("orders/kept", "one");
  for (const char* text : {"lost", "lost too", "last"}) early.put("orders/a", text);
  early.erase("orders/kept");
  early.put("orders/kept", "two");
  early.put("other", "for one stream");
  EXPECT_EQ(early.stats().store_dir, "");

  open();
  early.put("orders/a", "after");
  StreamReader reader = early.stream("orders").read();
  std::vector<std::tuple<std::string, Seq, Kind, std::string>> found;
  while (const std::optional<Message> message = reader.try_next()) {
    found.emplace_back(message->key(), message->seq(), message->kind(), message->text());
  }
  using testing::FieldsAre;
  EXPECT_THAT(found, ElementsAre(FieldsAre("orders/b", 1, Kind::created, patterned(5000, 1)),
                                 FieldsAre("orders/kept", 1, Kind::created, "one"),
                                 FieldsAre("orders/a", 3, Kind::updated, "last"),
                                 FieldsAre("orders/kept", 2, Kind::erased, ""),
                                 FieldsAre("orders/kept", 3, Kind::created, "two"),
                                 FieldsAre("orders/a", 4, Kind::updated, "after")));
  EXPECT_EQ(early.stats().unlogged_writes, 4);  // Two writes, for each of two streams.
  EXPECT_THAT(early.check().damage, IsEmpty());
}

TEST_F(AfterAReboot, EachWriteBesideALateAttachIsAppendedOnceInOrderOrCounted) {
  Bus early = open_from_a_container();
  Child writer([&](const Channel& parent) {
    Bus own = open_from_a_container();
    std::uint64_t count = 0;
    while (!own.get("stop")) {
      own.put("orders/" + std::to_string(count % 50), std::to_string(count));
      if (++count == 200) parent.send();
    }
    parent.send(count);
  });
  writer.receive();
  open();
  early.put("stop", "");
  const std::uint64_t written = writer.receive();

  const std::vector<std::string> appended = texts(early.stream("orders").read());
  EXPECT_EQ(appended.size() + early.stats().unlogged_writes / 2, written);
  EXPECT_EQ(std::ranges::adjacent_find(appended, std::greater_equal{},
                                       [](const std::string& text) { return std::stoull(text); }),
            appended.end());
}

TEST_F(AfterAReboot, ACopyOfAStoreOpensBesideTheOriginal) {
  Bus original = open();
  const fs::path copy = directory_.path() / "copy";
  fs::copy(store_, copy, fs::copy_options::recursive);
  open_with(copy, "other").put("config/limit", "7");
  EXPECT_EQ(text_of(original.get("config/limit")), "42");
}

}  // namespace
}  // namespace latchbus::test
