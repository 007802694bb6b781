#pragma once

namespace latchbus::detail {

class Attachment;

/// Erases the values that have outlived their time to live.
void expire_values(Attachment& bus) noexcept;

}  // namespace latchbus::detail
