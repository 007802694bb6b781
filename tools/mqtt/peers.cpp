#include "mqtt/peers.hpp"

#include <algorithm>
#include <stdexcept>

#include <latchbus/topic.hpp>

#include "common/quantities.hpp"
#include "common/text.hpp"

namespace latchbus::mqtt {
namespace {

bool filters_overlap(std::string_view left, std::string_view right) {
  const std::size_t left_end = left.find('/');
  const std::size_t right_end = right.find('/');
  const std::string_view mine = left.substr(0, left_end);
  const std::string_view theirs = right.substr(0, right_end);
  if (mine == "#" || theirs == "#") return true;
  if (mine != "+" && theirs != "+" && mine != theirs) return false;
  if (left_end == std::string_view::npos) {
    return right_end == std::string_view::npos || right.substr(right_end) == "/#";
  }
  if (right_end == std::string_view::npos) return left.substr(left_end) == "/#";
  return filters_overlap(left.substr(left_end + 1), right.substr(right_end + 1));
}

}  // namespace

const tools::Json& Control::member(std::string_view name) const { return member_of(body, name); }

std::uint64_t Control::number(std::string_view name) const { return number_in(member(name)); }

std::vector<std::string> Control::texts(std::string_view name) const {
  return texts_in(member(name));
}

std::vector<Subscription> Peers::subscriptions() const {
  const std::string anyone_to = options_.index_topic + "+/to/";
  std::vector<Subscription> all = {{anyone_to + options_.id}};
  if (!options_.out.empty() || !options_.streams.empty()) all.push_back({anyone_to + kSenders});
  if (!options_.in.empty()) all.push_back({anyone_to + kTakers});
  return all;
}

void Peers::send(const std::string& to, std::string_view kind, tools::JsonObject body) {
  if (!enabled_) return;
  connection_.notify(index_packet(options_.index_topic + options_.id + "/to/" + to,
                                  body.text("kind", kind).str()));
}

std::optional<Control> Peers::read(const Packet& packet) const {
  if (!packet.topic.starts_with(options_.index_topic)) return std::nullopt;
  const std::string rest = packet.topic.substr(options_.index_topic.size());
  if (!matches("+/to/+", rest)) return std::nullopt;
  const std::string from = rest.substr(0, rest.find('/'));
  const std::string to = rest.substr(rest.rfind('/') + 1);
  // A pattern such as `#` brings the messages of others too.
  if (from == options_.id || (to != options_.id && !to.starts_with('@'))) return std::nullopt;
  bridge::validate_id(from);
  Control control{.from = from, .kind = {}, .body = tools::parse_json(packet.payload)};
  control.kind = control.text("kind");
  return control;
}

bool overlap(const std::vector<std::string>& left, const std::vector<std::string>& right) {
  return std::ranges::any_of(left, [&](const std::string& one) {
    return std::ranges::any_of(
        right, [&](const std::string& other) { return filters_overlap(one, other); });
  });
}

const tools::Json& member_of(const tools::Json& object, std::string_view name) {
  const tools::Json* found = object.find(name);
  if (found == nullptr) throw std::runtime_error("it has no " + tools::quote(name));
  return *found;
}

std::uint64_t number_in(const tools::Json& json) try {
  return tools::parse_number(json.text);
} catch (const std::invalid_argument& error) {
  throw std::runtime_error(error.what());
}

std::vector<std::string> texts_in(const tools::Json& array) {
  std::vector<std::string> texts;
  texts.reserve(array.children.size());
  for (const tools::Json& each : array.children) texts.push_back(each.text);
  return texts;
}

}  // namespace latchbus::mqtt
