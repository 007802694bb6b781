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

/// Whether it tells of a key's liveliness, and is no version of the key.
bool is_liveliness(Kind kind) { return kind == Kind::stale || kind == Kind::writer_lost; }

void check_liveliness_options(const SubscriberOptions& options, bool is_table) {
  const bool has_deadline = options.deadline != Duration::zero();
  if (options.kinds.contains(Kind::stale) && !has_deadline)
    throw std::invalid_argument("the kind stale needs --deadline");
  if (is_table &&
      (has_deadline || options.report_writer_lost || options.kinds.contains(Kind::writer_lost)))
    throw std::invalid_argument(
        "a table has no place for stale or writer_lost. Use --fields without --csv");
}

}  // namespace

Status run_sub(const Request& request, Output& output) {
  for (const std::string& pattern : request.patterns) validate_pattern(pattern);
  if (request.csv && request.json) throw std::invalid_argument("give --csv or --json, not both");
  SubscriberOptions options = request.subscriber_options;
  check_liveliness_options(options, request.csv);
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
    if (columns && !is_liveliness(update->kind())) {
      columns->write(*update);
    } else {
      const bool keys_only = options.keys_only || is_liveliness(update->kind());
      output.line(request.json ? format.update_json(*update, keys_only).str()
                               : format.update_line(*update, keys_only));
    }
    output.flush();
    return true;
  };
  follow({subscriber.fd(), print_next, [&] { return !subscriber.caught_up(); }}, request, output);
  return Status::success;
}

}  // namespace latchbus::tools::cli
