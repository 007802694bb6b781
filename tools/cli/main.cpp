// The latchbus command: runs one command, and turns its result into an exit status.
#include <exception>
#include <new>

#include "arguments.hpp"
#include "commands.hpp"
#include "output.hpp"

namespace latchbus::tools::cli {
namespace {

/// A failing disk is an error, even of a command that then finds nothing more or times out.
Status run_and_sync(Command command, const Request& request, Output& output) try {
  const Status status = command(request, output);
  request.sync_writes();
  return status;
} catch (const NotThere&) {
  request.sync_writes();
  throw;
}

Status run(int count, char** words) try {
  Output output;
  const Invocation invocation = parse_arguments({words + 1, words + count});
  Status status = Status::success;
  if (invocation.command == nullptr) {
    output.write(invocation.help);
  } else {
    status = run_and_sync(invocation.command, invocation.request, output);
  }
  output.flush();
  return status;
} catch (const OutputClosed&) {
  return Status::error;  // The output is incomplete, but whoever closed the pipe knows that.
} catch (const NotThere& absence) {
  report(absence.what());
  return Status::not_there;
} catch (const Error& error) {
  report(error.what());
  return error.code() == Errc::not_found ? Status::not_there : Status::error;
} catch (const std::bad_alloc&) {
  report("out of memory");
  return Status::error;
} catch (const std::exception& error) {
  report(error.what());
  return Status::error;
}

}  // namespace
}  // namespace latchbus::tools::cli

int main(int count, char** words) {
  return static_cast<int>(latchbus::tools::cli::run(count, words));
}
