#include "recording/rows.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <fstream>
#include <random>
#include <thread>

#include <latchbus/latchbus.hpp>
#include <nlohmann/json.hpp>

#include "bench_timing/descriptor.hpp"
#include "bench_timing/process.hpp"
#include "bench_timing/statistics.hpp"
#include "support/proc.hpp"
#include "support/scratch.hpp"

namespace bench {
namespace {

using namespace std::chrono_literals;
namespace fs = std::filesystem;
using latchbus::Bus;
using Words = std::vector<std::string>;

constexpr std::size_t kFrameBytes = std::size_t{1920} * 1080 * 3;

struct Reading {
  std::uint64_t sensor;
  double x, y, z;
};

/// A bus in memory, and a file on the disk.
struct Studio {
  Scratch memory;
  Scratch disk = Scratch::on_disk();
  Bus bus = memory.open_bus();
  fs::path file = disk.path() / "run.mcap";
};

/// One run of the command line.
class Command {
 public:
  Command(const Studio& studio, Words words)
      : output_(studio.memory.path() / "output"), child_([&] { become(studio, words); }) {}

  /// Waits for the end, and gives what it printed.
  nlohmann::json finish() {
    while (!child_.has_ended()) {
      if (has_started()) peak_kib_ = std::max(peak_kib_, figure_in("status", "RssAnon:"));
      std::this_thread::sleep_for(1ms);
    }
    bytes_read_ = figure_in("io", "rchar:");
    child_.join();
    return nlohmann::json::parse(std::ifstream(output_));
  }
  void interrupt() const { ::kill(child_.pid(), SIGINT); }

  /// Its own memory, apart from the bus's.
  [[nodiscard]] double peak_kib() const { return peak_kib_; }
  [[nodiscard]] double bytes_read() const { return bytes_read_; }

 private:
  void become(const Studio& studio, Words& words) const {
    ::setenv("LATCHBUS_DIR", studio.memory.path().c_str(), 1);
    const int flags = O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC;
    ::dup2(checked(::open(output_.c_str(), flags, 0600), "open"), STDOUT_FILENO);
    ::dup2(checked(::open("/dev/null", flags, 0600), "open"), STDERR_FILENO);
    words.insert(words.begin(), {BENCH_COMMAND_LINE, "--bus", "bench", "--json"});
    std::vector<char*> arguments(words.size() + 1);
    std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
    checked(::execv(arguments.front(), arguments.data()), "execv");
  }

  /// Until then, the child has all of this program's memory.
  [[nodiscard]] bool has_started() const {
    std::error_code ended;
    return fs::equivalent(fs::path("/proc") / std::to_string(child_.pid()) / "exe",
                          BENCH_COMMAND_LINE, ended);
  }

  [[nodiscard]] double figure_in(const char* file, const char* label) const {
    return proc_figure(fs::path(std::to_string(child_.pid())) / file, label).value_or(0);
  }

