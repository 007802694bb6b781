// `changed`: the client brings the hashes it holds, and learns which differ. The bus keeps nothing
// about the client, which may come and go as it likes.
#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <string>
#include <string_view>
#include <vector>

#include <latchbus/latchbus.hpp>

using namespace latchbus;

namespace {

void catch_up(const Bus& bus, std::vector<KeyHash>& seen, std::string_view when) {
  std::cout << when << ':';
  for (const KeyHash& now : bus.changed(seen)) {
    std::cout << ' ' << now.key << (now.hash == 0 ? " (gone)" : "");
    std::ranges::find(seen, now.key, &KeyHash::key)->hash = now.hash;
  }
  std::cout << '\n';
}

}  // namespace

int main() {
  Bus bus = Bus::open("changed-" + std::to_string(getpid()));
  bus.put("door", "shut");
  bus.put("light", "off");

  // A hash of 0 means "no such key", so at first only the keys that exist differ.
  std::vector<KeyHash> seen = {{"door", 0}, {"light", 0}, {"alarm", 0}};
  catch_up(bus, seen, "at first");

  // Hashes compare contents: a value that went away and came back is no change.
  bus.put("door", "open");
  bus.put("door", "shut");
  bus.put("light", "on");
  catch_up(bus, seen, "after a visit");

  bus.erase("light");
  bus.put("alarm", "armed");
  catch_up(bus, seen, "at night");

  Bus::remove(bus.name());
}
