#include "top/overview.hpp"

#include <algorithm>
#include <chrono>
#include <map>
#include <utility>

#include "common/quantities.hpp"
#include "common/schema_cache.hpp"
#include "common/text.hpp"
#include "stream_format.hpp"
#include "value_format.hpp"

namespace latchbus::tools::cli {
namespace {

using std::to_string;

Table::Column figure(std::string heading) { return {std::move(heading), Table::Align::right}; }

std::string rate_cell(std::optional<double> rate) { return rate ? rate_text(*rate) : "-"; }

std::string jitter_cell(std::optional<Duration> jitter) {
  if (!jitter) return "-";
  if (*jitter >= std::chrono::milliseconds(1)) return age_text(*jitter);
  return to_string(std::chrono::round<std::chrono::microseconds>(*jitter).count()) + "us";
}

/// Without its namespaces, for which a column has no room.
std::string type_cell(const Schema* schema) {
  if (schema == nullptr) return "bytes";
  const std::size_t scope = schema->name.rfind("::", schema->name.find('<'));
  return printable(schema->name.substr(scope != std::string::npos ? scope + 2 : 0));
}

std::string process_name(const Stats& stats, WriterId id) {
  const auto process = std::ranges::find(stats.processes, id, &ProcessStats::id);
  if (process == stats.processes.end()) return "(gone)";
  return printable(process->name) + ':' + to_string(process->pid);
}

Table subscriber_table(const Stats& stats) {
  Table table{{{"SUBSCRIBER"},
               {"DELIVERY"},
               figure("LAG"),
               figure("MISSED"),
               figure("QUEUED"),
               {"PATTERNS"}}};
  std::vector<SubscriberStats> subscribers = stats.subscribers;
  std::ranges::stable_sort(subscribers, std::greater(), &SubscriberStats::lag);
  for (const SubscriberStats& each : subscribers) {
    table.rows.push_back({process_name(stats, each.process),
                          each.delivery == Delivery::latest ? "latest" : "every",
                          to_string(each.lag), to_string(each.missed), size_text(each.queued_bytes),
                          printable(joined(each.patterns, " "))});
  }
  return table;
}

Table process_table(std::vector<ProcessStats> processes) {
  Table table{{{"PROCESS"}, figure("PID"), figure("LOANED"), figure("HELD")}};
  std::ranges::stable_sort(processes, std::greater(), [](const ProcessStats& each) {
    return each.loaned_bytes + each.held_bytes;
  });
  for (const ProcessStats& each : processes) {
    table.rows.push_back({printable(each.name), to_string(each.pid), size_text(each.loaned_bytes),
                          size_text(each.held_bytes)});
  }
  return table;
}

Table stream_table(const std::vector<StreamInfo>& streams) {
  Table table{{{"STREAM"}, figure("MESSAGES"), figure("LAST"), figure("DISK"), {"PATTERN"}}};
  for (const StreamInfo& each : streams) {
    table.rows.push_back(
        {printable(each.name), to_string(message_count(each)), to_string(each.last),
         size_text(each.disk_bytes),
         printable(each.options.pattern.value_or("")) + (each.failure.empty() ? "" : " (failed)")});
  }
  return table;
}

Table durable_table(const std::vector<StreamInfo>& streams) {
  std::multimap<std::uint64_t, std::vector<std::string>, std::greater<>> by_lag;
  for (const StreamInfo& stream : streams) {
    for (const DurableInfo& each : stream.durables) {
      by_lag.insert({each.lag,
                     {printable(each.name), printable(stream.name), to_string(each.lag),
                      to_string(each.pending), to_string(each.redelivered),
                      to_string(each.dead_letters), to_string(each.lost)}});
    }
  }
  Table table{{{"DURABLE"},
               {"STREAM"},
               figure("BACKLOG"),
               figure("PENDING"),
               figure("REDELIVERED"),
               figure("DEAD"),
               figure("LOST")}};
  for (auto& [lag, row] : by_lag) table.rows.push_back(std::move(row));
  return table;
}

}  // namespace

Overview::Overview(Bus bus, SweepResult sweep)
    : bus_(std::move(bus)), sweep_(std::move(sweep)), stats_(bus_.stats()) {
  const std::vector<StreamInfo> streams = bus_.streams();
  holders_ = {subscriber_table(stats_), durable_table(streams), stream_table(streams),
              process_table(stats_.processes)};
  std::erase_if(holders_, [](const Table& table) { return table.rows.empty(); });
}

std::vector<std::string> Overview::summary(const KeyQuery& query) const {
  std::string keys = counted(sweep_.keys, "key");
  if (query.pattern != "#") keys += " under " + quote_if_needed(query.pattern);
  if (sweep_.rate) keys += ", " + rate_text(*sweep_.rate) + " updates/s";
  keys += key_count() < sweep_.keys ? "; the first " + to_string(key_count()) + " by " : "; by ";
  keys += kKeyOrderNames.at(static_cast<std::size_t>(query.order));
  if (query.reversed) keys += ", reversed";
  return {"bus " + bus_.name() + ": " + keys,
          "memory: " + size_text(stats_.used_bytes) + " used, " + size_text(stats_.file_bytes) +
              " allocated, " + size_text(stats_.capacity_bytes) + " at most",
          "used by: keys " + size_text(stats_.key_bytes) + ", values " +
              size_text(stats_.value_bytes) + ", loans " + size_text(stats_.loaned_bytes) +
              ", readers " + size_text(stats_.retained_bytes) + ", queues " +
              size_text(stats_.subscriber_bytes)};
}

Table Overview::keys(std::size_t first, std::size_t count, const PeriodSampler& periods) const {
  Table table{{{"KEY"},
               figure("RATE/S"),
               figure("JITTER"),
               figure("SIZE"),
               figure("AGE"),
               {"WRITER"},
               {"TYPE"},
               {"VALUE"}}};
  SchemaCache schemas(bus_);
  ValueFormat format(bus_);
  for (std::size_t index = first; index < key_count() && index - first < count; ++index) {
    const auto& [key, rate] = sweep_.first[index];
    const std::optional<Value> value = bus_.get(key);
    if (!value) {
      table.rows.push_back(
          {quote_if_needed(key), rate_cell(rate), "-", "-", "-", "-", "-", "(erased)"});
      continue;
    }
    table.rows.push_back({quote_if_needed(key), rate_cell(rate), jitter_cell(periods.jitter(key)),
                          size_text(value->size()), age_text(value->age()),
                          process_name(stats_, value->writer()), type_cell(schemas.find(*value)),
                          format.summary(*value)});
  }
  return table;
}

}  // namespace latchbus::tools::cli
