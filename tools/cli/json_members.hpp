// `put --set` on a key that holds the text of a JSON object.
#pragma once

#include <string>
#include <string_view>

namespace latchbus::tools::cli {

/// The object with the member at a path such as "gains.p" replaced, or added. `text` is a string if
/// it replaces one or is not JSON. Throws `std::invalid_argument`.
std::string with_member_set(std::string_view object, std::string_view path, std::string_view text);

}  // namespace latchbus::tools::cli
