// `Transaction` and `get_many`, in one process.
#include <cstring>

#include "bus/helpers.hpp"
#include "support/child.hpp"

namespace latchbus::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

struct Padded {
  char tag;
  double amount;
};

std::vector<std::string> texts_of(const std::vector<std::optional<Value>>& values) {
  std::vector<std::string> texts;
  texts.reserve(values.size());
  for (const std::optional<Value>& value : values) texts.push_back(text_of(value));
  return texts;
}

std::vector<std::string> numbered_keys(std::size_t count) {
  std::vector<std::string> keys(count);
  for (std::size_t index = 0; index < count; ++index) keys[index] = "k/" + std::to_string(index);
  return keys;
}

TEST(Transaction, PutsAndErasesTogetherAndOnlyOnCommit) {
  ScratchBus bus;
  const Seq seq = bus->put("cash", "100");
  bus->put("order/7", "buy");
  Transaction transaction = bus->transaction();
  transaction.expect("cash", seq).put("cash", "90").put("position", "1").erase("order/7");
  EXPECT_EQ(transaction.size(), 3U);
  EXPECT_THAT(texts_of(bus->get_many({"cash", "position", "order/7"})),
              ElementsAre("100", "(none)", "buy"));

  EXPECT_TRUE(transaction.commit());
  const auto after = bus->get_many({"cash", "position", "order/7"});
  EXPECT_THAT(texts_of(after), ElementsAre("90", "1", "(none)"));
  EXPECT_EQ(after[0]->time(), after[1]->time());
  EXPECT_EQ(transaction.seq("cash"), seq + 1);
  EXPECT_EQ(transaction.seq("order/7"), bus->last_write("order/7")->seq);
  EXPECT_EQ(transaction.seq("other"), 0U);
  EXPECT_EQ(transaction.size(), 0U);
  EXPECT_TRUE(transaction.commit()) << "an empty one has nothing to fail";
}

TEST(Transaction, TakesValuesOfEverySizeTypesAndLoans) {
  ScratchBus bus({.housekeeping_thread = false});
  Transaction transaction = bus->transaction();
  for (int round = 0; round < 3; ++round) {
    const std::array<std::size_t, 7> sizes{0, 32, 33, 1024, 1025, 70 * kKiB, 7};
    for (const std::size_t size : sizes) {
      const std::string text = patterned(size, round);
      Loan loan = round == 0 ? bus->publisher("lender").loan(size) : transaction.loan(size);
      text.copy(reinterpret_cast<char*>(loan.bytes().data()), size);
      transaction.put("copied/" + std::to_string(size), text);
      transaction.put("loaned/" + std::to_string(size), std::move(loan));
    }
    Padded dirty;
    std::memset(&dirty, 0xFF, sizeof dirty);
    dirty.tag = 'x';
    dirty.amount = round;
    TypedLoan<Padded> loan = transaction.loan<Padded>();
    std::memcpy(loan.get(), &dirty, sizeof dirty);
    transaction.put("typed", dirty).put("typed_loan", std::move(loan));
    transaction.put_as("described", schema_of<int>(), std::as_bytes(std::span(&round, 1)));
    ASSERT_TRUE(transaction.commit());

    for (const std::size_t size : sizes) {
      for (const std::string kind : {"copied/", "loaned/"}) {
        const Value value = bus->get(kind + std::to_string(size)).value();
        EXPECT_EQ(value.text(), patterned(size, round));
        EXPECT_EQ(value.hash(), hash_of(value.bytes()));
      }
    }
    for (const std::optional<Value>& value : bus->get_many({"typed", "typed_loan"})) {
      EXPECT_EQ(value->as<Padded>().amount, round);
      EXPECT_EQ(value->bytes()[1], std::byte{0}) << "its padding leaked";
    }
    EXPECT_EQ(bus->get("described")->as<int>(), round);
  }
  EXPECT_EQ(bus->stats().loaned_bytes, 0U);
}

