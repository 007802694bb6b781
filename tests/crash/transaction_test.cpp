// Transactions, and the repair of one. explore.hpp says where each is killed and stopped.
//
// The keys have values of each size, a history, and two different sets of subscribers. The victim
// takes them from one state to the other, and whoever looks must find one of the two.
#include <map>
#include <set>

#include "crash/scenario.hpp"
#include "crash/witnesses.hpp"
#include "support/scratch_bus.hpp"

namespace latchbus::test {
namespace {

using testing::AnyOf;
using testing::IsEmpty;

using KeyTexts = std::map<std::string, std::string>;

const std::vector<std::string> kGroup{"seen/t/small", "seen/t/medium", "seen/u/large",
                                      "seen/t/erased", "seen/u/created"};

KeyTexts group_state(bool is_new) {
  const std::uint64_t seed = is_new ? 2 : 1;
  return {{kGroup[0], patterned(kSmall, seed)},
          {kGroup[1], patterned(kMedium, seed)},
          {kGroup[2], patterned(kLarge, seed)},
          {kGroup[is_new ? 4 : 3], "here"}};
}

Transaction transaction_to(Bus& bus, bool is_new) {
  Transaction transaction = bus.transaction();
  for (const auto& [key, text] : group_state(is_new)) transaction.put(key, text);
  transaction.erase(kGroup[is_new ? 3 : 4]).expect("seen/t/never", 0);
  return transaction;
}

/// A copy of the keys that takes updates only at a mark.
class GroupMirror {
 public:
  template <class Source>
  const KeyTexts& catch_up(Source& source) {
    while (const auto update = source.try_next()) {
      missed += update->missed();
      const std::string key(update->key());
      if (update->kind() == Kind::erased) {
        pending_.erase(key);
      } else {
        pending_[key] = update->text();
      }
      if (!update->ends_transaction()) continue;
      applied_ = pending_;
      EXPECT_THAT(applied_, AnyOf(group_state(false), group_state(true))) << "at a mark";
    }
    EXPECT_EQ(applied_, pending_) << "it has had part of a transaction";
    return applied_;
  }

  std::uint64_t missed = 0;

 private:
  KeyTexts pending_;
  KeyTexts applied_;
};

struct GroupScene {
  bool is_stored = false;
  /// If it is set, the transaction is killed after that step, and the victim is its repairer.
  std::optional<Step> earlier_death{};
};

class TransactionTrial final : public Trial {
 public:
  explicit TransactionTrial(const GroupScene& scene) : scene_(scene) {
    bus_.configure(kGroup[2], {.history = 2});
    if (scene.is_stored) {
      bus_.persist("seen/#");
      bus_.stream("all", {.pattern = "seen/#"});
      bus_.stream("some", {.pattern = "seen/u/#"});
    }
    EXPECT_TRUE(transaction_to(bus_, false).commit());
    std::vector<std::string> watched = kGroup;
    watched.push_back(kOtherKey);
    witnesses_.emplace(bus_, watched);
    subscribers_.push_back(bus_.subscribe({"seen/t/#", "seen/u/#"}));
    other_.emplace(bus_.subscribe("seen/u/#"));
    start_victims();
    expect_mirrors_to_have(false);
    witnesses_->catch_up();
  }

  Victim& victim() override { return scene_.earlier_death ? *repairer_ : *writer_; }
  [[nodiscard]] std::filesystem::path directory() const override { return directory_.path(); }

  [[nodiscard]] bool is_new() {
    KeyTexts together;
    for (const std::optional<Value>& value : bus_.get_many(kGroup)) {
      if (value) together.emplace(value->key(), value->text());
    }
    EXPECT_THAT(together, AnyOf(group_state(false), group_state(true)));
    for (const std::string& key : kGroup)
      EXPECT_EQ(text_of(bus_.get(key)), together.contains(key) ? together[key] : kErased);
    return together == group_state(true);
  }

  bool check_after_kill(Rescue rescue) override {
    const bool seemed_done = is_new();
    catch_up_with_a_latecomer();
    if (rescue == Rescue::next_user) {
      // Nobody has noticed the death yet. This meets the victim's locks, and changes nothing.
      Transaction transaction = bus_.transaction();
      for (const std::string& key : kGroup) transaction.expect(key, 0);
      EXPECT_FALSE(transaction.commit());
    }
    bus_.maintain();
    const bool done = is_new();
    EXPECT_TRUE(done || !seemed_done) << "a transaction that could be read was undone";
    check_at_rest(done);
    return done || scene_.earlier_death;
  }

