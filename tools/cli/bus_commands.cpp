// Buses as wholes: init, info, check, buses and destroy.
#include <algorithm>
#include <array>

#include "commands.hpp"
#include "common/json_object.hpp"
#include "common/quantities.hpp"
#include "common/text.hpp"
#include "metrics.hpp"
#include "stream_format.hpp"

namespace latchbus::tools::cli {
namespace {

/// One line of the accounting. Those that are indented add up to the line above them.
struct Figure {
  const char* label;
  const char* json_name;
  std::size_t Stats::* bytes;
};

constexpr std::array<Figure, 10> kFigures{{
    {"capacity", "capacity_bytes", &Stats::capacity_bytes},
    {"files", "file_bytes", &Stats::file_bytes},
    {"  used", "used_bytes", &Stats::used_bytes},
    {"    by keys", "key_bytes", &Stats::key_bytes},
    {"    by values", "value_bytes", &Stats::value_bytes},
    {"    by loans", "loaned_bytes", &Stats::loaned_bytes},
    {"    by readers", "retained_bytes", &Stats::retained_bytes},
    {"    by queues", "subscriber_bytes", &Stats::subscriber_bytes},
    {"  overhead", "overhead_bytes", &Stats::overhead_bytes},
    {"  free", "free_bytes", &Stats::free_bytes},
}};

const char* delivery_name(Delivery delivery) {
  return delivery == Delivery::latest ? "latest" : "every";
}

JsonObject stats_json(const std::string& name, const Stats& stats) {
  std::vector<std::string> processes(stats.processes.size());
  std::ranges::transform(stats.processes, processes.begin(), [](const ProcessStats& process) {
    return JsonObject()
        .json("pid", std::to_string(process.pid))
        .text("name", process.name)
        .number("loaned_bytes", process.loaned_bytes)
        .number("held_bytes", process.held_bytes)
        .str();
  });
  std::vector<std::string> subscribers(stats.subscribers.size());
  std::ranges::transform(stats.subscribers, subscribers.begin(), [](const SubscriberStats& each) {
    return JsonObject()
        .json("pid", std::to_string(each.pid))
        .json("patterns", json_strings(each.patterns))
        .text("delivery", delivery_name(each.delivery))
        .number("lag", each.lag)
        .number("queued_bytes", each.queued_bytes)
        .number("missed", each.missed)
        .str();
  });
  JsonObject object;
  object.text("bus", name).text("directory", stats.directory.native()).number("keys", stats.keys);
  for (const Figure& figure : kFigures) object.number(figure.json_name, stats.*figure.bytes);
  object.json("store_dir", stats.store_dir.empty() ? "null" : quote(stats.store_dir.native()));
  if (!stats.store_dir.empty()) {
    object.boolean("store_remembered", stats.store_remembered)
        .json("store_failure", stats.store_failure.empty() ? "null" : quote(stats.store_failure))
        .number("unlogged_writes", stats.unlogged_writes);
  }
  object.json("processes", json_array(processes)).json("subscribers", json_array(subscribers));
  return object;
}

void print_row(Output& output, std::string label, const std::string& text) {
  constexpr std::size_t kLabelWidth = 16;
  label.resize(kLabelWidth, ' ');
  output.line(label + printable(text));
}

/// What an operator should know about the store, by label.
std::vector<std::pair<std::string, std::string>> store_warnings(const Stats& stats) {
  std::vector<std::pair<std::string, std::string>> warnings;
  if (!stats.store_failure.empty()) warnings.emplace_back("store failed", stats.store_failure);
  if (stats.unlogged_writes != 0) {
    warnings.emplace_back("unlogged", "streams lack " + counted(stats.unlogged_writes, "write") +
                                          " from before the store was attached");
  }
  if (!stats.store_dir.empty() && !stats.store_remembered) {
    warnings.emplace_back("not remembered",
                          "the bus will not find its store after a reboot. Set XDG_STATE_HOME to a "
                          "directory that can be written, and give the store again");
  }
  return warnings;
}

void print_stats(Output& output, const std::string& name, const Stats& stats) {
  print_row(output, "bus", name);
  print_row(output, "directory", stats.directory);
  if (!stats.store_dir.empty()) print_row(output, "store", stats.store_dir);
  for (const auto& [label, text] : store_warnings(stats)) print_row(output, label, text);
  print_row(output, "keys", std::to_string(stats.keys));
  for (const Figure& figure : kFigures) {
    print_row(output, figure.label, size_text(stats.*figure.bytes));
  }
  for (const ProcessStats& process : stats.processes) {
    print_row(output, "process",
              "pid " + std::to_string(process.pid) + " (" + process.name + "): loaned " +
                  size_text(process.loaned_bytes) + ", held " + size_text(process.held_bytes));
  }
  for (const SubscriberStats& subscriber : stats.subscribers) {
    print_row(output, "subscriber",
              "pid " + std::to_string(subscriber.pid) + ' ' + json_strings(subscriber.patterns) +
                  ": " + delivery_name(subscriber.delivery) + ", lag " +
                  std::to_string(subscriber.lag) + ", queued " +
                  size_text(subscriber.queued_bytes) + ", missed " +
                  std::to_string(subscriber.missed));
  }
}

void print_streams(Output& output, const std::vector<StreamInfo>& streams) {
  const auto print = [&](const char* label, std::string columns) {
    for (std::size_t tab = 0; (tab = columns.find('\t')) != std::string::npos;) {
      columns.replace(tab, 1, ", ");
    }
    print_row(output, label, columns);
  };
  for (const StreamInfo& stream : streams) {
    print("stream", stream_line(stream));
    for (const DurableInfo& each : stream.durables)
      print("durable", durable_line(stream.name, each));
  }
}

}  // namespace

Status run_init(const Request& request, Output& output) {
  const Bus bus = request.open_or_create_bus();
  const Stats stats = bus.stats();
  for (const auto& [label, text] : store_warnings(stats)) report(text);
  if (request.json) output.line(stats_json(bus.name(), stats).str());
  return Status::success;
}

Status run_info(const Request& request, Output& output) {
  if (request.prometheus && request.json) {
    throw std::invalid_argument("--prometheus and --json exclude each other");
  }
  const Bus bus = request.open_bus();
  const Stats stats = bus.stats();
  const std::vector<StreamInfo> streams = bus.streams();
  if (request.prometheus) {
    output.write(prometheus_metrics(bus, stats, streams));
  } else if (request.json) {
    std::vector<std::string> objects(streams.size());
    std::ranges::transform(streams, objects.begin(), stream_json);
    output.line(stats_json(bus.name(), stats).json("streams", json_array(objects)).str());
  } else {
    print_stats(output, bus.name(), stats);
    print_streams(output, streams);
  }
  return Status::success;
}

Status run_trim(const Request& request, Output& output) {
  const std::size_t bytes = request.open_bus().trim();
  output.line(request.json ? JsonObject().number("bytes", bytes).str() : std::to_string(bytes));
  return Status::success;
}

Status run_check(const Request& request, Output& output) {
  // A maintenance pass would trust the links that are in doubt.
  const CheckReport found = request.open_bus({.housekeeping_thread = false}).check();
  // A damaged bus has no accounting.
  if (request.json) {
    JsonObject object = found.ok() ? stats_json(request.bus_name, found.stats)
                                   : JsonObject().text("bus", request.bus_name);
    output.line(object.boolean("ok", found.ok())
                    .json("damage", json_strings(found.damage))
                    .json("unchecked", json_strings(found.unchecked))
                    .str());
  } else {
    if (found.ok()) print_stats(output, request.bus_name, found.stats);
    for (const std::string& line : found.unchecked) print_row(output, "unchecked", line);
    for (const std::string& line : found.damage) print_row(output, "damage", line);
    print_row(output, "result", found.ok() ? "ok" : "damaged");
  }
  if (found.ok()) return Status::success;
  output.flush();
  report("bus '" + request.bus_name + "' is damaged. Stop its users, then: latchbus --bus " +
         request.bus_name + " destroy");
  return Status::error;
}

Status run_buses(const Request& request, Output& output) {
  for (const std::string& name : Bus::names()) {
    output.line(request.json ? JsonObject().text("bus", name).str() : quote_if_needed(name));
  }
  return Status::success;
}

Status run_destroy(const Request& request, Output& /*output*/) {
  const BusOptions& options = request.bus_options;
  const bool has_store_to_remove = std::filesystem::exists(options.store_dir);
  if (!Bus::remove(request.bus_name, options) && !has_store_to_remove)
    throw NotThere("there is no bus '" + request.bus_name + "'");
  return Status::success;
}

}  // namespace latchbus::tools::cli
