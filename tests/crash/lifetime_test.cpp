// Creating and removing a bus. explore.hpp says where each is killed and stopped.
#include "crash/scenario.hpp"
#include "support/scratch_bus.hpp"

namespace latchbus::test {
namespace {

using testing::IsEmpty;

class LifetimeTrial : public Trial {
 public:
  Victim& victim() override { return *victim_; }
  [[nodiscard]] std::filesystem::path directory() const override { return directory_.path(); }

 protected:
  static constexpr const char* kName = "test";

  [[nodiscard]] Bus open() const { return Bus::open(kName, options_); }

  [[nodiscard]] std::optional<Bus> open_if_there() const {
    BusOptions joining = options_;
    joining.create = false;
    try {
      return Bus::open(kName, joining);
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), Errc::not_found) << error.what();
      return std::nullopt;
    }
  }

  /// The name must serve again, and its removal must leave no file behind.
  void expect_usable_and_removable(Rescue rescue, std::size_t others_attached = 0) const {
    if (rescue == Rescue::next_user) {
      Bus bus = open();
      bus.put(kOtherKey, patterned(kLarge, 1));
      EXPECT_EQ(text_of(open().get(kOtherKey)), patterned(kLarge, 1));
      const CheckReport report = bus.check();
      EXPECT_THAT(report.damage, IsEmpty());
      EXPECT_EQ(report.stats.processes.size(), 1 + others_attached);
    }
    Bus::remove(kName, options_);
    EXPECT_TRUE(std::filesystem::is_empty(directory()));
  }

  ScratchDirectory directory_;
  BusOptions options_{.capacity_bytes = 8 * kMiB,
                      .lock_timeout = Duration::zero(),
                      .housekeeping_thread = false,
                      .directory = directory_.path()};
  std::optional<Victim> victim_;
};

class Creation final : public LifetimeTrial {
 public:
  Creation() {
    victim_.emplace([&](const Victim::Trace& trace) {
      std::optional<Bus> bus;
      trace([&] { bus = open(); });
      bus->put(kKey, "the creator's");
    });
  }

  bool check_after_kill(Rescue rescue) override {
    const bool listed = !Bus::names(directory()).empty();
    EXPECT_EQ(open_if_there().has_value(), listed);
    expect_usable_and_removable(rescue);
    return listed;
  }

  void check_while_stopped() override {
    if (open_if_there()) {
      rival_ = open();
    } else {
      goes_through_or_names(victim_->pid(), [&] { rival_ = open(); });
    }
    if (rival_) rival_->put(kOtherKey, "the rival's");
  }

  void check_after_finish() override {
    EXPECT_EQ(text_of(open().get(kKey)), "the creator's");
    if (rival_) {
      EXPECT_EQ(text_of(rival_->get(kKey)), "the creator's") << "two buses share one name";
      EXPECT_EQ(text_of(open().get(kOtherKey)), "the rival's");
    }
    rival_.reset();
    expect_usable_and_removable(Rescue::next_user);
  }

 private:
  std::optional<Bus> rival_;
};

class Removal final : public LifetimeTrial {
 public:
  Removal() {
    attached_.put(kKey, "old");
    static_cast<void>(subscriber_.fd());  // One more file to remove.
    victim_.emplace([&](const Victim::Trace& trace) {
      trace([&] { EXPECT_TRUE(Bus::remove(kName, options_)); });
    });
  }

  bool check_after_kill(Rescue rescue) override {
    const bool removed = is_removed();
    expect_usable_and_removable(rescue, removed ? 0 : 1);
    return removed;
  }

  void check_while_stopped() override {
    if (!is_removed()) {
      attached_.put(kKey, "old");
      return;
    }
    goes_through_or_names(victim_->pid(), [&] { successor_ = open(); });
    if (successor_) successor_->put(kOtherKey, "the successor's");
  }

  void check_after_finish() override {
    EXPECT_THAT(thrown_by([&] { attached_.put(kKey, "late"); }), Fails(Errc::removed));
    EXPECT_FALSE(open().get(kKey));
    if (successor_) {
      EXPECT_EQ(text_of(open().get(kOtherKey)), "the successor's") << "the new bus was removed too";
    }
    successor_.reset();
    expect_usable_and_removable(Rescue::next_user);
  }

 private:
  /// Those attached and those who come later must agree.
  bool is_removed() {
    const std::optional<Bus> later = open_if_there();
    if (later) {
      EXPECT_EQ(text_of(later->get(kKey)), "old");
      EXPECT_EQ(text_of(attached_.get(kKey)), "old");
    } else {
      EXPECT_THAT(thrown_by([&] { attached_.put(kKey, "late"); }), Fails(Errc::removed));
    }
    return !later;
  }

  Bus attached_ = open();
  Subscriber subscriber_ = attached_.subscribe("#");
  std::optional<Bus> successor_;
};

using KillOrStopLifetime = Crash;

TEST_F(KillOrStopLifetime, NewBusIsWholeOrAbsent) {
  explore([] { return std::make_unique<Creation>(); });
}

TEST_F(KillOrStopLifetime, RemovedBusIsWholeOrAbsent) {
  explore([] { return std::make_unique<Removal>(); });
}

}  // namespace
}  // namespace latchbus::test
