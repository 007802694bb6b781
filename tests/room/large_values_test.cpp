// Large values are copied into their logs with no lock. They are copied by `pwrite`, which this
// program has its own of, so that a test can act in the middle of a copy. Likewise for naming
// files, and for naps.
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>
#include <fstream>
#include <thread>

#include "support/child.hpp"
#include "support/stored_bus.hpp"

namespace latchbus::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;
namespace fs = std::filesystem;

/// Runs once, in this thread's next copy. It may set itself again.
thread_local std::function<void()> during_copy;
thread_local int copy_error = 0;
/// These run once, after this thread's next link and before its next rename.
thread_local std::function<void()> after_link;
thread_local std::function<void()> before_rename;
/// Runs once, in place of this thread's next nap.
thread_local std::function<void()> during_nap;

const BusOptions kImpatient{.lock_timeout = Duration::zero(), .housekeeping_thread = false};

std::size_t log_bytes(const StoredBus& bus) {
  std::size_t bytes = 0;
  for (const fs::path& file : bus.files(".log")) bytes += fs::file_size(file);
  return bytes;
}

void kill_during_copy(StoredBus& bus, const std::function<void(Bus&)>& write) {
  const Child writer([&](const Channel& parent) {
    Bus own = bus.open();
    during_copy = [&] { report_and_hang(parent); };
    write(own);
  });
  writer.receive();
}

/// A frame fits in the active segment, or needs one of its own, or is larger than any.
class LargeValueOf : public testing::TestWithParam<std::size_t> {
 protected:
  LargeValueOf() {
    bus_->persist("#");
    bus_->stream("run", {.pattern = "#", .sync = Sync::always, .segment_bytes = 256 * kKiB});
    bus_->put("filler", filler_);
  }

  std::vector<std::string> logged() { return texts(bus_->stream("run").read(From::at(2))); }

  StoredBus bus_{kImpatient};
  const std::string filler_ = patterned(100 * kKiB, 1);
  const std::string frame_ = patterned(GetParam() * kKiB, 2);
};
INSTANTIATE_TEST_SUITE_P(KiB, LargeValueOf, testing::Values(20, 200, 600));

TEST_P(LargeValueOf, HoldsUpNoPublisherReaderSyncOrBackupWhileItIsCopied) {
  const ScratchDirectory backup;
  Bus other = bus_.open();
  during_copy = [&] {
    EXPECT_TRUE(other.publisher("loop", {.exclusive = true}).try_publish("tick"));
    other.put("lidar", filler_);
    EXPECT_THAT(logged(), ElementsAre("tick", filler_));
    EXPECT_EQ(other.stream("run").info().synced, 3);
    other.backup(backup.path());
  };
  bus_->put("camera", frame_);
  EXPECT_THAT(logged(), ElementsAre("tick", filler_, frame_));

  bus_.reboot();
  EXPECT_THAT(logged(), ElementsAre("tick", filler_, frame_));
  EXPECT_EQ(text_of(bus_->get("camera")), frame_);
  StoredBus copy({.store_dir = backup.path()});
  EXPECT_THAT(texts(copy->stream("run").read()), ElementsAre(filler_, "tick", filler_));
}

TEST_P(LargeValueOf, IsDatedAfterWhatWasAppendedDuringItsCopy) {
  Bus other = bus_.open();
  during_copy = [&] {
    other.put("loop", "tick");
    std::this_thread::sleep_for(20ms);
  };
  bus_->put("camera", frame_);
  EXPECT_TRUE(bus_->get("camera").value().time() > bus_->get("loop").value().time());
}

TEST_P(LargeValueOf, LeavesNoGapIfItsWriterIsKilledDuringTheCopy) {
  kill_during_copy(bus_, [&](Bus& own) { own.put("camera", frame_); });
  bus_->put("loop", "tick");
  bus_->maintain();
  bus_->put("camera", frame_ + "again");
  for (int boot = 0; boot < 2; ++boot, bus_.reboot()) {
    EXPECT_THAT(logged(), ElementsAre("tick", frame_ + "again"));
    EXPECT_EQ(bus_->stream("run").info().last, 3);
    EXPECT_EQ(bus_->get("camera")->seq(), 1);
  }
  EXPECT_THAT(bus_.files(".new"), IsEmpty());
}

