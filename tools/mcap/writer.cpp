#include "mcap/writer.hpp"

namespace latchbus::tools::mcap {
namespace {

/// The summary's groups of records, and then where each is, and then the footer.
class Summary {
 public:
  explicit Summary(OutputFile& file) : file_(file), start_(file.size()) {}

  void add_group(Opcode opcode, const Spool& records) {
    if (records.size() == 0) return;
    put_record(offsets_, Opcode::summary_offset, [&] {
      put(offsets_, static_cast<std::uint8_t>(opcode), file_.size(), records.size());
    });
    records.replay([&](std::string_view piece) {
      crc_ = crc32_of(piece, crc_);
      file_.append(piece);
    });
  }

  void finish() {
    std::string out = offsets_;
    put(out, static_cast<std::uint8_t>(Opcode::footer),
        std::uint64_t{kFooterBytes - kRecordHeadBytes}, start_, file_.size());
    put(out, crc32_of(out, crc_));
    file_.append(out.append(kMagic));
  }

 private:
  OutputFile& file_;
  std::uint64_t start_;
  std::string offsets_;
  std::uint32_t crc_ = 0;
};

std::string record_of(const auto& record) {
  std::string out;
  put_record(out, record);
  return out;
}

}  // namespace

Writer::Writer(const std::string& path, const WriterOptions& options)
    : file_(path, options.if_exists),
      chunk_bytes_(options.chunk_bytes),
      data_(begun(options), options.compression, options.is_live),
      flushed_size_(data_.size()) {}

OutputFile& Writer::begun(const WriterOptions& options) {
  file_.append(std::string(kMagic) + record_of(options.header));
  append(options.metadata);
  return file_;
}

void Writer::append(const std::vector<Metadata>& metadata) {
  for (const Metadata& each : metadata) {
    const std::string record = record_of(each);
    std::string index;
    put_record(index, Opcode::metadata_index, [&] {
      put(index, file_.size(), std::uint64_t{record.size()});
      put_string(index, each.name);
    });
    file_.append(record);
    metadata_indexes_.append(index);
    ++metadata_count_;
  }
}

std::uint16_t Writer::define(auto& definition, std::uint16_t& count, Spool& copies) {
  if (count == kMaxChannels) throw std::length_error("an MCAP file has no more ids");
  definition.id = ++count;
  const std::string record = record_of(definition);
  batch_.records += record;
  copies.append(record);
  return count;
}

std::uint16_t Writer::add(Schema schema) { return define(schema, schema_count_, schemas_); }

std::uint16_t Writer::add(Channel channel) { return define(channel, channel_count_, channels_); }

void Writer::flush() {
  if (batch_.records.empty()) {
    data_.throw_if_failed();
  } else {
    data_.submit(batch_);
  }
  flushed_size_ = data_.size();
}

void Writer::finish(const std::vector<Metadata>& metadata) {
  flush();
  data_.finish();
  append(metadata);
  std::string end;
  put_record(end, Opcode::data_end, [&] { put(end, std::uint32_t{0}); });  // Chunks have the CRCs.
  file_.append(end);

  Statistics statistics = data_.statistics();
  statistics.schemas = schema_count_;
  statistics.channels = channel_count_;
  statistics.metadata = metadata_count_;
  Summary summary(file_);
  summary.add_group(Opcode::schema, schemas_);
  summary.add_group(Opcode::channel, channels_);
  summary.add_group(Opcode::statistics, Spool(record_of(statistics)));
  summary.add_group(Opcode::chunk_index, data_.chunk_indexes());
  summary.add_group(Opcode::metadata_index, metadata_indexes_);
  summary.finish();
  file_.sync();
}

}  // namespace latchbus::tools::mcap
