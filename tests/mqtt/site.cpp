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

Shop::Shop(std::string id, const std::string& url, const Arguments& arguments,
           StreamOptions options)
    : Site(std::move(id), url, arguments, {.store_dir = path()}), stream([&] {
        options.pattern = "orders/#";
        return bus->stream("orders", options);
      }()) {}

void Shop::order_up_to(int last) {
  while (ordered_ < last) {
    ++ordered_;
    bus->put("orders/" + std::to_string(ordered_ % 7), std::to_string(ordered_));
  }
}

std::vector<std::string> Shop::orders() const {
  std::vector<std::string> texts;
  StreamReader reader = stream.read();
  while (const std::optional<Message> message = reader.try_next()) {
    if (message->kind() != Kind::erased) texts.push_back(message->text());
  }
  return texts;
}

testing::AssertionResult Shop::gets_orders(const std::vector<std::string>& texts) {
  eventually([&] { return stream.info().last >= texts.size() && orders().size() >= texts.size(); });
  const std::vector<std::string> got = orders();
  const auto [mine, wanted] = std::ranges::mismatch(got, texts);
  if (mine == got.end() && wanted == texts.end()) return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << "it has " << got.size() << " of " << texts.size() << ", and at " << mine - got.begin()
         << " has " << (mine != got.end() ? mine->substr(0, 50) : kNone) << ". It is behind by "
         << health("behind");
}

bool Shop::comes_to_know(const std::string& receiver) const {
  return eventually([&] {
    return std::ranges::any_of(stream.durables(), [&](const DurableInfo& durable) {
      return durable.name.ends_with(".to." + receiver);
    });
  });
}

void Shop::reboot() {
  kill();
  Bus::remove(ScratchBus::kName, bus.options());
  *bus = bus.open();
  stream = bus->stream("orders");
}

std::vector<std::string> numbers(int first, int last) {
  std::vector<std::string> texts;
  for (int number = first; number <= last; ++number) texts.push_back(std::to_string(number));
  return texts;
}

}  // namespace latchbus::test
