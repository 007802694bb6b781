#include "mcap/reader.hpp"

#include <algorithm>
#include <utility>

#include "mcap/compression.hpp"

namespace latchbus::tools::mcap {
namespace {

constexpr std::uint64_t kLooseSpanBytes = 1 << 20;

/// A record in the file, before its fields are read.
struct Head {
  Opcode opcode{};
  std::uint64_t offset = 0;
  std::uint64_t length = 0;  ///< Of its fields.

  [[nodiscard]] std::uint64_t end() const { return offset + kRecordHeadBytes + length; }
};

/// Empty unless the whole record lies before `limit`.
std::optional<Head> head_at(Window& window, std::uint64_t offset, std::uint64_t limit) {
  if (offset > limit || limit - offset < kRecordHeadBytes) return std::nullopt;
  Fields fields(window.read(offset, kRecordHeadBytes));
  const Head head{static_cast<Opcode>(fields.take<std::uint8_t>()), offset,
                  fields.take<std::uint64_t>()};
  if (head.opcode == Opcode{}) throw Malformed("a record has the opcode 0");
  if (head.length > limit - offset - kRecordHeadBytes) return std::nullopt;
  return head;
}

Head whole_head_at(Window& window, std::uint64_t offset, std::uint64_t limit) {
  if (const std::optional<Head> head = head_at(window, offset, limit)) return *head;
  throw Malformed("a record reaches past the end of its section");
}

Fields fields_of(Window& window, const Head& head, std::uint64_t most = ~std::uint64_t{0}) {
  return Fields(window.read(head.offset + kRecordHeadBytes, std::min(head.length, most)));
}

template <class Definition>
void add_definition(std::map<std::uint16_t, Definition>& all, const Definition& definition) {
  if (all.try_emplace(definition.id, definition).first->second != definition) {
    throw Malformed("the id " + std::to_string(definition.id) + " is defined in two ways");
  }
}

class Survey {
 public:
  explicit Survey(const InputFile& file) : file_(file), window_(file), data_limit_(file.size()) {}

  Contents run() {
    try {
      read_header();
    } catch (const Malformed& fault) {
      throw Damaged(file_.path(), place_, fault.what());
    }
    const Contents blank = found_;
    const std::optional<Damaged> in_summary = damage_of(&Survey::read_summary);
    if (!found_.is_indexed) {
      found_ = blank;
      listed_.clear();
    }
    const std::optional<Damaged> in_data = damage_of(&Survey::read_data);
    found_.damage = in_data ? in_data : in_summary;
    // An index still leads to the chunks beyond the damage.
    for (const auto& [offset, chunk] : listed_) found_.spans.push_back(chunk.span);
    std::ranges::sort(found_.spans, {}, &Span::offset);
    return std::move(found_);
  }

 private:
  struct Listed {
    Span span;
    std::uint64_t end = 0;  ///< Of the message indexes that follow it.
  };

  std::optional<Damaged> damage_of(void (Survey::*step)()) try {
    (this->*step)();
    return std::nullopt;
  } catch (const Malformed& fault) {
    return Damaged(file_.path(), place_, fault.what());
  }

  void read_header() {
    const std::string_view start = window_.read(0, std::min(file_.size(), kMagic.size()));
    if (start != kMagic) {
      std::string hint = start.empty() ? ": it is empty" : "";
      if (start == "SQLite f" || start == "#ROSBAG ")
        hint = ". It is an older bag: convert it first";
      throw std::runtime_error("'" + file_.path() + "' is not an MCAP file, at byte 0" + hint);
    }
    place_ = kMagic.size();
    const Head head = whole_head_at(window_, place_, file_.size());
    if (head.opcode != Opcode::header) throw Malformed("the first record is not a header");
    found_.header = Header::read(fields_of(window_, head));
    data_start_ = head.end();
  }

