// A publisher and a subscriber in two processes, with no daemon between them.
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <iostream>
#include <string>

#include <latchbus/latchbus.hpp>

using namespace latchbus;
using namespace std::chrono_literals;

namespace {

void publish(const std::string& bus_name) {
  Bus bus = Bus::open(bus_name);  // Whoever comes first creates the bus.
  Publisher<> greeting = bus.publisher("greetings/english");
  greeting.publish("hello, world");
}

void subscribe(const std::string& bus_name) {
  Bus bus = Bus::open(bus_name);
  // A key keeps its last value, so it does not matter if the publisher has already come and gone.
  Subscriber greetings = bus.subscribe("greetings/#");
  if (const std::optional<Update> update = greetings.next(10s)) {
    std::cout << update->key() << " #" << update->seq() << ": " << update->text() << '\n';
  }
}

}  // namespace

int main() {
  const std::string bus_name = "hello-" + std::to_string(getpid());
  if (fork() == 0) {
    publish(bus_name);
    return 0;
  }
  subscribe(bus_name);
  wait(nullptr);
  Bus::remove(bus_name);
}
