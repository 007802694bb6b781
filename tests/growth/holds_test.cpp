// Work that grows with the bus takes the set-up lock a slice at a time, and survives what others do
// in between.
#include <atomic>
#include <map>
#include <thread>

#include <latchbus/detail/waits.hpp>

#include "bus/helpers.hpp"
#include "growth/helpers.hpp"
#include "heap/slice.hpp"
#include "room/fill.hpp"
#include "support/child.hpp"

namespace latchbus::test {
namespace {

using testing::SizeIs;

constexpr std::size_t kSlices = 5;
constexpr std::size_t kManyKeys = kSlices * detail::Slice::kSteps;

class SetupHolds : public testing::Test {
 protected:
  SetupHolds() { put_keys(*bus_, kManyKeys); }

  [[nodiscard]] detail::SetupState& setup() const { return image_.header().setup; }
  std::uint64_t holds_of(const std::function<void()>& work) const {
    const std::uint64_t before = setup().holds;
    work();
    return setup().holds - before;
  }

  ScratchBus bus_{kNoHousekeeping};
  BusImage image_ = image_of(bus_);
};

/// A full bus, most of whose keys are erased, and whose set-up lock a live process has.
class HeldUpSetup : public testing::Test {
 protected:
  static constexpr std::size_t kCapacity = 4 * kMiB;

  HeldUpSetup() {
    bus_->put("large", "x");
    Contents contents;
    fill(*bus_, contents, "k/", 8);
    erase_most(*bus_, contents);
    holder = &image_.header().setup.holder;
    holder->store(static_cast<detail::ParticipantId>(bus_->writer_id()));
  }
  ~HeldUpSetup() override {
    detail::supervise_waits(nullptr);
    holder->store(0);
  }

