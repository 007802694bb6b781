// Making, changing and removing streams and durables. Opening one that is already as asked takes no
// lock.
#pragma once

#include <memory>
#include <string_view>

#include "context/context.hpp"
#include "log/log.hpp"

namespace latchbus::detail {

std::shared_ptr<const Log> open_stream(Context& bus, std::string_view name,
                                       const StreamOptions& options);
bool remove_stream(Context& bus, std::string_view name);

StoredDurable open_durable(Context& bus, const Log& log, std::string_view name,
                           const DurableOptions& options);
void rewind_durable(Context& bus, const Log& log, std::string_view name, const From& from);
bool remove_durable(Context& bus, const Log& log, std::string_view name);

/// The offset of the first message to be read. It is before the oldest kept only if it was asked
/// for.
Offset offset_of(const Log& log, const From& from);

}  // namespace latchbus::detail
