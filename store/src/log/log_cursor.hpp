// Reads a log's records by offset. It is quickest for the next one, or one shortly after.
#pragma once

#include <functional>
#include <optional>

#include "log/log_segment.hpp"

namespace latchbus::detail {

class LogCursor {
 public:
  /// The files must outlive it.
  explicit LogCursor(const LogFiles& files) noexcept : files_(&files) {}

  /// A record that has been appended, good until the next call. Null if retention has dropped it.
  /// Throws `Errc::damaged` if it should be there and is not.
  const Record* read(Offset offset);
  /// Keeps the views of the last record good for longer.
  [[nodiscard]] const std::shared_ptr<const Mapping>& mapping() const noexcept {
    return segment_->mapping();
  }
  [[nodiscard]] const std::byte* end_of_record() const noexcept {
    return mapping()->base() + next_.position;
  }

  /// The first offset in [first, last] whose record `is_late`, or else `last + 1`. Once one is
  /// late, all that follow should be.
  Offset first_where(Offset first, Offset last, const std::function<bool(const Record&)>& is_late);

 private:
  [[nodiscard]] bool read_here(Offset offset);
  [[nodiscard]] bool read_in(Offset segment, Offset offset);

  const LogFiles* files_;
  std::optional<LogSegment> segment_;
  Place next_;
  Offset current_ = 0;
  Record record_;
};

}  // namespace latchbus::detail
