// A disk that is full, that fails its syncs or is slow over them, or that several users share.
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <fstream>
#include <thread>

#include "faults/interposition.hpp"
#include "field/environment.hpp"
#include "support/stored_bus.hpp"

namespace latchbus::test {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const BusOptions kUnattended{.housekeeping_thread = false, .sync_interval = 1h};

/// Each test runs in a child, on a small file system of its own. A signal would end it.
class FullDisk : public testing::Test {
 protected:
  void on_small_disk(const std::function<void(StoredBus&)>& body) const {
    const auto mount = [&] { mount_private_tmpfs(disk_.path(), 4 * kMiB); };
    if (!permitted(mount)) GTEST_SKIP() << "this process may not mount a file system";
    EXPECT_EQ(0, status_of([&] {
                mount();
                BusOptions options = kUnattended;
                options.store_dir = disk_.path() / "store";
                StoredBus bus(options);
                body(bus);
              }));
  }

  void fill() const {
    std::ofstream ballast(disk_.path() / "ballast", std::ios::app);
    while (ballast << std::string(4 * kKiB, 'b') << std::flush) {
    }
  }
  void make_room() const { fs::remove(disk_.path() / "ballast"); }

 private:
  ScratchDirectory disk_;
};

/// Two streams and the stored keys take "key". The second stream has the least room.
void define_three_logs(Bus& bus) {
  bus.persist("#");
  bus.stream("first", {.pattern = "#"});
  bus.put("key", "old");
  bus.stream("second", {.pattern = "key"});
}

void expect_refusal_and_then_service(Bus& bus, const std::function<void()>& make_room) {
  const std::string text = patterned(20 * kKiB, 1);
  Subscriber subscriber = bus.subscribe("key", {.start = Start::now});
  Publisher<> publisher = bus.publisher("key");
  Loan loan = publisher.loan(text.size());
  std::memcpy(loan.bytes().data(), text.data(), text.size());

  // NOLINTBEGIN(bugprone-use-after-move): a failed publish leaves the loan.
  EXPECT_EQ(publisher.try_publish(std::move(loan)).error(), Errc::full);
  EXPECT_THAT([&] { publisher.publish(std::move(loan)); }, Fails(Errc::full, {"second", ".log"}));
  EXPECT_THAT([&] { bus.stream("second").append(text); }, Fails(Errc::full));
  EXPECT_EQ(text_of(bus.get("key")), "old");
  EXPECT_THAT(drain(subscriber), IsEmpty());
  EXPECT_THAT(texts(bus.stream("first").read()), ElementsAre("old"));
  EXPECT_THAT(texts(bus.stream("second").read()), IsEmpty());

  make_room();
  EXPECT_EQ(publisher.publish(std::move(loan)), 2U);
  // NOLINTEND(bugprone-use-after-move)
  EXPECT_THAT(texts(bus.stream("first").read()), ElementsAre("old", text));
  EXPECT_THAT(texts(bus.stream("second").read()), ElementsAre(text));
}

TEST_F(FullDisk, FailsThePublishChangesNothingAndKeepsTheLoan) {
  on_small_disk([&](StoredBus& bus) {
    define_three_logs(*bus);
    fill();
    expect_refusal_and_then_service(*bus, [&] { make_room(); });
  });
}

TEST(FileSizeLimit, FailsThePublishChangesNothingAndKeepsTheLoan) {
  EXPECT_EQ(0, status_of([] {
              StoredBus bus({.preallocate_bytes = 8 * kMiB, .housekeeping_thread = false});
              define_three_logs(*bus);
              const rlim_t before = set_limit(RLIMIT_FSIZE, 16 * kKiB);
              expect_refusal_and_then_service(*bus, [&] { set_limit(RLIMIT_FSIZE, before); });
            }));
}

TEST_F(FullDisk, StillOpensAndCanBeConsumed) {
  on_small_disk([&](StoredBus& bus) {
    bus->persist("#");
    bus->put("key", "value");
    std::vector<std::string> appended;
    {
      Stream jobs = bus->stream("jobs", {.until_acknowledged = true, .segment_bytes = 64 * kKiB});
      static_cast<void>(jobs.durable("worker"));
      const auto append_for_ever = [&] {
        for (;;) {
          const std::string text = patterned(1000, appended.size());
          jobs.append(text);
          appended.push_back(text);
        }
      };
      EXPECT_THAT(append_for_ever, Fails(Errc::full));
    }
    bus.shut_down();
    fill();
    bus.boot();
    fill();  // Recovery has given back what was allocated ahead.
    EXPECT_EQ(text_of(bus->get("key")), "value");
    Durable worker = bus->stream("jobs").durable("worker");
    EXPECT_TRUE(consume(worker) == appended);
    bus->maintain();
    EXPECT_EQ(bus->stream("jobs").append(patterned(kMiB, 1)), appended.size() + 1);
  });
}

TEST_F(FullDisk, IsNotReachedByOldVersionsOfStoredKeys) {
  on_small_disk([&](StoredBus& bus) {
    bus->persist("#");
    Bus idle = bus.open();
    for (int count = 0; count < 20000; ++count) {
      bus->put(std::to_string(count % 100), patterned(1000, count));
      if (count == 2000) idle.put("idle", "it has this file mapped");
      if (count > 2000 && count % 100 == 0 && count < 5000) idle.maintain();
    }
    EXPECT_EQ(text_of(bus->get("99")), patterned(1000, 19999));
  });
}

TEST_F(FullDisk, IsFreedThoughACompactionDiedWithItsCopyOnTheDisk) {
  on_small_disk([&](StoredBus& bus) {
    constexpr int kLive = 1500;
    bus->persist("#");
    for (int key = 0; key < kLive; ++key) bus->put(std::to_string(key), patterned(1000, key));
    bus->maintain();
    Child compactor([&](const Channel& parent) {
      Bus own = bus.open();
      const FileHook hook([&](const FileCall& call) {
        if (call.synced_path().ends_with(".log")) report_and_hang(parent);
        return 0;
      });
      for (;;) own.put("busy", patterned(1000, 1));
    });
    compactor.receive();
    compactor.kill();
    bus.reboot();
    for (int count = 0; count < 3000; ++count) bus->put("busy", patterned(1000, count));
    bus.reboot();
    for (int key = 0; key < kLive; ++key) {
      ASSERT_EQ(text_of(bus->get(std::to_string(key))), patterned(1000, key));
    }
  });
}

TEST_F(FullDisk, OfLiveKeysOrMessagesIsCuredByErasing) {
  on_small_disk([&](StoredBus& bus) {
    bus->persist("#");
    int count = 0;
    const auto put_for_ever = [&] {
      for (;; ++count) bus->put(std::to_string(count), patterned(1000, count));
    };
    EXPECT_THAT(put_for_ever, Fails(Errc::full, {"compacting", "erase"}));
    EXPECT_GT(count, 1500);
    bus.reboot();
    for (int key = 0; key < count; ++key) ASSERT_TRUE(bus->erase(std::to_string(key)));
    bus->put("large", patterned(kMiB, 1));

    Stream jobs = bus->stream("jobs");
    const auto append_for_ever = [&] {
      for (;;) jobs.append(patterned(1000, 1));
    };
    EXPECT_THAT(append_for_ever, Fails(Errc::full));
    EXPECT_TRUE(bus->erase("large"));
    jobs.append(patterned(kMiB, 1));
  });
}

TEST_F(FullDisk, RefusesNewDefinitionsAndLeavesNoTrace) {
  on_small_disk([&](StoredBus& bus) {
    bus->stream("old");
    fill();
    EXPECT_THAT([&] { bus->stream("new"); }, Fails(Errc::full));
    EXPECT_THAT([&] { static_cast<void>(bus->stream("old").durable("new")); }, Fails(Errc::full));
    EXPECT_THAT([&] { bus->persist("#"); }, Fails(Errc::full));
    bus.reboot();
    ASSERT_EQ(bus->streams().size(), 1U);
    EXPECT_THAT(bus->streams().front().durables, IsEmpty());
    EXPECT_THAT(bus->persisted(), IsEmpty());
  });
}

TEST_F(FullDisk, LetsAStreamBeRemovedToMakeRoom) {
  on_small_disk([&](StoredBus& bus) {
    for (const char* name : {"first", "second"}) bus->stream(name).append(patterned(kMiB, 1));
    bus->stream("wanted");
    bus.reboot();
    for (const char* name : {"first", "second"}) {
      fill();
      EXPECT_TRUE(bus->remove_stream(name));
      EXPECT_NO_THROW(bus->stream("wanted").append(patterned(kMiB / 2, 1)));
    }
  });
}

TEST_F(FullDisk, ADeadLetterWithNowhereToGoIsKeptAndHoldsUpNoOther) {
  on_small_disk([&](StoredBus& bus) {
    Stream jobs = bus->stream("jobs");
    for (const char* text : {"poison", "good"}) jobs.append(text);
    Durable worker = jobs.durable("worker", {.ack_wait = 1h, .max_deliveries = 1});
    ASSERT_TRUE(worker.try_next().value().nack());
    fill();
    EXPECT_THAT([&] { worker.try_next(); }, Fails(Errc::full));
    EXPECT_THAT(consume(worker), ElementsAre("good"));
    make_room();
    set_clock_errors({.wall = 2h, .monotonic = 2h});
    EXPECT_FALSE(worker.try_next());
    EXPECT_THAT(texts(bus->stream("jobs.worker.dead").read()), ElementsAre("poison"));
  });
}

/// Fails one sync of a path with that ending. As in the kernel, the next then seems to succeed.
FileHook fail_once(const std::string& ending, int error = EIO) {
  return FileHook([ending, error](const FileCall& call) mutable {
    return call.synced_path().ends_with(ending) ? std::exchange(error, 0) : 0;
  });
}

TEST(FailedSync, IsReportedAndNeverBecomesASuccess) {
  for (const char* ending : {".log", "/state", ".acks", ".jobs"}) {
    SCOPED_TRACE(ending);
    StoredBus bus(kUnattended);
    bus.scratch().skip_final_check();
    {
      Stream other = bus->stream("other");
      Stream jobs = bus->stream("jobs", {.pattern = "key", .segment_bytes = 64 * kKiB});
      for (int count = 0; count < 2; ++count) bus->put("key", patterned(40 * kKiB, 1));
      ASSERT_TRUE(jobs.durable("worker").try_next().value().ack());
      const FileHook hook = fail_once(ending, ending == std::string(".log") ? ENOSPC : EIO);
      for (int attempt = 0; attempt < 2; ++attempt) {
        EXPECT_THAT([&] { bus->sync(); }, Fails(Errc::io, {"'jobs'", ending}));
      }
      EXPECT_THAT([&] { jobs.sync(); }, Fails(Errc::io));
      EXPECT_THAT([&] { bus.open().put("key", "refused"); }, Fails(Errc::io));
      EXPECT_THAT(jobs.info().failure, HasSubstr(ending));
      EXPECT_THAT(bus->check().damage, ElementsAre(HasSubstr(ending)));
      EXPECT_EQ(texts(jobs.read()).size(), 2U);
      other.append("unaffected");
      EXPECT_NO_THROW(other.sync());
    }
    bus.reboot();
    EXPECT_EQ(bus->stream("jobs").append("well again"), 3U);
  }
}

// Once the kernel has told one process, it may drop the page and tell no other.
TEST(FailedSync, IsReportedThoughTheProcessThatWasToldDies) {
  for (const bool page_is_dropped : {false, true}) {
    StoredBus bus(kUnattended);
    bus.scratch().skip_final_check();
    Stream jobs = bus->stream("jobs");
    jobs.append("at risk");
    Child told([&](const Channel& parent) {
      Bus own = bus.open();
      const FileHook hook([&](const FileCall& call) {
        if (call.synced_path().ends_with(".log")) report_and_hang(parent);
        return 0;
      });
      own.sync();
    });
    told.receive();
    told.kill();
    if (page_is_dropped) {
      std::fstream(bus.files(".log").at(0)).seekp(4096) << std::string(64, '\0');
      EXPECT_THAT([&] { jobs.sync(); }, Fails(Errc::io, {"a write failed"}));
    } else {
      jobs.sync();
    }
    EXPECT_EQ(jobs.info().synced, page_is_dropped ? 0 : 1);
  }
}

TEST(FailedSync, FailsSyncOwnWritesOnlyForThoseWhoWroteThereAndShowsInTheStats) {
  StoredBus bus(kUnattended);
  bus.scratch().skip_final_check();
  bus->persist("stored");
  bus->stream("jobs");
  Bus writer = bus.open();
  Bus bystander = bus.open();
  writer.put("stored", "at risk");
  bystander.stream("jobs").append("safe");
  EXPECT_EQ(bystander.stats().store_failure, "");
  const FileHook hook = fail_once(".log");
  EXPECT_THAT([&] { writer.sync_own_writes(); }, Fails(Errc::io, {"stored keys"}));
  bystander.sync_own_writes();
  EXPECT_EQ(bystander.stream("jobs").info().synced, 1U);
  EXPECT_THAT(bystander.stats().store_failure, HasSubstr("Input/output error"));
}

TEST(FailedSync, InTheBackgroundFailsTheNextPublish) {
  StoredBus bus(kUnattended);
  bus.scratch().skip_final_check();
  Stream jobs = bus->stream("jobs");
  jobs.append("at risk");
  const FileHook hook = fail_once(".log");
  bus->maintain();
  EXPECT_THAT([&] { jobs.append("refused"); }, Fails(Errc::io, {"after 0"}));
  EXPECT_EQ(jobs.info().synced, 0U);
}

TEST(FailedSync, FailsThePublishThatWaitedForIt) {
  StoredBus bus(kUnattended);
  bus.scratch().skip_final_check();
  bus->persist("#", Sync::always);
  const FileHook hook = fail_once(".log");
  for (int attempt = 0; attempt < 2; ++attempt) {
    EXPECT_THAT([&] { bus->put("key", "value"); }, Fails(Errc::io, {"stored keys"}));
  }
}

TEST(FailedSync, IsNotHiddenByPublishingTheSameBytesAgain) {
  StoredBus bus(kUnattended);
  bus.scratch().skip_final_check();
  bus->persist("#", Sync::always);
  Publisher<> publisher = bus->publisher("key", {.skip_unchanged = true});
  const FileHook hook = fail_once(".log");
  for (int attempt = 0; attempt < 2; ++attempt) {
    EXPECT_THAT([&] { publisher.publish("value"); }, Fails(Errc::io, {"stored keys"}));
  }
}

TEST(SyncAlways, APublishThatChangesNothingStillWaitsForTheValueToBeSynced) {
  StoredBus bus(kUnattended);
  bus->stream("s", {.pattern = "#"});
  bus->put("key", "value");
  const Stream stream = bus->stream("s", {.sync = Sync::always});
  ASSERT_EQ(stream.info().synced, 0);
  EXPECT_EQ(bus->publisher("key", {.skip_unchanged = true}).publish("value"), 1);
  EXPECT_EQ(stream.info().last, 1);
  EXPECT_EQ(stream.info().synced, 1);
}

TEST(FailedSync, OfTheCatalogsNameDeletesNoFiles) {
  StoredBus bus(kUnattended);
  bus->stream("jobs").append("back if the power fails now");
  const FileHook hook(
      [](const FileCall& call) { return call.synced_path().ends_with("/store") ? EIO : 0; });
  EXPECT_THAT([&] { bus->remove_stream("jobs"); }, Fails(Errc::io));
  bus->maintain();
  EXPECT_EQ(bus.files(".log").size(), 1U);
}

TEST(SyncAlways, PublishersShareFlushesAndNoneReturnsBeforeItsOwn) {
  constexpr std::size_t kThreads = 8;
  constexpr std::size_t kEach = 25;
  StoredBus bus(kUnattended);
  Stream jobs = bus->stream("jobs", {.sync = Sync::always});
  std::atomic<Offset> on_device = 0;
  std::atomic<std::size_t> flushes = 0;
  const FileHook slow_device([&](const FileCall& call) {
    if (!call.synced_path().ends_with(".log")) return 0;
    const Offset written = jobs.info().last;  // A flush need not take what comes while it runs.
    std::this_thread::sleep_for(3ms);
    for (Offset seen = 0; seen < written && !on_device.compare_exchange_weak(seen, written);) {
    }
    ++flushes;
    return 0;
  });
  std::vector<std::jthread> threads(kThreads);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (std::size_t count = 0; count < kEach; ++count) {
        const Offset offset = jobs.append("message");
        EXPECT_LE(offset, on_device.load());
      }
    });
  }
  threads.clear();
  EXPECT_LE(flushes, kThreads * kEach * 2 / 3);
}

