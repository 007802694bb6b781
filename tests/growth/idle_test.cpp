// An idle crowd wakes seldom, and still does all that each of its attachments must.
#include <poll.h>
#include <sys/resource.h>

#include "growth/helpers.hpp"
#include "support/child.hpp"

namespace latchbus::test {
namespace {

constexpr std::size_t kCrowd = 60;

/// How often this process's other threads have gone to sleep.
std::uint64_t sleeps_of_other_threads() {
  rusage all{};
  rusage own{};
  getrusage(RUSAGE_THREAD, &own);
  getrusage(RUSAGE_SELF, &all);
  return static_cast<std::uint64_t>(all.ru_nvcsw - own.ru_nvcsw);
}

class IdleCrowd : public testing::Test {
 protected:
  [[nodiscard]] std::vector<Bus> attach(std::size_t count, BusOptions options = {}) const {
    options.directory = bus_.options().directory;
    std::vector<Bus> crowd;
    while (crowd.size() < count) crowd.push_back(Bus::open(ScratchBus::kName, options));
    return crowd;
  }
  [[nodiscard]] std::unique_ptr<Child> start_subscriber() const {
    auto child = std::make_unique<Child>([this](const Channel& parent) {
      const Subscriber subscriber = bus_.open().subscribe("bell");
      report_and_hang(parent);
    });
    child->receive();
    return child;
  }

  /// Whether some stretch of passes goes by with few wake-ups, and with no liveness check. Were all
  /// to wake for each interval, there would be ten or more for each pass.
  [[nodiscard]] bool settles() const {
    constexpr std::uint64_t kPasses = 10;
    const detail::ChannelHeader& header = image_.channel_header();
    return eventually([&] {
      const std::uint64_t first = header.maintenance_passes;
      const std::uint64_t last_check_ns = header.maintenance_time_ns;
      const std::uint64_t sleeps = sleeps_of_other_threads();
      return eventually([&] { return header.maintenance_passes >= first + kPasses; }) &&
             sleeps_of_other_threads() - sleeps < 5 * kPasses &&
             header.maintenance_time_ns == last_check_ns;
    });
  }

  ScratchBus bus_{{.capacity_bytes = 32 * kMiB, .housekeeping_thread = false}};
  BusImage image_ = image_of(bus_);
  Publisher<> bell_ = bus_->publisher("bell");
};

TEST_F(IdleCrowd, WakesSeldomAndStillNoticesADeath) {
  const std::unique_ptr<Child> victim = start_subscriber();
  const std::vector<Bus> crowd = attach(kCrowd);
  ASSERT_TRUE(settles());
  const std::uint64_t last_check_ns = image_.channel_header().maintenance_time_ns;
  victim->kill();
  EXPECT_TRUE(eventually([&] { return bell_.subscriber_count() == 0; }));
  EXPECT_NE(image_.channel_header().maintenance_time_ns, last_check_ns);
}

TEST_F(IdleCrowd, WithAStoreWakesSeldomAndStillSyncs) {
  const ScratchDirectory disk;
  std::vector<Bus> crowd = attach(kCrowd);
  ASSERT_TRUE(settles());
  BusOptions options = bus_.options();
  options.store_dir = disk.path() / "store";
  Stream late = Bus::open(ScratchBus::kName, options).stream("late");
  ASSERT_TRUE(settles());
  const Offset offset = late.append("x");
  const BusImage grown = image_of(bus_);
  const auto& log = grown.at<detail::StoreControl>(grown.header().store_control).logs[1];
  EXPECT_TRUE(eventually([&] { return log.saved_synced == offset; }));
  crowd.clear();
  bus_.skip_final_check();  // The store goes first.
}

TEST_F(IdleCrowd, MapsWhatTheBusGains) {
  const std::vector<Bus> crowd = attach(kCrowd, {.preallocate_bytes = 2 * kMiB});
  ASSERT_TRUE(settles());
  const std::uint32_t last_alarm_ms = image_.channel_header().duty.alarm_ms;
  bus_->put("large", std::string(6 * kMiB, 'x'));
  for (const Bus& each : crowd) {
    ASSERT_TRUE(eventually([&] { return each.residency().mapped_bytes > 8 * kMiB; }));
  }
  EXPECT_TRUE(eventually([&] { return image_.channel_header().duty.alarm_ms != last_alarm_ms; }));
}

/// Those on duty are in a process of their own, which has forked a child that stays.
class IdleCrowdWhoseDutyIsElsewhere : public IdleCrowd {
 protected:
  void SetUp() override {
    if (!kThreadsAfterFork) GTEST_SKIP() << "this sanitizer cannot start a thread after a fork";
    victim_ = start_subscriber();
    on_duty_.emplace([this](const Channel& parent) {
      const std::vector<Bus> first = attach(8);
      const auto& leases = image_.channel_header().duty.leases;
      ASSERT_TRUE(eventually([&] { return leases[0] != 0 && leases[1] != 0; }));
      const Child forked([](const Channel& own_parent) { report_and_hang(own_parent); });
      forked.receive();
      report_and_hang(parent);
    });
    on_duty_->receive();
  }

  std::unique_ptr<Child> victim_;
  std::optional<Child> on_duty_;
};

TEST_F(IdleCrowdWhoseDutyIsElsewhere, IsToldByTheKernelWhenAllOnDutyDie) {
  const std::filesystem::path path = bus_->stats().directory / "duty";
  pollfd fifo{open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC), 0, 0};
  ASSERT_GE(fifo.fd, 0);
  on_duty_->kill();
  EXPECT_TRUE(eventually([&] { return poll(&fifo, 1, 0) == 1 && fifo.revents == POLLHUP; }));
  close(fifo.fd);
}

TEST_F(IdleCrowdWhoseDutyIsElsewhere, TakesOverFromThoseThatDie) {
  const std::vector<Bus> crowd = attach(kCrowd);
  ASSERT_TRUE(settles());
  on_duty_->kill();
  victim_->kill();
  EXPECT_TRUE(eventually([&] { return bell_.subscriber_count() == 0; }));
  EXPECT_TRUE(settles());
}

TEST_F(IdleCrowdWhoseDutyIsElsewhere, TakesOverFromThoseThatStop) {
  const std::vector<Bus> crowd = attach(kCrowd);
  ASSERT_TRUE(settles());
  on_duty_->stop();
  victim_->kill();
  EXPECT_TRUE(eventually([&] { return bell_.subscriber_count() == 0; }));
  on_duty_->resume();
  EXPECT_TRUE(settles());
}

}  // namespace
}  // namespace latchbus::test
