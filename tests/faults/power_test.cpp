// Power cuts. A random workload runs on a store while its history is taken, at each file call and
// after each step. Then a bus is opened on what a cut at each of those moments could have left, and
// must find what was promised by then. One such store goes on to the next boot, so that cuts also
// come during a recovery and after it.
#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <set>

#include "faults/disk_history.hpp"
#include "faults/interposition.hpp"
#include "support/environment.hpp"

namespace latchbus::test {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

struct Reading {
  std::uint64_t number;
  double level;
};
LATCHBUS_DESCRIBE(Reading, number, level);

const std::vector<std::string> kKeys = {"kept/a", "kept/b",  "kept/c",  "kept/typed",
                                        "sure/a", "maybe/a", "maybe/b", "loose/a"};
const std::string kDeadLetters = "dead";

/// Nothing is synced unless a step does it.
Bus boot(const ScratchDirectory& memory, const fs::path& disk) {
  return Bus::open("test", {.capacity_bytes = 8 * kMiB,
                            .store_dir = disk / "store",
                            .housekeeping_thread = false,
                            .directory = memory.path(),
                            .sync_interval = 1h});
}

std::string digest(const Bus& bus, const Value& value) {
  const std::optional<Schema> schema = bus.schema(value);
  return std::string(value.key()) + ' ' + std::to_string(value.hash()) + ' ' +
         (schema ? schema->name : "bytes") + ' ' + std::to_string(value.seq());
}

/// The streams, durables, stored patterns and rules, a line each.
std::set<std::string> definitions_of(const Bus& bus) {
  std::set<std::string> lines;
  for (const StreamInfo& stream : bus.streams()) {
    lines.insert("stream " + stream.name);
    for (const DurableInfo& each : stream.durables) lines.insert(stream.name + '/' + each.name);
  }
  for (const std::string& pattern : bus.persisted()) lines.insert("stored " + pattern);
  for (const Rule& rule : bus.rules()) {
    lines.insert("rule " + rule.pattern + ' ' + std::to_string(rule.options.history.value_or(0)));
  }
  return lines;
}

struct Acknowledgements {
  std::set<Offset> made;
  std::set<Offset> synced;
};

/// How things stand between two steps.
struct Facts {
  std::size_t moment = 0;
  std::set<std::string> definitions;
  std::map<std::string, StreamInfo> streams;
  std::map<std::string, Acknowledgements> durables;  // By "stream/durable".
  std::map<std::string, std::string> values;
  std::map<std::string, Seq> seqs;  // Erases included.
  std::size_t keys_synced_at = 0;   // A step.
};

/// What happened in one boot.
struct Chronicle {
  std::vector<Facts> steps;
  std::map<std::string, std::map<Offset, std::string>> messages;
};

class Workload {
 public:
  /// `known` has what the durables had acknowledged in the store that is there.
  Workload(const fs::path& disk, DiskHistory& history, std::mt19937_64& random, Facts known)
      : disk_(disk), history_(history), random_(random), facts_(std::move(known)) {}

  Chronicle run(std::size_t steps) {
    const FileHook hook([this](const FileCall& call) {
      history_.observe_and_sync(call.synced_inode());
      return 0;
    });
    bus_ = boot(memory_, disk_);
    note();
    chronicle_.steps.front().moment = 0;  // A recovery that is cut short must come to the same.
    note();
    define_what_is_missing();
    for (std::size_t step = 0; step < steps; ++step) {
      take_a_step();
      note();
    }
    return std::move(chronicle_);
  }

 private:
  void note() {
    history_.observe();
    facts_.moment = history_.moments() - 1;
    facts_.definitions = definitions_of(*bus_);
    std::erase_if(facts_.durables,
                  [&](const auto& each) { return !facts_.definitions.contains(each.first); });
    facts_.streams.clear();
    for (const StreamInfo& info : bus_->streams()) {
      facts_.streams[info.name] = info;
      std::map<Offset, std::string>& known = chronicle_.messages[info.name];
      const From from = known.empty() ? From::oldest() : From::at(known.rbegin()->first);
      StreamReader reader = bus_->stream(info.name).read(from);
      while (const auto message = reader.try_next()) {
        known[message->offset()] = digest(*bus_, *message);
      }
    }
    facts_.values.clear();
    for (const Value& value : bus_->list()) {
      facts_.values[std::string(value.key())] = digest(*bus_, value);
      facts_.seqs[std::string(value.key())] = value.seq();
    }
    chronicle_.steps.push_back(facts_);
  }

