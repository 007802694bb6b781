// From the options that a caller gave to those that a stream or durable then has: checked, merged
// with any that it has already, and with every stored field set.
#pragma once

#include <string_view>

#include <latchbus/stream_options.hpp>

namespace latchbus::detail {

/// `stored` is null for a new one. These throw `Errc::invalid_argument` or `Errc::conflict`.
StreamOptions settle_options(std::string_view stream, const StreamOptions* stored,
                             const StreamOptions& given);
DurableOptions settle_options(std::string_view stream, std::string_view durable,
                              const DurableOptions* stored, const DurableOptions& given);

}  // namespace latchbus::detail