/// For a child: tells the parent when it comes to sync a path with that ending, and stays there.
FileHook hang_syncing(const std::string& ending, const Channel& parent) {
  return FileHook([ending, &parent](const FileCall& call) {
    if (call.synced_path().ends_with(ending)) report_and_hang(parent);
    return 0;
  });
}

TEST(StoppedFlusher, HoldsUpNoPublisher) {
  StoredBus bus(kUnattended);
  Stream jobs = bus->stream("jobs", {.pattern = "key", .sync = Sync::always});
  const Child flusher([&](const Channel& parent) {
    const FileHook hook = hang_syncing(".log", parent);
    bus.open().put("key", "first");
  });
  flusher.receive();
  for (Seq seq = 2; seq < 5; ++seq) {
    EXPECT_EQ(bus->put("key", "next"), seq);
    EXPECT_EQ(jobs.info().synced, seq);
  }
}

TEST(StoppedFlusher, IsNotReliedOnToSyncAcknowledgements) {
  StoredBus bus(kUnattended);
  Stream jobs = bus->stream("jobs");
  jobs.append("message");
  ASSERT_TRUE(jobs.durable("worker").try_next().value().ack());
  Child flusher([&](const Channel& parent) {
    parent.receive();
    const FileHook hook = hang_syncing(".acks", parent);
    bus.open().maintain();
  });
  // It takes the task on itself when our own sync has already begun.
  std::vector<std::string> synced;
  const FileHook hook([&](const FileCall& call) {
    if (synced.empty()) {
      flusher.send();
      flusher.receive();
    }
    synced.push_back(call.synced_path());
    return 0;
  });
  bus->sync();
  EXPECT_THAT(synced, testing::Contains(testing::EndsWith(".acks")));
}

