// A log that a bus is using: where it ends, and making it last. Any thread may call these, and none
// takes the log's lock.
//
// A flush reads the last offset, syncs, and then raises `synced`. Any number may run at once, so a
// process that stops in one holds up nobody.
#pragma once

#include <string>

#include "log/log_cursor.hpp"
#include "log/store_control.hpp"

namespace latchbus::detail {

/// What the device said when a sync of that log failed. The slot must have `failed` set.
std::string cause_of_failure(const LogSlot& slot);

class Log {
 public:
  Log(LogSlot& slot, LogNumber number, const StoredLog& stored, LogFiles files)
      : slot_(slot),
        number_(number),
        id_(stored.id),
        name_(stored.name),
        files_(std::move(files)) {}
  Log(const Log&) = delete;
  Log& operator=(const Log&) = delete;

  /// The slot is another log's once this one `is_removed`, so confirm what is read from it.
  [[nodiscard]] LogSlot& slot() const noexcept { return slot_; }
  [[nodiscard]] LogNumber number() const noexcept { return number_; }
  [[nodiscard]] StoreId id() const noexcept { return id_; }
  [[nodiscard]] const std::string& name() const noexcept { return name_; }
  [[nodiscard]] const LogFiles& files() const noexcept { return files_; }
  /// For messages: "stream 'orders'".
  [[nodiscard]] std::string describe() const;

  [[nodiscard]] bool is_removed() const noexcept { return slot_.id.load() != id_; }
  [[noreturn]] void throw_removed() const;

  [[nodiscard]] Offset first() const noexcept { return files_.state().first.load(); }
  [[nodiscard]] Offset synced() const noexcept { return files_.state().synced.load(); }
  /// Throws `Errc::removed` if the log is.
  [[nodiscard]] Offset last() const {
    const Offset last = slot_.last.load();  // [appended]
    if (is_removed()) [[unlikely]]
      throw_removed();
    return last;
  }

  /// As `cursor.read`, but files that have gone with the log are not taken for damage.
  const Record* read(LogCursor& cursor, Offset offset) const;

  /// 0 for a record of an earlier bus, whose id may now be another process's.
  [[nodiscard]] ParticipantId writer_of(const Record& record, Offset offset) const noexcept {
    return offset > slot_.inherited.load(kRelaxed) ? record.writer : 0;
  }

  /// Empty unless a sync has failed.
  [[nodiscard]] std::string failure() const;
  void require_healthy() const {
    if (slot_.failed.load() != 0) [[unlikely]]
      throw_failed();
  }

  /// Syncs all that has been appended.
  void flush() const;
  /// Returns once that record is synced, by one flush for all who wait at the same time.
  void await_flush(Offset offset) const;
  /// Syncs the state, if it has changed.
  void flush_state() const;
  /// Syncs the files of these durables.
  void flush_acks(const StoredLog& stored) const;

  /// Gives up the records before that one, and deletes the segments that have no others.
  void drop_before(Offset first) const;

 private:
  [[noreturn]] void throw_failed() const;
  /// Runs a step that syncs. If the device refuses, no later step is allowed to succeed.
  template <class Step>
  void guarded(Step&& step) const;
  void sync_segments(Offset from, Offset through, Offset active) const;
  /// Has the next sync write those records of one segment again. Throws `Errc::io` if any is no
  /// longer whole.
  void dirty_again(Offset segment, Offset from, Offset through) const;
  void group_commit() const;

  LogSlot& slot_;
  LogNumber number_;
  StoreId id_;
  std::string name_;
  LogFiles files_;
};

}  // namespace latchbus::detail
