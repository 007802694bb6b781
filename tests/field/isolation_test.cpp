// Buses in containers and between users: small file systems, pid namespaces, and permissions.
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "support/environment.hpp"

namespace latchbus::test {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using testing::IsEmpty;

class SmallTmpfs : public testing::Test {
 protected:
  void SetUp() override {
    if (!permitted([] { mount_private_tmpfs("/dev/shm", kMiB); })) {
      GTEST_SKIP() << "needs the privilege to mount (CAP_SYS_ADMIN)";
    }
  }

  static void with_dev_shm_of(std::size_t bytes, const std::function<void()>& body) {
    const auto contained = [&] {
      mount_private_tmpfs("/dev/shm", bytes);
      unsetenv("LATCHBUS_DIR");
      body();
    };
    EXPECT_EQ(status_of(contained), 0);
  }

  /// As another program in the container might.
  static void take_all_room() {
    std::ofstream hog("/dev/shm/hog");
    const std::string page(4 * kKiB, 'h');
    while (hog << page << std::flush) {
    }
  }

  /// Returns how many values went in before the error.
  static std::size_t fill(Bus& bus, std::size_t size) {
    const std::string value = patterned(size, 1);
    std::size_t count = 0;
    const auto put_all = [&] {
      for (;; ++count) bus.put("fill/" + std::to_string(count), value);
    };
    EXPECT_THAT(thrown_by(put_all), Fails(Errc::full, {"/dev/shm", "--shm-size"}));
    return count;
  }
};

TEST_F(SmallTmpfs, DefaultsWorkFillingGivesAnErrorAndErasingRestoresService) {
  with_dev_shm_of(64 * kMiB, [] {
    Bus bus = Bus::open("test");
    EXPECT_EQ(bus.stats().capacity_bytes, 64 * kMiB);
    Subscriber subscriber = bus.subscribe("news");
    for (const std::size_t size : {kMiB, 3 * kKiB, 8 * kMiB}) {
      const std::size_t count = fill(bus, size);
      EXPECT_GE(count * size, 40 * kMiB) << "with values of " << size;
      // Whoever comes to clear up may be a process that was not attached.
      Bus janitor = Bus::open("test");
      EXPECT_THAT(janitor.check().damage, IsEmpty());
      for (std::size_t index = 0; index < count; ++index) {
        ASSERT_TRUE(janitor.erase("fill/" + std::to_string(index)));
      }
      const Seq seq = bus.put("news", patterned(4 * kMiB, 2));
      EXPECT_EQ(subscriber.try_next().value().seq(), seq);
    }
  });
}

TEST_F(SmallTmpfs, RoomTakenByAnotherProgramIsAnErrorAndNeverASignal) {
  with_dev_shm_of(64 * kMiB, [] {
    Bus bus = Bus::open("test");
    Publisher<> publisher = bus.publisher("old");
    publisher.publish(patterned(kMiB, 1));
    take_all_room();

    fill(bus, 100 * kKiB);
    EXPECT_EQ(publisher.try_loan(8 * kMiB).error(), Errc::full);
    EXPECT_THAT(thrown_by([] { Bus::open("another"); }), Fails(Errc::full, {"--shm-size"}));
    EXPECT_THAT(names_in("/dev/shm"), testing::ElementsAre("hog", "latchbus.test"));
    EXPECT_THAT(thrown_by([] { Bus::open("test", {.preallocate_bytes = 32 * kMiB}); }),
                Fails(Errc::full));
    // Each holds a value, which touches a part of the files that is its own.
    std::vector<Value> held;
    const auto attach_all = [&] {
      for (;;) held.push_back(Bus::open("test").get("old").value());
    };
    EXPECT_THAT(thrown_by(attach_all), Fails(Errc::full, {"--shm-size"}));
    EXPECT_THAT(held, testing::Not(IsEmpty()));

    fs::remove("/dev/shm/hog");
    EXPECT_EQ(publisher.publish(patterned(8 * kMiB, 2)), 2U);
    EXPECT_THAT(bus.check().damage, IsEmpty());
  });
}

TEST_F(SmallTmpfs, OneTooSmallForAnyBusIsNamedInTheError) {
  with_dev_shm_of(kMiB, [] {
    EXPECT_THAT(thrown_by([] { Bus::open("test"); }),
                Fails(Errc::full, {"/dev/shm", "1 MiB", "--shm-size"}));
    EXPECT_THAT(names_in("/dev/shm"), IsEmpty());
  });
}

/// A process that is pid 1 of its own pid and mount namespaces.
class Container {
 public:
  explicit Container(const std::function<void(const Channel&)>& body)
      : runtime_([&](const Channel& test) {
          must(unshare(CLONE_NEWPID | CLONE_NEWNS) == 0, "unshare");
          Child init([&](const Channel& runtime) {
            runtime.receive();
            ASSERT_EQ(getpid(), 1);
            body(test);
          });
          test.send(static_cast<std::uint64_t>(init.pid()));
          init.send();
          _exit(init.wait());
        }),
        init_(static_cast<pid_t>(runtime_.receive())) {}

