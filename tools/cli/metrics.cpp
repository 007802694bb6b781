#include "metrics.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "common/json.hpp"
#include "common/quantities.hpp"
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
    series(name, help, labels).amount += number;
  }
  /// For a name that ends in `_seconds`.
  void add(const std::string& name, std::string_view help, const std::string& labels,
           Duration time) {
    Series& sample = series(name, help, labels);
    sample.amount += static_cast<std::uint64_t>(std::max(time, Duration::zero()).count());
    sample.is_in_nanoseconds = true;
  }

  [[nodiscard]] std::string str() const {
    std::string text;
    for (const auto& [name, family] : families_) {
      text.append("# HELP ").append(name).append(" ").append(family.help).append("\n");
      text.append("# TYPE ").append(name).append(name.ends_with("_total") ? " counter\n"
                                                                          : " gauge\n");
      for (const auto& [labels, sample] : family.series) {
        text.append(name).append("{").append(labels).append("} ").append(sample.str()) += '\n';
      }
    }
    return text;
  }

 private:
  struct Series {
    std::uint64_t amount = 0;
    bool is_in_nanoseconds = false;

    [[nodiscard]] std::string str() const {
      return is_in_nanoseconds ? seconds_text(Duration(amount)) : std::to_string(amount);
    }
  };
  struct Family {
    std::string help;
    std::map<std::string, Series> series;
  };

  Series& series(const std::string& name, std::string_view help, const std::string& labels) {
    Family& family = families_["latchbus_" + name];
    family.help = help;
    return family.series[bus_label_ + labels];
  }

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
    const std::string labels = label("node", each.node) + label("pid", std::to_string(each.pid)) +
                               label("id", std::to_string(each.id)) +
                               label("patterns", joined(each.patterns, " "));
    metrics.add("subscriber_lag_updates", "Updates not yet taken.", labels, each.lag);
    metrics.add("subscriber_queued_bytes", "Large values queued.", labels, each.queued_bytes);
    metrics.add("subscriber_missed_updates_total", "Versions skipped.", labels, each.missed);
  }
}

/// A series for each of a million keys would swamp whoever collects them. So keys that have no
/// publisher are counted only up to this many.
constexpr std::size_t kMostKeysWithNoPublisher = 1000;

void add_publishes(Exposition& metrics, const Bus& bus, const Stats& stats) {
  std::map<std::string, Seq> counts;
  for (const PublisherStats& each : stats.publishers) {
    metrics.add(
        "publishers", "Open publishers.",
        label("node", each.node) + label("pid", std::to_string(each.pid)) + label("key", each.key),
        1);
    if (!each.has_template) counts[each.key] = bus.last_write(each.key).value_or(LastWrite()).seq;
  }
  const std::size_t most = counts.size() + kMostKeysWithNoPublisher;
  bool is_cut_short = false;
  for (const Value& value : bus.list()) {
    const std::string key(value.key());
    if (counts.contains(key)) continue;
    is_cut_short = counts.size() == most;
    if (is_cut_short) break;
    counts[key] = value.seq();
  }
  for (const auto& [key, seq] : counts)
    metrics.add("publishes_total", "A key's sequence number, which each write raises by 1.",
                label("key", key), seq);
  metrics.add("publishes_truncated", "1 if some keys that have no publisher are left out.", "",
              is_cut_short ? 1 : 0);
}

void add_services(Exposition& metrics, const std::vector<ServiceStats>& services) {
  for (const ServiceStats& service : services) {
    const std::string labels = label("service", service.name);
    std::size_t waiting = 0;
    std::size_t running = 0;
    for (const ClientStats& client : service.clients) {
      waiting += client.waiting;
      running += client.running;
    }
    metrics.add("service_servers", "Open servers.", labels, service.servers.size());
    metrics.add("service_clients", "Open clients.", labels, service.clients.size());
    metrics.add("service_waiting_calls", "Calls that no server has taken.", labels, waiting);
    metrics.add("service_running_calls", "Calls that a server is at work on.", labels, running);
  }
}

void add_store(Exposition& metrics, const Stats& stats) {
  if (stats.store_dir.empty()) return;
  metrics.add("store_failed", "1 once a sync of any stream or of the stored keys has failed.", "",
              stats.store_failure.empty() ? 0 : 1);
  metrics.add("store_remembered", "1 if the bus will find its store after a reboot.", "",
              stats.store_remembered ? 1 : 0);
  metrics.add("store_unlogged_writes_total",
              "Writes from before the store was attached that a stream lacks.", "",
              stats.unlogged_writes);
}

/// Empty if the message cannot be read, which must not cost the other metrics.
std::optional<Duration> age_of_oldest(Bus bus, const StreamInfo& stream,
                                      const DurableInfo& durable) try {
  if (durable.lag == 0) return Duration::zero();
  const From oldest = From::at(durable.acknowledged + 1);
  const std::optional<Message> message =
      bus.stream(stream.name, {.create = false}).read(oldest).try_next();
  return message ? message->age() : Duration::zero();
} catch (const Error&) {
  return std::nullopt;
}

