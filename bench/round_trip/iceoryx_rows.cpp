// The iceoryx rows are listed even in a build without it, so that its absence shows.
#include "round_trip/iceoryx.hpp"
#include "round_trip/rows.hpp"
#include "support/rows.hpp"

namespace bench {
namespace {

Figures measure([[maybe_unused]] IceoryxRow row) {
#if BENCH_HAS_ICEORYX
  return measure_iceoryx(row);
#else
  throw Skipped("built without iceoryx (libiceoryx-posh-dev)");
#endif
}

}  // namespace

void add_iceoryx_round_trips(Rows& rows) {
  rows.add("round_trip/iceoryx/32B", [] { return measure(IceoryxRow::small); });
  rows.add("round_trip/iceoryx/loans", [] { return measure(IceoryxRow::loans); });
  rows.add("round_trip/iceoryx/filled_4MiB", [] { return measure(IceoryxRow::filled); });
  rows.add("throughput/iceoryx/32B", [] { return measure(IceoryxRow::one_way); });
}

}  // namespace bench
