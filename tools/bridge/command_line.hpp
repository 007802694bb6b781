// A bridge's command line. CLI11 is slow to compile, so command_line.cpp alone includes it.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "bridge/options.hpp"

namespace CLI {
class App;
}

namespace latchbus::bridge {

class CommandLine {
 public:
  /// Starts with the common options, which go into `options`.
  CommandLine(const std::string& summary, CommonOptions& options);
  ~CommandLine();

  /// `take` is called for each use of the option. What it throws is shown after the option's name.
  void add(const std::string& name, const std::string& placeholder, const std::string& help,
           std::function<void(const std::string&)> take);
  void add_flag(const std::string& name, const std::string& help, bool& field);

  /// Returns false if it printed the help or the version instead. Throws `UsageError`.
  bool parse(std::span<char*> words);

 private:
  std::unique_ptr<CLI::App> app_;
};

}  // namespace latchbus::bridge