  fs::path output_;
  Child child_;
  double peak_kib_ = 0;
  double bytes_read_ = 0;
};

/// The file comes once the recorder has subscribed.
void await_file(const Studio& studio, std::uintmax_t size = 0) {
  const Clock::time_point deadline = Clock::now() + 60s;
  while (!fs::exists(studio.file) || fs::file_size(studio.file) < size) {
    require(Clock::now() < deadline, "the recorder does not write");
    std::this_thread::sleep_for(1ms);
  }
}

/// A gradient with a sensor's noise. It does compress, but only with work.
std::string noisy_frame() {
  std::minstd_rand random(1);
  std::string frame(kFrameBytes, '\0');
  for (std::size_t index = 0; index < frame.size(); ++index) {
    frame[index] = static_cast<char>(index / 5760 / 8 + random() % 8);
  }
  return frame;
}

Figures measure_keeping_up() {
  constexpr std::uint64_t kMilliseconds = 10'000;
  Studio studio;
  Command recorder(studio, {"record", "#", "-o", studio.file, "--image", "camera"});
  await_file(studio);
  const std::string frame = noisy_frame();
  auto camera = studio.bus.publisher<latchbus::Tensor<std::uint8_t>>("camera");
  std::vector<latchbus::Publisher<Reading>> sensors;
  while (sensors.size() < 100) {
    sensors.push_back(studio.bus.publisher<Reading>("sensor/" + std::to_string(sensors.size())));
  }
  std::uint64_t frames = 0;
  const Clock::time_point start = Clock::now();
  for (std::uint64_t tick = 0; tick < kMilliseconds; ++tick) {
    std::this_thread::sleep_until(start + tick * 1ms);
    const auto angle = static_cast<double>(tick) / 7;
    for (std::uint64_t sensor = 0; sensor < sensors.size(); ++sensor) {
      sensors[sensor].publish(
          {sensor, angle, angle * angle, angle / static_cast<double>(sensor + 1)});
    }
    if (tick * 30 < frames * 1000) continue;
    auto loan = camera.loan({1080, 1920, 3});
    std::memcpy(loan.data().data(), frame.data(), frame.size());
    camera.publish(std::move(loan));
    ++frames;
  }
  const double elapsed_ns = nanoseconds(Clock::now() - start);
  recorder.interrupt();
  const nlohmann::json summary = recorder.finish();
  const std::uint64_t published = frames + kMilliseconds * sensors.size();
  const auto missed = summary.at("missed").get<std::uint64_t>();
  require(summary.at("messages").get<std::uint64_t>() + missed == published,
          "the recorder's counts do not add up");
  return {elapsed_ns,
          {{"missed", static_cast<double>(missed)},
           {"updates_a_second", static_cast<double>(published) / elapsed_ns * 1e9},
           {"file_MB", summary.at("bytes").get<double>() / 1e6}}};
}

struct WriteTimes {
  Samples cached_ns;
  Samples synced_ns;
};

constexpr std::size_t kLargeValues = 100;

void time_plain_write(const Studio& studio, const std::string& frame, WriteTimes& times) {
  const Descriptor file(
      checked(::open(studio.file.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600), "open"));
  const Clock::time_point start = Clock::now();
  for (std::size_t left = kLargeValues; left != 0; --left) {
    require(::write(file.number(), frame.data(), frame.size()) == std::ssize(frame),
            "a write failed");
  }
  times.cached_ns.push_back(nanoseconds(Clock::now() - start));
  checked(::fdatasync(file.number()), "fdatasync");
  times.synced_ns.push_back(nanoseconds(Clock::now() - start));
}

/// The frames are loans that are not filled, so that the publisher leaves the processors free.
void time_recording(Studio& studio, WriteTimes& times) {
  studio.bus.erase("frame");
  Command recorder(studio, {"record", "frame", "-o", studio.file, "--compression", "none",
                            "--queue-depth", "4", "--count", std::to_string(kLargeValues)});
  await_file(studio);
  latchbus::Publisher<> publisher = studio.bus.publisher("frame", {.backpressure = true});
  const Clock::time_point start = Clock::now();
  for (std::size_t left = kLargeValues; left != 0; --left) {
    publisher.publish(publisher.loan(kFrameBytes));
  }
  await_file(studio, kLargeValues * kFrameBytes);
  times.cached_ns.push_back(nanoseconds(Clock::now() - start));
  require(recorder.finish().at("missed") == 0, "the recorder missed a frame");
  times.synced_ns.push_back(nanoseconds(Clock::now() - start));
}

Figures measure_large_values() {
  Studio studio;
  const std::string frame = noisy_frame();
  WriteTimes own;
  WriteTimes plain;
  for (int round = 0; round < 7; ++round) {
    time_plain_write(studio, frame, plain);
    fs::remove(studio.file);
    time_recording(studio, own);
    fs::remove(studio.file);
  }
  const auto rate = [](const Samples& times_ns) {
    return static_cast<double>(kLargeValues * kFrameBytes) / median(times_ns) * 1e3;
  };
  return {median(own.synced_ns) / kLargeValues,
          {{"percent_of_write", 100 * median_ratio(plain.synced_ns, own.synced_ns)},
           {"cached_percent_of_write", 100 * median_ratio(plain.cached_ns, own.cached_ns)},
           {"MB_a_second", rate(own.synced_ns)},
           {"cached_MB_a_second", rate(own.cached_ns)}}};
}

struct Footprint {
  double record_kib = 0;
  double play_kib = 0;
  double play_ns = 0;
  double percent_read = 0;
};

/// A hundred busy keys, and one that is set only at the start.
Footprint footprint_of(std::uint64_t updates) {
  Studio studio;
  studio.bus.put("mode", "auto");
  Command recorder(studio, {"record", "#", "-o", studio.file, "--count", std::to_string(updates)});
  await_file(studio);
  Child source([&] {
    Bus bus = studio.memory.open_bus();
    auto sensors = bus.publisher<Reading>("sensor/{sensor}", {.backpressure = true});
    for (std::uint64_t number = 1; number < updates; ++number) {
      sensors.publish(
          {number % 100, static_cast<double>(number), 1 / static_cast<double>(number), 0});
    }
  });
  require(recorder.finish().at("missed") == 0, "the recorder missed an update");
  source.join();
  Footprint footprint{.record_kib = recorder.peak_kib()};

  Command whole(studio, {"play", studio.file, "--flat-out"});
  footprint.play_ns =
      time_ns([&] { require(whole.finish().at("messages") == updates, "not all was played"); });
  footprint.play_kib = whole.peak_kib();

  const auto length =
      Command(studio, {"play", studio.file, "--info"}).finish().at("duration").get<double>();
  studio.bus.erase("mode");
  Command middle(studio, {"play", studio.file, "--flat-out", "--from", std::to_string(length / 2),
                          "--count", "1000"});
  require(middle.finish().at("messages") == 1000 && studio.bus.get("mode"),
          "the middle was not played");
  footprint.percent_read =
      100 * middle.bytes_read() / static_cast<double>(fs::file_size(studio.file));
  return footprint;
}

Figures measure_length() {
  constexpr std::uint64_t kUpdates = 1'000'000;
  const Footprint brief = footprint_of(kUpdates);
  const Footprint tenfold = footprint_of(10 * kUpdates);
  return {tenfold.play_ns / (10 * kUpdates),
          {{"record_x", tenfold.record_kib / brief.record_kib},
           {"play_x", tenfold.play_kib / brief.play_kib},
           {"record_KiB", tenfold.record_kib},
           {"play_KiB", tenfold.play_kib},
           {"middle_percent_read", tenfold.percent_read}}};
}

}  // namespace

void add_recording_rows(Rows& rows) {
  const auto add = [&](const char* name, Figures (*measure)()) {
    rows.add(name, [measure] {
      if (std::string_view(BENCH_COMMAND_LINE).empty()) throw Skipped("built without the tools");
      return measure();
    });
  };
  add("recording/keeping_up", measure_keeping_up);
  add("recording/large_values", measure_large_values);
  add("recording/length", measure_length);
}

}  // namespace bench
