// A planner as a service. It reports progress, stops when its caller cancels, says in its own words
// why it cannot plan, and is missed at once when it dies.
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <iostream>
#include <string>
#include <thread>

#include <latchbus/latchbus.hpp>

using namespace latchbus;
using namespace std::chrono_literals;

struct Goal {
  int metres;
};

struct Path {
  int metres;
  bool complete;
};

namespace {

void plan(Request<Goal, Path>& request) {
  const Goal& goal = request.value();
  if (goal.metres < 0) {
    request.fail("the goal is behind the robot");
    return;
  }
  int planned = 0;
  // It is cancelled too if its caller has timed out or died.
  while (planned < goal.metres && !request.cancelled()) {
    std::this_thread::sleep_for(1ms);  // The search.
    request.progress(++planned);
  }
  request.reply({planned, planned == goal.metres});
}

[[noreturn]] void run_planner(const std::string& bus_name) {
  Server<Goal, Path> server = Bus::open(bus_name).server<Goal, Path>("plan");
  for (;;) {
    if (std::optional<Request<Goal, Path>> request = server.next()) plan(*request);
  }
}

void show(Call<Path>& call) {
  try {
    const Path path = call.get(30s);
    std::cout << (path.complete ? "a whole path\n" : "the part that was planned so far\n");
  } catch (const Error& error) {
    std::cout << to_string(error.code());
    if (error.code() == Errc::rejected) std::cout << ": " << error.what();
    std::cout << '\n';
  }
}

}  // namespace

int main() {
  const std::string name = "planner-" + std::to_string(getpid());
  const pid_t planner = fork();
  if (planner < 0) return 1;
  if (planner == 0) run_planner(name);

  // The call waits for the planner to start.
  Client<Goal, Path> client = Bus::open(name).client<Goal, Path>("plan");
  Call<Path> call = client.send({3});
  while (const std::optional<Value> report = call.next_progress(30s)) {
    std::cout << "planned " << report->as<int>() << " m\n";
  }
  show(call);

  call = client.send({-1});
  show(call);

  call = client.send({1'000'000});
  call.next_progress(30s);  // It has begun.
  call.cancel();
  show(call);

  call = client.send({1'000'000});
  call.next_progress(30s);
  kill(planner, SIGKILL);
  show(call);

  waitpid(planner, nullptr, 0);
  Bus::remove(name);
}
