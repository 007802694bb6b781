#include "log/log_cursor.hpp"

#include "base/messages.hpp"

namespace latchbus::detail {
namespace {

/// Any further, and the marks are quicker than passing the records between.
constexpr Offset kLongestWalk = 256;

}  // namespace

bool LogCursor::read_here(Offset offset) {
  if (!segment_ || !segment_->has_valid_header() || offset < segment_->first()) return false;
  if (offset - next_.offset > kLongestWalk) [[unlikely]]  // Or behind, as the numbers wrap.
    next_ = segment_->mark_before(offset);
  while (next_.offset != offset) {
    if (!segment_->skip(next_)) return false;
  }
  if (!segment_->read(next_, record_)) return false;
  current_ = offset;
  return true;
}

bool LogCursor::read_in(Offset segment, Offset offset) {
  segment_ = LogSegment::open(*files_, segment);
  next_ = {segment};
  return read_here(offset);
}

const Record* LogCursor::read(Offset offset) {
  if (offset == current_) return &record_;
  current_ = 0;
  if (read_here(offset)) [[likely]]
    return &record_;
  if (offset == next_.offset && read_in(offset, offset)) return &record_;
  if (read_in(segment_holding(files_->segments(), offset), offset)) return &record_;

  if (offset < files_->state().first.load()) return nullptr;
  if (!segment_) {
    files_->disk().fail_damaged(files_->directory(), join("no file has record ", offset));
  }
  segment_->fail_damaged(next_);
}

Offset LogCursor::first_where(Offset first, Offset last,
                              const std::function<bool(const Record&)>& is_late) {
  for (Offset end = last + 1; first < end;) {
    const Offset middle = first + (end - first) / 2;
    if (const Record* record = read(middle); record != nullptr && is_late(*record)) {
      end = middle;
    } else {
      first = middle + 1;
    }
  }
  return first;
}

}  // namespace latchbus::detail
