// Finds what an MCAP file has, and where. cursor.hpp then gives its messages.
//
// It walks the data section, and jumps over each chunk that the summary lists. So it reads little
// of a file that has an index, and all of one that has none, such as one whose writer was killed.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "mcap/buffer.hpp"
#include "mcap/file.hpp"
#include "mcap/records.hpp"

namespace latchbus::tools::mcap {

/// A stretch of the file that has messages: a chunk, or a run of messages that are in none.
struct Span {
  std::uint64_t offset = 0;
  std::uint64_t length = 0;
  Time start_time = 0;
  Time end_time = 0;
  std::uint64_t index_offset = 0;  ///< Of its chunk index, if it has one.
  bool is_chunk = false;
};

struct Contents {
  Header header{};
  std::map<std::uint16_t, Schema> schemas{};
  std::map<std::uint16_t, Channel> channels{};
  std::vector<Metadata> metadata{};
  Statistics statistics{};
  std::set<std::string, std::less<>> compressions{};  ///< As chunks spell them.
  std::vector<Span> spans{};                          ///< In the order of the file.

  bool is_indexed = false;
  /// For a file with no footer, where its last whole record ends.
  std::optional<std::uint64_t> unfinished_at{};
  /// The first damage that was found on opening. The rest describes what can still be read.
  std::optional<Damaged> damage{};
};

class Reader {
 public:
  /// Throws if the file cannot be read, or does not begin as MCAP does.
  explicit Reader(std::string path);

  [[nodiscard]] const std::string& path() const { return file_.path(); }
  [[nodiscard]] std::uint64_t size() const { return file_.size(); }
  [[nodiscard]] const Contents& contents() const { return contents_; }
  /// Null if the channel has none.
  [[nodiscard]] const Schema* schema_of(const Channel& channel) const;

  /// The span's records, which lie in `room`. Throws `Malformed`.
  std::string_view load(const Span& span, Buffer& room, Buffer& scratch) const;
  /// Those on which the span may have messages: all of them, unless an index says. Throws
  /// `Damaged`.
  [[nodiscard]] std::vector<const Channel*> channels_in(const Span& span) const;

 private:
  InputFile file_;
  Contents contents_;
};

/// Throws `Malformed` if there is no such channel.
const Channel& channel_of(const Message& message, const Contents& contents);

}  // namespace latchbus::tools::mcap
