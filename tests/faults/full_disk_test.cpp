// A store on a disk that is full, or nearly.
#include <fstream>

#include "faults/interposition.hpp"
#include "support/environment.hpp"
#include "support/stored_bus.hpp"

namespace latchbus::test {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

/// Each test runs in a child, on a small file system of its own. A signal would end it.
class FullDisk : public testing::Test {
 protected:
  void on_small_disk(const std::function<void(StoredBus&)>& body) const {
    const auto mount = [&] { mount_private_tmpfs(disk_.path(), 4 * kMiB); };
    if (!permitted(mount)) GTEST_SKIP() << "this process may not mount a file system";
    EXPECT_EQ(0, status_of([&] {
                mount();
                StoredBus bus({.store_dir = disk_.path() / "store",
                               .housekeeping_thread = false,
                               .sync_interval = 1h});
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
  EXPECT_THAT(thrown_by([&] { publisher.publish(std::move(loan)); }),
              Fails(Errc::full, {"second", ".log"}));
  EXPECT_THAT(thrown_by([&] { bus.stream("second").append(text); }), Fails(Errc::full));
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
      EXPECT_THAT(thrown_by(append_for_ever), Fails(Errc::full));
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
    EXPECT_THAT(thrown_by(put_for_ever), Fails(Errc::full, {"compacting", "erase"}));
    EXPECT_GT(count, 1500);
    bus.reboot();
    for (int key = 0; key < count; ++key) ASSERT_TRUE(bus->erase(std::to_string(key)));
    bus->put("large", patterned(kMiB, 1));

    Stream jobs = bus->stream("jobs");
    const auto append_for_ever = [&] {
      for (;;) jobs.append(patterned(1000, 1));
    };
    EXPECT_THAT(thrown_by(append_for_ever), Fails(Errc::full));
    EXPECT_TRUE(bus->erase("large"));
    jobs.append(patterned(kMiB, 1));
  });
}

TEST_F(FullDisk, RefusesNewDefinitionsAndLeavesNoTrace) {
  on_small_disk([&](StoredBus& bus) {
    bus->stream("old");
    fill();
    EXPECT_THAT(thrown_by([&] { bus->stream("new"); }), Fails(Errc::full));
    EXPECT_THAT(thrown_by([&] { static_cast<void>(bus->stream("old").durable("new")); }),
                Fails(Errc::full));
    EXPECT_THAT(thrown_by([&] { bus->persist("#"); }), Fails(Errc::full));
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
    EXPECT_THAT(thrown_by([&] { worker.try_next(); }), Fails(Errc::full));
    EXPECT_THAT(consume(worker), ElementsAre("good"));
    make_room();
    set_clock_errors({.wall = 2h, .monotonic = 2h});
    EXPECT_FALSE(worker.try_next());
    EXPECT_THAT(texts(bus->stream("jobs.worker.dead").read()), ElementsAre("poison"));
  });
}

}  // namespace
}  // namespace latchbus::test