  void read_summary() {
    if (file_.size() - data_start_ < kFooterBytes + kMagic.size()) return;
    const std::uint64_t footer = file_.size() - kFooterBytes - kMagic.size();
    Fields fields(window_.read(footer, kFooterBytes + kMagic.size()));
    std::uint8_t opcode = 0;
    std::uint64_t length = 0;
    std::uint64_t start = 0;
    std::uint64_t offsets_start = 0;
    std::uint32_t crc = 0;
    fields.read(opcode, length, start, offsets_start, crc);
    if (fields.rest() != kMagic) return;
    place_ = footer;
    if (static_cast<Opcode>(opcode) != Opcode::footer ||
        length != kFooterBytes - kRecordHeadBytes) {
      throw Malformed("the last record is not a footer");
    }
    is_finished_ = true;
    data_limit_ = footer;
    if (start == 0) return;
    if (start < data_start_ || start > footer) throw Malformed("the footer points to no summary");
    place_ = start;
    if (crc != 0 && window_.crc_of(start, footer + kFooterBytes - sizeof crc) != crc) {
      throw Malformed("the summary does not match its CRC");
    }
    while (place_ < footer) {
      const Head head = whole_head_at(window_, place_, footer);
      note_in_summary(head, start);
      place_ = head.end();
    }
    data_limit_ = start;
    found_.is_indexed = is_summary_enough();
  }

  void note_in_summary(const Head& head, std::uint64_t summary_start) {
    if (head.opcode == Opcode::schema || head.opcode == Opcode::channel) {
      note_definition({head.opcode, fields_of(window_, head)});
    } else if (head.opcode == Opcode::statistics) {
      found_.statistics = Statistics::read(fields_of(window_, head));
    } else if (head.opcode == Opcode::chunk_index) {
      const ChunkIndex index = ChunkIndex::read(fields_of(window_, head));
      if (index.offset < data_start_ || index.offset > summary_start || index.length == 0 ||
          index.length > summary_start - index.offset ||
          index.message_indexes_length > summary_start - index.offset - index.length) {
        throw Malformed("the index has a chunk that is not in the data section");
      }
      listed_[index.offset] = {
          {index.offset, index.length, index.start_time, index.end_time, head.offset, true},
          index.offset + index.length + index.message_indexes_length};
      found_.compressions.insert(index.compression);
    }
  }

  /// Each part of a summary is optional. Without one of these, the chunks must be unpacked anyway.
  [[nodiscard]] bool is_summary_enough() const {
    const auto is_known = [&](const auto& entry) {
      const auto channel = found_.channels.find(entry.first);
      return channel != found_.channels.end() && has_its_schema(channel->second);
    };
    const auto& counts = found_.statistics.messages_by_channel;
    return !listed_.empty() && !counts.empty() && std::ranges::all_of(counts, is_known);
  }

  [[nodiscard]] bool has_its_schema(const Channel& channel) const {
    return channel.schema_id == 0 || found_.schemas.contains(channel.schema_id);
  }

  void read_data() {
    place_ = data_start_;
    bool has_ended = false;
    while (!has_ended && place_ < data_limit_) {
      if (const auto chunk = listed_.find(place_); chunk != listed_.end()) {
        place_ = chunk->second.end;
        continue;
      }
      const std::optional<Head> head = is_finished_ ? whole_head_at(window_, place_, data_limit_)
                                                    : head_at(window_, place_, data_limit_);
      if (!head) break;
      note_in_data(*head);
      has_ended = head->opcode == Opcode::data_end;
      place_ = head->end();
    }
    if (!is_finished_) found_.unfinished_at = place_;
  }

  void note_in_data(const Head& head) {
    switch (head.opcode) {
      case Opcode::schema:
      case Opcode::channel:
        return note_definition({head.opcode, fields_of(window_, head)});
      case Opcode::message:
        return note_loose_message(head);
      case Opcode::chunk:
        return note_chunk(head);
      case Opcode::metadata:
        return found_.metadata.push_back(Metadata::read(fields_of(window_, head)));
      case Opcode::attachment:
        if (!found_.is_indexed) ++found_.statistics.attachments;
        return;
      case Opcode::data_end:
        return check_data(head);
      default:
        return;
    }
  }

  void note_definition(const Record& record) {
    if (record.opcode == Opcode::channel) {
      add_definition(found_.channels, Channel::read(record.fields));
    } else if (record.opcode == Opcode::schema) {
      const Schema schema = Schema::read(record.fields);
      if (schema.id != 0) add_definition(found_.schemas, schema);
    }
  }

