// Each kind of type, through a service.
#include <array>
#include <cstring>
#include <vector>

#include "service/fixture.hpp"

namespace service_types {

struct Goal {
  char mode;
  double x;
};

struct alignas(64) Path {
  int length;
  std::array<double, 500> steps;
};

struct Point {
  float x, y;
};

struct Gains {
  float p = 1;
  double added = 9;
};
LATCHBUS_EVOLVES(Gains);

}  // namespace service_types

namespace latchbus::test {
namespace {

using service_types::Gains;
using service_types::Goal;
using service_types::Path;
using service_types::Point;

TEST(ServiceTypes, StructsTravelByCopyOrInLoans) {
  ScratchBus bus;
  Server<Goal, Path> server = bus->server<Goal, Path>("plan");
  Client<Goal, Path> client = bus->client<Goal, Path>("plan");

  Call<Path> copied = client.send({'a', 1.5});
  Request<Goal, Path> request = take(server);
  EXPECT_EQ(request.value().x, 1.5);
  request.reply({1, {2.5}});
  EXPECT_EQ(copied.get().steps[0], 2.5);

  TypedLoan<Goal> goal = client.loan();
  *goal = {'b', 3.5};
  Call<Path> loaned = client.send(std::move(goal));
  request = take(server);
  EXPECT_EQ(request.value().mode, 'b');
  TypedLoan<Path> path = request.loan();
  const Path* const place = path.get();
  path->length = 7;
  request.reply(std::move(path));
  EXPECT_EQ(loaned.try_get().value().length, 7);
  const Value in_place = loaned.get_as_value();
  EXPECT_EQ(&in_place.view<Path>(), place);
}

TEST(ServiceTypes, ArraysOfAnyLengthTravelByCopyOrInLoans) {
  using Cloud = Array<Point>;
  using Route = Array<Point, Goal>;
  ScratchBus bus;
  Server<Cloud, Route> server = bus->server<Cloud, Route>("route");
  Client<Cloud, Route> client = bus->client<Cloud, Route>("route");
  for (const std::size_t count : {0UL, 1UL, 4UL, 5UL, 100'000UL}) {
    const std::vector<Point> points(count, {1, 2});
    Call<Route> copied = client.send(Cloud(points));
    Request<Cloud, Route> request = take(server);
    request.reply(Route({'c', 1.5}, request.value().items()));
    const Route route = copied.get();
    EXPECT_EQ(route.header().x, 1.5);
    EXPECT_TRUE(std::ranges::equal(std::as_bytes(route.items()), std::as_bytes(std::span(points))));

    ArrayLoan<Point> cloud = client.loan(count + 1);
    cloud.shrink(count);
    Call<Route> loaned = client.send(std::move(cloud));
    request = take(server);
    ArrayLoan<Point, Goal> answer = request.loan(request.value().size());
    answer.header().mode = 'l';
    request.progress(Cloud(points));
    request.reply(std::move(answer));
    EXPECT_EQ(loaned.next_progress().value().view<Cloud>().size(), count);
    const Value reply = loaned.get_as_value();
    EXPECT_EQ(reply.view<Route>().header().mode, 'l');
    EXPECT_EQ(reply.view<Route>().size(), count);
  }
  EXPECT_THAT(thrown_by([&] { (void)(bus->client<Route, Route>("route")); }),
              Fails(Errc::type_mismatch));

  Client<> untyped = bus->client_as("route", schema_of<Cloud>(), schema_of<Route>());
  EXPECT_TRUE(untyped.try_send(std::string(3 * sizeof(Point), 0)));
  EXPECT_EQ(untyped.try_send(std::string(sizeof(Point) + 1, 0)).error(), Errc::type_mismatch);
}

TEST(ServiceTypes, TensorsKeepTheirShapeAndElementType) {
  ScratchBus bus;
  Server<Tensor<float>, Tensor<>> server = bus->server<Tensor<float>, Tensor<>>("infer");
  Client<Tensor<float>, Tensor<>> client = bus->client<Tensor<float>, Tensor<>>("infer");
  TensorLoan<float> image = client.loan({48, 64});
  image.elements().back() = 0.5F;
  Call<Tensor<>> call = client.send(std::move(image));
  Request<Tensor<float>, Tensor<>> request = take(server);
  EXPECT_EQ(request.value().shape(), Shape({48, 64}));
  EXPECT_EQ(request.value().elements().back(), 0.5F);
  TensorLoan<> labels = request.loan(dtype_of<std::int16_t>(), {3});
  labels.elements<std::int16_t>()[2] = 7;
  request.reply(std::move(labels));
  const Tensor<> reply = call.get();
  EXPECT_EQ(reply.elements<std::int16_t>()[2], 7);

  Client<> untyped = bus->client_as("infer", tensor_schema(), tensor_schema());
  EXPECT_EQ(untyped.try_send(std::string(100, 'x')).error(), Errc::type_mismatch);
  EXPECT_TRUE(untyped.try_send(reply.bytes()));
}

TEST(ServiceTypes, VersionsOfAStructThatEvolvesConvertBothWays) {
  Schema older = schema_of<Gains>();
  older.fields.pop_back();
  older.size = sizeof(float);
  ScratchBus bus;
  Client<> old_client = bus->client_as("tune", older, older);
  Server<Gains, Gains> server = bus->server<Gains, Gains>("tune");
  const std::array p{2.5F};
  const Call<> from_old = old_client.send(std::as_bytes(std::span(p)));
  const Gains asked = take(server).value();
  EXPECT_EQ(asked.p, 2.5F);
  EXPECT_EQ(asked.added, 9);

  Server<> old_server = bus->server_as("tune", older, older);
  Call<Gains> from_new = bus->client<Gains, Gains>("tune").send({1, 2});
  take(old_server).reply(std::as_bytes(std::span(p)));
  EXPECT_EQ(from_new.get().p, 2.5F);
  EXPECT_EQ(from_new.get().added, 9);
}

TEST(ServiceTypes, EncodedMessagesAreKnownByTheirName) {
  const auto encoded = [](const char* name) { return encoded_schema(name, {.name = "cdr"}); };
  ScratchBus bus;
  Server<> server = bus->server_as("move", encoded("Goal"), std::nullopt);
  EXPECT_THAT(thrown_by([&] { (void)bus->client_as("move", encoded("Stop"), std::nullopt); }),
              Fails(Errc::type_mismatch, {"Goal", "Stop"}));
  const Call<> call = bus->client_as("move", encoded("Goal"), std::nullopt).send("any size");
  EXPECT_EQ(take(server).value().schema(), encoded("Goal"));
}

TEST(ServiceTypes, PaddingIsZeroed) {
  ScratchBus bus;
  Server<Goal> server = bus->server<Goal>("plan");
  Goal goal;
  std::memset(&goal, 0xFF, sizeof goal);
  const Call<> call = bus->client<Goal>("plan").send(goal);
  EXPECT_EQ(take(server).as_value().bytes()[1], std::byte{0});
}

TEST(ServiceTypes, MustAgreeWhileAnyMemberLives) {
  ScratchBus bus;
  {
    const Client<Goal, Path> client = bus->client<Goal, Path>("plan");
    EXPECT_THAT(thrown_by([&] { (void)(bus->server<Path, Path>("plan")); }),
                Fails(Errc::type_mismatch, {"'plan'", "requests", "Goal", "Path"}));
    EXPECT_THAT(thrown_by([&] { (void)(bus->client<Goal, int>("plan")); }),
                Fails(Errc::type_mismatch, {"replies"}));
    EXPECT_THAT(thrown_by([&] { (void)bus->client("plan"); }),
                Fails(Errc::type_mismatch, {"untyped bytes"}));
    bus->put("plan", "a key of that name is another thing");
  }
  EXPECT_EQ(bus->server("plan").name(), "plan");
}

TEST(ServiceTypes, KnownOnlyAtRunTimeAreCheckedForEachMessage) {
  ScratchBus bus;
  Server<> server = bus->server_as("plan", schema_of<Goal>(), schema_of<int>());
  const ServiceStats found = bus->services().at(0);
  Client<> untyped = bus->client_as("plan", found.request_schema, found.reply_schema);
  EXPECT_THAT(thrown_by([&] { (void)untyped.send("abc"); }),
              Fails(Errc::type_mismatch, {"3 bytes", "Goal"}));

  Call<int> call = bus->client<Goal, int>("plan").send({'a', 1.5});
  Request<> request = take(server);
  EXPECT_EQ(request.value().as<Goal>().x, 1.5);
  EXPECT_THAT(thrown_by([&] { request.reply("abc"); }), Fails(Errc::type_mismatch));
  EXPECT_THAT(thrown_by([&] { request.progress_as(schema_of<int>(), "abc"); }),
              Fails(Errc::type_mismatch));
  const std::array answer{42};
  request.progress_as(schema_of<int>(), std::as_bytes(std::span(answer)));
  request.reply(std::as_bytes(std::span(answer)));
  EXPECT_EQ(call.next_progress().value().as<int>(), 42);
  EXPECT_EQ(call.get(), 42);
}

}  // namespace
}  // namespace latchbus::test
