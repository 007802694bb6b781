// An exclusive publisher in a flood leaves out its fence, so others use `membarrier` to be heard.
// Each test runs as usual, and with that call refused to either side.
#include <linux/seccomp.h>
#include <sys/syscall.h>

#include <cerrno>

#include "support/environment.hpp"

namespace latchbus::test {
namespace {

enum class Refused : std::uint8_t { nobody, publisher, subscriber };

/// Enough for a bias to be earned many times over.
constexpr std::uint64_t kFlood = 20'000;

void refuse_membarrier() {
  install_filter({BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_membarrier, 0, 1),
                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)});
}

class Flood : public testing::TestWithParam<Refused> {
 protected:
  void SetUp() override {
    if (!can_filter_system_calls()) GTEST_SKIP() << "needs seccomp";
  }

  /// Each of `publisher_`'s words is how many more numbers it is to publish. It answers when it
  /// has.
  void follow(const std::function<void(Bus&)>& body) {
    const auto program = [&] {
      if (GetParam() == Refused::subscriber) refuse_membarrier();
      Bus bus = site_.open();
      body(bus);
    };
    EXPECT_EQ(status_of(program), 0);
    EXPECT_THAT(site_.open().check().damage, testing::IsEmpty());
  }

  Site site_;
  Child publisher_{[this](const Channel& parent) {
    std::uint64_t count = parent.receive();
    if (GetParam() == Refused::publisher) refuse_membarrier();
    Bus bus = site_.open();
    Publisher<Seq> publisher = bus.publisher<Seq>("key", {.exclusive = true});
    for (Seq last = 0;; count = parent.receive()) {
      for (; count != 0; --count) publisher.publish(++last);
      parent.send(last);
    }
  }};
};

std::string name_of(const testing::TestParamInfo<Refused>& each) {
  return std::array{"Nobody", "ThePublisher", "TheSubscriber"}[each.index];
}

INSTANTIATE_TEST_SUITE_P(MembarrierRefusedTo, Flood,
                         testing::Values(Refused::nobody, Refused::publisher, Refused::subscriber),
                         name_of);

TEST_P(Flood, LosesNoLastValueToASubscriberThatJoinsAndSleeps) {
  follow([&](Bus& bus) {
    for (Seq end = kFlood; end <= 10 * kFlood; end += kFlood) {
      publisher_.send(kFlood);
      Subscriber subscriber = bus.subscribe("key", {.spin = {}});
      for (Seq last = 0; last != end;) {
        const Update update = subscriber.next(kLongWait).value();
        ASSERT_EQ(update.as<Seq>(), update.seq());
        ASSERT_GT(update.seq(), std::exchange(last, update.seq()));
      }
      ASSERT_EQ(publisher_.receive(), end);
    }
  });
}

TEST_P(Flood, IsSeenByReadersScansAndSleepersOnceItPauses) {
  follow([&](Bus& bus) {
    WatchSet watched = bus.watch({"key"});
    Cursor cursor;
    for (const std::uint64_t count : {kFlood, 1UL, kFlood, kFlood, 1UL}) {
      publisher_.send(count);
      const Seq last = publisher_.receive();
      EXPECT_EQ(bus.get("key").value().as<Seq>(), last);
      EXPECT_EQ(watched.scan().size(), 1U);
      const Changes changes = bus.changes_since(cursor);
      EXPECT_EQ(changes.keys.size(), 1U);
      cursor = changes.cursor;
    }
    publisher_.send(kFlood);
    const Seq last = publisher_.receive();
    Subscriber subscriber = bus.subscribe("key", {.spin = {}});
    EXPECT_EQ(subscriber.next(kLongWait).value().seq(), last);
    publisher_.send(1);
    EXPECT_EQ(subscriber.next(kLongWait).value().seq(), last + 1);
  });
}

TEST_P(Flood, LeavesTheKeyToASuccessorWhenItsPublisherIsKilled) {
  publisher_.send(kFlood);
  publisher_.receive();
  publisher_.kill();
  follow([&](Bus& bus) {
    Subscriber subscriber = bus.subscribe("key");
    EXPECT_EQ(bus.publisher<Seq>("key", {.exclusive = true}).publish(0), kFlood + 1);
    EXPECT_EQ(drain(subscriber).size(), 2U);
  });
}

}  // namespace
}  // namespace latchbus::test