  void check_while_stopped() override {
    static_cast<void>(is_new());
    catch_up_with_a_latecomer();
    Transaction rival = bus_.transaction();
    if (!scene_.is_stored) {
      EXPECT_TRUE(rival.put(kOtherKey, "goes through").erase("seen/unused").commit());
      witnesses_->expect_to_hear_of(kOtherKey);
    }
    goes_through_or_names(victim().pid(), [&] { rival.expect(kGroup[1], 0).commit(); });
    EXPECT_THAT(bus_.check().damage, IsEmpty());
  }

  void check_after_finish() override {
    EXPECT_TRUE(is_new() || scene_.earlier_death);
    check_at_rest(is_new());
  }

 private:
  [[nodiscard]] Bus open() const { return Bus::open("test", options_); }

  void start_victims() {
    writer_.emplace([this](const Victim::Trace& trace) {
      Bus own = open();
      own.put("writer", "");
      // These make its channels, and leave blocks to recycle.
      for (const bool is_new : {true, false}) transaction_to(own, is_new).commit();
      Transaction transaction = transaction_to(own, true);
      trace([&] { transaction.commit(); });
    });
    if (!scene_.earlier_death) return;
    repairer_.emplace([this](const Victim::Trace& trace) {
      Bus own = open();
      const WriterId writer = own.get("writer")->writer();
      Transaction transaction = own.transaction();
      transaction.expect(kGroup[0], 0);
      trace([&] { EXPECT_FALSE(own.alive(writer) || transaction.commit()); });
    });
    expect_mirrors_to_have(false);
    witnesses_->catch_up();
    writer_->run_to(*scene_.earlier_death);
    writer_->step();
    writer_->kill();
  }

  void catch_up_with_a_latecomer() {
    subscribers_.push_back(bus_.subscribe({"seen/t/#", "seen/u/#"}));
    for (std::size_t index = 0; index < subscribers_.size(); ++index)
      mirrors_[index].catch_up(subscribers_[index]);
  }

  void expect_mirrors_to_have(bool is_new) {
    for (std::size_t index = 0; index < subscribers_.size(); ++index) {
      const KeyTexts& found = mirrors_[index].catch_up(subscribers_[index]);
      if (!repairer_ || subscribers_.size() > 1) {
        EXPECT_EQ(found, group_state(is_new));
      }
      EXPECT_EQ(mirrors_[index].missed, 0U);
    }
  }

  void check_at_rest(bool done) {
    expect_mirrors_to_have(done);
    witnesses_->expect_up_to_date();
    const CheckReport report = bus_.check();
    ASSERT_THAT(report.damage, IsEmpty());
    EXPECT_THAT(report.unchecked, IsEmpty());
    EXPECT_EQ(report.stats.loaned_bytes, 0U);
    if (scene_.is_stored) expect_streams_to_have(done);

    Bus successor = open();
    EXPECT_TRUE(transaction_to(successor, !done).commit());
    expect_mirrors_to_have(!done);
    witnesses_->expect_up_to_date();
    witnesses_.reset();
    subscribers_.clear();
    other_.reset();
    if (!scene_.is_stored) return expect_all_to_be_freed();
    expect_streams_to_have(!done);
  }

  void expect_streams_to_have(bool is_new) {
    StreamReader all = bus_.stream("all").read();
    EXPECT_EQ(GroupMirror().catch_up(all), group_state(is_new));
    // Each transaction but the first changes five keys, of which this stream takes two.
    EXPECT_EQ(bus_.stream("some").info().last, 1 + (bus_.stream("all").info().last - 4) / 5 * 2);
    const ScratchDirectory backup;
    bus_.backup(backup.path() / "copy");
    ScratchBus restored({.store_dir = backup.path() / "copy", .housekeeping_thread = false});
    KeyTexts stored;
    for (const Value& value : restored->list()) stored.emplace(value.key(), value.text());
    EXPECT_EQ(stored, group_state(is_new));
  }

  void expect_all_to_be_freed() {
    bus_.configure(kGroup[2], {.history = 1});
    for (const KeyHash& each : bus_.changes_since({}).keys) EXPECT_TRUE(bus_.erase(each.key));
    EXPECT_EQ(bus_.stats().used_bytes, 0U);
  }

