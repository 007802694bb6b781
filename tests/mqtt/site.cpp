#include "mqtt/site.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace latchbus::test {

Site::Site(std::string id, const std::string& url, const Arguments& arguments,
           const BusOptions& options)
    : bus(options),
      id_(std::move(id)),
      arguments_(Arguments{"--id", id_, "--broker", url, "--index-interval", "0.02"} + arguments) {}

Service& Site::launch(const Arguments& environment) {
  if (bridge_) {
    kill();
    // Or the last bridge's report would be taken for this one's.
    bus->maintain();
    bus->erase(health_key());
  }
  return bridge_.emplace(environment + bridge_command(LATCHBUS_MQTT, bus) + arguments_);
}

void Site::start() {
  launch();
  if (const testing::AssertionResult settled = settles(); !settled) {
    throw std::runtime_error(settled.message());
  }
}

std::string Site::health(const std::string& member) {
  return member_of(bus->get(health_key()), member);
}

testing::AssertionResult Site::reports(const Properties& members) {
  const auto all_agree = [&] {
    const std::optional<Value> report = bus->get(health_key());
    return std::ranges::all_of(members, [&](const auto& member) {
      return member_of(report, member.first) == member.second;
    });
  };
  if (eventually(all_agree)) return testing::AssertionSuccess();
  return testing::AssertionFailure() << text_of(bus->get(health_key())) << bridge_->output();
}

testing::AssertionResult Site::settles(const Properties& members) {
  Properties all = {{"state", "connected"}, {"unsent", "0"}, {"indexed", "true"}};
  all.insert(members.begin(), members.end());
  return reports(all);
}

}  // namespace latchbus::test