void add_durable(Exposition& metrics, const std::string& labels, const DurableInfo& durable) {
  metrics.add("durable_lag_messages", "Messages not yet settled.", labels, durable.lag);
  metrics.add("durable_pending_messages", "Handed out, and not settled.", labels, durable.pending);
  metrics.add("durable_redeliveries_total", "Deliveries after the first.", labels,
              durable.redelivered);
  metrics.add("durable_dead_letters_total", "Messages given up on.", labels, durable.dead_letters);
  metrics.add("durable_lost_messages_total", "Dropped while unsettled.", labels, durable.lost);
}

void add_stream(Exposition& metrics, const Bus& bus, const StreamInfo& stream) {
  const std::string labels = label("stream", stream.name);
  metrics.add("stream_kept_messages", "Messages that are kept.", labels, message_count(stream));
  metrics.add("stream_appended_messages_total", "The newest offset.", labels, stream.last);
  metrics.add("stream_synced_messages_total", "The newest offset synced.", labels, stream.synced);
  metrics.add("stream_disk_bytes", "The size of its files.", labels, stream.disk_bytes);
  metrics.add("stream_failed", "1 once a sync has failed.", labels, stream.failure.empty() ? 0 : 1);
  for (const DurableInfo& durable : stream.durables) {
    const std::string own_labels = labels + label("durable", durable.name);
    add_durable(metrics, own_labels, durable);
    if (const std::optional<Duration> age = age_of_oldest(bus, stream, durable))
      metrics.add("durable_oldest_message_age_seconds", "Of the first message not yet settled.",
                  own_labels, *age);
  }
}

/// A member of a bridge's health key, and the metric that it becomes.
struct BridgeMetric {
  const char* member;
  const char* name;
  const char* help;
};

constexpr auto kBridgeMetrics = std::to_array<BridgeMetric>({
    {"errors", "errors_total", "Failures that it outlasted."},
    {"connections", "connections_total", "Times that it reached a broker."},
    {"sessions_lost", "lost_sessions_total", "Times that the broker had forgotten it."},
    {"sent", "sent_total", "Values sent."},
    {"received", "received_total", "Values written to the bus."},
    {"conflated", "conflated_total", "Versions that it skipped."},
    {"rejected", "rejected_total", "Messages that the bus could not take."},
    {"overflows", "overflows_total", "Times that an iceoryx queue lost samples."},
    {"unsent", "unsent_keys", "Keys that the broker has yet to get."},
    {"refused", "refused_keys", "Keys that the broker would not take."},
    {"missing", "missing_keys", "Keys that it knows of, and could not get."},
    {"truncated", "truncated", "1 if the broker withheld retained messages."},
    {"streamed", "streamed_messages_total", "Streams' messages that the broker took."},
    {"replayed", "replayed_messages_total", "Messages sent again for a receiver."},
    {"dropped", "dropped_messages_total", "Dropped by retention before they arrived."},
    {"set_aside", "set_aside_messages_total", "Messages that the broker would not take."},
    {"lost", "lost_messages_total", "Messages of other buses that will never come."},
    {"backlog", "backlog_messages", "Messages that a receiver has yet to confirm."},
    {"behind", "behind_messages", "Messages of other buses that it waits for."},
});

/// `health` has the key `latchbus/KIND/ID`.
void add_bridge(Exposition& metrics, const Bus& bus, const std::string& kind,
                const Value& health) try {
  const Json report = parse_json(health.text());
  const Json* state = report.find("state");
  if (state == nullptr) return;
  const std::string labels =
      label("kind", kind) + label("bridge", health.key().substr(health.key().rfind('/') + 1));
  const bool is_connected = state->text == "connected" && bus.alive(health.writer());
  metrics.add("bridge_connected", "1 while it runs and is connected.", labels,
              is_connected ? 1 : 0);
  if (const Json* limits = report.find("limits")) {
    metrics.add("bridge_limits", "Limits that its health key names.", labels,
                limits->children.size());
  }
  for (const auto& [member, name, help] : kBridgeMetrics) {
    const Json* figure = report.find(member);
    if (figure == nullptr) continue;
    const std::uint64_t truth = figure->text == "true" ? 1 : 0;
    metrics.add(std::string("bridge_") + name, help, labels,
                figure->type == Json::Type::boolean ? truth : parse_number(figure->text));
  }
} catch (const JsonError&) {
  return;  // Anyone may write such a key.
} catch (const std::invalid_argument&) {
  return;
}

}  // namespace

std::string prometheus_metrics(const Bus& bus, const Stats& stats,
                               const std::vector<StreamInfo>& streams) {
  Exposition metrics(bus.name());
  add_memory(metrics, stats);
  add_processes(metrics, stats.processes);
  add_subscribers(metrics, stats.subscribers);
  add_publishes(metrics, bus, stats);
  add_services(metrics, stats.services);
  add_store(metrics, stats);
  for (const StreamInfo& stream : streams) add_stream(metrics, bus, stream);
  for (const std::string kind : {"mqtt", "iceoryx"}) {
    for (const Value& health : bus.list("latchbus/" + kind + "/+"))
      add_bridge(metrics, bus, kind, health);
  }
  return metrics.str();
}

}  // namespace latchbus::tools::cli