  Child* operator->() { return &runtime_; }
  void kill() {
    ::kill(init_, SIGKILL);
    EXPECT_EQ(runtime_.wait(), 128 + SIGKILL);
  }

 private:
  Child runtime_;
  pid_t init_;
};

TEST(Containers, TwoThatAreBothPidOneTalkAndEachSeesTheOthersDeath) {
  if (!permitted([] { must(unshare(CLONE_NEWPID | CLONE_NEWNS) == 0, "unshare"); })) {
    GTEST_SKIP() << "needs the privilege to make namespaces (CAP_SYS_ADMIN)";
  }
  for (const bool creator_dies : {true, false}) {
    const Site site;
    const auto service = [&](const std::string& own, const std::string& other) {
      return [&site, own, other](const Channel& test) {
        Bus bus = site.open();
        Publisher<> greeting = bus.publisher(own, {.exclusive = true});
        const Loan loan = greeting.loan(kMiB);
        greeting.publish("from " + own);
        test.send();
        EXPECT_EQ(text_of(bus.subscribe(other).next(kLongWait)), "from " + other);
        bus.maintain();
        EXPECT_TRUE(bus.reader(other).writer_alive());
        test.send();

        test.receive();
        EXPECT_FALSE(bus.reader(other).writer_alive());
        EXPECT_EQ(bus.put(other, "taken over"), 2U);
        EXPECT_TRUE(eventually([&] { return bus.stats().loaned_bytes < 2 * kMiB; }));
        EXPECT_THAT(bus.check().damage, IsEmpty());
      };
    };
    Container creator(service("creator", "joiner"));
    creator->receive();
    Container joiner(service("joiner", "creator"));
    joiner->receive();
    creator->receive();
    joiner->receive();

    (creator_dies ? creator : joiner).kill();
    Container& survivor = creator_dies ? joiner : creator;
    survivor->send();
    EXPECT_EQ(survivor->wait(), 0);
  }
}

class Users : public testing::Test {
 protected:
  void SetUp() override {
    if (!can_switch_users()) GTEST_SKIP() << "needs the privilege to change user (CAP_SETUID)";
  }

  static void as(uid_t user, const std::vector<gid_t>& groups, const std::function<void()>& body) {
    const auto changed = [&] {
      become(user, groups);
      body();
    };
    EXPECT_EQ(status_of(changed), 0) << "as uid " << user;
  }

  void expect_refusal(const std::vector<std::string>& words) const {
    EXPECT_THAT(thrown_by([&] { site_.open(); }), Fails(Errc::permission, words));
    EXPECT_THAT(thrown_by([&] { std::ignore = site_.remove(); }), Fails(Errc::permission, words));
  }

  /// Not by the library's good manners alone.
  void expect_kernel_to_refuse() const {
    EXPECT_EQ(open((site_.path() / "segment").c_str(), O_RDONLY | O_CLOEXEC), -1);
    EXPECT_EQ(errno, EACCES);
  }

