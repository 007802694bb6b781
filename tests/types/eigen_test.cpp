// Types that the compiler cannot tell to be plain bytes, and that their user vouches for.
#include <Eigen/Core>

#include "support/scratch_bus.hpp"

LATCHBUS_PLAIN(Eigen::Vector3d, double[3]);
LATCHBUS_PLAIN(Eigen::Matrix<float, 2, 3, Eigen::RowMajor>, float[2][3]);
LATCHBUS_PLAIN(Eigen::Matrix2d);

namespace latchbus::test {
namespace {

struct Body {
  char id;
  Eigen::Vector3d position;
  Eigen::Matrix<float, 2, 3, Eigen::RowMajor> jacobian;
  std::array<Eigen::Vector3d, 2> ends;
  Eigen::Matrix2d covariance;
};

struct Unpromised {
  Eigen::Vector2d position;
};
static_assert(Publishable<Body> && !Publishable<Unpromised> && !Publishable<Eigen::VectorXd>);

TEST(PlainTypes, AFixedMatrixIsPublishedAloneOrAsAField) {
  ScratchBus bus;
  bus->publisher<Eigen::Vector3d>("vector").publish(Eigen::Vector3d(1, 2, 3));
  EXPECT_EQ(bus->reader<Eigen::Vector3d>("vector").read()->value.z(), 3);

  Subscriber high = bus->subscribe("body", {.where = "position[2] > 5 and jacobian[1][0] == 4"});
  Body body;
  std::memset(static_cast<void*>(&body), 0xAB, sizeof body);
  body.position = {4, 5, 6};
  body.jacobian << 1, 2, 3, 4, 5, 6;
  bus->publisher<Body>("body").publish(body);
  const Update update = high.try_next().value();
  EXPECT_EQ(update.as<Body>().position, body.position);
  EXPECT_EQ(update.view<Body>().jacobian, body.jacobian);
  EXPECT_EQ(update.bytes()[1], std::byte{0});  // Padding.
  EXPECT_THAT(field_at(schema_of<Body>(), "ends")->dimensions, testing::ElementsAre(2, 3));
  EXPECT_EQ(field_at(schema_of<Body>(), "covariance")->kind, FieldKind::opaque);
}

}  // namespace
}  // namespace latchbus::test