  static inline std::atomic<detail::ParticipantId>* holder = nullptr;
  ScratchBus bus_{
      {.capacity_bytes = kCapacity, .lock_timeout = kLongWait, .housekeeping_thread = false}};
  BusImage image_ = image_of(bus_);
};

TEST_F(HeldUpSetup, IsWaitedForByAWriteThatNeedsRoom) {
  // The holder goes on once the write has waited for four intervals of supervision.
  detail::supervise_waits([]() noexcept {
    static int questions = 0;
    if (++questions % 4 == 0) holder->store(0);
    return true;
  });
  EXPECT_NO_THROW(bus_->put("large", patterned(kCapacity / 2, 1)));
}

TEST_F(HeldUpSetup, LeavesTheDefragmentingToBeDoneByLaterPasses) {
  detail::RoomState& room = image_.header().room;
  room.next_defragmentation_ns.store(0);
  bus_->maintain();
  EXPECT_NE(room.was_refused.load(), 0);
}

TEST_F(SetupHolds, OfASubscribersWholeLifeAreShort) {
  std::optional<Subscriber> subscriber;
  EXPECT_GE(holds_of([&] { subscriber = bus_->subscribe("#"); }), kSlices);
  EXPECT_GE(holds_of([&] { subscriber->restart(); }), kSlices);
  EXPECT_EQ(count_updates(*subscriber), kManyKeys);
  EXPECT_GE(holds_of([&] { subscriber->add_filter("x > 1"); }), kSlices);
  EXPECT_GE(holds_of([&] { subscriber.reset(); }), kSlices);
  EXPECT_EQ(bus_->stats().subscriber_bytes, 0);
}

TEST_F(SetupHolds, ForManyPatternsAreShort) {
  std::vector<std::string> patterns;
  while (patterns.size() < kManyKeys / 2) patterns.push_back(numbered(patterns.size(), "none/"));
  std::optional<Subscriber> subscriber;
  EXPECT_GE(holds_of([&] { subscriber = bus_->subscribe(patterns); }), kSlices);
  EXPECT_GE(holds_of([&] { EXPECT_EQ(bus_->stats().subscribers.at(0).patterns, patterns); }), 3);
  EXPECT_GE(holds_of([&] { subscriber.reset(); }), kSlices);
  EXPECT_EQ(bus_->stats().subscriber_bytes, 0);
}

TEST_F(SetupHolds, ForARuleOrACheckAreShort) {
  EXPECT_GE(holds_of([&] { bus_->configure("#", {.history = 2}); }), kSlices);
  for (const std::string key : {"k/0", "k/9999"}) {
    bus_->put(key, "y");
    EXPECT_THAT(bus_->history(key), SizeIs(2));
  }
  EXPECT_GE(holds_of([&] { EXPECT_TRUE(bus_->check().ok()); }), 2 * kSlices);
}

TEST_F(SetupHolds, ForDroppingErasedKeysAreShort) {
  for (std::size_t number = 0; number < kManyKeys; ++number) bus_->erase(numbered(number));
  EXPECT_GE(holds_of([&] { drop_erased_keys(*bus_); }), kSlices);
  EXPECT_LE(setup().key_count, 1);
}

TEST_F(SetupHolds, ForACrowdOfDeadSubscribersFollowTheKeysAndNotTheirProduct) {
  constexpr std::size_t kSubscribers = 40;
  Child crowd([&](const Channel& parent) {
    const Bus own = bus_.open();
    std::vector<Subscriber> subscribers;
    while (subscribers.size() < kSubscribers) {
      subscribers.push_back(own.subscribe("#", {.start = Start::now}));
    }
    report_and_hang(parent);
  });
  crowd.receive();
  crowd.kill();
  // One walk takes a hold for each page. A walk for each subscriber would take 200.
  const std::uint64_t holds = holds_of([&] { bus_->maintain(); });
  EXPECT_GE(holds, kSlices);
  EXPECT_LE(holds, kManyKeys / detail::kKeysPerPage + 20);
  EXPECT_EQ(bus_->stats().subscriber_bytes, 0);
}

TEST_F(SetupHolds, ForALargeClientOrACrowdOfDeadOnesAreShort) {
  const auto server = bus_->server("plan");
  const Client<> first = bus_->client("plan");  // A process's first has more to set up.
  std::optional<Client<>> large;
  const std::uint64_t usual = holds_of([&] { large = bus_->client("plan"); });
  large.reset();
  // Its mailbox is cleared between two holds.
  EXPECT_EQ(holds_of([&] { large = bus_->client("plan", {.max_calls = kManyKeys}); }), usual + 1);
  EXPECT_GE(holds_of([&] { large.reset(); }), kSlices);

  const std::size_t used_bytes = bus_->stats().used_bytes;
  Child crowd([&](const Channel& parent) {
    Bus own = bus_.open();
    std::vector<Client<>> clients;
    while (clients.size() < 100) clients.push_back(own.client("plan", {.max_calls = 1024}));
    report_and_hang(parent);
  });
  crowd.receive();
  crowd.kill();
  EXPECT_GE(holds_of([&] { bus_->maintain(); }), 100 * 1024 / detail::Slice::kSteps);
  EXPECT_LT(bus_->stats().used_bytes, used_bytes + 128 * kKiB);
}

TEST_F(SetupHolds, OfARuleWhoseCallerDiesAreFinishedByOthers) {
  Child configurer([&](const Channel& /*parent*/) {
    Bus own = bus_.open();
    for (std::size_t turn = 0;; ++turn) own.configure("#", {.history = 2 + turn % 2});
  });
  ASSERT_TRUE(eventually([&] {
    configurer.stop();
    const bool is_mid_sweep = setup().sweeps != 0 && setup().holds > kManyKeys + 2 * kSlices;
    if (!is_mid_sweep) configurer.resume();
    return is_mid_sweep;
  }));
  configurer.kill();
  bus_->maintain();
  EXPECT_EQ(setup().sweeps, 0);
  const std::size_t depth = bus_->rules().at(0).options.history.value();
  for (std::size_t number = 0; number < kManyKeys; number += 101) {
    for (int version = 0; version < 3; ++version) bus_->put(numbered(number), "y");
    ASSERT_THAT(bus_->history(numbered(number)), SizeIs(depth)) << number;
  }
}

TEST_F(SetupHolds, ThatResizeTheNameIndexCopyAStretchEachAndLoseNoKey) {
  std::size_t made = kManyKeys;
  while (setup().next_index == 0) bus_->put(numbered(made++), "x");
  ASSERT_LT(made, 8 * kManyKeys);
  const std::size_t first_beside = made;
  while (setup().next_index != 0) {
    EXPECT_TRUE(bus_->get(numbered(made - 1)));
    bus_->put(numbered(made++), "x");
  }
  EXPECT_GT(made, first_beside);
  for (std::size_t number = 0; number < made; ++number) ASSERT_TRUE(bus_->get(numbered(number)));
}

TEST_F(SetupHolds, OfSubscribingLetKeysBeMadeInBetweenAndGiveEachOnce) {
  std::atomic<bool> has_subscribed = false;
  std::size_t made = 0;
  std::jthread maker([&] {
    for (; !has_subscribed && made < kManyKeys; ++made) bus_->put(numbered(made, "a/"), "x");
  });
  Subscriber subscriber = bus_->subscribe("#", {.queue_depth = 2 * kManyKeys});
  has_subscribed = true;
  maker.join();
  std::map<std::string, int> times;
  for (const Update& update : drain(subscriber)) ASSERT_EQ(++times[std::string(update.key())], 1);
  EXPECT_EQ(times.size(), kManyKeys + made);
  EXPECT_EQ(subscriber.missed(), 0);
}

TEST(Subscriber, WhoseAddFindsTheBusFullCanAddAgain) {
  ScratchBus bus({.capacity_bytes = 8 * kMiB, .housekeeping_thread = false});
  put_keys(*bus, kManyKeys);
  Subscriber subscriber = bus->subscribe("other", {.queue_depth = 16});
  Publisher<> hoarder = bus->publisher("hoard");
  std::vector<Loan> loans;
  EXPECT_THAT(thrown_by([&] {
                while (true) loans.push_back(hoarder.loan(60 * kKiB));
              }),
              Fails(Errc::full));
  EXPECT_THAT(thrown_by([&] { subscriber.add("k/#"); }), Fails(Errc::full));
  EXPECT_EQ(count_updates(subscriber), 0);
  loans.clear();
  subscriber.add("k/#");
  EXPECT_EQ(count_updates(subscriber), kManyKeys);
}

}  // namespace
}  // namespace latchbus::test
