// Streams, durables and stored keys. explore.hpp says where each operation is killed and stopped.
// Whatever happens, the store must be wholly as it was or wholly as the operation leaves it, and
// the same again after a reboot.
#include <map>

#include "crash/scenario.hpp"
#include "support/stored_bus.hpp"

namespace latchbus::test {
namespace {

using namespace std::chrono_literals;
using testing::AnyOf;
using testing::IsEmpty;

/// What each stream holds, each durable ("stream/name") has yet to deliver, and each key has.
using State = std::map<std::string, std::string>;

const State kUsualState = {{"first", "old"},           {"second", "old"},    {"jobs", "one two"},
                           {"jobs/worker", "one two"}, {"jobs/done", ""},    {"dead", ""},
                           {"kept/key", "old 1"},      {"loose", "value 1"}, {"stored", "kept/#"}};
const std::string kGone = "(gone)";
/// Survivors write this key, which shares its logs with the victim's.
const std::string kRivalKey = "kept/rival";

State changed(State state, const State& changes) {
  for (const auto& [name, text] : changes) state[name] = text;
  std::erase_if(state, [](const auto& each) { return each.second == kGone; });
  return state;
}

/// Values are known by their first word.
std::string word_in(const Value& value) { return value.text().substr(0, value.text().find(' ')); }
std::string padded(const std::string& word, std::size_t size) {
  return word + std::string(size - word.size(), ' ');
}
void add_word(std::string& line, const std::string& word) {
  line += (line.empty() ? "" : " ") + word;
}

struct StoreScenario {
  State changes{};
  /// How it differs from the usual state whether or not the operation happens.
  State regardless{};
  bool consumes = false;
  /// The bus starts with no store, and the victim brings it.
  bool attaches = false;
  std::function<void(Bus&)> prepare = [](Bus&) {};
  std::function<void(Stage&)> victim{};
  /// Checks what the operation does outside the store, once the victim is gone.
  std::function<void(Bus&, const BusOptions&)> check = [](Bus&, const BusOptions&) {};
};

class StoreTrial final : public Trial {
 public:
  explicit StoreTrial(const StoreScenario& scenario)
      : scenario_(scenario), old_(changed(kUsualState, scenario.regardless)) {
    boot(true);
    fill();
    scenario.prepare(*bus_);
    if (scenario.attaches) boot(false);
    bus_->put("loose", "value");
    bus_->maintain();
    victim_.emplace([&](const Victim::Trace& trace) {
      Stage stage{open(!scenario.attaches), options_, trace};
      scenario.victim(stage);
    });
  }

  Victim& victim() override { return *victim_; }
  [[nodiscard]] std::filesystem::path directory() const override { return directory_.path(); }

  bool check_after_kill(Rescue rescue) override {
    const std::string seemed = text_of(bus_->get("kept/key"));
    // Nobody has noticed the death yet. Whichever call meets a lock of the victim's must cope.
    if (rescue == Rescue::next_user) write_as_rival(*patient_);
    bus_->maintain();
    if (scenario_.attaches) open(true);
    scenario_.check(*bus_, options_);
    const State found = take_stock();
    const State done = changed(old_, scenario_.changes);
    EXPECT_THAT(found, AnyOf(old_, done));
    EXPECT_TRUE(found == done || seemed.starts_with("old") || scenario_.attaches)
        << "a value that could be read was undone";
    expect_service_and_the_same_after_a_reboot(found);
    return found == done;
  }

  void check_while_stopped() override {
    goes_through_or_names(victim_->pid(), [&] { write_as_rival(*bus_); });
    bus_->maintain();
    EXPECT_THAT(bus_->check().damage, IsEmpty());
    if (scenario_.consumes) consume_as_rival();
  }

  void check_after_finish() override {
    State expected = changed(old_, scenario_.changes);
    if (rival_has_consumed_) expected["jobs/worker"] = "";
    bus_->maintain();
    scenario_.check(*bus_, options_);
    EXPECT_EQ(take_stock(), expected);
    expect_service_and_the_same_after_a_reboot(expected);
  }

 private:
  Bus open(bool with_store, Duration lock_timeout = Duration::zero()) const {
    BusOptions options = options_;
    options.lock_timeout = lock_timeout;
    if (!with_store) options.store_dir.clear();
    if (with_store) options.sync_interval = 1h;
    return Bus::open("test", options);
  }

