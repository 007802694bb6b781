// A disk that fails its syncs or is slow over them, or that several users share.
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <fstream>
#include <thread>

#include "faults/interposition.hpp"
#include "support/environment.hpp"
#include "support/stored_bus.hpp"

namespace latchbus::test {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const BusOptions kUnattended{.housekeeping_thread = false, .sync_interval = 1h};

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
        EXPECT_THAT(thrown_by([&] { bus->sync(); }), Fails(Errc::io, {"'jobs'", ending}));
      }
      EXPECT_THAT(thrown_by([&] { jobs.sync(); }), Fails(Errc::io));
      EXPECT_THAT(thrown_by([&] { bus.open().put("key", "refused"); }), Fails(Errc::io));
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
      EXPECT_THAT(thrown_by([&] { jobs.sync(); }), Fails(Errc::io, {"a write failed"}));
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
  EXPECT_THAT(thrown_by([&] { writer.sync_own_writes(); }), Fails(Errc::io, {"stored keys"}));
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
  EXPECT_THAT(thrown_by([&] { jobs.append("refused"); }), Fails(Errc::io, {"after 0"}));
  EXPECT_EQ(jobs.info().synced, 0U);
}

TEST(FailedSync, FailsThePublishThatWaitedForIt) {
  StoredBus bus(kUnattended);
  bus.scratch().skip_final_check();
  bus->persist("#", Sync::always);
  const FileHook hook = fail_once(".log");
  for (int attempt = 0; attempt < 2; ++attempt) {
    EXPECT_THAT(thrown_by([&] { bus->put("key", "value"); }), Fails(Errc::io, {"stored keys"}));
  }
}

TEST(FailedSync, IsNotHiddenByPublishingTheSameBytesAgain) {
  StoredBus bus(kUnattended);
  bus.scratch().skip_final_check();
  bus->persist("#", Sync::always);
  Publisher<> publisher = bus->publisher("key", {.skip_unchanged = true});
  const FileHook hook = fail_once(".log");
  for (int attempt = 0; attempt < 2; ++attempt) {
    EXPECT_THAT(thrown_by([&] { publisher.publish("value"); }), Fails(Errc::io, {"stored keys"}));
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
  EXPECT_THAT(thrown_by([&] { bus->remove_stream("jobs"); }), Fails(Errc::io));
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
              EXPECT_THAT(thrown_by([&] { bus.stream("second"); }),
                          Fails(Errc::permission, {"mode 2770"}));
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
