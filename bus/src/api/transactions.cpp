// `Bus` for several keys at once. `get_many` is in read/together.cpp.
#include <deque>

#include <latchbus/bus.hpp>

#include "publish/counter.hpp"

namespace latchbus {

Transaction Bus::transaction() { return Transaction(attachment_); }

std::int64_t Bus::add(std::string_view key, std::int64_t amount) {
  return detail::add_to_key(detail::usable(attachment_), key, amount);
}

GroupPublisher<> Bus::group_publisher_as(std::span<const GroupKey> keys,
                                         const PublisherOptions& options) {
  std::deque<detail::TypeInfo> types;
  std::vector<detail::GroupMember> members;
  members.reserve(keys.size());
  for (const auto& [key, schema] : keys) {
    if (schema) validate_schema(*schema);
    members.push_back({key, schema ? &types.emplace_back(*schema) : nullptr});
  }
  return GroupPublisher<>({attachment_, members, options});
}

GroupReader<> Bus::group_reader(std::span<const std::string> keys) const {
  std::vector<detail::GroupMember> members;
  members.reserve(keys.size());
  for (const std::string& key : keys) members.push_back({key, nullptr});
  return GroupReader<>({attachment_, members});
}

}  // namespace latchbus
