#include "support/thrown.hpp"

#include <stdexcept>

namespace latchbus::test {
namespace {

using testing::Not;

TEST(Fails, NeedsTheCodeAndEveryWord) {
  const Thrown thrown = thrown_by([] { throw Error(Errc::full, "the bus is full"); });
  EXPECT_THAT(thrown, Fails(Errc::full, {"bus", "full"}));
  EXPECT_THAT(thrown, Not(Fails(Errc::io, {"bus", "full"})));
  EXPECT_THAT(thrown, Not(Fails(Errc::full, {"bus", "disk"})));
}

TEST(Fails, NeedsAnErrorOfTheLibrary) {
  EXPECT_THAT(thrown_by([] {}), Not(Fails(Errc::full)));
  EXPECT_THAT(thrown_by([] { throw std::runtime_error("full"); }), Not(Fails(Errc::full)));
}

}  // namespace
}  // namespace latchbus::test
