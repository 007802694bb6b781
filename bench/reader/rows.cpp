// `Reader::read` of 64 bytes, beside a bare seqlock. The pinging process reads, and the other
// writes. The same loops time both.
#include "reader/rows.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <latchbus/latchbus.hpp>

#include "bench_timing/floor.hpp"
#include "bench_timing/payload.hpp"
#include "bench_timing/rounds.hpp"
#include "bench_timing/shared.hpp"
#include "reader/seqlock.hpp"
#include "support/scratch.hpp"

namespace bench {
namespace {

using Pose = Payload<64>;

constexpr std::size_t kSlots = 64;
constexpr std::size_t kUnchangedReadsATrial = 200'000;
constexpr std::size_t kSweepsATrial = 100;
constexpr auto kFloodTime = std::chrono::milliseconds(5);

/// Checks every word.
constexpr auto kWholeNumber = [](const Pose& pose) { return pose.number(); };
/// Needs the whole copy and looks at one word. Checking them all would cost as much as a read that
/// hits the cache, and so bring the ratio closer to 1.
constexpr auto kLastWord = [](const Pose& pose) {
  asm volatile("" : : "m"(pose));
  return pose.words.back();
};

/// Each of these two is `kSlots` values, made before the processes start.
class SeqlockSlots {
 public:
  using Source = const Seqlock<Pose>*;
  using Sink = Seqlock<Pose>*;

  [[nodiscard]] std::vector<Source> sources() const {
    const std::vector<Sink> all = sinks();
    return {all.begin(), all.end()};
  }
  [[nodiscard]] std::vector<Sink> sinks() const {
    std::vector<Sink> all;
    for (Seqlock<Pose>& lock : *locks_) all.push_back(&lock);
    return all;
  }

  static std::uint64_t read(Source source, const auto& number_in) {
    return number_in(source->read());
  }
  static void write(Sink sink, std::uint64_t number) { sink->write(Pose::of(number)); }

 private:
  using Locks = std::array<Seqlock<Pose>, kSlots>;
  std::shared_ptr<Locks> locks_ = make_shared_with_children<Locks>();
};

class BusSlots {
 public:
  using Source = latchbus::Reader<Pose>;
  using Sink = latchbus::Publisher<Pose>;

  [[nodiscard]] std::vector<Source> sources() const {
    const latchbus::Bus bus = scratch_->open_bus();
    std::vector<Source> all;
    while (all.size() < kSlots) all.push_back(bus.reader<Pose>(key(all.size())));
    return all;
  }
  [[nodiscard]] std::vector<Sink> sinks() const {
    latchbus::Bus bus = scratch_->open_bus();
    std::vector<Sink> all;
    while (all.size() < kSlots) all.push_back(bus.publisher<Pose>(key(all.size())));
    return all;
  }

  static std::uint64_t read(Source& source, const auto& number_in) {
    const auto sample = source.read();
    require(sample.has_value(), "a key that was published has no value");
    return number_in(sample->value);
  }
  static void write(Sink& sink, std::uint64_t number) { sink.publish(Pose::of(number)); }

 private:
  static std::string key(std::size_t slot) { return "arm/pose/" + std::to_string(slot); }