TEST_P(LargeValueOf, GetsInThoughOthersEndTheSegmentDuringEveryCopy) {
  Stream run = bus_.open().stream("run");
  const std::function<void()> flood = [&] {
    for (int count = 0; count < 20; ++count) run.append(std::string(15 * kKiB, 's'));
    during_copy = flood;
  };
  during_copy = flood;
  const Offset offset = bus_->stream("run").append(frame_);
  during_copy = nullptr;
  EXPECT_THAT(texts(run.read(From::at(offset))), ElementsAre(frame_));
}

TEST_P(LargeValueOf, GoesUnderTheLockIfTheCopyFails) {
  during_copy = [] { copy_error = EIO; };
  bus_->put("camera", frame_);
  bus_.reboot();
  EXPECT_THAT(logged(), ElementsAre(frame_));
}

TEST_P(LargeValueOf, IsPublishedThoughItsStreamIsRemovedDuringTheCopy) {
  during_copy = [&] {
    bus_.open().remove_stream("run");
    bus_.open().stream("other").append("own");
  };
  bus_->put("camera", frame_);
  bus_.reboot();
  EXPECT_EQ(text_of(bus_->get("camera")), frame_);
  EXPECT_THAT(texts(bus_->stream("other").read()), ElementsAre("own"));
}

/// Its frame needs a segment of its own.
class NamingASegment : public testing::Test {
 protected:
  NamingASegment() {
    bus_->stream("run", {.pattern = "#", .segment_bytes = 256 * kKiB}).append("0");
  }

  std::vector<std::string> logged() { return texts(bus_->stream("run").read(From::at(2))); }
  void kill_camera(std::function<void()>& hook) {
    const Child writer([&](const Channel& parent) {
      Bus own = bus_.open();
      hook = [&] { report_and_hang(parent); };
      own.put("camera", frame_);
    });
    writer.receive();
  }

  StoredBus bus_{kImpatient};
  const std::string frame_ = patterned(300 * kKiB, 2);
};

TEST_F(NamingASegment, HoldsUpNoPublisherReaderOrSync) {
  Bus other = bus_.open();
  Publisher<> loop = other.publisher("loop", {.exclusive = true});
  after_link = [&] { EXPECT_TRUE(loop.try_publish("before")); };
  before_rename = [&] {
    EXPECT_TRUE(loop.try_publish("after"));
    EXPECT_THAT(logged(), ElementsAre("before", frame_, "after"));
    other.sync();
    EXPECT_THAT(bus_.files(".next"), IsEmpty());
  };
  bus_->put("camera", frame_);
  bus_.reboot();
  EXPECT_THAT(logged(), ElementsAre("before", frame_, "after"));
}

// As if the loop had taken the processor of a writer that has the log's lock.
TEST_F(NamingASegment, InItsTurnIsGivenTheProcessorByALoopThatWaits) {
  Publisher<> loop = bus_->publisher("loop", {.exclusive = true});
  loop.publish("first");
  const Child writer([&](const Channel& parent) {
    Bus own = bus_.open();
    before_rename = [&] {
      parent.send();
      parent.receive();
    };
    while (before_rename) own.put("lidar", patterned(15 * kKiB, 1));
    report_and_hang(parent);
  });
  writer.receive();
  EXPECT_EQ(loop.try_publish("refused").error(), Errc::busy);
  during_nap = [&] {
    writer.send();
    writer.receive();
  };
  EXPECT_TRUE(loop.try_publish("tick"));
  during_nap = nullptr;
  EXPECT_EQ(logged().back(), "tick");
}

TEST_F(NamingASegment, IsFinishedByTheNextBusIfItsWriterIsKilled) {
  kill_camera(before_rename);
  ASSERT_EQ(bus_.files(".next").size(), 1);
  const ScratchDirectory as_left;
  fs::copy(bus_.store(), as_left.path(), fs::copy_options::recursive);
  bus_.shut_down();
  StoredBus next({.store_dir = as_left.path()});
  EXPECT_THAT(texts(next->stream("run").read()), ElementsAre("0", frame_));
  EXPECT_THAT(next.files(".next"), IsEmpty());
}

