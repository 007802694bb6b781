// consume, and durable ls, rewind and rm.
#include "commands.hpp"
#include "common/stop_signal.hpp"
#include "follow.hpp"
#include "stream_format.hpp"

namespace latchbus::tools::cli {

Status run_consume(const Request& request, Output& output) {
  catch_stop_signals(OutputOnStop::cut);
  const Bus bus = request.open_bus();
  Stream stream = request.stream_in(bus);
  DurableOptions options = request.durable_options;
  options.from = request.start;
  Durable durable = stream.durable(request.durable, options);
  const Offset last = stream.info().last;
  ValueFormat format(bus);
  Offset reached = 0;
  const auto print_next = [&] {
    const std::optional<Message> message = durable.try_next();
    if (!message) return false;
    reached = message->offset();
    output.line(message_line(format, *message, request.json));
    output.flush();  // If this throws, the message goes back to the durable.
    if (!message->ack()) {
      report("message " + std::to_string(reached) + " was taken back before it had been written, " +
             "so it may come again. If the reader is slow, raise --ack-wait");
    }
    return true;
  };
  follow({durable.fd(), print_next, [&] { return reached < last; }}, request, output);
  return Status::success;
}

Status run_durable_ls(const Request& request, Output& output) {
  const Bus bus = request.open_bus();
  for (const StreamInfo& stream :
       request.stream.empty() ? bus.streams() : std::vector{request.stream_in(bus).info()}) {
    for (const DurableInfo& durable : stream.durables) {
      output.line(request.json ? durable_json(stream.name, durable)
                               : durable_line(stream.name, durable));
    }
  }
  return Status::success;
}

Status run_durable_rewind(const Request& request, Output& /*output*/) {
  request.stream_in(request.open_bus()).rewind(request.durable, request.start);
  return Status::success;
}

Status run_durable_rm(const Request& request, Output& /*output*/) {
  if (request.stream_in(request.open_bus()).remove_durable(request.durable)) return Status::success;
  throw NotThere("stream '" + request.stream + "' has no durable '" + request.durable + "'");
}

}  // namespace latchbus::tools::cli