  void note_message(const Message& message, Span& span) {
    const Channel& channel = channel_of(message, found_);
    if (!has_its_schema(channel)) {
      throw Malformed("the schema " + std::to_string(channel.schema_id) + " was never defined");
    }
    span.start_time = std::min(span.start_time, message.log_time);
    span.end_time = std::max(span.end_time, message.log_time);
    if (!found_.is_indexed) {
      found_.statistics.count(message.channel_id, 1, message.log_time, message.log_time);
    }
  }

  void note_loose_message(const Head& head) {
    std::vector<Span>& spans = found_.spans;
    const bool goes_on = !spans.empty() && !spans.back().is_chunk &&
                         spans.back().offset + spans.back().length == head.offset &&
                         head.end() - spans.back().offset <= kLooseSpanBytes;
    Span span = goes_on ? spans.back() : Span{.offset = head.offset, .start_time = ~Time{0}};
    note_message(Message::read(fields_of(window_, head, kMessageHeadBytes)), span);
    span.length = head.end() - span.offset;
    (goes_on ? spans.back() : spans.emplace_back()) = span;
  }

  void note_chunk(const Head& head) {
    const Chunk chunk = Chunk::read(fields_of(window_, head));
    Span span{.offset = head.offset,
              .length = head.end() - head.offset,
              .start_time = ~Time{0},
              .is_chunk = true};
    for (Fields records(unpack(chunk, unpacked_)); !records.empty();) {
      const Record record = Record::take(records);
      note_definition(record);
      if (record.opcode == Opcode::message) note_message(Message::read(record.fields), span);
    }
    if (span.start_time <= span.end_time) found_.spans.push_back(span);
    if (!found_.is_indexed) ++found_.statistics.chunks;
    found_.compressions.emplace(chunk.compression);
  }

  /// With an index, that would be the only reason to read the whole file.
  void check_data(const Head& end) {
    const auto crc = fields_of(window_, end).take<std::uint32_t>();
    if (crc != 0 && !found_.is_indexed && window_.crc_of(0, end.offset) != crc) {
      throw Malformed("the data section, which ends here, does not match its CRC");
    }
  }

  const InputFile& file_;
  Window window_;
  Buffer unpacked_;
  Contents found_;
  std::map<std::uint64_t, Listed> listed_;  ///< The summary's chunks, by offset.
  std::uint64_t place_ = 0;                 ///< The record at hand.
  std::uint64_t data_start_ = 0;
  std::uint64_t data_limit_;
  bool is_finished_ = false;
};

}  // namespace

const Channel& channel_of(const Message& message, const Contents& contents) {
  const auto channel = contents.channels.find(message.channel_id);
  if (channel != contents.channels.end()) return channel->second;
  throw Malformed("the channel " + std::to_string(message.channel_id) + " was never defined");
}

Reader::Reader(std::string path) : file_(std::move(path)), contents_(Survey(file_).run()) {}

const Schema* Reader::schema_of(const Channel& channel) const {
  const auto schema = contents_.schemas.find(channel.schema_id);
  return schema != contents_.schemas.end() ? &schema->second : nullptr;
}

std::string_view Reader::load(const Span& span, Buffer& room, Buffer& scratch) const {
  Fields bytes(file_.read(span.offset, span.length, room));
  if (!span.is_chunk) return bytes.rest();
  const Record record = Record::take(bytes);
  if (record.opcode != Opcode::chunk)
    throw Malformed("the index has a chunk here, but there is none");
  const Chunk chunk = Chunk::read(record.fields);
  const std::string_view records = unpack(chunk, scratch);
  if (!chunk.compression.empty()) std::swap(room, scratch);
  return records;
}

std::vector<const Channel*> Reader::channels_in(const Span& span) const try {
  std::vector<const Channel*> channels;
  if (span.index_offset != 0) {
    Buffer room;
    const std::uint64_t length =
        Fields(file_.read(span.index_offset + 1, 8, room)).take<std::uint64_t>();
    const Fields fields(file_.read(span.index_offset + kRecordHeadBytes, length, room));
    for (const auto& [channel_id, offset] : ChunkIndex::read(fields).message_indexes) {
      channels.push_back(&channel_of({.channel_id = channel_id}, contents_));
    }
  }
  if (channels.empty()) {
    for (const auto& [id, channel] : contents_.channels) channels.push_back(&channel);
  }
  return channels;
} catch (const Malformed& fault) {
  throw Damaged(path(), span.index_offset, fault.what());
}

}  // namespace latchbus::tools::mcap
