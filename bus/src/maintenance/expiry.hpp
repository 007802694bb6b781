#pragma once

namespace latchbus::detail {

class Context;

/// Erases the values that have outlived their time to live.
void expire_values(Context& bus) noexcept;

}  // namespace latchbus::detail
