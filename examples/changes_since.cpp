// `changes_since`: a client that runs now and then keeps one short string, its cursor, and learns
// of every key that changed meanwhile, including keys it has never heard of.
#include <unistd.h>

#include <iostream>
#include <string>

#include <latchbus/latchbus.hpp>

using namespace latchbus;

namespace {

/// One run of the client. It returns the text to keep, say in a file, for its next run.
std::string visit(const std::string& bus_name, const std::string& saved_cursor) {
  const Bus bus = Bus::open(bus_name);
  const Changes changes = bus.changes_since(Cursor::parse(saved_cursor), "stock/#");

  // A reset gives every key, and the client drops whatever else it holds.
  std::cout << (changes.reset ? "from scratch" : "since last time") << ":\n";
  for (const KeyHash& change : changes.keys) {
    const std::optional<Value> value = bus.get(change.key);
    std::cout << "  " << change.key << " = " << (value ? value->text() : "(gone)") << '\n';
  }
  return changes.cursor.text();
}

}  // namespace

int main() {
  Bus bus = Bus::open("changes-since-" + std::to_string(getpid()));
  bus.put("stock/bolts", "100");
  bus.put("stock/nuts", "80");
  bus.put("stock/rivets", "5");
  const std::string saved_cursor = visit(bus.name(), Cursor{}.text());

  bus.put("stock/bolts", "90");
  bus.put("stock/bolts", "70");  // However often a key changed, it is given once.
  bus.erase("stock/rivets");
  bus.put("stock/washers", "40");
  visit(bus.name(), saved_cursor);

  Bus::remove(bus.name());
}
