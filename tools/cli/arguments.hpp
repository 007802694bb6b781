// How commands and their options are spelled, and the help that describes them.
#pragma once

#include <string>
#include <vector>

#include "commands.hpp"

namespace latchbus::tools::cli {

struct Invocation {
  Command command = nullptr;  ///< Null after `--help` or `--version`.
  Request request;
  std::string help;  ///< What to print when there is no command.
};

/// Takes the words after the program's name. Throws `std::invalid_argument` on a usage error.
Invocation parse_arguments(const std::vector<std::string>& words);

}  // namespace latchbus::tools::cli
