// Housekeeping writes keys that nobody asked it to, even as a bus is opened in order to be checked.
// So unlike a publisher it first makes sure that damage cannot lead it out of the bus.
#pragma once

#include "attachment.hpp"

namespace latchbus::detail {

/// Whether every link that a commit or a repair would follow stays within the bus. It takes no
/// lock, so a sound key that is changing may fail; try again on the next patrol.
bool is_safe_to_write(const Attachment& bus, const Key& key, const Writer& writer) noexcept;

}  // namespace latchbus::detail
