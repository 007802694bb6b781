#include "mqtt/write_intent.hpp"

#include <limits>

namespace latchbus::mqtt {

WriteIntent WriteIntent::of(const Bus& bus, std::string_view key, Hash hash) {
  const std::optional<LastWrite> last = bus.last_write(key);
  return {last ? last->seq : 0, hash, bus.writer_id()};
}

WriteIntent::Result WriteIntent::result(Bus& bus, std::string_view key) const {
  try {
    // Whoever takes a key's lock finishes or undoes a dead writer's work. This erases nothing.
    bus.erase_if(key, std::numeric_limits<Seq>::max());
  } catch (const Error& error) {
    if (error.code() != Errc::exclusive && error.code() != Errc::busy) throw;
  }
  const std::optional<Value> value = bus.get(key);
  const std::optional<LastWrite> last = bus.last_write(key);
  if (!last || last->seq <= after) return Result::absent;
  if (last->writer == writer) {
    return hash == (value ? value->hash() : 0) ? Result::current : Result::absent;
  }
  return last->seq == after + 1 ? Result::absent : Result::replaced;
}

}  // namespace latchbus::mqtt
