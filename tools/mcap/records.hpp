// The records of an MCAP file. Each is an opcode, a length of 8 bytes, and its fields.
//
//   magic, header
//   data:     schemas, channels and messages, loose or in chunks; message indexes; metadata; its
//   end summary:  the schemas and channels again, statistics, an index of the chunks   (optional)
//   footer, magic
//
// A later version may add fields to a record, so what follows the known ones is ignored.
#pragma once

#include <cstdint>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "mcap/fields.hpp"

namespace latchbus::tools::mcap {

/// Nanoseconds, usually since 1970.
using Time = std::uint64_t;
using Properties = std::map<std::string, std::string, std::less<>>;

inline constexpr std::string_view kMagic = "\x89MCAP0\r\n";
inline constexpr std::size_t kRecordHeadBytes = 9;
inline constexpr std::size_t kFooterBytes = kRecordHeadBytes + 20;
/// A message's record, without its data.
inline constexpr std::size_t kMessageHeadBytes = kRecordHeadBytes + 22;
/// Of channels, and of schemas. Their ids have 16 bits.
inline constexpr std::size_t kMaxChannels = 65535;
/// The most that a record or an unpacked chunk may have. The format itself has no limit.
inline constexpr std::uint64_t kMaxRecordBytes = std::uint64_t{2} << 30;

enum class Opcode : std::uint8_t {
  header = 0x01,
  footer = 0x02,
  schema = 0x03,
  channel = 0x04,
  message = 0x05,
  chunk = 0x06,
  message_index = 0x07,
  chunk_index = 0x08,
  attachment = 0x09,
  statistics = 0x0b,
  metadata = 0x0c,
  metadata_index = 0x0d,
  summary_offset = 0x0e,
  data_end = 0x0f,
};

struct Damaged : std::runtime_error {
  Damaged(const std::string& path, std::uint64_t offset, const std::string& fault)
      : std::runtime_error("'" + path + "' is damaged at byte " + std::to_string(offset) + ": " +
                           fault) {}
};

struct Header {
  std::string profile;
  std::string library;

  static Header read(Fields fields);
};

struct Schema {
  std::uint16_t id = 0;
  std::string name{};
  std::string encoding{};
  std::string data{};

  static Schema read(Fields fields);
  friend bool operator==(const Schema&, const Schema&) = default;
};

struct Channel {
  std::uint16_t id = 0;
  std::uint16_t schema_id = 0;  ///< 0 for none.
  std::string topic{};
  std::string encoding{};
  Properties metadata{};

  static Channel read(Fields fields);
  friend bool operator==(const Channel&, const Channel&) = default;
};

struct Message {
  std::uint16_t channel_id = 0;
  std::uint32_t sequence = 0;
  Time log_time = 0;
  Time publish_time = 0;
  std::string_view data{};

  static Message read(Fields fields);
};

struct Chunk {
  Time start_time = 0;
  Time end_time = 0;
  std::uint64_t unpacked_size = 0;
  std::uint32_t crc = 0;  ///< Of the unpacked records. As everywhere, 0 means that there is none.
  std::string_view compression{};
  std::string_view packed{};

  static Chunk read(Fields fields);
};

struct ChunkIndex {
  Time start_time = 0;
  Time end_time = 0;
  std::uint64_t offset = 0;
  std::uint64_t length = 0;
  /// For each channel that the chunk has, where its message index is. It may be left empty.
  std::vector<std::pair<std::uint16_t, std::uint64_t>> message_indexes{};
  std::uint64_t message_indexes_length = 0;
  std::string compression{};
  std::uint64_t packed_size = 0;
  std::uint64_t unpacked_size = 0;

  static ChunkIndex read(Fields fields);
};

struct Statistics {
  std::uint64_t messages = 0;
  std::uint16_t schemas = 0;
  std::uint32_t channels = 0;
  std::uint32_t attachments = 0;
  std::uint32_t metadata = 0;
  std::uint32_t chunks = 0;
  Time start_time = 0;
  Time end_time = 0;
  std::map<std::uint16_t, std::uint64_t> messages_by_channel{};

  static Statistics read(Fields fields);
  void count(std::uint16_t channel_id, std::uint64_t more, Time first, Time last);
};

struct Metadata {
  std::string name;
  Properties entries;

  static Metadata read(Fields fields);
};

struct Record {
  Opcode opcode{};
  Fields fields;

  /// Takes a whole record from the front.
  static Record take(Fields& records);
};

/// Appends a record, whose fields `fill` appends.
void put_record(std::string& out, Opcode opcode, const std::invocable auto& fill) {
  put(out, static_cast<std::uint8_t>(opcode));
  put_sized<std::uint64_t>(out, fill);
}

void put_record(std::string& out, const Header& header);
void put_record(std::string& out, const Schema& schema);
void put_record(std::string& out, const Channel& channel);
void put_record(std::string& out, const ChunkIndex& index);
void put_record(std::string& out, const Statistics& statistics);
void put_record(std::string& out, const Metadata& metadata);
/// All of the record but the bytes of `packed`, which are too many to copy.
void put_head(std::string& out, const Chunk& chunk);

}  // namespace latchbus::tools::mcap
