// One process is halted after each of its steps in turn, while others do something that needs
// exactly that moment to go wrong.
#include <thread>

#include "crash/explore.hpp"
#include "field/bus_image.hpp"
#include "support/readable.hpp"
#include "support/scratch_bus.hpp"

namespace latchbus::test {
namespace {

const BusOptions kQuietBus{.capacity_bytes = 8 * kMiB, .housekeeping_thread = false};

class Interleaving : public Crash {
 protected:
  /// `Scene` sets a bus up, and has a `victim`, a `meanwhile()` and an `afterwards()`.
  template <class Scene>
  static void at_each_step() {
    std::vector<Step> steps;
    {
      Scene scene;
      steps = scene.victim->survey(scene.bus.options().directory).steps;
    }
    ASSERT_GT(steps.size(), 5);
    for (std::size_t index = 0; index < steps.size() && !HasFailure(); ++index) {
      SCOPED_TRACE("halted at step " + std::to_string(index));
      Scene scene;
      scene.victim->run_to(steps[index]);
      scene.meanwhile();
      ASSERT_EQ(scene.victim->finish(), 0);
      scene.afterwards();
    }
  }
};

TEST_F(Interleaving, AValueOfTheInitialSnapshotDoesNotOvertakeARun) {
  struct Scene {
    Scene() {
      // With this many current values, the subscriber reads the last in its own time.
      for (int index = 0; index < 1024; ++index) bus->put("k/0" + std::to_string(index), "");
      bus->publisher<int>("k/9").publish(0);
      subscriber = bus->subscribe("k/#", {.queue_depth = 8});
      victim.emplace([&](const Victim::Trace& trace) {
        Publisher<int> publisher = bus.open().publisher<int>("k/9");
        publisher.publish(1);
        trace([&] { publisher.publish_batch(std::array{2, 3, 4, 5, 6}); });
      });
    }
    void meanwhile() { drain(*subscriber); }
    void afterwards() {
      drain(*subscriber);
      EXPECT_EQ(subscriber->missed(), 1) << "only the value that was replaced before it was read";
    }

    ScratchBus bus{kQuietBus};
    std::optional<Subscriber> subscriber;
    std::optional<Victim> victim;
  };
  at_each_step<Scene>();
}

TEST_F(Interleaving, AVersionThatARaisedDepthKeepsIsFound) {
  struct Scene {
    Scene() {
      bus->configure("key", {.history = 2});
      for (const char* const text : {"1", "2"}) bus->put("key", text);
      victim.emplace([&](const Victim::Trace& trace) {
        const Bus own = bus.open();
        std::optional<Value> first = own.get("key", 1);
        trace([&] { first = own.get("key", 1); });
        EXPECT_EQ(text_of(first), "1");
      });
    }
    void meanwhile() {
      bus->configure("key", {.history = 4});
      bus->put("key", "3");
    }
    void afterwards() { EXPECT_THAT(bus->history("key"), testing::ElementsAre(1, 2, 3)); }

    ScratchBus bus{kQuietBus};
    std::optional<Victim> victim;
  };
  at_each_step<Scene>();
}

TEST_F(Interleaving, AHaltedMaintenancePassKeepsNobodyFromMakingADeferredWakeUp) {
  struct Scene {
    Scene() {
      subscriber.fd();
      victim.emplace([&](const Victim::Trace& trace) {
        Bus own = bus.open();
        Publisher<> publisher = own.publisher("key", {.defer_wakes = true});
        publisher.publish("value");
        trace([&] { own.wake_sleepers(); });
      });
    }
    void meanwhile() {
      bus->maintain();
      EXPECT_TRUE(is_readable(subscriber.fd()));
    }
    void afterwards() { EXPECT_EQ(drain(subscriber).size(), 1); }

    ScratchBus bus{kQuietBus};
    Subscriber subscriber = bus->subscribe("key");
    std::optional<Victim> victim;
  };
  at_each_step<Scene>();
}

TEST_F(Interleaving, ASubscriberThatTakesALeaversPlaceIsNotSkipped) {
  struct Scene {
    Scene() {
      bus->put("other", "");
      victim.emplace([&](const Victim::Trace& trace) {
        Bus own = bus.open();
        own.put("key", "makes the queue");
        Publisher<> publisher = own.publisher("key");
        trace([&] { publisher.publish("learns the way"); });
        own.put("ready", "");
        EXPECT_TRUE(eventually([&] { return own.get("go").has_value(); }));
        publisher.publish("last");
      });
    }
    void meanwhile() {
      const detail::Ref place = fan_out();
      subscriber.reset();
      replacer = std::jthread([&, place] {
        EXPECT_TRUE(eventually([&] { return bus->get("ready").has_value(); }));
        EXPECT_TRUE(subscribe_at(place));
        bus->put("go", "");
      });
    }
    [[nodiscard]] detail::Ref fan_out() const {
      return BusImage(bus.options().directory / "latchbus.test").cell("key").fan_out;
    }
    /// The heap hands out its blocks in rotation.
    bool subscribe_at(detail::Ref place) {
      for (int tries = 0; tries < 10'000; ++tries) {
        subscriber.reset();
        bus->maintain();
        subscriber = bus->subscribe("key", {.start = Start::now, .queue_depth = 2});
        if (fan_out() == place) return true;
      }
      return false;
    }
    void afterwards() {
      replacer.join();
      EXPECT_EQ(text_of(subscriber->try_next()), "last");
    }

    ScratchBus bus{kQuietBus};
    std::optional<Subscriber> subscriber = bus->subscribe("key", {.queue_depth = 2});
    /// Its memory shares a slab with the other's, which therefore stays where it is.
    Subscriber bystander = bus->subscribe("other", {.queue_depth = 2});
    std::optional<Victim> victim;
    std::jthread replacer;
  };
  at_each_step<Scene>();
}

}  // namespace
}  // namespace latchbus::test