TEST(Transaction, TakesArraysAndTensorsAsCopiesAndAsLoans) {
  ScratchBus bus;
  Transaction transaction = bus->transaction();
  auto points = transaction.loan<Array<float>>(500);
  auto image = transaction.loan<Tensor<float>>({2, 3});
  points.items()[499] = image.elements()[5] = 1.5F;
  transaction.put("points", std::move(points)).put("image", std::move(image));
  ASSERT_TRUE(transaction.put("copied", Array<float>(7)).commit());
  EXPECT_EQ(bus->get("points")->as<Array<float>>().items()[499], 1.5F);
  EXPECT_EQ(bus->get("image")->as<Tensor<float>>().elements()[5], 1.5F);
  EXPECT_EQ(bus->get("copied")->as<Array<float>>().size(), 7U);
}

TEST(Transaction, AFailedExpectationChangesNothing) {
  ScratchBus bus({.housekeeping_thread = false});
  const Seq seq = bus->put("a", "old");
  bus->put("erased", "old");
  bus->erase("erased");
  Subscriber subscriber = bus->subscribe("#", {.start = Start::now});
  const auto commits = [&](std::string_view key, Seq expected) {
    return bus->transaction().put("b", patterned(2000, 1)).expect(key, expected).commit();
  };
  EXPECT_FALSE(commits("a", 0));
  EXPECT_FALSE(commits("a", seq + 1));
  EXPECT_FALSE(commits("never", 1));
  EXPECT_FALSE(commits("erased", bus->last_write("erased")->seq));
  EXPECT_FALSE(bus->transaction().expect("a", seq + 1).expect("a", seq).put("b", "").commit());
  EXPECT_FALSE(bus->get("b"));
  EXPECT_THAT(drain(subscriber), IsEmpty());
  EXPECT_EQ(bus->stats().loaned_bytes, 0U);

  EXPECT_TRUE(commits("a", seq));
  EXPECT_TRUE(commits("never", 0));
  EXPECT_TRUE(commits("erased", 0));
  EXPECT_EQ(bus->get("a")->seq(), seq) << "a key that is only expected is not written";
  EXPECT_EQ(drain(subscriber).size(), 3U);
}

TEST(Transaction, ARefusedKeyChangesNothingAndCanBeTriedAgain) {
  ScratchBus bus;
  bus->put("a", "old");
  std::optional typed = bus->publisher<int>("typed");
  std::optional exclusive = bus->publisher("mine", {.exclusive = true});
  Transaction transaction = bus->transaction();
  transaction.put("a", transaction.loan(5000)).put("mine", "new").put("typed", "text");
  EXPECT_THAT(thrown_by([&] { transaction.commit(); }), Fails(Errc::exclusive, {"'mine'"}));
  exclusive.reset();
  EXPECT_THAT(thrown_by([&] { transaction.commit(); }), Fails(Errc::type_mismatch, {"'typed'"}));
  EXPECT_THAT(texts_of(bus->get_many({"a", "mine"})), ElementsAre("old", "(none)"));
  typed.reset();
  EXPECT_TRUE(transaction.commit());
  EXPECT_EQ(bus->get("a")->size(), 5000U);
}

TEST(Transaction, MayExpectAKeyThatIsInAnExclusiveFlood) {
  ScratchBus bus;
  Publisher<> flood = bus->publisher("mine", {.exclusive = true});
  Seq seq = 0;
  for (int turn = 0; turn < 5000; ++turn) seq = flood.publish("tick");
  EXPECT_THAT(thrown_by([&] { bus->transaction().erase("mine").commit(); }),
              Fails(Errc::exclusive));
  EXPECT_TRUE(bus->transaction().expect("mine", seq).put("seen", "yes").commit());
  EXPECT_EQ(flood.publish("tock"), seq + 1);
}

