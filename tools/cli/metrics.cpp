#include "metrics.hpp"

#include <unistd.h>

#include <cstdint>
#include <map>
#include <vector>

#include "common/text.hpp"
#include "stream_format.hpp"

namespace latchbus::tools::cli {
namespace {

/// `,name="value"`. The format has escapes for only three characters, so other control characters
/// are spelled out.
std::string label(std::string_view name, std::string_view value) {
  std::string text = ',' + std::string(name) + "=\"";
  for (const char letter : printable(value, "\n")) {
    if (letter == '\\' || letter == '"' || letter == '\n') text += '\\';
    text += letter == '\n' ? 'n' : letter;
  }
  return text + '"';
}

class Exposition {
 public:
  explicit Exposition(const std::string& bus) : bus_label_(label("bus", bus).substr(1)) {}

  /// A name that ends in `_total` is a counter. Samples with the same labels are added up, since
  /// the format allows each series once.
  void add(const std::string& name, std::string_view help, const std::string& labels,
           std::uint64_t number) {
    Family& family = families_["latchbus_" + name];
    family.help = help;
    family.series[bus_label_ + labels] += number;
  }

  [[nodiscard]] std::string str() const {
    std::string text;
    for (const auto& [name, family] : families_) {
      text.append("# HELP ").append(name).append(" ").append(family.help).append("\n");
      text.append("# TYPE ").append(name).append(name.ends_with("_total") ? " counter\n"
                                                                          : " gauge\n");
      for (const auto& [labels, number] : family.series) {
        text.append(name).append("{").append(labels).append("} ") += std::to_string(number) + '\n';
      }
    }
    return text;
  }

 private:
  struct Family {
    std::string help;
    std::map<std::string, std::uint64_t> series;
  };

  std::string bus_label_;
  std::map<std::string, Family> families_;
};

void add_memory(Exposition& metrics, const Stats& stats) {
  metrics.add("keys", "Keys that have a value.", "", stats.keys);
  metrics.add("capacity_bytes", "The most that the bus may grow to.", "", stats.capacity_bytes);
  metrics.add("file_bytes", "Memory that the bus's files take.", "", stats.file_bytes);
  metrics.add("overhead_bytes", "Fixed tables and indexes.", "", stats.overhead_bytes);
  metrics.add("free_bytes", "Room within the bus's files.", "", stats.free_bytes);
  for (const auto& [use, bytes] : {std::pair("keys", stats.key_bytes),
                                   {"values", stats.value_bytes},
                                   {"loans", stats.loaned_bytes},
                                   {"readers", stats.retained_bytes},
                                   {"queues", stats.subscriber_bytes}}) {
    metrics.add("used_bytes", "Live memory, by what uses it.", label("by", use), bytes);
  }
}

void add_processes(Exposition& metrics, const std::vector<ProcessStats>& processes) {
  // This process is left out, or every scrape would start new series.
  std::size_t others = 0;
  for (const ProcessStats& process : processes) {
    if (process.pid == getpid()) continue;
    ++others;
    const std::string labels =
        label("pid", std::to_string(process.pid)) + label("name", process.name);
    metrics.add("process_loaned_bytes", "Loans not yet published.", labels, process.loaned_bytes);
    metrics.add("process_held_bytes", "Large values being read.", labels, process.held_bytes);
  }
  metrics.add("processes", "Attachments to the bus.", "", others);
}

void add_subscribers(Exposition& metrics, const std::vector<SubscriberStats>& subscribers) {
  metrics.add("subscribers", "Subscribers on the bus.", "", subscribers.size());
  for (const SubscriberStats& each : subscribers) {
    const std::string labels =
        label("pid", std::to_string(each.pid)) + label("patterns", joined(each.patterns, " "));
    metrics.add("subscriber_lag_updates", "Updates not yet taken.", labels, each.lag);
    metrics.add("subscriber_queued_bytes", "Large values queued.", labels, each.queued_bytes);
    metrics.add("subscriber_missed_updates_total", "Versions skipped.", labels, each.missed);
  }
}

void add_durable(Exposition& metrics, const std::string& labels, const DurableInfo& durable) {
  metrics.add("durable_lag_messages", "Messages not yet settled.", labels, durable.lag);
  metrics.add("durable_pending_messages", "Handed out, and not settled.", labels, durable.pending);
  metrics.add("durable_redeliveries_total", "Deliveries after the first.", labels,
              durable.redelivered);
  metrics.add("durable_dead_letters_total", "Messages given up on.", labels, durable.dead_letters);
  metrics.add("durable_lost_messages_total", "Dropped while unsettled.", labels, durable.lost);
}

void add_stream(Exposition& metrics, const StreamInfo& stream) {
  const std::string labels = label("stream", stream.name);
  metrics.add("stream_kept_messages", "Messages that are kept.", labels, message_count(stream));
  metrics.add("stream_appended_messages_total", "The newest offset.", labels, stream.last);
  metrics.add("stream_synced_messages_total", "The newest offset synced.", labels, stream.synced);
  metrics.add("stream_disk_bytes", "The size of its files.", labels, stream.disk_bytes);
  metrics.add("stream_failed", "1 once a sync has failed.", labels, stream.failure.empty() ? 0 : 1);
  for (const DurableInfo& durable : stream.durables) {
    add_durable(metrics, labels + label("durable", durable.name), durable);
  }
}

}  // namespace

std::string prometheus_metrics(const std::string& bus, const Stats& stats,
                               const std::vector<StreamInfo>& streams) {
  Exposition metrics(bus);
  add_memory(metrics, stats);
  add_processes(metrics, stats.processes);
  add_subscribers(metrics, stats.subscribers);
  for (const StreamInfo& stream : streams) add_stream(metrics, stream);
  return metrics.str();
}

}  // namespace latchbus::tools::cli
