#include "stream_format.hpp"

#include <algorithm>
#include <vector>

#include "common/quantities.hpp"
#include "common/text.hpp"
#include "wall_time.hpp"

namespace latchbus::tools::cli {
namespace {

using std::to_string;

bool is_set(const std::optional<std::string>& text) { return text && !text->empty(); }

std::string text_or_null(const std::optional<std::string>& text) {
  return is_set(text) ? quote(*text) : "null";
}

}  // namespace

std::uint64_t message_count(const StreamInfo& stream) {
  return stream.last < stream.first ? 0 : stream.last - stream.first + 1;
}

std::string stream_json(const StreamInfo& stream) {
  std::vector<std::string> durables(stream.durables.size());
  std::ranges::transform(stream.durables, durables.begin(),
                         [&](const DurableInfo& each) { return durable_json(stream.name, each); });
  const StreamOptions& options = stream.options;
  return JsonObject()
      .text("stream", stream.name)
      .json("pattern", text_or_null(options.pattern))
      .number("messages", message_count(stream))
      .number("first", stream.first)
      .number("last", stream.last)
      .number("synced", stream.synced)
      .number("disk_bytes", stream.disk_bytes)
      .json("failure", text_or_null(stream.failure))
      .text("sync", options.sync == Sync::always ? "always" : "interval")
      .number("max_bytes", options.max_bytes.value_or(0))
      .json("max_age", seconds_text(options.max_age.value_or(Duration::zero())))
      .boolean("until_acknowledged", options.until_acknowledged.value_or(false))
      .number("segment_bytes", options.segment_bytes.value_or(0))
      .json("durables", json_array(durables))
      .str();
}

std::string durable_json(const std::string& stream, const DurableInfo& durable) {
  const DurableOptions& options = durable.options;
  return JsonObject()
      .text("stream", stream)
      .text("durable", durable.name)
      .number("acknowledged", durable.acknowledged)
      .number("lag", durable.lag)
      .number("pending", durable.pending)
      .number("redelivered", durable.redelivered)
      .number("dead_letters", durable.dead_letters)
      .number("lost", durable.lost)
      .json("pattern", text_or_null(options.pattern))
      .json("where", text_or_null(options.where))
      .json("ack_wait", seconds_text(options.ack_wait.value_or(Duration::zero())))
      .number("max_deliveries", options.max_deliveries.value_or(0))
      .json("dead_letter", text_or_null(options.dead_letter))
      .boolean("ordered_by_key", options.ordered_by_key.value_or(false))
      .number("max_pending", options.max_pending.value_or(0))
      .str();
}

std::string stream_line(const StreamInfo& stream) {
  const StreamOptions& options = stream.options;
  std::vector<std::string> columns{
      printable(stream.name), quote_if_needed(options.pattern.value_or("")),
      "messages " + to_string(message_count(stream)), "last " + to_string(stream.last),
      "disk " + size_text(stream.disk_bytes)};
  if (options.sync == Sync::always) columns.emplace_back("sync always");
  if (options.max_bytes > 0U) columns.push_back("max-bytes " + size_text(*options.max_bytes));
  if (options.max_age > Duration::zero()) {
    columns.push_back("max-age " + seconds_text(*options.max_age));
  }
  if (options.until_acknowledged.value_or(false)) columns.emplace_back("until-acknowledged");
  if (!stream.failure.empty()) columns.push_back("failed: " + printable(stream.failure));
  return joined(columns, "\t");
}

std::string durable_line(const std::string& stream, const DurableInfo& durable) {
  std::vector<std::string> columns{
      printable(stream), printable(durable.name), "acknowledged " + to_string(durable.acknowledged),
      "lag " + to_string(durable.lag), "pending " + to_string(durable.pending)};
  if (durable.dead_letters > 0) columns.push_back("dead " + to_string(durable.dead_letters));
  if (durable.lost > 0) columns.push_back("lost " + to_string(durable.lost));
  const DurableOptions& options = durable.options;
  if (is_set(options.pattern)) columns.push_back("pattern " + quote_if_needed(*options.pattern));
  if (is_set(options.where)) columns.push_back("where " + quote_if_needed(*options.where));
  return joined(columns, "\t");
}

std::string message_line(ValueFormat& format, const Message& message, bool json) {
  if (!json) return to_string(message.offset()) + '\t' + format.update_line(message);
  return format.update_json(message)
      .number("offset", message.offset())
      .text("time", wall_time_text(message.wall_time()))
      .number("deliveries", message.deliveries())
      .str();
}

}  // namespace latchbus::tools::cli
