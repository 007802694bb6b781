// What protobuf's reader and writer of JSON share.
#pragma once

#include <google/protobuf/descriptor.h>
#include <google/protobuf/message.h>

#include <memory>
#include <string>
#include <string_view>

#include "common/encoded/reflection.hpp"

namespace latchbus::tools {

namespace pb = google::protobuf;

/// Throws `JsonError` unless the bytes are a whole message of the prototype's type.
std::unique_ptr<pb::Message> parse_message(const pb::Message& prototype, std::string_view bytes);

/// The same message always gives the same bytes.
std::string serialise_message(const pb::Message& message);

/// For a well-known type with a JSON form of its own, such as Timestamp: an empty message of the
/// library's class for it. Null for other types, and for Any.
std::unique_ptr<pb::Message> well_known_message(const pb::Descriptor& type);

/// Whether it is `google.protobuf.Any`, with the fields that that has.
bool is_any(const pb::Descriptor& type);

/// The type that an Any's URL names, if the descriptor has it.
const pb::Message* prototype_for_url(const pb::Message& any, const std::string& url);

std::string message_to_json(const pb::Message& message, const Selection& selection);
void message_from_json(const Json& json, const std::string& path, pb::Message& message);

}  // namespace latchbus::tools
