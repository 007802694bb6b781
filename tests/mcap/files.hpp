// MCAP files for a test, and all that they give back.
#pragma once

#include <fstream>
#include <ostream>
#include <sstream>
#include <string>
#include <vector>

#include "mcap/cursor.hpp"
#include "mcap/writer.hpp"
#include "support/scratch_bus.hpp"

namespace latchbus::test {

namespace mcap = tools::mcap;

struct Line {
  std::string topic;
  mcap::Time time = 0;
  std::string data;

  friend bool operator==(const Line&, const Line&) = default;
  friend std::ostream& operator<<(std::ostream& out, const Line& line) {
    return out << line.topic << '@' << line.time << '=' << line.data.substr(0, 20);
  }
};
using Lines = std::vector<Line>;

inline Line line_of(const mcap::Found& found) {
  return {found.channel->topic, found.message.log_time, std::string(found.message.data)};
}

inline Lines lines_in(const mcap::Files& files, const mcap::Selection& selection = {}) {
  Lines lines;
  mcap::Cursor cursor(files, selection);
  while (const std::optional<mcap::Found> found = cursor.next()) lines.push_back(line_of(*found));
  return lines;
}

inline std::string bytes_in(const std::string& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

inline void save(const std::string& path, const std::string& bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

class McapFiles : public testing::Test {
 protected:
  /// On three topics, at the times 1, 2, 3 and so on.
  static Lines sample(std::size_t count) {
    Lines lines;
    for (std::size_t time = 1; time <= count; ++time) {
      lines.push_back({"topic/" + std::to_string(time % 3), time,
                       std::string(time % 40, 'a') + patterned(time % 7, time)});
    }
    return lines;
  }

  /// Returns the file's path.
  std::string write(const Lines& lines, const mcap::WriterOptions& options = {.chunk_bytes = 256}) {
    std::string path = directory.path() / (std::to_string(++files_) + ".mcap");
    mcap::Writer writer(path, options);
    const std::uint16_t schema = writer.add(mcap::Schema{0, "Name", "language", "definition"});
    std::map<std::string, std::uint16_t> ids;
    for (const Line& line : lines) {
      std::uint16_t& id = ids[line.topic];
      if (id == 0) id = writer.add(mcap::Channel{0, schema, line.topic, "encoding", {{"a", "b"}}});
      writer.write({id, 7, line.time, line.time - 1, line.data});
    }
    writer.finish({{"note", {{"made by", "a test"}}}});
    return path;
  }

  ScratchDirectory directory;

 private:
  int files_ = 0;
};

}  // namespace latchbus::test