  void define_what_is_missing() {
    const auto define = [&](const auto& call) {
      call();
      note();
    };
    const std::size_t least = 64 * kKiB;
    define([&] { bus_->stream("all", {.pattern = "#", .max_bytes = 4 * least}); });
    define([&] { bus_->stream("jobs", {.until_acknowledged = true, .segment_bytes = least}); });
    define([&] { bus_->stream("sure", {.pattern = "sure/#", .sync = Sync::always}); });
    define([&] { static_cast<void>(bus_->stream("all").durable("audit", {.max_pending = 64})); });
    define([&] {
      static_cast<void>(bus_->stream("jobs").durable(
          "work", {.max_deliveries = 2, .dead_letter = kDeadLetters, .max_pending = 64}));
    });
    define([&] { bus_->persist("kept/#"); });
    define([&] { bus_->persist("sure/#", Sync::always); });
  }

  std::string some_text() {
    return patterned(8 + random_() % (random_() % 4 == 0 ? 80 : 24'000), random_());
  }
  void keys_are_synced() { facts_.keys_synced_at = chronicle_.steps.size(); }

  void take_a_step() {
    const std::uint64_t choice = random_() % 100;
    if (choice < 30) return write_key();
    if (choice < 50) return static_cast<void>(bus_->stream("jobs").append(some_text()));
    if (choice < 62) return work_on("jobs", "work");
    if (choice < 68) return work_on("all", "audit");
    if (choice < 73) return sync_all();
    if (choice < 76) return sync_jobs();
    if (choice < 80) return static_cast<void>(boot(memory_, disk_));  // Closing applies retention.
    if (choice < 83) return rewind();
    if (choice < 86) return bus_->maintain();  // It compacts after `unpersist`.
    if (choice < 93) return change_definitions(*bus_, random_());
    die_changing_definitions();
  }

  void write_key() {
    const std::string& key = kKeys[random_() % kKeys.size()];
    if (random_() % 5 == 0) {
      if (!bus_->erase(key)) return;
      ++facts_.seqs[key];
    } else if (key.ends_with("typed")) {
      bus_->publisher<Reading>(key).publish({random_(), 0.5});
    } else {
      bus_->put(key, some_text());
    }
    if (!key.starts_with("sure/")) return;
    keys_are_synced();
    const StreamInfo sure = bus_->stream("sure").info();
    EXPECT_EQ(sure.synced, sure.last);
  }

  void work_on(const std::string& stream, const std::string& name) {
    Durable durable = bus_->stream(stream).durable(name);
    Acknowledgements& acks = facts_.durables[stream + '/' + name];
    std::vector<Message> dropped;
    for (std::size_t count = random_() % 8; count > 0; --count) {
      const std::optional<Message> message = durable.try_next();
      if (!message) break;
      if (message->hash() % 5 == 0 || random_() % 8 == 0) {
        dropped.push_back(*message);
      } else if (message->ack()) {
        acks.made.insert(message->offset());
      }
    }
  }

  void sync_all() {
    bus_->sync();
    keys_are_synced();
    for (auto& [name, acks] : facts_.durables) acks.synced = acks.made;
    for (const StreamInfo& info : bus_->streams()) EXPECT_EQ(info.synced, info.last);
  }

  void sync_jobs() {
    Stream jobs = bus_->stream("jobs");
    jobs.sync();
    EXPECT_EQ(jobs.info().synced, jobs.info().last);
  }

  void rewind() {
    const StreamInfo& all = facts_.streams.at("all");
    const Offset start = all.first + random_() % (all.last + 2 - all.first);
    bus_->stream("all").rewind("audit", From::at(start));
    Acknowledgements& acks = facts_.durables["all/audit"] = {};
    for (Offset offset = 1; offset < start; ++offset) acks.made.insert(offset);
    acks.synced = acks.made;
  }

  void change_definitions(Bus& bus, std::uint64_t choice) const {
    if (choice % 4 == 0) {
      if (!bus.unpersist("maybe/#")) bus.persist("maybe/#");
    } else if (choice % 4 == 1) {
      Stream all = bus.stream("all");
      if (!all.remove_durable("idle"))
        static_cast<void>(all.durable("idle", {.max_pending = 4096}));
    } else if (choice % 4 == 2) {
      const auto passing = facts_.streams.lower_bound("t");
      if (passing == facts_.streams.end() || !bus.remove_stream(passing->first)) {
        bus.stream("temporary" + std::to_string(choice % 1'000'000), {.pattern = "+/a"});
      }
    } else {
      bus.configure("kept/#", {.history = 1 + choice / 4 % 5});
    }
  }

  /// The survivor finishes what the dead began, and must not build on what they had yet to sync.
  void die_changing_definitions() {
    const std::uint64_t choice = random_() % 1'000'000 * 4 + random_() % 3;
    constexpr std::uint64_t kFinished = ~std::uint64_t{0};
    Child child([&](const Channel& parent) {
      Bus own = Bus::open("test", {.housekeeping_thread = false, .directory = memory_.path()});
      const FileHook hook([&](const FileCall& call) {
        parent.send(call.synced_inode());
        return static_cast<int>(parent.receive());
      });
      change_definitions(own, choice);
      parent.send(kFinished);
      pause();
    });
    for (std::uint64_t inode = child.receive(); inode != kFinished; inode = child.receive()) {
      if (inode != 0 && random_() % 3 == 0) break;
      history_.observe_and_sync(inode);
      child.send();
    }
    child.kill();
    bus_->maintain();
  }

  const fs::path& disk_;
  DiskHistory& history_;
  std::mt19937_64& random_;
  ScratchDirectory memory_;
  std::optional<Bus> bus_;
  Facts facts_;
  Chronicle chronicle_;
};

/// Opens what a power cut left, and throws unless it has what was promised by then.
class Inquest {
 public:
  Inquest(const Chronicle& chronicle, std::size_t moment, const Image& image)
      : chronicle_(chronicle),
        step_(std::ranges::upper_bound(chronicle.steps, moment, {}, &Facts::moment) -
              chronicle.steps.begin() - 1),
        before_(chronicle.steps[step_]),
        after_(chronicle.steps[moment == before_.moment ? step_ : step_ + 1]) {
    write_image(disk_.path(), image);
    bus_ = boot(memory_, disk_.path());
    const std::vector<std::string> damage = bus_->check().damage;
    require(damage.empty(), testing::PrintToString(damage));
    const std::set<std::string> definitions = definitions_of(*bus_);
    require(definitions == before_.definitions || definitions == after_.definitions,
            "it defines " + testing::PrintToString(definitions));
    const std::vector<StreamInfo> streams = bus_->streams();
    for (const StreamInfo& stream : streams) check_messages(stream);
    for (const StreamInfo& stream : streams) check_durables(stream);
    check_keys();
  }

  [[nodiscard]] const Facts& findings() const { return findings_; }

 private:
  static void require(bool holds, const std::string& otherwise) {
    if (!holds) throw std::runtime_error(otherwise);
  }

  void check_messages(const StreamInfo& found) {
    const std::string& name = found.name;
    const StreamInfo& latest = (after_.streams.contains(name) ? after_ : before_).streams.at(name);
    const Offset synced = before_.streams.contains(name) ? before_.streams.at(name).synced : 0;
    require(found.last >= synced, name + " lost synced messages");
    require(found.last <= latest.last, name + " has messages from the future");
    require(found.first <= latest.first, name + " lost its oldest messages");
    StreamReader reader = bus_->stream(name).read();
    for (Offset offset = found.first; offset <= found.last; ++offset) {
      const std::optional<Message> message = reader.try_next();
      require(message && digest(*bus_, *message) == chronicle_.messages.at(name).at(offset),
              name + " differs at " + std::to_string(offset));
    }
  }

  /// Each durable must also deliver a message that is appended now.
  void check_durables(const StreamInfo& found) {
    if (found.durables.empty()) return;
    Stream stream = bus_->stream(found.name);
    std::map<std::string, std::set<Offset>> delivered;
    const auto consume = [&] {
      for (const DurableInfo& each : found.durables) {
        Durable durable = stream.durable(each.name);
        while (const std::optional<Message> message = durable.try_next()) {
          message->ack();
          delivered[each.name].insert(message->offset());
        }
      }
    };
    consume();
    require(stream.append("new") == found.last + 1, found.name + " skipped an offset");
    consume();
    for (const DurableInfo& each : found.durables) {
      require(each.lost == 0 || !*found.options.until_acknowledged, each.name + " lost messages");
      check_deliveries(found, found.name + '/' + each.name, delivered[each.name]);
    }
  }

  void check_deliveries(const StreamInfo& found, const std::string& name,
                        const std::set<Offset>& delivered) {
    const auto acks_in = [&](const Facts& facts) {
      return facts.durables.contains(name) ? facts.durables.at(name) : Acknowledgements{};
    };
    const Acknowledgements before = acks_in(before_);
    const Acknowledgements after = acks_in(after_);
    require(delivered.contains(found.last + 1), name + " skipped a new message");
    Acknowledgements& settled = findings_.durables[name];
    for (Offset offset = found.first; offset <= found.last; ++offset) {
      const std::string which = name + " at " + std::to_string(offset);
      if (delivered.contains(offset)) {
        require(!before.synced.contains(offset) || !after.synced.contains(offset),
                which + " lost a synced acknowledgement");
        continue;
      }
      require(before.made.contains(offset) || after.made.contains(offset) ||
                  is_dead_letter(chronicle_.messages.at(found.name).at(offset)),
              which + " lost a message");
      settled.made.insert(offset);
    }
    settled.synced = settled.made;
  }

  bool is_dead_letter(const std::string& wanted) {
    StreamReader reader = bus_->stream(kDeadLetters).read();
    std::optional<Message> letter = reader.try_next();
    while (letter && digest(*bus_, *letter) != wanted) letter = reader.try_next();
    return letter.has_value();
  }

  /// Together they must be as they were after some step, no earlier than their last sync.
  void check_keys() {
    const std::vector<std::string> patterns = bus_->persisted();
    const auto is_stored = [&](const std::string& key) {
      return std::ranges::count(patterns, key.substr(0, key.find('/')) + "/#") != 0;
    };
    std::map<std::string, std::string> found;
    for (const Value& value : bus_->list()) found[std::string(value.key())] = digest(*bus_, value);
    for (const Facts* facts = &chronicle_.steps[before_.keys_synced_at]; facts <= &after_;
         ++facts) {
      std::map<std::string, std::string> stored = facts->values;
      std::erase_if(stored, [&](const auto& each) { return !is_stored(each.first); });
      if (stored != found) continue;
      for (const auto& [key, seq] : facts->seqs) {
        if (!is_stored(key) || found.contains(key)) continue;
        require(bus_->put(key, "new") > seq, key + " went back in number");
      }
      return;
    }
    require(false, "the keys were never, or not lately, " + testing::PrintToString(found));
  }

  const Chronicle& chronicle_;
  std::size_t step_;
  const Facts& before_;
  const Facts& after_;
  ScratchDirectory disk_;
  ScratchDirectory memory_;
  std::optional<Bus> bus_;
  Facts findings_;
};

/// One boot, from its recovery to its last step.
struct Life {
  Life(const Image& image, const Facts& known, std::size_t steps, std::mt19937_64& random) {
    write_image(disk.path(), image);
    chronicle = Workload(disk.path(), history.emplace(disk.path()), random, known).run(steps);
  }

  ScratchDirectory disk;
  std::optional<DiskHistory> history;
  Chronicle chronicle;
};

TEST(PowerCut, LeavesAPrefixWithAllThatWasSynced) {
  std::mt19937_64 random(test_seed());
  const std::size_t one_in = is_torture() ? 1 : 3;
  Image image;
  Facts known;
  std::size_t cuts = 0;
  for (int life_number = 0; life_number < (is_torture() ? 40 : 4); ++life_number) {
    const Life life(image, known, life_number % 4 == 0 ? 120 : 20, random);
    const std::size_t moments = life.history->moments();
    const std::size_t fatal_moment = moments - 1 - random() % (moments / 2);
    for (std::size_t moment = 0; moment < moments; ++moment) {
      if (moment != fatal_moment && random() % one_in != 0) continue;
      const Image left = life.history->after_power_cut(moment, random);
      try {
        const Inquest inquest(life.chronicle, moment, left);
        if (moment == fatal_moment) std::tie(image, known) = std::pair(left, inquest.findings());
      } catch (const std::exception& error) {
        FAIL() << "boot " << life_number << ", moment " << moment << ": " << error.what();
      }
      ++cuts;
    }
  }
  std::cout << cuts << " power cuts\n";
}

// A mark leads straight to the message, but a reader comes to it by way of its extent's header.
TEST(PowerCut, ALargeMessageThatOutlastsItsExtentsHeaderIsCutOff) {
  const ScratchDirectory disk;
  const ScratchDirectory memory;
  Bus bus = boot(memory, disk.path());
  Stream jobs = bus.stream("jobs", {.until_acknowledged = true});
  jobs.append("done");
  ASSERT_TRUE(jobs.durable("work").try_next().value().ack());
  static_cast<void>(boot(memory, disk.path()));  // Closing applies retention.
  ASSERT_EQ(jobs.info().first, 2);
  const Image before = read_image(disk.path());
  jobs.append(patterned(20'000, 1));

  Image left = read_image(disk.path());
  const auto segment = std::ranges::find_if(left, [](const auto& file) {
    return testing::Value(fs::path(file.first).string(), testing::ContainsRegex("jobs/.*log$"));
  });
  ASSERT_NE(segment, left.end());
  constexpr std::ptrdiff_t kSegmentHeaderBytes = 4096;
  constexpr std::size_t kExtentHeaderBytes = 56;
  std::string& bytes = segment->second.value();
  const std::string& old = before.at(segment->first).value();
  const auto header = std::mismatch(bytes.begin() + kSegmentHeaderBytes, bytes.end(),
                                    old.begin() + kSegmentHeaderBytes, old.end());
  std::fill_n(header.first, kExtentHeaderBytes, '\0');

  const ScratchDirectory later_disk;
  const ScratchDirectory later_memory;
  write_image(later_disk.path(), left);
  Bus later = boot(later_memory, later_disk.path());
  EXPECT_THAT(later.check().damage, testing::IsEmpty());
  EXPECT_EQ(later.stream("jobs").append("next"), 2);
  EXPECT_EQ(later.stream("jobs").durable("work").try_next().value().text(), "next");
}

TEST(PowerCut, CheckFailsIfAnyKindOfSyncIsLeftOut) {
  std::mt19937_64 random(1);  // One whose workload needs each kind.
  const Life life({}, {}, 150, random);
  for (const char* pattern : {"\\.log$", "\\.acks$", "/state$", "/catalog\\.new$", "/types/.+",
                              "/store/$", "/streams/$", "/streams/.+/$", "/types/$"}) {
    const testing::Matcher<std::string> matcher = testing::ContainsRegex(pattern);
    const auto is_pretence = [&](const std::string& path) { return matcher.Matches(path); };
    const auto try_cuts = [&] {
      for (std::size_t moment = life.history->moments(); moment-- > 0;) {
        Inquest(life.chronicle, moment, life.history->after_power_cut(moment, random, is_pretence));
      }
    };
    EXPECT_THROW(try_cuts(), std::runtime_error) << "with no sync of " << pattern;
  }
}

}  // namespace
}  // namespace latchbus::test
