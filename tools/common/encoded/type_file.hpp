// The encoded type that a `--type` option names.
#pragma once

#include <optional>
#include <string>

#include <latchbus/schema.hpp>

namespace latchbus::tools {

/// For `FILE` or `FILE:NAME`, where the file is a .proto, a .fbs, a FileDescriptorSet or a binary
/// schema. The name may be left out if the file has one message, or a `root_type`. Empty if the
/// word names no such file. Throws `std::invalid_argument`.
std::optional<Schema> encoded_type_named(const std::string& word);

}  // namespace latchbus::tools
