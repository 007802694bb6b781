// A transaction in a stream arrives on the other bus as one.
#include <random>
#include <thread>

#include "mqtt/site.hpp"

namespace latchbus::test {
namespace {

using testing::ElementsAre;

class MqttTransactions : public testing::Test {
 protected:
  void SetUp() override {
    far.start();
    near.start();
    ASSERT_TRUE(near.comes_to_know("far"));
  }

  /// Writes `text` to each of these keys under `orders/`.
  void commit(const std::vector<std::string>& names, const std::string& text) {
    Transaction transaction = near->transaction();
    for (const std::string& name : names) transaction.put("orders/" + name, text);
    ASSERT_TRUE(transaction.commit());
  }

  /// How many messages each transaction in the stream has, once there are `total`.
  static std::vector<std::size_t> sizes_in(const Shop& shop, Offset total) {
    EXPECT_TRUE(eventually([&] { return shop.stream.info().last >= total; }));
    std::vector<std::size_t> sizes;
    std::size_t size = 0;
    StreamReader reader = shop.stream.read(From::at(Offset{1}));
    while (const std::optional<Message> message = reader.try_next()) {
      ++size;
      if (message->ends_transaction()) sizes.push_back(std::exchange(size, 0));
    }
    return sizes;
  }

  Broker broker;
  Shop near{"near", broker.url(), kSendOrders, {.until_acknowledged = true}};
  Shop far{"far", broker.url(), kTakeOrders};
};

TEST_F(MqttTransactions, OneOfAnySizeArrivesWithItsTypesAndErases) {
  near->put("orders/old", "1");
  near->transaction().put("orders/pose", Pose{1, 2, "map"}).erase("orders/old").commit();
  commit(numbers(1, kMaxTransactionKeys), "more than a window");
  EXPECT_THAT(sizes_in(far, 3 + kMaxTransactionKeys), ElementsAre(1, 2, kMaxTransactionKeys));
  EXPECT_EQ(far->get("orders/pose").value().as<Pose>().y, 2);
  EXPECT_FALSE(far->get("orders/old"));
  EXPECT_TRUE(near.reports({{"replayed", "0"}, {"backlog", "0"}}));
}

TEST_F(MqttTransactions, AReceiverOfSomeKeysGetsThoseAsOneThoughTheLastIsNotAmongThem) {
  Shop some("some", broker.url(), {"--in", "orders/a/#"});
  some.start();
  ASSERT_TRUE(near.comes_to_know("some"));
  commit({"a/1", "b", "a/2", "c"}, "1");
  commit({"b", "a/1", "a/2", "a/3", "c"}, "2");
  EXPECT_THAT(sizes_in(some, 5), ElementsAre(2, 3));
}

TEST_F(MqttTransactions, AllOfOneWaitsForAKeyThatAPublisherHolds) {
  auto holder = std::make_optional(far->publisher("orders/b", {.exclusive = true}));
  commit({"a", "b", "c"}, "1");
  commit({"d"}, "2");
  EXPECT_TRUE(far.bridge().says("orders/b"));
  EXPECT_FALSE(far->get("orders/a"));
  holder.reset();
  EXPECT_THAT(sizes_in(far, 4), ElementsAre(3, 1));
}

TEST_F(MqttTransactions, NoneOfOneIsWrittenIfAKeyCannotBe) {
  std::string deep = "x";
  for (int level = 0; level < 210; ++level) deep += "/x";
  far->publisher<Pose>("orders/typed").publish({});
  commit({deep, "a", "b"}, "1");
  commit({"a", "b", deep}, "2");
  commit({"a", "typed"}, "3");
  commit({"a", "b"}, "4");
  ASSERT_TRUE(far.gets("orders/b", "4"));
  EXPECT_THAT(sizes_in(far, 3), ElementsAre(1, 2));
  EXPECT_TRUE(far.reports({{"lost", "8"}}));
}

TEST_F(MqttTransactions, EachArrivesWholeAndOnceThoughBridgesAndTheBrokerAreKilled) {
  constexpr std::size_t kKeys = 150;
  std::mt19937_64 random(test_seed());
  std::size_t count = 0;
  for (int round = 0; round < 6; ++round) {
    for (int each = 0; each < 4; ++each) commit(numbers(1, kKeys), std::to_string(++count));
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 30'000));
    if (round % 3 == 2) {
      broker.child().kill();
      broker.start();
    } else {
      Shop& victim = round % 3 == 0 ? far : near;
      victim.kill();
      victim.start();
    }
  }
  EXPECT_EQ(sizes_in(far, count * kKeys), std::vector(count, kKeys));
  EXPECT_EQ(far.orders().back(), std::to_string(count));
}

}  // namespace
}  // namespace latchbus::test
