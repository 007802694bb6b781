// stream create, ls, rm, append and read.
#include "commands.hpp"
#include "common/stop_signal.hpp"
#include "follow.hpp"
#include "stream_format.hpp"

namespace latchbus::tools::cli {

Status run_stream_create(const Request& request, Output& output) {
  const Stream stream = open_bus_with_store(request).stream(request.stream, request.stream_options);
  if (request.json) output.line(stream_json(stream.info()));
  return Status::success;
}

Status run_stream_ls(const Request& request, Output& output) {
  for (const StreamInfo& stream : request.open_bus().streams()) {
    output.line(request.json ? stream_json(stream) : stream_line(stream));
  }
  return Status::success;
}

Status run_stream_rm(const Request& request, Output& /*output*/) {
  if (open_bus_with_store(request).remove_stream(request.stream)) return Status::success;
  throw NotThere("there is no stream '" + request.stream + "'");
}

Status run_stream_append(const Request& request, Output& output) {
  const std::string bytes = given_value(request);
  const Offset offset = request.stream_in(request.open_bus()).append(bytes, request.key);
  output.line(request.json
                  ? JsonObject().text("stream", request.stream).number("offset", offset).str()
                  : std::to_string(offset));
  return Status::success;
}

Status run_stream_read(const Request& request, Output& output) {
  catch_stop_signals(OutputOnStop::cut);
  const Bus bus = request.open_bus();
  const Stream stream = request.stream_in(bus);
  StreamReader reader = stream.read(request.start);
  const Offset last = stream.info().last;
  const bool waits = request.follow || request.timeout != kForever;
  ValueFormat format(bus, {.summarises = output.is_terminal()});
  Offset reached = 0;
  const auto print_next = [&] {
    const std::optional<Message> message = reader.try_next();
    // Stopping at what was the end keeps a fast publisher from making this endless.
    if (!message || (!waits && message->offset() > last)) return false;
    reached = message->offset();
    output.line(message_line(format, *message, request.json));
    output.flush();
    return true;
  };
  follow({waits ? reader.fd() : -1, print_next, [&] { return reached < last; }}, request, output);
  return Status::success;
}

}  // namespace latchbus::tools::cli