TEST_F(NamingASegment, LeavesNoFileIfItsWriterIsKilledBeforeTheAppend) {
  kill_camera(after_link);
  ASSERT_EQ(bus_.files(".next").size(), 1);
  bus_->put("camera", frame_ + "again");
  bus_->sync();
  EXPECT_THAT(logged(), ElementsAre(frame_ + "again"));
  EXPECT_THAT(bus_.files(".next"), IsEmpty());
}

TEST(LargeValue, KilledAgainAndAgainAsAStreamsFirstTakesNoMoreRoom) {
  StoredBus bus(kImpatient);
  Stream run = bus->stream("run", {.max_bytes = 256 * kKiB});
  for (int round = 0; round < 5; ++round) {
    kill_during_copy(bus, [](Bus& own) { own.stream("run").append(patterned(100 * kKiB, 1)); });
    bus->maintain();
  }
  EXPECT_EQ(run.append(patterned(240 * kKiB, 2)), 1);
  EXPECT_THAT(texts(run.read()), ElementsAre(patterned(240 * kKiB, 2)));
}

TEST(LargeValue, KilledAsAStreamsFirstIsLeftOutOfABackupSinceLaterRecordsTakeItsPlace) {
  StoredBus bus(kImpatient);
  bus->stream("run");
  kill_during_copy(bus, [](Bus& own) { own.stream("run").append(patterned(100 * kKiB, 1)); });
  bus->maintain();
  const ScratchDirectory backup;
  bus->backup(backup.path());
  std::size_t bytes = 0;
  for (const fs::directory_entry& file : fs::recursive_directory_iterator(backup.path())) {
    if (file.path().extension() == ".log") bytes += file.file_size();
  }
  EXPECT_EQ(bytes, 4 * kKiB);
}

TEST(LargeValue, ThatOneStreamRefusesTakesNoRoomInAnother) {
  StoredBus bus(kImpatient);
  bus->stream("all", {.pattern = "#"});
  bus->stream("queue", {.pattern = "#", .max_bytes = 256 * kKiB, .until_acknowledged = true});
  Publisher<> camera = bus->publisher("camera");
  const std::string frame = patterned(50 * kKiB, 1);
  while (camera.try_publish(frame)) {
  }
  const std::size_t before = log_bytes(bus);
  for (int tries = 0; tries < 100; ++tries)
    EXPECT_EQ(camera.try_publish(frame).error(), Errc::full);
  EXPECT_LE(log_bytes(bus), 2 * before);
}

TEST(LargeValue, KeepsTheStoreFromAnotherBusUntilItsCopyEnds) {
  StoredBus bus(kImpatient);
  bus.scratch().skip_final_check();
  Stream run = bus->stream("run");
  BusOptions options = kImpatient;
  options.store_dir = bus.store();
  during_copy = [&] {
    Bus::remove(ScratchBus::kName, bus.scratch().options());
    EXPECT_THAT([&] { const ScratchBus next(options); }, testing::Throws<Error>());
  };
  EXPECT_THAT(thrown_by([&] { run.append(patterned(20 * kKiB, 1)); }), Fails(Errc::removed));
  EXPECT_EQ(ScratchBus(options)->stream("run").info().last, 0);
}

TEST(LargeValue, DamageToItOrToItsExtentsHeaderIsFoundAndSalvaged) {
  StoredBus bus(kImpatient);
  const std::string first = patterned(20 * kKiB, 1);
  const std::string second = patterned(20 * kKiB, 2);
  for (const std::string& text : {first, second, std::string("last")}) {
    bus->stream("run").append(text);
  }
  bus.shut_down();
  {
    std::fstream file(bus.files(".log").at(0));
    file.seekp(4096 + 13) << "h";
    file.seekp(30 * kKiB) << "value";
  }
  const SalvageReport report = Bus::salvage(bus.store());
  EXPECT_EQ(report.lost, 1);
  bus.boot();
  EXPECT_THAT(texts(bus->stream("run").read()), ElementsAre(first, "last"));
}