  GroupScene scene_;
  ScratchDirectory directory_;
  BusOptions options_{.capacity_bytes = 8 * kMiB,
                      .store_dir = scene_.is_stored ? directory_.path() / "store" : "",
                      .lock_timeout = Duration::zero(),
                      .housekeeping_thread = false,
                      .directory = directory_.path()};
  Bus bus_ = open();
  std::optional<Witnesses> witnesses_;
  std::vector<Subscriber> subscribers_;
  std::array<GroupMirror, 2> mirrors_;
  std::optional<Subscriber> other_;
  std::optional<Victim> writer_;
  std::optional<Victim> repairer_;
};

/// A subscriber has lost a transaction's frames, and the victim replaces one of its values.
class ReplacementTrial final : public Trial {
 public:
  ReplacementTrial() {
    bus_->transaction().put("a", "old").put("b", "old").commit();
    for (int count = 0; count < 200; ++count) bus_->put("noise", "x");
    victim_.emplace([this](const Victim::Trace& trace) {
      Bus own = bus_.open();
      own.publisher("channel", {.backpressure = true}).publish("made");
      Publisher<> publisher = own.publisher("a", {.backpressure = true});
      trace([&] { publisher.publish("new"); });
    });
  }

  Victim& victim() override { return *victim_; }
  [[nodiscard]] std::filesystem::path directory() const override {
    return bus_.options().directory;
  }
  bool check_after_kill(Rescue /*rescue*/) override {
    catch_up();
    bus_->maintain();
    check_after_finish();
    return text_of(bus_->get("a")) == "new";
  }
  void check_while_stopped() override { catch_up(); }
  void check_after_finish() override {
    EXPECT_TRUE(catch_up()) << "the transaction never ended";
    EXPECT_THAT(seen_, testing::IsSupersetOf({"a", "b"}));
  }

 private:
  /// Returns whether the last update so far had a mark.
  bool catch_up() {
    while (const std::optional<Update> update = subscriber_.try_next()) {
      seen_.emplace(update->key());
      is_at_mark_ = update->ends_transaction();
      EXPECT_TRUE(!is_at_mark_ || seen_.contains("a") == seen_.contains("b"));
    }
    return is_at_mark_;
  }

  ScratchBus bus_{{.capacity_bytes = 8 * kMiB, .housekeeping_thread = false}};
  Subscriber subscriber_ = bus_->subscribe("#", {.queue_depth = 4});
  std::set<std::string> seen_;
  bool is_at_mark_ = false;
  std::optional<Victim> victim_;
};

class KillOrStopTransaction : public Crash {
 protected:
  void survives(const GroupScene& scene) const {
    explore([&] { return std::make_unique<TransactionTrial>(scene); });
  }

  /// The step that is this many changes past the commit, or before it.
  static Step step_near_the_commit(bool is_stored, int distance) {
    std::vector<Step> changes;
    {
      TransactionTrial surveyed({is_stored});
      changes = surveyed.victim().survey(surveyed.directory()).steps;
      surveyed.victim().finish();
    }
    std::erase_if(changes, [](const Step& step) { return !step.changes; });
    const auto commit = std::ranges::partition_point(changes, [&](const Step& step) {
      TransactionTrial trial({is_stored});
      trial.victim().run_to(step);
      trial.victim().step();
      trial.victim().kill();
      return !trial.is_new();
    });
    return changes.at(static_cast<std::size_t>(commit - changes.begin() + distance));
  }
};

TEST_F(KillOrStopTransaction, IsWholeOrAbsent) { survives({}); }
TEST_F(KillOrStopTransaction, IsInAllItsLogsOrInNone) { survives({.is_stored = true}); }
TEST_F(KillOrStopTransaction, FinishingOneOnDiskCanBeCutShort) {
  // The slot's store comes just after the logs' checksums, so this leaves it in one of the three.
  survives({.is_stored = true, .earlier_death = step_near_the_commit(true, -7)});
}
TEST_F(KillOrStopTransaction, ALostOneDoesNotEndBeforeWhatReplacesPartOfIt) {
  explore([] { return std::make_unique<ReplacementTrial>(); });
}
TEST_F(KillOrStopTransaction, UndoingOneCanBeCutShort) {
  survives({.earlier_death = step_near_the_commit(false, -1)});
}
TEST_F(KillOrStopTransaction, FinishingOneCanBeCutShort) {
  survives({.earlier_death = step_near_the_commit(false, 25)});
}

}  // namespace
}  // namespace latchbus::test
