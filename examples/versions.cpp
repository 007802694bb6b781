// Notices without values: a consumer hears only that an order was amended, and then fetches what it
// needs, be it that exact version or the difference from the one before.
#include <unistd.h>

#include <iostream>
#include <string>
#include <vector>

#include <latchbus/latchbus.hpp>

using namespace latchbus;

int main() {
  Bus bus = Bus::open("versions-" + std::to_string(getpid()));
  bus.configure("orders/#", {.history = 3});  // Versions kept, the latest included.
  Subscriber amendments = bus.subscribe("orders/#", {.kinds = Kind::updated, .keys_only = true});

  const std::string terms(10'000, '.');
  bus.put("orders/7", "10 bolts" + terms);  // A creation, which this subscriber does not hear.
  bus.put("orders/7", "25 bolts" + terms);
  bus.put("orders/7", "40 bolts" + terms);

  // These versions are among the last three, so `value()` is safe. Beside a faster writer, check.
  while (const std::optional<Update> notice = amendments.try_next()) {
    const Value amended = bus.get(notice->key(), notice->seq()).value();
    std::cout << notice->key() << " #" << notice->seq() << ": " << amended.text().substr(0, 8)
              << '\n';

    // To a replica that has the version before, the diff's bytes are all that need be sent.
    const Diff diff = bus.diff(notice->key(), notice->seq() - 1, notice->seq()).value();
    const Value before = bus.get(notice->key(), notice->seq() - 1).value();
    const std::vector<std::byte> rebuilt = Diff::from_bytes(diff.bytes()).apply(before.bytes());
    std::cout << "  a diff of " << diff.bytes().size() << " bytes rebuilds "
              << (hash_of(rebuilt) == amended.hash() ? "all " : "other than the ") << amended.size()
              << '\n';
  }

  // A fourth version pushes out the first, which is told apart from one that never was.
  bus.put("orders/7", "cancelled");
  if (bus.version_state("orders/7", 1) == VersionState::gone) std::cout << "#1 is gone\n";
  if (bus.version_state("orders/7", 9) == VersionState::never) std::cout << "#9 never was\n";

  Bus::remove(bus.name());
}
