#include "mcap/data_section.hpp"

#include <algorithm>
#include <utility>

namespace latchbus::tools::mcap {
namespace {

/// What waits is lost if the process is killed, so little may. A longer backlog stays in the bus.
constexpr std::uint64_t kMaxWaitingBytes = 32 << 20;
constexpr std::size_t kMaxWaitingChunks = 4;
constexpr double kMemory = 0.9;

}  // namespace

void Costs::note_packing(std::size_t bytes, std::size_t packed_bytes, Seconds time) {
  saved_bytes_ =
      saved_bytes_ * kMemory + static_cast<double>(bytes - std::min(bytes, packed_bytes));
  packing_seconds_ = packing_seconds_ * kMemory + time.count();
}

void Costs::note_writing(std::size_t bytes, Seconds time) {
  written_bytes_ = written_bytes_ * kMemory + static_cast<double>(bytes);
  writing_seconds_ = writing_seconds_ * kMemory + time.count();
}

bool Costs::is_packing_slower() const {
  return packing_seconds_ * written_bytes_ > saved_bytes_ * writing_seconds_;
}

DataSection::DataSection(OutputFile& file, Compression compression, bool is_live)
    : file_(file),
      compression_(compression),
      is_live_(is_live),
      written_bytes_(file.size()),
      thread_([this] { run(); }) {}

DataSection::~DataSection() { stop(); }

void DataSection::submit(Batch& batch) {
  batch.crc = crc32_of(batch.records);  // Here, since this thread has the time and the cache.
  std::unique_lock lock(mutex_);
  if (is_full()) is_behind_ = true;
  changed_.wait(lock, [&] { return failure_ || !is_full(); });
  if (failure_) std::rethrow_exception(failure_);
  waiting_bytes_ += batch.size();
  waiting_.push_back(std::exchange(batch, {}));
  if (!spare_.empty()) {
    batch = std::move(spare_.back());
    spare_.pop_back();
  }
  changed_.notify_all();
}

void DataSection::finish() {
  stop();
  spare_.clear();
  throw_if_failed();
}

void DataSection::throw_if_failed() const {
  const std::lock_guard lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
}

std::uint64_t DataSection::size() const {
  const std::lock_guard lock(mutex_);
  return written_bytes_ + waiting_bytes_;
}

/// One chunk may always wait beside the one that is being written, however large they are.
bool DataSection::is_full() const {
  return waiting_.size() >= kMaxWaitingChunks ||
         (!waiting_.empty() && waiting_bytes_ >= kMaxWaitingBytes);
}

void DataSection::stop() {
  {
    const std::lock_guard lock(mutex_);
    is_ending_ = true;
  }
  changed_.notify_all();
  if (thread_.joinable()) thread_.join();
}

void DataSection::run() try {
  for (std::unique_lock lock(mutex_);; changed_.notify_all()) {
    changed_.wait(lock, [&] { return is_ending_ || !waiting_.empty(); });
    if (waiting_.empty()) return;
    const bool is_behind = std::exchange(is_behind_, false);
    Batch batch = std::move(waiting_.front());
    waiting_.pop_front();
    const std::size_t size = batch.size();
    lock.unlock();
    write(batch, is_behind);
    batch.records.clear();
    batch.entries.clear();
    lock.lock();
    waiting_bytes_ -= size;
    written_bytes_ = file_.size() + chunk_indexes_.size();
    if (size <= kMaxWaitingBytes) spare_.push_back(std::move(batch));
  }
} catch (...) {
  const std::lock_guard lock(mutex_);
  failure_ = std::current_exception();
  changed_.notify_all();
}

void DataSection::write(Batch& batch, bool is_behind) {
  using std::chrono::steady_clock;
  const bool skips_compression = is_live_ && is_behind && costs_.is_packing_slower();
  const Compression compression = skips_compression ? Compression::none : compression_;
  Chunk chunk{
      .unpacked_size = batch.records.size(), .crc = batch.crc, .compression = name_of(compression)};
  if (!batch.entries.empty()) {
    const auto [first, last] = std::ranges::minmax(batch.entries, {}, &Batch::Entry::log_time);
    chunk.start_time = first.log_time;
    chunk.end_time = last.log_time;
  }
  const auto began = steady_clock::now();
  chunk.packed = packer_.pack(compression, batch.records);
  if (!skips_compression) {
    costs_.note_packing(batch.records.size(), chunk.packed.size(), steady_clock::now() - began);
  }

  std::string head;
  put_head(head, chunk);
  ChunkIndex index{.start_time = chunk.start_time,
                   .end_time = chunk.end_time,
                   .offset = file_.size(),
                   .length = head.size() + chunk.packed.size(),
                   .compression = std::string(chunk.compression),
                   .packed_size = chunk.packed.size(),
                   .unpacked_size = chunk.unpacked_size};
  const std::string message_indexes = index_messages(batch, index);
  const auto packed = steady_clock::now();
  for (const std::string_view part : {std::string_view(head), chunk.packed, {message_indexes}}) {
    file_.append(part);
  }
  costs_.note_writing(file_.size() - index.offset, steady_clock::now() - packed);

  ++statistics_.chunks;
  std::string record;
  put_record(record, index);
  chunk_indexes_.append(record);
}

std::string DataSection::index_messages(Batch& batch, ChunkIndex& index) {
  std::ranges::stable_sort(batch.entries, {}, &Batch::Entry::channel_id);
  std::string out;
  for (auto entry = batch.entries.begin(); entry != batch.entries.end();) {
    const auto first = entry;
    const std::uint16_t channel_id = first->channel_id;
    index.message_indexes.emplace_back(channel_id, index.offset + index.length + out.size());
    put_record(out, Opcode::message_index, [&] {
      put(out, channel_id);
      put_sized(out, [&] {
        for (; entry != batch.entries.end() && entry->channel_id == channel_id; ++entry) {
          put(out, entry->log_time, entry->offset);
        }
      });
    });
    statistics_.count(channel_id, static_cast<std::uint64_t>(entry - first), index.start_time,
                      index.end_time);
  }
  index.message_indexes_length = out.size();
  return out;
}

}  // namespace latchbus::tools::mcap
