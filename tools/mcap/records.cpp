#include "mcap/records.hpp"

#include <algorithm>

namespace latchbus::tools::mcap {
namespace {

Properties take_properties(Fields& fields) {
  Properties properties;
  for (Fields entries(fields.sized()); !entries.empty();) {
    const std::string_view name = entries.sized();
    properties.emplace(name, entries.sized());
  }
  return properties;
}

void put_properties(std::string& out, const Properties& properties) {
  put_sized(out, [&] {
    for (const auto& [name, value] : properties) {
      put_string(out, name);
      put_string(out, value);
    }
  });
}

template <class Map>
void take_by_channel(Fields& fields, Map& map) {
  for (Fields entries(fields.sized()); !entries.empty();) {
    const auto channel_id = entries.take<std::uint16_t>();
    map.insert(map.end(), {channel_id, entries.take<std::uint64_t>()});
  }
}

void put_by_channel(std::string& out, const auto& map) {
  put_sized(out, [&] {
    for (const auto& [channel_id, number] : map) put(out, channel_id, number);
  });
}

}  // namespace

Record Record::take(Fields& records) {
  const auto opcode = static_cast<Opcode>(records.take<std::uint8_t>());
  return {opcode, Fields(records.bytes(records.take<std::uint64_t>()))};
}

Header Header::read(Fields fields) {
  return {std::string(fields.sized()), std::string(fields.sized())};
}

void put_record(std::string& out, const Header& header) {
  put_record(out, Opcode::header, [&] {
    put_string(out, header.profile);
    put_string(out, header.library);
  });
}

Schema Schema::read(Fields fields) {
  Schema schema;
  fields.read(schema.id);
  schema.name = fields.sized();
  schema.encoding = fields.sized();
  schema.data = fields.sized();
  return schema;
}

void put_record(std::string& out, const Schema& schema) {
  put_record(out, Opcode::schema, [&] {
    put(out, schema.id);
    put_string(out, schema.name);
    put_string(out, schema.encoding);
    put_string(out, schema.data);
  });
}

Channel Channel::read(Fields fields) {
  Channel channel;
  fields.read(channel.id, channel.schema_id);
  channel.topic = fields.sized();
  channel.encoding = fields.sized();
  channel.metadata = take_properties(fields);
  return channel;
}

void put_record(std::string& out, const Channel& channel) {
  put_record(out, Opcode::channel, [&] {
    put(out, channel.id, channel.schema_id);
    put_string(out, channel.topic);
    put_string(out, channel.encoding);
    put_properties(out, channel.metadata);
  });
}

Message Message::read(Fields fields) {
  Message message;
  fields.read(message.channel_id, message.sequence, message.log_time, message.publish_time);
  message.data = fields.rest();
  return message;
}

Chunk Chunk::read(Fields fields) {
  Chunk chunk;
  fields.read(chunk.start_time, chunk.end_time, chunk.unpacked_size, chunk.crc);
  chunk.compression = fields.sized();
  chunk.packed = fields.bytes(fields.take<std::uint64_t>());
  return chunk;
}

void put_head(std::string& out, const Chunk& chunk) {
  std::string fields;
  put(fields, chunk.start_time, chunk.end_time, chunk.unpacked_size, chunk.crc);
  put_string(fields, chunk.compression);
  put(fields, std::uint64_t{chunk.packed.size()});
  put(out, static_cast<std::uint8_t>(Opcode::chunk),
      std::uint64_t{fields.size() + chunk.packed.size()});
  out += fields;
}

ChunkIndex ChunkIndex::read(Fields fields) {
  ChunkIndex index;
  fields.read(index.start_time, index.end_time, index.offset, index.length);
  take_by_channel(fields, index.message_indexes);
  fields.read(index.message_indexes_length);
  index.compression = fields.sized();
  fields.read(index.packed_size, index.unpacked_size);
  return index;
}

void put_record(std::string& out, const ChunkIndex& index) {
  put_record(out, Opcode::chunk_index, [&] {
    put(out, index.start_time, index.end_time, index.offset, index.length);
    put_by_channel(out, index.message_indexes);
    put(out, index.message_indexes_length);
    put_string(out, index.compression);
    put(out, index.packed_size, index.unpacked_size);
  });
}

Statistics Statistics::read(Fields fields) {
  Statistics all;
  fields.read(all.messages, all.schemas, all.channels, all.attachments, all.metadata, all.chunks,
              all.start_time, all.end_time);
  take_by_channel(fields, all.messages_by_channel);
  return all;
}

void Statistics::count(std::uint16_t channel_id, std::uint64_t more, Time first, Time last) {
  start_time = messages == 0 ? first : std::min(start_time, first);
  end_time = std::max(end_time, last);
  messages += more;
  messages_by_channel[channel_id] += more;
}

void put_record(std::string& out, const Statistics& statistics) {
  put_record(out, Opcode::statistics, [&] {
    put(out, statistics.messages, statistics.schemas, statistics.channels, statistics.attachments,
        statistics.metadata, statistics.chunks, statistics.start_time, statistics.end_time);
    put_by_channel(out, statistics.messages_by_channel);
  });
}

Metadata Metadata::read(Fields fields) {
  return {std::string(fields.sized()), take_properties(fields)};
}

void put_record(std::string& out, const Metadata& metadata) {
  put_record(out, Opcode::metadata, [&] {
    put_string(out, metadata.name);
    put_properties(out, metadata.entries);
  });
}

}  // namespace latchbus::tools::mcap