  std::shared_ptr<Scratch> scratch_ = std::make_shared<Scratch>();
};

template <class T>
std::shared_ptr<T> shared(T value) {
  return std::make_shared<T>(std::move(value));
}

/// The same value again and again, which stays in the reader's cache.
template <class Slots>
Case unchanged_reads(const std::string& name) {
  constexpr std::uint64_t kNumber = 7;
  const auto prepare = [slots = Slots()](Role role) -> Turn {
    if (role == Role::echo) {
      const auto sinks = shared(slots.sinks());
      Slots::write(sinks->front(), kNumber);
      return [sinks] { return Samples(); };
    }
    return [sources = shared(slots.sources())] {
      auto& source = sources->front();
      const double trial_ns = time_ns([&] {
        for (std::size_t read = 0; read < kUnchangedReadsATrial; ++read) {
          require(Slots::read(source, kLastWord) == kNumber, "a read gave the wrong value");
        }
      });
      return Samples{trial_ns / kUnchangedReadsATrial};
    };
  };
  return {.name = name, .prepare = prepare};
}

/// Goes through every slot before it comes back, in an order that a prefetcher does not follow.
std::size_t slot_after(std::size_t slot) { return ((slot * 21) + 11) % kSlots; }

/// One read is too short for the clock, so the writer renews every slot and the reader times a
/// sweep of them. Each value names the slot to read next, so that the cache misses do not overlap.
template <class Slots>
Case fresh_reads(const std::string& name) {
  const auto prepare = [slots = Slots(),
                        lines = make_shared_with_children<FloorLines>()](Role role) -> Turn {
    Baton baton(role, *lines);
    std::uint64_t version = 0;
    if (role == Role::echo) {
      return [baton, version, sinks = shared(slots.sinks())]() mutable {
        for (std::size_t sweep = 0; sweep < kSweepsATrial; ++sweep) {
          ++version;
          for (std::size_t slot = 0; slot < kSlots; ++slot) {
            Slots::write((*sinks)[slot], (version * kSlots) + slot_after(slot));
          }
          baton.pass();
          baton.await();
        }
        return Samples();
      };
    }
    return [baton, version, sources = shared(slots.sources())]() mutable {
      const double clock_ns = clock_reading_ns();
      Samples reads_ns(kSweepsATrial);
      for (double& read_ns : reads_ns) {
        ++version;
        baton.await();
        const double sweep_ns = time_ns([&] {
          std::uint64_t number = 0;
          for (std::size_t read = 0; read < kSlots; ++read) {
            number = Slots::read((*sources)[number % kSlots], kWholeNumber);
            require(number / kSlots == version, "a read gave a stale value");
          }
        });
        baton.pass();
        read_ns = (sweep_ns - clock_ns) / kSlots;
      }
      return reads_ns;
    };
  };
  return {.name = name, .prepare = prepare};
}

Figures compare_reads(const Case& reader, const Case& seqlock) {
  const Timings timings = run_rounds({reader, seqlock});
  const Samples read_ns = timings.medians(reader.name);
  const Samples seqlock_ns = timings.medians(seqlock.name);
  Figures figures{.time_ns = median(read_ns), .named = {}};
  figures.add_by_placement("read_ns", read_ns, timings);
  figures.add_by_placement("seqlock_ns", seqlock_ns, timings);
  figures.add_by_placement("x_seqlock", ratios(read_ns, seqlock_ns), timings);
  return figures;
}

/// The samples of a trial of `flooded_reads`.
enum FloodedFigure : std::uint8_t { kFloodedP50, kFloodedP999, kFloodedWorst };

/// Times each call, with one reading of the clock, for `kFloodTime`.
Samples time_each(Samples& times_ns, const auto& call) {
  times_ns.clear();
  Clock::time_point last = Clock::now();
  for (const Clock::time_point end = last + kFloodTime; last < end;) {
    call();
    const Clock::time_point now = Clock::now();
    times_ns.push_back(nanoseconds(now - last));
    last = now;
  }
  return {median(times_ns), percentile(times_ns, 99.9), std::ranges::max(times_ns)};
}

/// The writer stops after `kFloodTime`, so a read that it starves takes about that long. Without
/// `Reads` the reader only looks at the clock, which shows what the machine itself adds.
template <class Slots, bool Reads = true>
Case flooded_reads(const std::string& name) {
  const auto prepare = [slots = Slots()](Role role) -> Turn {
    std::uint64_t number = 0;
    if (role == Role::echo) {
      const auto sinks = shared(slots.sinks());
      Slots::write(sinks->front(), number);
      return [sinks, number]() mutable {
        for (const Clock::time_point end = Clock::now() + kFloodTime; Clock::now() < end;) {
          for (int write = 0; write < 1000; ++write) Slots::write(sinks->front(), ++number);
        }
        return Samples();
      };
    }
    return [sources = shared(slots.sources()), number, times_ns = Samples()]() mutable {
      return time_each(times_ns, [&] {
        if (!Reads) return;
        const std::uint64_t latest = Slots::read(sources->front(), kWholeNumber);
        require(latest >= number, "a read went back to an older value");
        number = latest;
      });
    };
  };
  return {.name = name, .prepare = prepare};
}

Figures measure_flooded() {
  const std::vector<Case> cases = {flooded_reads<BusSlots>("read"),
                                   flooded_reads<SeqlockSlots>("seqlock"),
                                   flooded_reads<SeqlockSlots, false>("clock")};
  const Timings timings = run_rounds(cases, {.duration = std::chrono::seconds(4)});
  Figures figures;
  for (const Case& each : cases) {
    const auto by_round = [&](FloodedFigure figure) {
      return timings.by_round(each.name,
                              [figure](const Trial& trial) { return trial.ping.samples[figure]; });
    };
    figures.add_by_placement(each.name + "_p50", by_round(kFloodedP50), timings);
    figures.add_by_placement(each.name + "_p99.9", by_round(kFloodedP999), timings);
    figures.named[each.name + "_usual_worst"] = median(by_round(kFloodedWorst));
    figures.named[each.name + "_worst"] = std::ranges::max(by_round(kFloodedWorst));
  }
  figures.time_ns = figures.named["read_p50"];
  return figures;
}

}  // namespace

void add_reader_rows(Rows& rows) {
  rows.add_repeated("reader/unchanged", [] {
    return compare_reads(unchanged_reads<BusSlots>("read"),
                         unchanged_reads<SeqlockSlots>("seqlock"));
  });
  rows.add_repeated("reader/fresh", [] {
    return compare_reads(fresh_reads<BusSlots>("read"), fresh_reads<SeqlockSlots>("seqlock"));
  });
  rows.add("reader/flooded", measure_flooded);
}

}  // namespace bench
