// What a loan holds before it is filled.
#include <algorithm>
#include <random>

#include "support/scratch_bus.hpp"

namespace latchbus::test {
namespace {

bool has_only(const Loan& loan, std::byte own) {
  return std::ranges::all_of(loan.bytes(),
                             [&](std::byte each) { return each == own || each == std::byte{}; });
}

class LoanOfSize : public testing::TestWithParam<std::size_t> {
 protected:
  ScratchBus bus_{{.housekeeping_thread = false}};
};

INSTANTIATE_TEST_SUITE_P(Bytes, LoanOfSize, testing::Values(40, 200, 4096, 100'000, kMiB));

TEST_P(LoanOfSize, HasNothingOfAnErasedKey) {
  Publisher<> publisher = bus_->publisher("frame");
  for (const bool is_freed : {false, true}) {
    bus_->put("secret", std::string(GetParam(), 's'));
    bus_->erase("secret");
    if (is_freed) bus_->maintain();
    EXPECT_TRUE(has_only(publisher.loan(GetParam()), std::byte{}));
  }
}

TEST_P(LoanOfSize, HasNothingOfAnotherWriterOfItsKey) {
  Publisher<> publisher = bus_->publisher("frame");
  for (int round = 0; round < 8; ++round) {
    bus_->put("frame", std::string(GetParam(), 's'));
    Loan loan = publisher.loan(GetParam());
    ASSERT_TRUE(has_only(loan, std::byte{}));
    publisher.publish(std::move(loan));
  }
}

TEST(Loan, HasOnlyItsOwnPublishersBytesAfterAnyHistory) {
  ScratchBus bus({.housekeeping_thread = false});
  std::vector<Publisher<>> publishers;
  for (const char* key : {"a", "a", "b"}) publishers.push_back(bus->publisher(key));
  std::mt19937_64 random(test_seed());
  for (int step = 0; step < 400; ++step) {
    const std::size_t which = random() % publishers.size();
    const auto own = static_cast<std::byte>('a' + which);
    Loan loan = publishers[which].loan(std::size_t{50} << random() % 13);
    ASSERT_TRUE(has_only(loan, own)) << "at step " << step;
    std::ranges::fill(loan.bytes(), own);
    if (random() % 4 != 0) publishers[which].publish(std::move(loan));
    if (random() % 8 == 0) bus->maintain();
  }
}

// Were they cleared, a loan would cost by its size.
TEST(Loan, InASteadyStreamIsNeverClearedThoughAThreadHasSeveralStreams) {
  ScratchBus bus({.housekeeping_thread = false});
  std::array cameras{bus->publisher("left"), bus->publisher("right")};
  for (int frame = 0; frame < 16; ++frame) {
    for (Publisher<>& camera : cameras) {
      Loan loan = camera.loan(kMiB);
      if (frame >= 6) {
        ASSERT_EQ(loan.bytes()[kMiB - 100], std::byte{1}) << "frame " << frame;
      }
      loan.bytes()[kMiB - 100] = std::byte{1};
      camera.publish(std::move(loan));
    }
    if (frame > 6 && frame % 2 == 0) bus->maintain();
  }
}

}  // namespace
}  // namespace latchbus::test
