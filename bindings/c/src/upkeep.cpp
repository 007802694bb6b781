// Statistics, housekeeping and checks.
#include "handles.hpp"
#include "report.hpp"

using namespace latchbus;
using namespace latchbus::c;

namespace {

latchbus_process_stats process_for(Report& report, const ProcessStats& process) {
  return {.id = static_cast<std::uint32_t>(process.id),
          .pid = process.pid,
          .name = report.text(process.name),
          .loaned_bytes = process.loaned_bytes,
          .held_bytes = process.held_bytes};
}

latchbus_subscriber_stats subscriber_for(Report& report, const SubscriberStats& subscriber) {
  return {.pid = subscriber.pid,
          .latest = subscriber.delivery == Delivery::latest,
          .patterns = report.strings(subscriber.patterns),
          .lag = subscriber.lag,
          .queued_bytes = subscriber.queued_bytes,
          .missed = subscriber.missed,
          .process = static_cast<std::uint32_t>(subscriber.process),
          .node = report.text(subscriber.node)};
}

latchbus_publisher_stats publisher_for(Report& report, const PublisherStats& publisher) {
  return {.process = static_cast<std::uint32_t>(publisher.process),
          .pid = publisher.pid,
          .node = report.text(publisher.node),
          .key = report.text(publisher.key),
          .type = report.text(publisher.type),
          .exclusive = publisher.exclusive,
          .has_template = publisher.has_template};
}

latchbus_stats bus_stats_for(Report& report, const Stats& stats) {
  return {.capacity_bytes = stats.capacity_bytes,
          .file_bytes = stats.file_bytes,
          .used_bytes = stats.used_bytes,
          .key_bytes = stats.key_bytes,
          .value_bytes = stats.value_bytes,
          .loaned_bytes = stats.loaned_bytes,
          .retained_bytes = stats.retained_bytes,
          .subscriber_bytes = stats.subscriber_bytes,
          .overhead_bytes = stats.overhead_bytes,
          .free_bytes = stats.free_bytes,
          .keys = stats.keys,
          .processes = report.pointers(stats.processes, process_for),
          .process_count = stats.processes.size(),
          .subscribers = report.pointers(stats.subscribers, subscriber_for),
          .subscriber_count = stats.subscribers.size(),
          .directory = report.text(stats.directory.native()),
          .store_dir = report.text(stats.store_dir.native()),
          .store_failure = report.text(stats.store_failure),
          .unlogged_writes = stats.unlogged_writes,
          .store_remembered = stats.store_remembered,
          .publishers = report.pointers(stats.publishers, publisher_for),
          .publisher_count = stats.publishers.size()};
}

latchbus_residency residency_for(Report& report, const Residency& residency) {
  return {.mapped_bytes = residency.mapped_bytes,
          .locked_bytes = residency.locked_bytes,
          .huge_page_bytes = residency.huge_page_bytes,
          .huge_page_refusal = report.text(residency.huge_page_refusal)};
}

latchbus_check_report check_for(Report& report, const CheckReport& check) {
  return {report.strings(check.damage), report.strings(check.unchecked),
          report.copy(bus_stats_for(report, check.stats))};
}

}  // namespace

latchbus_status latchbus_get_stats(const latchbus_bus* bus, const latchbus_stats** stats) {
  return create(stats, [&] { return report_of(bus_of(bus).stats(), bus_stats_for); });
}

latchbus_status latchbus_get_residency(const latchbus_bus* bus,
                                       const latchbus_residency** residency) {
  return create(residency, [&] { return report_of(bus_of(bus).residency(), residency_for); });
}

latchbus_status latchbus_wake_sleepers(latchbus_bus* bus) {
  return call([&] { bus_of(bus).wake_sleepers(); });
}

latchbus_status latchbus_maintain(latchbus_bus* bus) {
  return call([&] { bus_of(bus).maintain(); });
}

latchbus_status latchbus_trim(latchbus_bus* bus, size_t* bytes) {
  return call([&] {
    const std::size_t given_back = bus_of(bus).trim();
    if (bytes != nullptr) *bytes = given_back;
  });
}

latchbus_status latchbus_check(const latchbus_bus* bus, const latchbus_check_report** report) {
  return create(report, [&] { return report_of(bus_of(bus).check(), check_for); });
}
