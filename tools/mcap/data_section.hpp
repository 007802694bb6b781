// Compresses chunks and writes them in a thread of its own, so that whoever fills them never waits
// for the disk unless it is far behind.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <exception>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "mcap/compression.hpp"
#include "mcap/file.hpp"
#include "mcap/records.hpp"

namespace latchbus::tools::mcap {

/// A chunk before it is packed.
struct Batch {
  struct Entry {
    std::uint16_t channel_id;
    Time log_time;
    std::uint64_t offset;
  };
  static constexpr std::size_t kIndexBytesPerEntry = 16;

  std::string records;
  std::vector<Entry> entries;  ///< One for each message.
  std::uint32_t crc = 0;       ///< Of the records, once it is submitted.

  /// About what it takes in the file, if it is not compressed.
  [[nodiscard]] std::size_t size() const {
    return records.size() + entries.size() * kIndexBytesPerEntry;
  }
};

/// Chooses between compressing and not, for a writer that is falling behind.
class Costs {
 public:
  using Seconds = std::chrono::duration<double>;

  void note_packing(std::size_t bytes, std::size_t packed_bytes, Seconds time);
  void note_writing(std::size_t bytes, Seconds time);
  /// Whether packing a byte takes longer than writing what that saves.
  [[nodiscard]] bool is_packing_slower() const;

 private:
  // Sums that forget, so that they follow the data and the disk.
  double saved_bytes_ = 0;
  double packing_seconds_ = 0;
  double written_bytes_ = 0;
  double writing_seconds_ = 0;
};

class DataSection {
 public:
  /// With `is_live`, chunks go uncompressed while that is the quicker way to catch up.
  DataSection(OutputFile& file, Compression compression, bool is_live);
  DataSection(const DataSection&) = delete;
  DataSection& operator=(const DataSection&) = delete;
  ~DataSection();

  /// Takes the batch, and leaves an empty one. Throws if an earlier one could not be written.
  void submit(Batch& batch);
  /// Writes what is left, or throws. The file is then the caller's again.
  void finish();
  void throw_if_failed() const;

  /// The file's size, with the batches that still wait and the index of the chunks.
  [[nodiscard]] std::uint64_t size() const;

  // These may be read once it has finished.
  [[nodiscard]] const Statistics& statistics() const { return statistics_; }
  [[nodiscard]] const Spool& chunk_indexes() const { return chunk_indexes_; }

 private:
  [[nodiscard]] bool is_full() const;
  void stop();
  void run();
  void write(Batch& batch, bool is_behind);
  std::string index_messages(Batch& batch, ChunkIndex& index);

  // The thread's own.
  OutputFile& file_;
  Compression compression_;
  bool is_live_;
  Packer packer_;
  Costs costs_;
  Statistics statistics_;
  Spool chunk_indexes_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Batch> waiting_;
  std::vector<Batch> spare_;  ///< Their memory is used again, to spare its page faults.
  std::uint64_t waiting_bytes_ = 0;
  std::uint64_t written_bytes_;
  bool is_ending_ = false;
  bool is_behind_ = false;  ///< Whether `submit` has had to wait since the last chunk was begun.
  std::exception_ptr failure_;
  std::thread thread_;
};

}  // namespace latchbus::tools::mcap
