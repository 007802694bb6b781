// Servers and bridges as real processes, each with its output in a file.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "support/child.hpp"
#include "support/scratch_bus.hpp"

namespace latchbus::test {

using Arguments = std::vector<std::string>;

inline Arguments operator+(Arguments left, const Arguments& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

/// A program that is killed when this object goes. Its output is shown if the test has failed.
class Service {
 public:
  /// Words of the form NAME=VALUE before the program are set in its environment.
  explicit Service(const Arguments& command);
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;
  ~Service();

  [[nodiscard]] std::string output() const;
  /// Waits for the words to be in its output.
  [[nodiscard]] testing::AssertionResult says(const std::string& words) const;
  /// Waits for it to end with this status, having said these words.
  [[nodiscard]] testing::AssertionResult ends(int status, const std::string& words = "");
  /// Sends SIGTERM, and returns the exit status.
  int terminate();

  Child& child() { return child_; }

 private:
  ScratchDirectory directory_;
  Child child_;
};

/// A bus's command line for a bridge.
Arguments bridge_command(const std::string& program, const ScratchBus& bus);

/// One member of a JSON object, as text. Empty if there is none.
std::string member_of(const std::optional<Value>& value, const std::string& member);

/// Waits for a key to have this text, or with "(none)" to be absent.
testing::AssertionResult comes_to_hold(const Bus& bus, const std::string& key,
                                       const std::string& text);

std::string contents_of(const std::filesystem::path& path);
/// Returns the path.
std::string write_file(const std::filesystem::path& path, const std::string& bytes);

}  // namespace latchbus::test
