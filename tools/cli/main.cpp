// The latchbus command: runs one command, and turns its outcome into an exit status.
#include <exception>
#include <new>

#include "arguments.hpp"
#include "commands.hpp"
#include "output.hpp"

namespace latchbus::tools::cli {
namespace {

Status run(int count, char** words) try {
  Output output;
  const Invocation invocation = parse_arguments({words + 1, words + count});
  Status status = Status::success;
  if (invocation.command == nullptr) {
    output.write(invocation.help);
  } else {
    status = invocation.command(invocation.request, output);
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
