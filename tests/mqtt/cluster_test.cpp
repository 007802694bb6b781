// Three buses on a RabbitMQ cluster, which keeps a retained message on one node only and sends none
// for a wildcard. $LATCHBUS_RABBITMQ is where RabbitMQ 4 is installed.
#include <cstdlib>
#include <iostream>
#include <list>
#include <map>
#include <random>

#include "mqtt/rabbit_cluster.hpp"
#include "mqtt/site.hpp"
#include "support/torture.hpp"

namespace latchbus::test {
namespace {

using Keys = std::map<std::string, std::string>;

Keys keys_of(Site& site) {
  Keys keys;
  for (const Value& value : site->list("k/#")) keys.emplace(value.key(), value.text());
  return keys;
}

/// A cluster that has lost a node may take longer than one wait to serve again.
bool in_the_end(const std::function<bool()>& condition) {
  for (int wait = 0; wait < 3; ++wait) {
    if (eventually(condition)) return true;
  }
  return false;
}

class MqttCluster : public testing::Test {
 protected:
  void SetUp() override {
    const char* prefix = std::getenv("LATCHBUS_RABBITMQ");
    if (prefix == nullptr)
      GTEST_SKIP() << "it needs RabbitMQ 4, which ./dev torture installs with micromamba";
    cluster.emplace(prefix);
    for (std::size_t number = 0; number < 3; ++number) {
      const Arguments others = {"--broker", cluster->url(number + 1), "--broker",
                                cluster->url(number + 2)};
      shops.emplace_back("site" + std::to_string(number), cluster->url(number),
                         others + kBoth + Arguments{"--index-interval", "0.5"} +
                             (number == 0 ? kSendOrders : kTakeOrders),
                         StreamOptions{.until_acknowledged = true});
    }
  }

  Shop& shop(std::size_t number) { return *std::next(shops.begin(), static_cast<int>(number)); }

  /// Any bus may write any key, so the last write by the clock is the one that must stay.
  void write_some() {
    for (int step = 0; step < 40; ++step) {
      Shop& writer = shop(random() % shops.size());
      const std::string key = "k/v1." + std::to_string(random() % 30);
      if (random() % 4 != 0) {
        writer->put(key, expected[key] = std::to_string(random()));
      } else if (writer->erase(key)) {
        expected.erase(key);
      }
    }
    shop(0).order_up_to(orders += 100);
  }

  void expect_all_to_arrive() {
    in_the_end([&] {
      return std::ranges::all_of(shops, [&](Shop& each) {
        return keys_of(each) == expected && std::cmp_greater_equal(each.stream.info().last, orders);
      });
    });
    for (std::size_t number = 0; number < shops.size(); ++number) {
      EXPECT_EQ(keys_of(shop(number)), expected) << "on site " << number;
      if (number == 0) continue;
      EXPECT_TRUE(shop(number).gets_orders(numbers(1, orders))) << "on site " << number;
    }
  }

  std::optional<RabbitCluster> cluster;
  std::list<Shop> shops;
  std::mt19937_64 random{test_seed()};
  Keys expected;
  int orders = 0;
};

TEST_F(MqttCluster, NothingIsLostOrRepeatedWhileBrokersAndBridgesAreKilled) {
  for (Shop& each : shops) each.start();
  ASSERT_TRUE(shop(0).comes_to_know("site1") && shop(0).comes_to_know("site2"));
  for (int round = 0; round < (is_torture() ? 12 : 3) && !HasFailure(); ++round) {
    const std::size_t node = random() % RabbitCluster::kNodes;
    const std::size_t site = random() % shops.size();
    std::cout << "Killing node " << node << " and bridge " << site << '\n';
    write_some();
    cluster->kill(node);
    write_some();
    shop(site).launch();
    write_some();
    expect_all_to_arrive();
    write_some();
    shop(random() % shops.size()).launch();
    cluster->start(node);
  }
  expect_all_to_arrive();
  EXPECT_TRUE(in_the_end([&] { return shop(0).health("backlog") == "0"; }));
  for (Shop& each : shops) EXPECT_EQ(each.health("lost"), "0");

  // A new bus, on a node that never saw most of the keys, while most of their writers are away.
  shop(0).kill();
  shop(1).kill();
  Site late("late", cluster->url(0), kIn);
  late.launch();
  EXPECT_TRUE(in_the_end([&] { return keys_of(late) == expected; }));
}

}  // namespace
}  // namespace latchbus::test
