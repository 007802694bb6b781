#include <cerrno>
#include <thread>

#include "liveliness/helpers.hpp"

namespace latchbus::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::Field;

std::string text_of_event(const std::optional<NodeEvent>& event) {
  if (!event) return "(none)";
  if (event->change == NodeChange::arrived) return event->node.name + " arrived";
  return event->node.name + (event->change == NodeChange::died ? " died" : " closed");
}

/// A node that attaches when it is told to.
Child start_node(const ScratchBus& bus, const std::string& name) {
  return Child([&](const Channel& parent) {
    parent.receive();
    const Bus own = open_as(bus, name);
    report_and_hang(parent);
  });
}

TEST(Nodes, HaveTheProgramsNameUnlessTheyAreGivenOne) {
  ScratchBus bus;
  const std::string longest(kMaxNodeNameBytes, 'n');
  const Bus other = open_as(bus, longest);
  EXPECT_EQ(bus->node(), program_invocation_short_name);
  EXPECT_EQ(other.node(), longest);
  EXPECT_THAT(bus->nodes(),
              ElementsAre(Field(&Node::id, bus->writer_id()), Field(&Node::name, longest)));
  EXPECT_EQ(bus->stats().processes.at(1).name, longest);
}

TEST(Nodes, RefuseANameThatIsTooLongOrIsNotText) {
  ScratchBus bus;
  for (const std::string& name :
       {std::string(kMaxNodeNameBytes + 1, 'n'), std::string("\xFF"), std::string("a\0b", 3)}) {
    EXPECT_THAT(thrown_by([&] { open_as(bus, name); }),
                Fails(Errc::invalid_argument, {"name a node"}));
    EXPECT_THAT(thrown_by([&] { bus->wait_for_node(name); }), Fails(Errc::invalid_argument));
  }
}

TEST(Nodes, AreNamedInErrors) {
  ScratchBus bus;
  const Publisher<> owner = open_as(bus, "arm_controller").publisher("a", {.exclusive = true});
  EXPECT_THAT([&] { bus->put("a", "1"); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("(arm_controller)")));
}

TEST(Nodes, AWatchTellsArrivalsClosesAndDeathsApart) {
  ScratchBus bus({.node = "supervisor"});
  open_as(bus, "earlier");
  Child child = start_node(bus, "imu");
  NodeWatch watch = bus->watch_nodes();
  const int descriptor = watch.fd();
  EXPECT_EQ(text_of_event(watch.try_next()), "supervisor arrived");
  EXPECT_EQ(text_of_event(watch.try_next()), "(none)");
  EXPECT_FALSE(is_readable(descriptor));

  child.send();
  const std::optional<NodeEvent> arrival = watch.next(kLongWait);
  ASSERT_EQ(text_of_event(arrival), "imu arrived");
  EXPECT_EQ(arrival->node.pid, child.pid());
  child.receive();
  child.kill();
  EXPECT_EQ(text_of_event(watch.next(kLongWait)), "imu died");
  EXPECT_EQ(text_of_event(watch.try_next()), "(none)");

  open_as(bus, "brief");
  EXPECT_TRUE(is_readable(descriptor));
  EXPECT_EQ(text_of_event(watch.try_next()), "brief arrived");
  EXPECT_EQ(text_of_event(watch.try_next()), "brief closed");
}

TEST(Nodes, ADeathIsToldBeforeTheRestartThatTookItsSlot) {
  ScratchBus bus;
  Child child = start_node(bus, "imu");
  child.send();
  child.receive();
  NodeWatch watch = bus->watch_nodes();
  while (watch.try_next()) continue;
  child.kill();
  bus->maintain();
  const Bus again = open_as(bus, "imu");
  EXPECT_EQ(text_of_event(watch.try_next()), "imu died");
  EXPECT_EQ(text_of_event(watch.try_next()), "imu arrived");
}

TEST(Nodes, ASupervisorWaitsForAnArrivalAndThenForTheDeath) {
  ScratchBus bus;
  Child child = start_node(bus, "imu");
  EXPECT_FALSE(bus->wait_for_node("imu", 1ms));
  EXPECT_TRUE(bus->wait_for_node_exit("imu", 0ms));
  child.send();
  EXPECT_EQ(bus->wait_for_node("imu", kLongWait).value().pid, child.pid());
  child.receive();
  EXPECT_TRUE(bus->wait_for_node("imu", 0ms));
  EXPECT_FALSE(bus->wait_for_node_exit("imu", 1ms));
  const std::jthread killer([&] { child.kill(); });
  EXPECT_TRUE(bus->wait_for_node_exit("imu"));
}

TEST(Nodes, AWatchHearsThatTheBusWasRemoved) {
  ScratchBus bus;
  bus.skip_final_check();
  NodeWatch watch = bus->watch_nodes();
  while (watch.try_next()) continue;
  Bus::remove(ScratchBus::kName, bus.options());
  EXPECT_THAT(thrown_by([&] { watch.next(kLongWait); }), Fails(Errc::removed));
}

TEST(Graph, StatsListWhoPublishesAndSubscribesUntilTheyCloseOrDie) {
  ScratchBus bus({.node = "viewer"});
  Child child([&](const Channel& parent) {
    Bus own = open_as(bus, "imu");
    const auto raw = own.publisher<Reading>("imu/raw", {.exclusive = true});
    const auto each = own.publisher<Reading>("imu/{sensor}");
    const auto log = own.publisher("log");
    report_and_hang(parent);
  });
  child.receive();
  std::optional<Publisher<>> log = bus->publisher("log");
  const Subscriber in = bus->subscribe("imu/#");
  const auto lines = [&] {
    std::vector<std::string> all;
    for (const PublisherStats& each : bus->stats().publishers) {
      all.push_back(each.node + " " + each.key +
                    (each.type.ends_with("Reading") ? " Reading" : each.type) +
                    (each.exclusive ? " exclusive" : "") + (each.has_template ? " template" : ""));
    }
    return all;
  };
  EXPECT_THAT(lines(), ElementsAre("imu imu/raw Reading exclusive",
                                   "imu imu/{sensor} Reading template", "imu log", "viewer log"));
  const Stats stats = bus->stats();
  EXPECT_EQ(stats.publishers.at(0).pid, child.pid());
  EXPECT_EQ(stats.subscribers.at(0).node, "viewer");
  EXPECT_EQ(stats.subscribers.at(0).process, bus->writer_id());
  child.kill();
  EXPECT_THAT(lines(), ElementsAre("viewer log"));
  log.reset();
  EXPECT_THAT(lines(), testing::IsEmpty());
}

}  // namespace
}  // namespace latchbus::test
