// `WatchSet`: a control cycle asks which of its many inputs changed. The names are looked up once,
// and a scan then compares hashes with vector instructions.
#include <unistd.h>

#include <iostream>
#include <string>
#include <vector>

#include <latchbus/latchbus.hpp>

using namespace latchbus;

namespace {

void run_cycle(WatchSet& inputs, int cycle) {
  const std::span<const std::size_t> positions = inputs.scan();
  std::cout << "cycle " << cycle << ": " << positions.size() << " of " << inputs.size()
            << " changed\n";
  for (const std::size_t position : positions) {
    const std::optional<Value> value = inputs.get(position);
    std::cout << "  " << inputs.key(position) << " = " << (value ? value->text() : "(gone)")
              << '\n';
  }
}

}  // namespace

int main() {
  Bus bus = Bus::open("watch-set-" + std::to_string(getpid()));

  std::vector<std::string> keys(1000);
  for (std::size_t i = 0; i < keys.size(); ++i) keys[i] = "valves/" + std::to_string(i);
  WatchSet inputs = bus.watch(keys);  // None of them need exist yet.

  bus.put("valves/7", "open");
  bus.put("valves/512", "open");
  run_cycle(inputs, 1);

  bus.put("valves/7", "open");  // The same bytes again are no change.
  run_cycle(inputs, 2);

  inputs.add("pumps/main");
  bus.put("pumps/main", "running");
  bus.erase("valves/512");
  run_cycle(inputs, 3);

  Bus::remove(bus.name());
}