  void boot(bool with_store) {
    bus_.reset();
    patient_.reset();
    Bus::remove("test", options_);
    bus_ = open(with_store);
    patient_ = open(with_store, kLongWait);
  }

  void fill() {
    bus_->persist("kept/#");
    for (const char* name : {"first", "second"}) {
      bus_->stream(name, {.pattern = "kept/#", .segment_bytes = 64 * kKiB});
    }
    bus_->put("kept/key", "old");
    bus_->stream("dead");
    Stream jobs = bus_->stream("jobs");
    for (const char* text : {"one", "two"}) jobs.append(text);
    static_cast<void>(jobs.durable(
        "worker",
        {.ack_wait = 10ms, .max_deliveries = 3, .dead_letter = "dead", .max_pending = 8}));
    static_cast<void>(jobs.durable("done", {.from = From::end(), .max_pending = 8}));
  }

  void write_as_rival(Bus& bus) {
    const std::string text = "rival" + std::to_string(rival_text_.size()) + rival_text_;
    bus.put(kRivalKey, text);
    rival_text_ = text;
  }

  /// It must get whatever the victim has not settled, however long that stays stopped.
  void consume_as_rival() {
    Durable rival = bus_->stream("jobs").durable("worker");
    bool letter_must_wait = false;
    EXPECT_TRUE(eventually([&] {
      letter_must_wait |= !goes_through_or_names(victim_->pid(), [&] { consume(rival); });
      return rival.info().lag <= (letter_must_wait ? 1U : 0U);
    }));
    rival_has_consumed_ = true;
  }

  /// It acknowledges all that it is given.
  State take_stock() {
    State state;
    for (const StreamInfo& stream : bus_->streams()) {
      for (const DurableInfo& each : stream.durables) {
        Durable durable = bus_->stream(stream.name).durable(each.name);
        std::string& line = state[stream.name + '/' + each.name];
        EXPECT_TRUE(eventually([&] {
          for (const std::string& text : consume(durable)) add_word(line, text);
          return durable.info().lag == 0;
        }));
      }
    }
    for (const StreamInfo& stream : bus_->streams()) {
      std::string& line = state[stream.name];
      StreamReader reader = bus_->stream(stream.name).read();
      while (const std::optional<Message> message = reader.try_next()) {
        // Like any delivery, that of a dead letter may be repeated.
        if (message->key() == kRivalKey || (stream.name == "dead" && line == "one")) continue;
        add_word(line, message->kind() == Kind::erased ? "erased" : word_in(*message));
      }
    }
    for (const Value& value : bus_->list()) {
      state[std::string(value.key())] = word_in(value) + ' ' + std::to_string(value.seq());
    }
    state.erase(kRivalKey);
    for (const std::string& pattern : bus_->persisted()) add_word(state["stored"], pattern);
    return state;
  }

  void expect_service_and_the_same_after_a_reboot(State state) {
    write_as_rival(*bus_);
    for (const StreamInfo& stream : bus_->streams()) {
      if (stream.options.pattern->empty()) continue;
      EXPECT_THAT(texts(bus_->stream(stream.name).read(From::at(stream.last))),
                  testing::ElementsAre(rival_text_));
    }
    const CheckReport report = bus_->check();
    EXPECT_THAT(report.damage, IsEmpty());
    EXPECT_THAT(report.unchecked, IsEmpty());
    EXPECT_EQ(report.stats.subscribers.size(), 0U);
    EXPECT_EQ(report.stats.loaned_bytes, 0U);

    boot(true);
    for (auto& [name, line] : state) {
      if (name.starts_with("jobs/")) line = "";
    }
    if (!state["stored"].ends_with("loose")) state.erase("loose");
    EXPECT_EQ(take_stock(), state) << "after a reboot";
    EXPECT_EQ(text_of(bus_->get(kRivalKey)), rival_text_);
  }