// A store that is being attached has yet to route its keys, and a compaction would keep none.
TEST(StoppedSetUp, PutsOffACompaction) {
  StoredBus bus(kUnattended);
  for (const char* pattern : {"kept", "dropped"}) bus->persist(pattern);
  bus->unpersist("dropped");
  const fs::path segment = bus.files(".log").at(0);
  Child stopped([&](const Channel& parent) {
    const FileHook hook = hang_syncing("catalog.new", parent);
    bus.open().stream("new");
  });
  stopped.receive();
  bus->maintain();
  EXPECT_TRUE(fs::exists(segment));
  stopped.kill();
  bus->maintain();
  EXPECT_FALSE(fs::exists(segment));
}

class SharedStore : public testing::Test {
 protected:
  void SetUp() override {
    if (!can_switch_users()) GTEST_SKIP() << "this process may not become another user";
  }

  int as(uid_t user, const std::function<void(Bus&)>& body) const {
    return status_of([&] {
      become(user, {kTeam});
      umask(077);
      Bus bus = site_.open(
          {.store_dir = store_, .group = std::to_string(kTeam), .housekeeping_thread = false});
      body(bus);
    });
  }

  Site site_;
  const fs::path store_ = site_.parent() / "made" / "for the" / "store";
};

TEST_F(SharedStore, ServesEachMemberOfTheGroupWhateverTheUmask) {
  const Schema& type = schema_of<double>();
  const auto use = [&](Bus& bus) {
    const std::string own = std::to_string(getuid());
    bus.persist("#");
    bus.put_as(own, type, std::array<std::byte, sizeof(double)>{});
    bus.stream(own);
    Stream jobs = bus.stream("jobs", {.segment_bytes = 64 * kKiB});
    for (int count = 0; count < 2; ++count) jobs.append(patterned(40 * kKiB, 1));
    Durable worker = jobs.durable("worker");
    EXPECT_EQ(consume(worker).size(), 2U);
    bus.sync();
    EXPECT_THAT(bus.check().damage, IsEmpty());
  };
  ASSERT_EQ(as(kAlice, use), 0);
  ASSERT_EQ(as(kBob, use), 0);
  ASSERT_EQ(as(kAlice, [&](Bus&) { EXPECT_TRUE(site_.remove()); }), 0);
  EXPECT_EQ(0, as(kBob, [&](Bus& bus) {
              EXPECT_EQ(bus.schema(bus.get(std::to_string(kAlice)).value()), type);
              EXPECT_TRUE(bus.remove_stream(std::to_string(kAlice)));
              use(bus);
            }));
  EXPECT_EQ(0, status_of([&] {
              become(kStranger);
              EXPECT_FALSE(std::ifstream(store_ / "catalog"));
            }));
}

