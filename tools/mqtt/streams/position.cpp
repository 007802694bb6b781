#include "mqtt/streams/position.hpp"

#include <charconv>
#include <stdexcept>

#include "common/text.hpp"

namespace latchbus::mqtt {

std::string Position::text() const {
  return std::to_string(epoch) + '-' + std::to_string(offset) + '-' + std::to_string(time_ns);
}

Position Position::parse(std::string_view text) {
  Position position;
  const char* next = text.begin();
  for (std::uint64_t* field : {&position.epoch, &position.offset, &position.time_ns}) {
    const auto [end, error] = std::from_chars(next, text.end(), *field);
    const bool is_last = field == &position.time_ns;
    if (error != std::errc{} || (end == text.end()) != is_last || (!is_last && *end != '-')) {
      throw std::runtime_error(tools::quote(text) + " is not a position in a stream");
    }
    if (!is_last) next = end + 1;
  }
  return position;
}

}  // namespace latchbus::mqtt
