#include "base/messages.hpp"
#include "filter/json.hpp"

namespace latchbus::detail {

bool has_json_support() noexcept { return false; }

std::unique_ptr<JsonDocument> make_json_document() {
  fail(Errc::invalid_argument,
       "filters cannot read JSON, since this latchbus was built with LATCHBUS_JSON=OFF. Publish "
       "described structs, or build it again with simdjson");
}

}  // namespace latchbus::detail