  Site site_;
  const BusOptions shared_{.group = std::to_string(kTeam)};
};

TEST_F(Users, ValuesAndWakeUpsCrossWithinAGroupUnderUmask077AndOthersAreRefused) {
  const auto member = [&](uid_t user, const std::string& own, const std::string& other) {
    return [=, this](const Channel& test) {
      become(user, {kTeam});
      umask(077);
      Bus bus = site_.open(user == kAlice ? shared_ : BusOptions{});
      Subscriber by_descriptor = bus.subscribe(other);
      pollfd waiting{by_descriptor.fd(), POLLIN, 0};
      Subscriber by_futex = bus.subscribe(other + "/again", {.spin = 0ns});
      test.send();
      test.receive();
      bus.put(own, patterned(kMiB, 1));
      EXPECT_EQ(poll(&waiting, 1, kLongWait / 1ms), 1);
      EXPECT_TRUE(text_of(by_descriptor.try_next()) == patterned(kMiB, 1));
      bus.put(own + "/again", "hello");
      EXPECT_EQ(text_of(by_futex.next(kLongWait)), "hello");
    };
  };
  Child alice(member(kAlice, "alice", "bob"));
  alice.receive();
  Child bob(member(kBob, "bob", "alice"));
  bob.receive();
  alice.send();
  bob.send();
  EXPECT_EQ(alice.wait(), 0);
  EXPECT_EQ(bob.wait(), 0);

  // A maintenance thread makes up for a wake-up that a writer may not send, and so would hide this.
  for (const std::string& name : names_in(site_.path())) {
    for (const uid_t user : {kAlice, kBob}) {
      as(user, {kTeam}, [&] { EXPECT_EQ(access((site_.path() / name).c_str(), R_OK | W_OK), 0); });
    }
  }
  as(kStranger, {}, [&] {
    expect_refusal({std::to_string(kAlice), "group"});
    expect_kernel_to_refuse();
    EXPECT_THAT(thrown_by([&] { site_.open(shared_); }), Fails(Errc::permission, {"not a member"}));
  });
}

TEST_F(Users, BusIsPrivateByDefaultEvenUnderUmaskZero) {
  as(kAlice, {kTeam}, [&] {
    umask(0);
    site_.open().put("secret", "mine");
    EXPECT_THAT(thrown_by([&] { site_.open(shared_); }),
                Fails(Errc::conflict, {"private", shared_.group}));
  });
  as(kBob, {kTeam, kAlice}, [&] {
    expect_refusal({std::to_string(kAlice), "--group"});
    expect_kernel_to_refuse();
  });
}

TEST_F(Users, AnyMemberCanRemoveASharedBusAndMakeItAgain) {
  as(kAlice, {kTeam}, [&] { site_.open(shared_).put("key", "old"); });
  // The sticky bit keeps Bob from deleting Alice's directory itself.
  as(kBob, {kTeam}, [&] {
    EXPECT_TRUE(site_.remove());
    EXPECT_THAT(Bus::names(site_.parent()), IsEmpty());
    EXPECT_EQ(site_.open(shared_).put("key", "new"), 1U);
  });
  as(kAlice, {kTeam}, [&] { EXPECT_EQ(text_of(site_.open().get("key")), "new"); });
}

TEST_F(Users, PrivateBusNeverMovesIntoADirectoryThatAColleagueLeft) {
  as(kAlice, {kTeam}, [&] { site_.open(shared_); });
  as(kBob, {kTeam}, [&] { EXPECT_TRUE(site_.remove()); });
  // Bob names no group, so what he creates must be his alone, and Alice's directory cannot be.
  as(kBob, {kTeam}, [&] {
    EXPECT_THAT(thrown_by([&] { site_.open(); }),
                Fails(Errc::permission, {std::to_string(kAlice)}));
  });
}

TEST_F(Users, SymbolicLinkInPlaceOfABusIsRefusedAndItsTargetIsUntouched) {
  const fs::path target = site_.parent() / "documents";
  as(kAlice, {}, [&] {
    fs::create_directory(target);
    std::ofstream(target / "segment") << "precious";
  });
  as(kStranger, {}, [&] { fs::create_directory_symlink(target, site_.path()); });
  as(kAlice, {}, [&] { expect_refusal({"symbolic link", site_.path()}); });
  EXPECT_THAT(names_in(target), testing::ElementsAre("segment"));
  EXPECT_EQ(fs::file_size(target / "segment"), 8U);
}

TEST_F(Users, PlainFileInPlaceOfABusIsRefused) {
  as(kStranger, {}, [&] { std::ofstream(site_.path()) << "squatting"; });
  as(kAlice, {}, [&] { expect_refusal({"not a directory", site_.path()}); });
}

TEST_F(Users, AnotherUsersDirectoryInPlaceOfABusIsRefusedWhateverItsMode) {
  as(kStranger, {}, [&] { fs::create_directory(site_.path()); });
  for (const mode_t mode : {0700, 0755, 0770, 0777, 01777}) {
    as(kStranger, {}, [&] { must(chmod(site_.path().c_str(), mode) == 0, "chmod"); });
    as(kAlice, {kTeam}, [&] { expect_refusal({site_.path()}); });
    expect_refusal({site_.path()});  // The kernel would let root in.
    EXPECT_THAT(names_in(site_.path()), IsEmpty());
  }
}

}  // namespace
}  // namespace latchbus::test
