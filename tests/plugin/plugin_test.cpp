// A host and a plugin that each link the static library.
#include <dlfcn.h>

#include <map>
#include <thread>

#include "support/child.hpp"
#include "support/scratch_bus.hpp"

namespace latchbus::test {
namespace {

class Plugin {
 public:
  Plugin() : module_(dlopen(LATCHBUS_TEST_PLUGIN, RTLD_NOW)) {
    if (module_ == nullptr) throw std::runtime_error(dlerror());
  }
  Plugin(const Plugin&) = delete;
  Plugin& operator=(const Plugin&) = delete;
  ~Plugin() { dlclose(module_); }

  template <class Function>
  Function* find(const char* name) const {
    return reinterpret_cast<Function*>(dlsym(module_, name));
  }

 private:
  void* module_;
};

using Pump = void(Bus&, const char*, long);

TEST(Plugin, AndItsHostLoseNoUpdateOnOneBus) {
  constexpr long kCount = 50'000;
  ScratchBus bus;
  const Plugin plugin;
  Subscriber all = bus->subscribe("#");
  const std::jthread theirs([&] { plugin.find<Pump>("pump")(*bus, "plugin", kCount); });
  const std::jthread ours([&] {
    Publisher<long> publisher = bus->publisher<long>("host", {.backpressure = true});
    for (long number = 1; number <= kCount; ++number) publisher.publish(number);
  });
  std::map<std::string, long> last;
  for (long received = 0; received < 2 * kCount; ++received) {
    const Update update = all.next(kLongWait).value();
    EXPECT_EQ(update.as<long>(), ++last[std::string(update.key())]);
  }
}

TEST(Plugin, KeepsTheOrderOfAThreadThatAlsoPublishesInTheHost) {
  ScratchBus bus;
  const Plugin plugin;
  Subscriber all = bus->subscribe("#");
  Publisher<long> publisher = bus->publisher<long>("key");
  for (long number = 0; number < 100; number += 2) {
    publisher.publish(number);
    plugin.find<void(Publisher<long>&, long)>("publish_with")(publisher, number + 1);
  }
  for (long number = 0; number < 100; ++number) ASSERT_EQ(all.try_next()->as<long>(), number);
}

TEST(Plugin, MayBeUnloadedBeforeAThreadThatUsedItExits) {
  ScratchBus bus;
  std::jthread([&] {
    const Plugin plugin;
    std::optional<Bus> own;
    plugin.find<void(const char*, const BusOptions&, std::optional<Bus>&)>("open_bus")(
        ScratchBus::kName, bus.options(), own);
    plugin.find<Pump>("pump")(own.value(), "key", 1);
    EXPECT_TRUE(plugin.find<bool()>("fail_in_c")());
  }).join();
  EXPECT_TRUE(bus->get("key"));
}

TEST(Plugin, MayBeUnloadedWhileItsHostUsesTheBusThatItOpened) {
  const ScratchBus scratch;
  std::optional<Bus> bus;
  Plugin().find<void(const char*, const BusOptions&, std::optional<Bus>&)>("open_bus")(
      ScratchBus::kName, scratch.options(), bus);
  bus.value().configure("key", {.ttl = std::chrono::milliseconds(1)});
  bus.value().put("key", "value");
  EXPECT_TRUE(eventually([&] { return !bus.value().get("key"); }));
}

TEST(Plugin, LeavesNothingForAForkToTripOverOnceItsHostHasClosedTheBus) {
  const ScratchDirectory store;
  const ScratchBus first({.store_dir = store.path()});
  {
    BusOptions options = first.options();
    options.store_dir.clear();  // So that the plugin is the one to open the store.
    Bus bus = Bus::open(ScratchBus::kName, options);
    Plugin().find<void(Bus&, const char*)>("append_to")(bus, "log");
  }
  EXPECT_EQ(Child([](const Channel&) {}).wait(), 0);
}

}  // namespace
}  // namespace latchbus::test
