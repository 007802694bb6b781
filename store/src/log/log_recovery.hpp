// Bringing a log that nobody is using to a state from which it can be appended to.
#pragma once

#include <optional>

#include "log/log_segment.hpp"

namespace latchbus::detail {

/// One instant, by the store's clock and by the wall clock.
struct Moment {
  std::uint64_t time_ns = 0;
  std::int64_t wall_ns = 0;
};

struct LogEnd {
  Offset segment = 0;
  Place place;    ///< Of the next record.
  Moment newest;  ///< Zeroes if no record was read.
};

/// Makes the files of an empty log, so that they last.
void create_log(const Disk& disk, const Catalog& catalog, const StoredLog& log);

/// Keeps the longest run of whole records, cuts off what follows, and syncs the result. It reads
/// only from the last record that was synced, and throws `Errc::damaged` if it cannot reach that.
LogEnd recover_log(const LogFiles& files, std::size_t segment_bytes);

}  // namespace latchbus::detail
