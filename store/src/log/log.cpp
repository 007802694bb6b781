#include "log/log.hpp"

#include <sched.h>

#include <cstring>

#include "base/backoff.hpp"
#include "base/futex.hpp"
#include "base/messages.hpp"

namespace latchbus::detail {
namespace {

/// A publisher that has waited this long for another's flush makes its own.
constexpr Duration kFlusherTimeout = std::chrono::milliseconds(50);
constexpr std::uint64_t kLongestGatheringNs = 1'000'000;

using FailureText = std::array<char, sizeof(LogSlot::failure)>;

}  // namespace

std::string Log::describe() const {
  return name_.empty() ? "the log of stored keys" : "stream " + in_quotes(name_);
}

void Log::throw_removed() const { fail(Errc::removed, describe(), " was removed"); }

const Record* Log::read(LogCursor& cursor, Offset offset) const {
  try {
    return cursor.read(offset);
  } catch (const Error&) {
    if (is_removed()) throw_removed();
    throw;
  }
}

std::string cause_of_failure(const LogSlot& slot) {
  FailureText text{};
  load_words(text.data(), slot.failure.data(), text.size());
  // The text is written after the flag, by a process that may have died in between.
  return text[0] != '\0' ? std::string(text.data(), strnlen(text.data(), text.size()))
                         : "a sync has failed";
}

std::string Log::failure() const {
  if (slot_.failed.load() == 0) return "";
  return join(describe(), " takes no more, since records after ", synced(), " may not be on disk (",
              cause_of_failure(slot_),
              "). Once the disk is well, destroy the bus and open it again with its store_dir");
}

void Log::throw_failed() const { fail(Errc::io, failure()); }

template <class Step>
void Log::guarded(Step&& step) const {
  require_healthy();
  try {
    step();
  } catch (const Error& error) {
    if (is_removed()) throw_removed();
    if (error.code() != Errc::io) throw;
    // Set before the text, since another flush may be about to report success.
    if (slot_.failed.exchange(1) == 0) {
      FailureText text{};
      std::string_view(error.what()).copy(text.data(), text.size());
      store_words(slot_.failure.data(), text.data(), text.size());
    }
  }
  require_healthy();
}

void Log::dirty_again(Offset segment, Offset from, Offset through) const try {
  LogCursor cursor(files_);
  const auto dirty = [](const void* place) {
    // This changes no byte, so it is safe beside readers.
    Word& word = *reinterpret_cast<Word*>(reinterpret_cast<std::uintptr_t>(place) / 8 * 8);
    const std::uint64_t same = word.load();
    replace_if(word, same, same);
  };
  // A record is reached by way of the extents before it, so each starts where the last one ended.
  const std::byte* reached = nullptr;
  for (Offset offset = std::max(from - 1, segment); offset <= through; ++offset) {
    const Record* const record = cursor.read(offset);
    if (record == nullptr) continue;
    if (offset == segment) reached = cursor.mapping()->base();
    const auto* const key = reinterpret_cast<const std::byte*>(record->key.data());
    const std::byte* const end = cursor.end_of_record();
    const std::byte* start = reached != nullptr ? reached : key - sizeof(RecordHeader);
    reached = end;
    if (offset < from) continue;
    for (start = std::min(start, record->bytes.data()); start < end; start += kPageBytes) {
      dirty(start);
    }
    dirty(end - 1);
  }
} catch (const Error& error) {
  if (error.code() != Errc::damaged) throw;
  fail(Errc::io, "a write failed, and ", error.what());
}

// The kernel tells of a failed write each file that was open at the time, but of those opened later
// only the first to sync. It then takes the pages for written. So if another sync has not yet noted
// its result when we have opened the file, we write the records again and get a result of our own.
void Log::sync_segments(Offset from, Offset through, Offset active) const {
  const Disk& disk = files_.disk();
  const auto sync = [&](Offset segment, Offset next_segment) {
    const std::string name = files_.segment_name(segment);
    const File file = disk.open(name);
    if (!file && first() > segment) return;  // Another has synced and dropped it.
    if (file && slot_.syncing.load() > 1) {
      dirty_again(segment, std::max({from, segment, synced() + 1}),
                  std::min(through, next_segment - 1));
    }
    disk.sync(file, name);
  };
  const bool named = slot_.named_segment.load() >= active;
  if (from >= active && named) return sync(active, through + 1);

  const std::vector<Offset> segments = files_.segments();
  const Offset oldest = segment_holding(segments, from);
  if (oldest == 0 && from >= first()) disk.sync({}, files_.directory());
  for (std::size_t index = 0; index < segments.size(); ++index) {
    const Offset next = index + 1 < segments.size() ? segments[index + 1] : through + 1;
    if (segments[index] >= oldest && segments[index] <= active) sync(segments[index], next);
  }
  if (!named) disk.sync_directory(files_.directory());
  if (!is_removed()) raise_to(slot_.named_segment, active);
}

void Log::flush() const {
  const Offset through = last();
  const Offset from = synced() + 1;
  if (from > through) return require_healthy();
  slot_.syncing.fetch_add(1);
  const struct Noted {
    HalfWord& syncing;
    ~Noted() { syncing.fetch_sub(1); }
  } noted{slot_.syncing};
  guarded([&] { sync_segments(from, through, slot_.segment.load()); });
  files_.state().synced.raise_to(through);
}

// Those whom the last flush woke are about to append again. Starting at once would split the
// publishers into two halves that take turns, so the flush waits a little for them.
void Log::group_commit() const {
  const Offset before = synced();
  const std::uint64_t gathered_by =
      now_ns() + std::min(slot_.flush_ns.load(kRelaxed), kLongestGatheringNs);
  while (last() - before < slot_.group_size.load(kRelaxed) && now_ns() < gathered_by) sched_yield();

  const std::uint64_t start = now_ns();
  flush();
  slot_.flush_ns.store(now_ns() - start, kRelaxed);
  slot_.group_size.store(static_cast<std::uint32_t>(last() - before), kRelaxed);
}

void Log::await_flush(Offset offset) const {
  HalfWord& round = slot_.flush_round;
  for (std::uint32_t seen = round.load(); synced() < offset; seen = round.load()) {
    const bool under_way = seen % 2 != 0;
    if (under_way) {
      const Clock::time_point deadline = deadline_after(kFlusherTimeout);
      while (round.load() == seen && synced() < offset && Clock::now() < deadline) {
        futex_wait(round, seen, deadline);
      }
    }
    const std::uint32_t mine = seen + (under_way ? 2 : 1);
    if (synced() >= offset || !replace_if(round, seen, mine)) continue;
    const struct EndRound {
      HalfWord& round;
      std::uint32_t mine;
      ~EndRound() {
        replace_if(round, mine, mine + 1);
        futex_wake(round, INT_MAX);
      }
    } end_round{round, mine};
    group_commit();
  }
}

void Log::flush_state() const {
  const Offset saving = synced();
  if (slot_.saved_synced.load() == saving) return;
  guarded([&] { files_.sync_state(); });
  slot_.saved_synced.store(saving);
}

void Log::flush_acks(const StoredLog& stored) const {
  // Whatever the flag says, since whoever cleared it may still be syncing, or have died.
  slot_.acks_unsynced.store(0);
  try {
    guarded([&] {
      for (const StoredDurable& durable : stored.durables) {
        const std::string name = stored.file_of(durable);
        if (const File file = files_.disk().open(name)) files_.disk().sync(file, name);
      }
    });
  } catch (const Error&) {
    slot_.acks_unsynced.store(1);
    throw;
  }
}

void Log::drop_before(Offset first) const {
  if (synced() + 1 < first) flush();
  const Offset active = slot_.segment.load();
  files_.state().first.raise_to(first);
  const std::vector<Offset> segments = files_.segments();
  if (segments.size() < 2 || segments[1] > first) return;
  guarded([&] { files_.sync_state(); });
  files_.remove_segments_before(first, active);
}

}  // namespace latchbus::detail
