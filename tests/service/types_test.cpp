// Each kind of type, through a service.
#include <array>
#include <cstring>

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

}  // namespace service_types

namespace latchbus::test {
namespace {

using service_types::Goal;
using service_types::Path;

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
    EXPECT_THAT([&] { (void)(bus->server<Path, Path>("plan")); },
                Fails(Errc::type_mismatch, {"'plan'", "requests", "Goal", "Path"}));
    EXPECT_THAT([&] { (void)(bus->client<Goal, int>("plan")); },
                Fails(Errc::type_mismatch, {"replies"}));
    EXPECT_THAT([&] { (void)bus->client("plan"); }, Fails(Errc::type_mismatch, {"untyped bytes"}));
    bus->put("plan", "a key of that name is another thing");
  }
  EXPECT_EQ(bus->server("plan").name(), "plan");
}

TEST(ServiceTypes, KnownOnlyAtRunTimeAreCheckedForEachMessage) {
  ScratchBus bus;
  Server<> server = bus->server_as("plan", schema_of<Goal>(), schema_of<int>());
  const ServiceStats found = bus->services().at(0);
  Client<> untyped = bus->client_as("plan", found.request_schema, found.reply_schema);
  EXPECT_THAT([&] { (void)untyped.send("abc"); }, Fails(Errc::type_mismatch, {"3 bytes", "Goal"}));

  Call<int> call = bus->client<Goal, int>("plan").send({'a', 1.5});
  Request<> request = take(server);
  EXPECT_EQ(request.value().as<Goal>().x, 1.5);
  EXPECT_THAT([&] { request.reply("abc"); }, Fails(Errc::type_mismatch));
  EXPECT_THAT([&] { request.progress_as(schema_of<int>(), "abc"); }, Fails(Errc::type_mismatch));
  const std::array answer{42};
  request.progress_as(schema_of<int>(), std::as_bytes(std::span(answer)));
  request.reply(std::as_bytes(std::span(answer)));
  EXPECT_EQ(call.next_progress().value().as<int>(), 42);
  EXPECT_EQ(call.get(), 42);
}

}  // namespace
}  // namespace latchbus::test
