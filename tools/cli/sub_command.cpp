// sub: prints the current values, and then each update.
#include "columns.hpp"
#include "commands.hpp"
#include "common/stop_signal.hpp"
#include "follow.hpp"
#include "hash_list.hpp"
#include "hints.hpp"
#include "value_format.hpp"

namespace latchbus::tools::cli {
namespace {

std::optional<Update> take_update(Subscriber& subscriber) {
  for (;;) {
    try {
      return subscriber.try_next();
    } catch (const Error& error) {
      if (error.code() != Errc::lagged) throw;
      report("fell too far behind to hear of every erase; starting again from the current values");
      subscriber.restart();
    }
  }
}

}  // namespace

Status run_sub(const Request& request, Output& output) {
  for (const std::string& pattern : request.patterns) validate_pattern(pattern);
  if (request.csv && request.json) throw std::invalid_argument("give --csv or --json, not both");
  SubscriberOptions options = request.subscriber_options;
  if (request.file) options.known = read_hash_list(*request.file);
  catch_stop_signals(OutputOnStop::cut);
  const Bus bus = request.open_or_create_bus();
  Subscriber subscriber = bus.subscribe(request.patterns, options);
  for (const std::string& pattern : request.patterns) hint_at_wildcards(bus, pattern);
  ValueFormat format(bus, {.summarises = output.is_terminal()});
  std::optional<ColumnWriter> columns;
  if (request.csv || !request.fields.empty()) columns.emplace(request, bus, output);
  const auto print_next = [&] {
    const std::optional<Update> update = take_update(subscriber);
    if (!update) return false;
    if (columns) {
      columns->write(*update);
    } else {
      output.line(request.json ? format.update_json(*update, options.keys_only).str()
                               : format.update_line(*update, options.keys_only));
    }
    output.flush();
    return true;
  };
  follow({subscriber.fd(), print_next, [&] { return !subscriber.caught_up(); }}, request, output);
  return Status::success;
}

}  // namespace latchbus::tools::cli
