// A plugin with a copy of the library of its own, whose symbols it hides.
#include <latchbus/latchbus.h>

#include <latchbus/latchbus.hpp>

namespace {

/// More than dlopen has room for, were the library to need static thread-local storage.
thread_local std::array<char, 1 << 16> scratch;

}  // namespace

extern "C" {

void pump(latchbus::Bus& bus, const char* key, long count) {
  scratch.back() = 1;
  auto publisher = bus.publisher<long>(key, {.backpressure = true});
  for (long number = static_cast<unsigned char>(scratch.back()); number <= count; ++number)
    publisher.publish(number);
}

void publish_with(latchbus::Publisher<long>& publisher, long value) { publisher.publish(value); }

void open_bus(const char* name, const latchbus::BusOptions& options,
              std::optional<latchbus::Bus>& into) {
  into = latchbus::Bus::open(name, options);
}

void append_to(latchbus::Bus& bus, const char* stream) { bus.stream(stream).append("message"); }

bool fail_in_c() { return latchbus_validate_schema(nullptr) != LATCHBUS_OK; }
}
