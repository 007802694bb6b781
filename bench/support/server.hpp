// Another program, which runs for as long as an object lives.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "bench_timing/process.hpp"
#include "support/rows.hpp"

namespace bench {

class Server {
 public:
  /// Returns once `ready_text` is in the program's output. Throws `Skipped` if it does not start.
  Server(std::vector<std::string> command, const std::filesystem::path& log,
         std::string_view ready_text);

 private:
  Child child_;
};

}  // namespace bench
