// Changing and listing a bus's rules and routes, a slice at a time. A change returns once every key
// follows it.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "context/context.hpp"

namespace latchbus::detail {

/// Each rule's tag is a packed `Policy`.
void set_rules(Context& bus, std::span<const TaggedPattern> rules, Rules::Precedence precedence);

/// Under the admin lock: replaces the routes, which differ only for the keys under `changed`.
void set_routes(Context& bus, std::vector<TaggedPattern> routes, std::string_view changed);

/// The oldest first.
std::vector<TaggedPattern> list_rules(Context& bus, Rules::Kind kind = Rules::Kind::policy);

}  // namespace latchbus::detail