  const StoreScenario& scenario_;
  const State old_;
  ScratchDirectory directory_;
  const BusOptions options_{.capacity_bytes = 8 * kMiB,
                            .store_dir = directory_.path() / "store",
                            .lock_timeout = Duration::zero(),
                            .housekeeping_thread = false,
                            .directory = directory_.path()};
  std::optional<Bus> bus_;
  std::optional<Bus> patient_;
  std::optional<Victim> victim_;
  std::string rival_text_;
  bool rival_has_consumed_ = false;
};

class KillOrStopInStore : public Crash {
 protected:
  void survives(const StoreScenario& scenario, Length length = Length::brief) const {
    explore([&] { return std::make_unique<StoreTrial>(scenario); }, length);
  }

  void survives_call(State changes, const std::function<void(Bus&)>& call) const {
    survives({.changes = std::move(changes),
              .victim = [&](Stage& stage) { stage.trace([&] { call(*stage.bus); }); }},
             Length::lengthy);
  }
};

/// The victim's first write opens the logs, which is not what is being traced.
StoreScenario writing(State changes, const std::function<void(Bus&)>& write) {
  return {.changes = std::move(changes), .victim = [write](Stage& stage) {
            stage.bus->put(kRivalKey, "opens the logs");
            stage.trace([&] { write(*stage.bus); });
          }};
}

const State kPublished = {{"kept/key", "new 2"}, {"first", "old new"}, {"second", "old new"}};

TEST_F(KillOrStopInStore, PublishReachesBothStreamsTheStoredKeysAndTheKeyOrNone) {
  const std::string value = padded("new", kLarge);
  survives(writing(kPublished, [&](Bus& bus) { bus.put("kept/key", value); }));
}

TEST_F(KillOrStopInStore, PublishByTheFastPathReachesThemAllOrNone) {
  survives({.changes = {{"kept/key", "new 3"}, {"first", "old old new"}, {"second", "old old new"}},
            .regardless = {{"kept/key", "old 2"}, {"first", "old old"}, {"second", "old old"}},
            .victim = [](Stage& stage) {
              const std::string value = padded("new", kMedium);
              Publisher<> publisher = stage.bus->publisher("kept/key");
              publisher.publish(padded("old", kMedium));
              stage.trace([&] { publisher.publish(value); });
            }});
}

TEST_F(KillOrStopInStore, EraseReachesThemAllOrNone) {
  survives(writing({{"kept/key", kGone}, {"first", "old erased"}, {"second", "old erased"}},
                   [](Bus& bus) { bus.erase("kept/key"); }));
}

TEST_F(KillOrStopInStore, PublishThatStartsSegmentsReachesThemAllOrNone) {
  const std::string value = padded("new", kLarge);
  StoreScenario scenario = writing(kPublished, [&](Bus& bus) { bus.put("kept/key", value); });
  // This leaves about 500 bytes of each stream's segment.
  scenario.prepare = [](Bus& bus) { bus.put(kRivalKey, padded("fills", 60'600)); };
  survives(scenario, Length::lengthy);
}

TEST_F(KillOrStopInStore, PublishThatIsCopiedWithNoLockReachesThemAllOrNone) {
  const std::string value = padded("new", 17 * kKiB);
  survives(writing(kPublished, [&](Bus& bus) { bus.put("kept/key", value); }), Length::lengthy);
}

TEST_F(KillOrStopInStore, PublishThatIsCopiedIntoNewSegmentsReachesThemAllOrNone) {
  const std::string value = padded("new", 17 * kKiB);
  StoreScenario scenario = writing(kPublished, [&](Bus& bus) { bus.put("kept/key", value); });
  scenario.prepare = [](Bus& bus) { bus.put(kRivalKey, padded("fills", 50 * kKiB)); };
  survives(scenario, Length::lengthy);
}

TEST_F(KillOrStopInStore, AppendIsWholeOrAbsent) {
  survives(
      {.changes = {{"jobs", "one two new"}, {"jobs/worker", "one two new"}, {"jobs/done", "new"}},
       .victim = [](Stage& stage) {
         Stream jobs = stage.bus->stream("jobs");
         stage.trace([&] { jobs.append("new"); });
       }});
}

/// The victim has taken "one".
StoreScenario settling(State changes, const std::function<void(const Message&)>& settle) {
  return {.changes = std::move(changes), .consumes = true, .victim = [settle](Stage& stage) {
            Durable worker = stage.bus->stream("jobs").durable("worker");
            const Message message = worker.try_next().value();
            message.extend();  // The first call reads the catalog.
            stage.trace([&] { settle(message); });
          }};
}

void take_one(Stage& stage) {
  Durable worker = stage.bus->stream("jobs").durable("worker");
  std::optional<Message> message;
  stage.trace([&] { message = worker.try_next(); });
}

TEST_F(KillOrStopInStore, TakeLosesNothingAndDelaysNoOtherPastAckWait) {
  survives({.consumes = true, .victim = take_one});
}

TEST_F(KillOrStopInStore, AckOnceMadeIsNeverUndone) {
  survives(settling({{"jobs/worker", "two"}}, [](const Message& message) { message.ack(); }));
}

TEST_F(KillOrStopInStore, NackLosesNothing) {
  survives(settling({}, [](const Message& message) { message.nack(); }));
}

TEST_F(KillOrStopInStore, DeadLetterIsNeverLost) {
  survives({.regardless = {{"jobs/worker", "two"}, {"dead", "one"}},
            .consumes = true,
            .prepare =
                [](Bus& bus) {
                  Durable worker = bus.stream("jobs").durable("worker", {.max_deliveries = 2});
                  for (int count = 0; count < 2; ++count) worker.try_next().value().nack();
                },
            .victim = take_one},
           Length::lengthy);
}

TEST_F(KillOrStopInStore, MakingAStreamIsWholeOrAbsent) {
  survives_call({{"third", ""}}, [](Bus& bus) { bus.stream("third", {.pattern = "kept/#"}); });
}

TEST_F(KillOrStopInStore, RemovingAStreamIsWholeOrAbsent) {
  survives_call({{"second", kGone}}, [](Bus& bus) { bus.remove_stream("second"); });
}

TEST_F(KillOrStopInStore, MakingADurableIsWholeOrAbsent) {
  survives_call({{"jobs/new", "two"}}, [](Bus& bus) {
    static_cast<void>(bus.stream("jobs").durable("new", {.from = From::at(2), .max_pending = 8}));
  });
}

TEST_F(KillOrStopInStore, RemovingADurableIsWholeOrAbsent) {
  survives_call({{"jobs/worker", kGone}},
                [](Bus& bus) { bus.stream("jobs").remove_durable("worker"); });
}

TEST_F(KillOrStopInStore, RewindIsWholeOrAbsent) {
  survives_call({{"jobs/done", "one two"}}, [](Bus& bus) { bus.stream("jobs").rewind("done"); });
}

TEST_F(KillOrStopInStore, PersistKeepsPresentValuesOrNone) {
  survives_call({{"stored", "kept/# loose"}}, [](Bus& bus) { bus.persist("loose"); });
}

TEST_F(KillOrStopInStore, CompactionLosesNothing) {
  survives({.victim =
                [](Stage& stage) {
                  stage.bus->persist("loose");
                  stage.bus->unpersist("loose");
                  stage.trace([&] { stage.bus->maintain(); });
                }},
           Length::lengthy);
}

TEST_F(KillOrStopInStore, BackupIsWholeOrAbsentAndCanBeMadeAgain) {
  const auto back_up = [](Stage& stage) {
    stage.trace([&] { stage.bus->backup(stage.options.directory / "backup"); });
  };
  const auto check = [](Bus& bus, BusOptions options) {
    options.store_dir = options.directory / "backup";
    if (!std::filesystem::exists(options.store_dir)) bus.backup(options.store_dir);
    Bus copy = Bus::open("copy", options);
    EXPECT_EQ(text_of(copy.get("kept/key")), "old");
    Durable worker = copy.stream("jobs", {.create = false}).durable("worker");
    EXPECT_THAT(consume(worker), testing::ElementsAre("one", "two"));
    EXPECT_THAT(copy.check().damage, IsEmpty());
  };
  survives({.victim = back_up, .check = check}, Length::lengthy);
}

TEST_F(KillOrStopInStore, AttachingAStoreCanBeLeftToTheNextOpener) {
  survives({.attaches = true,
            .victim =
                [](Stage& stage) {
                  std::optional<Bus> bus;
                  stage.trace([&] { bus = Bus::open("test", stage.options); });
                }},
           Length::lengthy);
}

}  // namespace
}  // namespace latchbus::test
