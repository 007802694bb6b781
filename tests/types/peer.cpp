// peer publish|read: a value of each type in the zoo, on the bus "zoo". Publishing prints each
// one's name, tag and hash.
#include <cstring>
#include <iostream>
#include <string>
#include <string_view>

#include <latchbus/latchbus.hpp>

#include "zoo.hpp"

namespace {

struct Unexported {
  short number;
};

template <class T>
void publish(latchbus::Bus& bus, const std::string& key) {
  latchbus::Publisher<T> publisher = bus.publisher<T>(key);
  latchbus::TypedLoan<T> loan = publisher.loan();
  // Only g++ can tell what is padding in a type whose fields cannot be found.
  constexpr bool kIsAllFound = std::is_same_v<T, zoo::Enums> || std::is_same_v<T, zoo::Gaps> ||
                               std::is_same_v<T, zoo::Packed> || std::is_same_v<T, zoo::Times>;
  std::memset(loan.bytes().data(), kIsAllFound ? 1 : 0, sizeof(T));
  publisher.publish(std::move(loan));
  const latchbus::Value value = bus.get(key).value();
  std::cout << latchbus::schema_of<T>().name << '\t' << value.type_tag() << '\t' << value.hash()
            << '\n';
}

template <class... T>
void run(std::string_view command) {
  latchbus::Bus bus = latchbus::Bus::open("zoo");
  int number = 0;
  if (command == "publish") {
    (publish<T>(bus, std::to_string(++number)), ...);
  } else {
    (static_cast<void>(bus.get(std::to_string(++number)).value().as<T>()), ...);
    std::cout << "read " << number << '\n';
  }
}

}  // namespace

int main(int /*argc*/, char** argv) {
  using namespace zoo;
  struct Local {
    int number;
  };
  run<Pose, Enums, Arrays, Times, Gaps, Vec<float>, Vec<Vec<unsigned short, 2>>,
      Tagged<Mode::moving, 'a', true>, Versioned, Packed, WithEmptyParts, WithNoDefault, Wrapped,
      WithBitField, WithAnonymousUnion, Derived, HoldsThose, Listed, Unexported, Local, Mode,
      unsigned long, long long, std::array<const float, 3>, std::chrono::system_clock::time_point>(
      argv[1]);
}