TEST_F(SharedStore, OpensAnEmptyDirectoryToTheGroupAndOtherwiseSaysHowTo) {
  fs::create_directories(store_);
  for (const fs::path& each : {store_, store_.parent_path(), store_.parent_path().parent_path()}) {
    ASSERT_EQ(chmod(each.c_str(), 0755), 0);
  }
  ASSERT_EQ(chown(store_.c_str(), kAlice, kAlice), 0);
  ASSERT_EQ(as(kAlice, [](Bus&) {}), 0);
  EXPECT_EQ(as(kBob, [](Bus& bus) { bus.stream("first"); }), 0);

  ASSERT_EQ(chmod(store_.c_str(), 0755), 0);
  EXPECT_EQ(0, as(kBob, [](Bus& bus) {
              EXPECT_THAT([&] { bus.stream("second"); }, Fails(Errc::permission, {"mode 2770"}));
            }));
}

TEST_F(SharedStore, ServesOneMemberAfterAnothersDeathHasLeftAPrivateDirectory) {
  ASSERT_EQ(0, as(kAlice, [&](Bus&) {
              must(mkdir((store_ / "streams/1.new").c_str(), 0700) == 0, "mkdir");
            }));
  EXPECT_EQ(0, as(kBob, [](Bus& bus) { EXPECT_EQ(bus.stream("new").append("message"), 1U); }));
}

}  // namespace
}  // namespace latchbus::test
