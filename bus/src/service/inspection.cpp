#include "service/inspection.hpp"

#include <algorithm>

#include "data/topic_rules.hpp"
#include "service/payload.hpp"
#include "service/service_table.hpp"

namespace latchbus::detail {
namespace {

ClientStats measure_client(const Cache& cache, const MailboxView& mailbox, ParticipantId client) {
  ClientStats stats{static_cast<WriterId>(client), cache.participants.pid_of(client)};
  for (std::uint32_t index = 0; index < mailbox.size(); ++index) {
    const Cell cell = mailbox[index];
    if (mailbox.is_waiting(cell)) ++stats.waiting;
    if (cell.holder(cache.participants) != 0) ++stats.running;
  }
  stats.max_calls = mailbox.size();
  stats.payload_bytes = mailbox.payload_bytes(cache);
  return stats;
}

/// What was read may have been freed meanwhile, so the types stay numbers.
struct ServiceSighting {
  ServiceStats stats;
  TypeId request_type = 0;
  TypeId reply_type = 0;
};

ServiceSighting look_at(Context& bus, const std::atomic<Ref>& link) {
  const ServiceTable table(bus);
  const Participants& participants = bus.cache.participants;
  Service* const service = table.service_at(link);
  if (service == nullptr) return {};
  ServiceSighting seen{{}, service->request_type.load(), service->reply_type.load()};
  seen.stats.name = ServiceTable::name_of(*service);
  table.for_each_server(*service, [&](ParticipantId server, std::uint32_t /*slot*/) {
    seen.stats.servers.push_back({static_cast<WriterId>(server), participants.pid_of(server)});
  });
  for (const std::atomic<Ref>& each : ServiceTable::mailbox_links(*service)) {
    const MailboxView mailbox = table.mailbox_at(each);
    const ParticipantId client = mailbox ? mailbox.client(participants) : 0;
    if (client == 0) continue;
    const ClientStats stats = measure_client(bus.cache, mailbox, client);
    if (mailbox.is_current()) seen.stats.clients.push_back(stats);
  }
  return table.service_at(link) == service ? seen : ServiceSighting{};
}

bool is_known_type(const Context& bus, TypeId type) {
  return type <= bus.header().type_count.load();
}

const char* find_mailbox_fault(Context& bus, const MailboxView& mailbox) {
  if (!mailbox) return " has a mailbox that is malformed, or not its own block";
  bool is_held = false;
  for (std::uint32_t index = 0; index < mailbox.size(); ++index) {
    const Cell cell = mailbox[index];
    const RequestMark mark = cell.request_mark();
    if (mark.bits() != 0 && mailbox.index_of(mark.position) != index) {
      return " has a call that is out of place";
    }
    if (!is_known_type(bus, cell.request.type.load()) ||
        !is_known_type(bus, cell.reply.type.load())) {
      return " has a call of an unknown type";
    }
    is_held = is_held || cell.holder(bus.cache.participants) != 0;
  }
  const bool is_needed = is_held || mailbox.client(bus.cache.participants) != 0;
  return is_needed || ServiceTable(bus).is_untidy() ? nullptr
                                                    : " has a mailbox that has outlived its client";
}

}  // namespace

std::vector<ServiceStats> measure_services(Context& bus) {
  const auto describe = [&](TypeId type, std::string& name, std::optional<Schema>& schema) {
    if (type == 0 || !is_known_type(bus, type)) return;
    schema = bus.cache.types.schema(type);
    name = schema->name;
  };
  std::vector<ServiceStats> all;
  for (const std::atomic<Ref>& link : ServiceTable(bus).service_links()) {
    ServiceSighting seen = look_at(bus, link);
    ServiceStats& stats = seen.stats;
    if (stats.servers.empty() && stats.clients.empty()) continue;
    describe(seen.request_type, stats.request_type, stats.request_schema);
    describe(seen.reply_type, stats.reply_type, stats.reply_schema);
    all.push_back(std::move(stats));
  }
  std::ranges::sort(all, {}, &ServiceStats::name);
  return all;
}

std::vector<std::string> find_service_faults(Context& bus) {
  const ServiceTable table(bus);
  const std::atomic<Ref>& root = bus.channels.header().services;
  if (root.load() != 0 && linked_block(bus.cache, root).capacity() < sizeof(ServiceDirectory)) {
    return {"the link to the services leads to a block that is not its own"};
  }
  std::vector<std::string> faults;
  for (const std::atomic<Ref>& link : table.service_links()) {
    if (link.load() == 0) continue;
    Service* const service = table.service_at(link);
    if (service == nullptr) {
      faults.emplace_back("the link to a service leads to a block that is not its own");
      continue;
    }
    const std::string name = ServiceTable::name_of(*service);
    const auto report = [&](const char* what) {
      if (what != nullptr) faults.push_back(join("service ", in_quotes(name), what));
    };
    if (!is_valid_key(name)) report(" has a malformed name");
    if (!is_known_type(bus, service->request_type.load()) ||
        !is_known_type(bus, service->reply_type.load())) {
      report(" has an unknown type");
    }
    for (const std::atomic<Ref>& each : ServiceTable::mailbox_links(*service)) {
      if (each.load() != 0) report(find_mailbox_fault(bus, table.mailbox_at(each)));
    }
  }
  return faults;
}

}  // namespace latchbus::detail