TEST(LargeValue, FromSeveralThreadsBesideSmallOnesAllArriveWholeAndInOrder) {
  StoredBus bus({.lock_timeout = kLongWait, .sync_interval = 1ms});
  Stream run = bus->stream("run", {.pattern = "#", .segment_bytes = 256 * kKiB});
  const auto size_of = [](const std::string& key) { return std::stoul(key); };
  {
    std::vector<std::jthread> threads;
    for (const std::string key : {"64", "9000", "17000", "70000", "300000"}) {
      threads.emplace_back([&, key] {
        for (Seq seq = 1; seq <= 30; ++seq) bus->put(key, patterned(size_of(key), seq));
      });
    }
  }
  std::map<std::string, Seq> seqs;
  for (StreamReader reader = run.read(); const auto message = reader.try_next();) {
    const std::string key(message->key());
    ASSERT_EQ(message->text(), patterned(size_of(key), ++seqs[key]));
    ASSERT_EQ(message->missed(), 0);
  }
  EXPECT_THAT(seqs, testing::Each(testing::Pair(testing::_, 30)));
}

TEST(SmallValues, OfOnePublisherReachItsLogsAndSubscribersAsStreamsComeAndGo) {
  StoredBus bus;
  Subscriber subscriber = bus->subscribe("#");
  Publisher<> publisher = bus->publisher("key");
  std::vector<std::string> sent;
  const auto send_some = [&] {
    for (const std::size_t size : {8, 8, 64, 64, 1000, 2000, 0}) {
      publisher.publish(sent.emplace_back(patterned(size, sent.size())));
    }
  };
  send_some();
  bus->stream("first", {.pattern = "#"});
  bus->persist("#");
  send_some();
  Stream second = bus->stream("second", {.pattern = "#", .sync = Sync::always});
  send_some();
  EXPECT_EQ(second.info().synced, 7);
  EXPECT_EQ(texts(second.read()), std::vector(sent.begin() + 14, sent.end()));
  bus->remove_stream("second");
  send_some();
  std::vector<std::string> received;
  for (const Update& update : drain(subscriber)) received.push_back(update.text());
  EXPECT_EQ(received, sent);

  const ScratchDirectory backup;
  bus->backup(backup.path());
  StoredBus copy({.store_dir = backup.path()});
  EXPECT_EQ(texts(copy->stream("first").read()), std::vector(sent.begin() + 7, sent.end()));
  EXPECT_EQ(copy->get("key")->seq(), sent.size());
}

TEST(Backup, EndsThoughPublishersNeverPause) {
  StoredBus bus({.lock_timeout = kLongWait, .sync_interval = 1ms});
  bus->persist("#");
  bus->stream("short", {.pattern = "#", .max_bytes = 256 * kKiB});
  bus->put("small", "first");
  const auto flood = [&](const char* key, std::size_t size) {
    return std::jthread([&bus, key, value = patterned(size, 1)](const std::stop_token& stop) {
      while (!stop.stop_requested()) bus->put(key, value);
    });
  };
  const std::jthread small = flood("small", 64);
  const std::jthread large = flood("large", 20 * kKiB);
  for (int round = 0; round < 3; ++round) {
    const ScratchDirectory empty;
    bus->backup(empty.path());
    StoredBus copy({.store_dir = empty.path()});
    const std::optional<Value> frame = copy->get("large");
    EXPECT_EQ(copy->stream("short").info().last,
              copy->get("small")->seq() + (frame ? frame->seq() : 0));
  }
}

}  // namespace

extern "C" ssize_t pwrite(int fd, const void* buf, std::size_t n, off_t offset) {
  if (n > 8 * kKiB && during_copy) std::exchange(during_copy, nullptr)();
  if (copy_error == 0) return syscall(SYS_pwrite64, fd, buf, n, offset);
  errno = std::exchange(copy_error, 0);
  return -1;
}

extern "C" int linkat(int fromfd, const char* from, int tofd, const char* to, int flags) noexcept {
  const auto result = static_cast<int>(syscall(SYS_linkat, fromfd, from, tofd, to, flags));
  if (result == 0 && after_link) std::exchange(after_link, nullptr)();
  return result;
}

extern "C" int nanosleep(const timespec* requested_time, timespec* remaining) {
  if (!during_nap) return static_cast<int>(syscall(SYS_nanosleep, requested_time, remaining));
  std::exchange(during_nap, nullptr)();
  return 0;
}

// Under another name, since <stdio.h> calls a parameter by a keyword of C++.
int rename_at(int fromfd, const char* from, int tofd, const char* to) asm("renameat");
int rename_at(int fromfd, const char* from, int tofd, const char* to) {
  if (before_rename) std::exchange(before_rename, nullptr)();
  return renameat2(fromfd, from, tofd, to, 0);
}

}  // namespace latchbus::test
