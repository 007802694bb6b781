// Writes an MCAP file that is chunked and indexed.
//
// The file is only appended to, and each chunk defines the channels that it is the first to use.
// So a file whose writer died, or whose disk filled, is good as far as its last whole chunk.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "mcap/compression.hpp"
#include "mcap/data_section.hpp"
#include "mcap/file.hpp"
#include "mcap/records.hpp"

namespace latchbus::tools::mcap {

struct WriterOptions {
  Header header{};
  std::vector<Metadata> metadata{};  ///< It goes first, so even an unfinished file has it.
  IfExists if_exists = IfExists::fail;
  Compression compression = Compression::zstd;
  /// Whether keeping up matters more than the file's size: see `DataSection`.
  bool is_live = false;
  /// A chunk ends with the message that brings it to this size.
  std::size_t chunk_bytes = 1 << 20;
};

class Writer {
 public:
  Writer(const std::string& path, const WriterOptions& options);

  /// Each returns the id that it gave. Throws `std::length_error` past `kMaxChannels`.
  std::uint16_t add(Schema schema);
  std::uint16_t add(Channel channel);

  /// `fill(std::string&)` appends more to the message's data, and so spares a copy.
  void write(const Message& message, const std::invocable<std::string&> auto& fill) {
    std::string& out = batch_.records;
    const std::size_t offset = out.size();
    try {
      put_record(out, Opcode::message, [&] {
        put(out, message.channel_id, message.sequence, message.log_time, message.publish_time);
        out += message.data;
        fill(out);
      });
      if (out.size() > kMaxChunkBytes) throw std::length_error("a message is too large to record");
    } catch (...) {
      out.resize(offset);
      throw;
    }
    batch_.entries.push_back({message.channel_id, message.log_time, offset});
    if (out.size() >= chunk_bytes_) flush();
  }
  void write(const Message& message) {
    write(message, [](std::string& /*out*/) {});
  }

  /// Ends the chunk, which is then soon in the file. Throws if an earlier write has failed.
  void flush();
  /// Writes the summary, and returns once the file is on the disk.
  void finish(const std::vector<Metadata>& metadata = {});

  [[nodiscard]] std::size_t channel_count() const { return channel_count_; }
  /// What the file would have if it ended now. Until they are packed, chunks count in full.
  [[nodiscard]] std::uint64_t size() const {
    return flushed_size_ + batch_.size() + schemas_.size() + channels_.size();
  }
  /// Once it has finished.
  [[nodiscard]] std::uint64_t final_size() const { return file_.size(); }

 private:
  /// Leaves room for compression to make a chunk a little larger.
  static constexpr std::uint64_t kMaxChunkBytes = kMaxRecordBytes - kMaxRecordBytes / 64;

  std::uint16_t define(auto& definition, std::uint16_t& count, Spool& copies);
  OutputFile& begun(const WriterOptions& options);
  void append(const std::vector<Metadata>& metadata);

  OutputFile file_;
  Spool metadata_indexes_;
  std::uint32_t metadata_count_ = 0;
  std::size_t chunk_bytes_;
  DataSection data_;
  Batch batch_;
  std::uint64_t flushed_size_ = 0;
  std::uint16_t schema_count_ = 0;
  std::uint16_t channel_count_ = 0;
  Spool schemas_;
  Spool channels_;
};

}  // namespace latchbus::tools::mcap
