// Runs the real `latchbus` program on a bus of the test's own.
#pragma once

#include <filesystem>
#include <ostream>
#include <string>
#include <vector>

#include "support/child.hpp"
#include "support/scratch_bus.hpp"

namespace latchbus::test {

using Words = std::vector<std::string>;

struct Outcome {
  int status = 0;
  std::string out;
  std::string err;

  friend std::ostream& operator<<(std::ostream& stream, const Outcome& outcome);
};

/// Matches success, with nothing on standard error.
testing::Matcher<Outcome> Prints(const testing::Matcher<std::string>& out);
/// Matches this status, with nothing on standard output and these words on standard error.
testing::Matcher<Outcome> Exits(int status, const std::string& words);

/// What standard output is connected to.
enum class Sink { pipe, terminal, full_disk, closed };

/// A running program, found through `$PATH` if need be, and killed when this object goes.
class Program {
 public:
  Program(const Words& words, const std::filesystem::path& bus_directory, const std::string& input,
          Sink sink);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program();

  /// The next line without its newline. Throws if none comes within `kLongWait`.
  std::string read_line();
  /// Whether the program has written all that its pipe will hold.
  [[nodiscard]] bool output_is_full() const;
  void close_output();
  /// Waits for the end, reading what is left of standard output.
  Outcome finish();

  Child& child() { return child_; }

 private:
  struct Streams {
    int input;
    int output_reader;
    int output_writer;
    int errors;
  };
  static Streams open_streams(const std::string& input, Sink sink);
  bool read_more();

  Streams streams_;
  Child child_;
  std::string unread_;
};

/// `$LATCHBUS_BUS` names `bus`, and `$LATCHBUS_DIR` holds nothing else.
class CommandLine : public testing::Test {
 protected:
  [[nodiscard]] Program start(Words words, const std::string& input = "",
                              Sink sink = Sink::pipe) const;
  [[nodiscard]] Outcome run(const Words& words, const std::string& input = "",
                            Sink sink = Sink::pipe) const;
  /// Runs a program other than `latchbus`.
  [[nodiscard]] Outcome run_other(const Words& words, const std::string& input = "") const;
  /// Skips the test if there is no `promtool`, so call it last.
  void expect_promtool_to_accept(const std::string& metrics) const;
  /// Returns the file's path.
  [[nodiscard]] std::string write_file(const std::string& name, const std::string& bytes) const;

  ScratchBus bus;
  ScratchDirectory files;
};

/// A text's hash in 16 hex digits.
std::string hash_digits(const std::string& text);

}  // namespace latchbus::test