TEST(Transaction, AFullBusChangesNothing) {
  ScratchBus bus({.capacity_bytes = 8 * kMiB, .housekeeping_thread = false});
  bus->put("a", "old");
  Transaction transaction = bus->transaction();
  transaction.put("a", "new").put("b", patterned(4 * kMiB, 1)).put("c", patterned(4 * kMiB, 2));
  EXPECT_THAT(thrown_by([&] { transaction.commit(); }), Fails(Errc::full, {"'c'"}));
  EXPECT_THAT(texts_of(bus->get_many({"a", "b", "c"})), ElementsAre("old", "(none)", "(none)"));
  EXPECT_EQ(bus->stats().loaned_bytes, 0U);
  EXPECT_TRUE(transaction.erase("c").commit());
}

TEST(Transaction, TheLastWriteOfAKeyCounts) {
  ScratchBus bus;
  const Seq seq = bus->put("b", "old");
  Transaction transaction = bus->transaction();
  transaction.put("a", "1").erase("a").erase("b").put("b", "2").put("b", "3").erase("never");
  EXPECT_TRUE(transaction.commit());
  EXPECT_THAT(texts_of(bus->get_many({"a", "b", "b"})), ElementsAre("(none)", "3", "3"));
  EXPECT_EQ(transaction.seq("a"), 0U);
  EXPECT_EQ(transaction.seq("b"), seq + 1);
  EXPECT_FALSE(bus->last_write("never"));
}

TEST(Transaction, TakesItsLimitOfNewKeysEvenOnTheSmallestBus) {
  ScratchBus bus({.capacity_bytes = kMinCapacityBytes});
  const std::vector<std::string> keys = numbered_keys(kMaxTransactionKeys);
  Transaction transaction = bus->transaction();
  for (const std::string& key : keys) transaction.put(key, key);
  EXPECT_THAT(thrown_by([&] { transaction.put("extra", ""); }),
              Fails(Errc::limit, {"1024", "'extra'"}));
  EXPECT_TRUE(transaction.commit());
  EXPECT_EQ(texts_of(bus->get_many(keys)), keys);
}

TEST(Transaction, RefusesBadInputAtOnce) {
  ScratchBus bus;
  Transaction transaction = bus->transaction();
  EXPECT_THAT(thrown_by([&] { transaction.put("a/#", ""); }), Fails(Errc::invalid_argument));
  EXPECT_THAT(thrown_by([&] { transaction.expect("", 0); }), Fails(Errc::invalid_argument));
  EXPECT_THAT(
      thrown_by([&] { transaction.put_as("a", schema_of<int>(), std::span<const std::byte>()); }),
      Fails(Errc::type_mismatch));
  Loan foreign = bus.open().transaction().loan(8);
  EXPECT_THAT(thrown_by([&] { transaction.put("a", std::move(foreign)); }),
              Fails(Errc::invalid_argument));
  EXPECT_EQ(transaction.size(), 0U);
  EXPECT_THAT(thrown_by([&] { static_cast<void>(bus->get_many({"a", "+"})); }),
              Fails(Errc::invalid_argument));

  transaction.put("a", transaction.loan(2000));
  Child child([&](const Channel&) {
    EXPECT_THAT(thrown_by([&] { transaction.commit(); }), Fails(Errc::forked));
    transaction.clear();
  });
  EXPECT_EQ(child.wait(), 0);
  EXPECT_TRUE(transaction.commit());
}

TEST(Transaction, KeepsHistoryAndIsSeenWholeByScans) {
  ScratchBus bus;
  bus->configure("a", {.history = 3});
  WatchSet watch = bus->watch({"a", "b"});
  Cursor cursor = bus->changes_since({}).cursor;
  Transaction transaction = bus->transaction();
  for (int round = 0; round < 5; ++round) {
    ASSERT_TRUE(transaction.put("a", patterned(2000, round)).put("b", round).commit());
    EXPECT_THAT(watch.scan(), ElementsAre(0, 1));
    const Changes changes = bus->changes_since(cursor);
    EXPECT_EQ(changes.keys.size(), 2U);
    cursor = changes.cursor;
  }
  EXPECT_THAT(bus->history("a"), ElementsAre(3, 4, 5));
  EXPECT_EQ(text_of(bus->get("a", 3)), patterned(2000, 2));
}

}  // namespace
}  // namespace latchbus::test
