// A loop at 1 kHz and a camera, whose keys go to one stream.
#include <thread>

#include <latchbus/latchbus.hpp>

#include "bench_timing/process.hpp"
#include "bench_timing/require.hpp"
#include "bench_timing/statistics.hpp"
#include "streams/peers.hpp"
#include "streams/rows.hpp"
#include "support/scratch.hpp"

namespace bench {
namespace {

using namespace std::chrono_literals;
using latchbus::Bus;

constexpr std::uint64_t kTicks = 3000;

struct Loop {
  Samples publish_ns;
  double refused = 0;
};

Loop run_loop_beside(std::size_t frame_bytes) {
  const Scratch memory;
  const Scratch disk = Scratch::on_disk();
  const latchbus::BusOptions options{.store_dir = disk.path() / "store",
                                     .directory = memory.path()};
  Bus::open("bench", options).stream("run", {.pattern = "#"});
  const Child camera([&] {
    latchbus::Publisher<> frames = Bus::open("bench", options).publisher("camera");
    const std::string frame(frame_bytes, 'x');
    for (auto next = Clock::now();; std::this_thread::sleep_until(next += 10ms)) {
      frames.publish(frame);
    }
  });
  Bus bus = Bus::open("bench", options);
  latchbus::Publisher<Job> publisher = bus.publisher<Job>("loop", {.exclusive = true});
  publisher.publish({});
  require(bus.subscribe("camera").next(10s).has_value(), "the camera did not start");

  Loop loop;
  auto next = Clock::now();
  for (Job job{1}; job.number <= kTicks; ++job.number) {
    // A little off 1 kHz, so that the ticks fall in every part of the camera's cycle.
    std::this_thread::sleep_until(next += 1007us);
    loop.publish_ns.push_back(time_ns([&] { loop.refused += publisher.try_publish(job) ? 0 : 1; }));
  }
  require(!camera.has_ended(), "the camera failed");
  return loop;
}

}  // namespace

Figures measure_loop_beside_camera() {
  const Loop small = run_loop_beside(600'000);
  const Loop large = run_loop_beside(6'000'000);
  return {.time_ns = median(large.publish_ns),
          .named = {{"refused", large.refused},
                    {"p99_ns", percentile(large.publish_ns, 99)},
                    {"max_ns", percentile(large.publish_ns, 100)},
                    {"600kB_ns", median(small.publish_ns)},
                    {"600kB_refused", small.refused},
                    {"600kB_p99_ns", percentile(small.publish_ns, 99)}}};
}

}  // namespace bench
