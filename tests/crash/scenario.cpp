#include "crash/scenario.hpp"

#include <algorithm>
#include <map>

#include "crash/witnesses.hpp"
#include "support/scratch_bus.hpp"

namespace latchbus::test {
namespace {

using testing::AnyOf;
using testing::IsEmpty;

/// Whoever is waited for is stopped or dead, so waiting any longer would change nothing.
const BusOptions kOptions{
    .capacity_bytes = 8 * kMiB, .lock_timeout = Duration::zero(), .housekeeping_thread = false};

/// More than any scenario's history, so that a key's depth shows.
constexpr std::size_t kWritesToFillHistory = 6;

const std::string& rubbish() {
  static const std::string bytes = patterned(64 * kKiB, 300);
  return bytes;
}

char* text_in(const Loan& loan) { return reinterpret_cast<char*>(loan.bytes().data()); }

class ScenarioTrial final : public Trial {
 public:
  explicit ScenarioTrial(const Scenario& scenario) : scenario_(scenario), key_(scenario.key) {
    bus_->put(kOtherKey, "first");
    scenario.prepare(*bus_);
    witnesses_.emplace(*bus_, std::vector{key_, kOtherKey});
    if (scenario.is_plain) witnesses_->dismiss_one();
    victim_.emplace([&](const Victim::Trace& trace) {
      Stage stage{bus_.open(), bus_.options(), trace};
      scenario.victim(stage);
    });
    if (scenario.cycles != nullptr) victim_->pass_cycle_counter(*scenario.cycles);
    if (!scenario.is_flood) witnesses_->catch_up();
    scenario.meanwhile(*bus_, bus_.options());
    if (scenario.has_sleeper && !scenario.is_plain) witnesses_->add_sleeper();

    old_seq_ = last_seq();
    old_text_ = text_of(bus_->get(key_));
    old_depth_ = depth_by_rule();
    for (const Seq seq : bus_->history(key_)) versions_[seq] = text_of(bus_->get(key_, seq));
    old_history_size_ = versions_.size();
  }

  Victim& victim() override { return *victim_; }
  [[nodiscard]] std::filesystem::path directory() const override {
    return bus_.options().directory;
  }

  bool check_after_kill(Rescue rescue) override {
    const bool seemed_done = value_is_new();
    if (rescue == Rescue::next_user) {
      // Nobody has noticed the death yet. Whichever call meets a lock of the victim's must cope.
      make_set_up_calls(false);
      if (scenario_.rival != Rival::absent) write_as_rival(kLarge);
    }
    bus_->maintain();
    const bool done = value_is_new();
    EXPECT_TRUE(done || !seemed_done) << "a value that could be read was undone";
    const std::size_t depth = depth_by_rule();
    EXPECT_THAT(depth, AnyOf(old_depth_, scenario_.history.value_or(old_depth_)));
    check_at_rest();
    return done && depth == scenario_.history.value_or(depth);
  }

  void check_while_stopped() override {
    const bool seemed_done = value_is_new();
    expect_sound_history();
    for (const std::size_t size : {kSmall, kMedium, kLarge}) {
      bus_->put(kOtherKey, patterned(size, 100));
      witnesses_->expect_to_hear_of(kOtherKey);
    }
    make_set_up_calls(scenario_.sets_up);
    witnesses_->dismiss_one();
    for (const std::size_t size : {kLarge, kLarge, kMedium, kMedium, kSmall, kLarge}) {
      if (scenario_.rival == Rival::succeeds) write_as_rival(size);
      if (scenario_.rival == Rival::may_be_busy &&
          !goes_through_or_names(victim_->pid(), [&] { write_as_rival(size); })) {
        break;
      }
      witnesses_->catch_up();
    }
    borrow_free_memory();
    EXPECT_TRUE(value_is_new() || !seemed_done) << "a value that could be read was undone";
  }

  void check_after_finish() override {
    return_borrowed_memory();
    EXPECT_TRUE(value_is_new());
    EXPECT_EQ(depth_by_rule(), scenario_.history.value_or(old_depth_));
    check_at_rest();
  }

 private:
  Seq last_seq() {
    const std::vector<Seq> kept = bus_->history(key_);
    return kept.empty() ? 0 : kept.back();
  }

  std::size_t depth_by_rule() {
    for (const Rule& rule : bus_->rules()) {
      if (rule.pattern == Witnesses::kPattern) return rule.options.history.value_or(1);
    }
    return 1;
  }

  /// What a version must hold. Any that the survivor knows nothing of is the victim's.
  [[nodiscard]] std::string text_at(Seq seq) const {
    if (versions_.contains(seq)) return versions_.at(seq);
    return seq == old_seq_ ? old_text_ : scenario_.result.value_or("(nothing was written)");
  }

  /// Whether the victim's write, if it has one, has happened. It must have once or not at all.
  bool value_is_new() {
    const Seq seq = last_seq();
    const Seq writes = seq - old_seq_ - rival_writes_;
    EXPECT_THAT(writes, AnyOf(0U, scenario_.result ? scenario_.versions : 0U));
    EXPECT_EQ(text_of(bus_->get(key_)), text_at(seq));
    return writes != 0 || !scenario_.result;
  }

  void write_as_rival(std::size_t size) {
    const std::string text = patterned(size, 200 + rival_writes_);
    versions_[bus_->put(key_, text)] = text;
    ++rival_writes_;
  }

  /// Free memory is put to new uses. So the victim reads rubbish if it goes on to use a block that
  /// it has failed to hold, and whatever it writes through a stale handle shows.
  void borrow_free_memory() {
    constexpr std::size_t kChunk = 64 * kKiB;
    const std::size_t free_bytes = bus_->stats().free_bytes;
    Publisher<> publisher = bus_->publisher(kOtherKey);
    const auto borrow = [&](std::size_t size, std::size_t total) {
      for (std::size_t taken = 0; taken < total; taken += size) {
        rubbish().copy(text_in(loans_.emplace_back(publisher.loan(size))), size);
      }
    };
    borrow(kChunk - kKiB, free_bytes / 2);
    borrow(kMedium, kChunk / 2);
    borrow(kLarge, kChunk);
  }

  void return_borrowed_memory() {
    const auto is_untouched = [](const Loan& loan) {
      return rubbish().starts_with(std::string_view(text_in(loan), loan.size()));
    };
    EXPECT_TRUE(std::ranges::all_of(loans_, is_untouched)) << "the victim wrote in another's loan";
    EXPECT_THAT(bus_->check().damage, IsEmpty());
    loans_.clear();
  }

  void make_set_up_calls(bool may_wait) {
    const std::function<void()> calls[] = {[&] { witnesses_->add_latecomer(); },
                                           [&] { bus_->put("unseen/new", "key"); },
                                           [&] { bus_->configure("unused/#", {.history = 2}); },
                                           [&] { EXPECT_TRUE(bus_.open().get(kOtherKey)); }};
    for (const std::function<void()>& call : calls) {
      if (may_wait) {
        goes_through_or_names(victim_->pid(), call);
      } else {
        call();
      }
    }
  }

  void expect_sound_history() {
    const std::vector<Seq> kept = bus_->history(key_);
    EXPECT_GE(kept.size(),
              std::min({old_history_size_, old_depth_, scenario_.history.value_or(old_depth_)}));
    for (const Seq seq : kept) EXPECT_EQ(text_of(bus_->get(key_, seq)), text_at(seq));
  }

  void check_at_rest() {
    witnesses_->expect_up_to_date();
    expect_sound_history();
    expect_nothing_held();
    expect_working_keys();
    expect_all_to_be_freed();
  }

  void expect_nothing_held() {
    const CheckReport report = bus_->check();
    ASSERT_THAT(report.damage, IsEmpty());
    EXPECT_THAT(report.unchecked, IsEmpty());
    EXPECT_EQ(report.stats.processes.size(), 1U);
    EXPECT_EQ(report.stats.subscribers.size(), witnesses_->subscriber_count());
    EXPECT_EQ(report.stats.loaned_bytes, 0U);
    EXPECT_EQ(report.stats.retained_bytes, 0U);
    std::size_t keys = 0;
    for ([[maybe_unused]] const Value& value : bus_->list()) ++keys;
    EXPECT_EQ(report.stats.keys, keys);
  }

  /// The writer attaches anew, and so inherits the victim's slots and queues.
  void expect_working_keys() {
    Bus successor = bus_.open();
    const std::size_t depth = depth_by_rule();
    const bool expires = std::ranges::any_of(
        bus_->rules(), [](const Rule& rule) { return rule.options.ttl.has_value(); });
    if (expires) successor.configure(key_, {.ttl = Duration::zero()});
    for (const std::string& key : {key_, kOtherKey}) {
      for (std::size_t turn = 0; turn < kWritesToFillHistory; ++turn) {
        const std::string text = patterned(std::array{kSmall, kMedium, kLarge}[turn % 3], turn);
        const Seq seq = successor.put(key, text);
        EXPECT_EQ(text_of(bus_->get(key, seq)), text);
      }
      EXPECT_EQ(bus_->history(key).size(), depth) << key << " does not follow the rules";
    }
    witnesses_->expect_up_to_date();
  }

  void expect_all_to_be_freed() {
    witnesses_.reset();
    bus_->configure(Witnesses::kPattern, {.history = 1});
    for (const std::string& key : scenario_.erased_keys) bus_->put(key, "");
    for (const KeyHash& each : bus_->changes_since({}).keys) EXPECT_TRUE(bus_->erase(each.key));
    EXPECT_EQ(bus_->stats().used_bytes, 0U);
  }

  const Scenario& scenario_;
  const std::string& key_;
  ScratchBus bus_{kOptions};
  std::optional<Witnesses> witnesses_;
  std::optional<Victim> victim_;
  std::vector<Loan> loans_;

  Seq old_seq_ = 0;
  std::string old_text_;
  std::size_t old_depth_ = 1;
  std::size_t old_history_size_ = 0;
  std::map<Seq, std::string> versions_;
  Seq rival_writes_ = 0;
};

}  // namespace

std::function<void(Bus&)> with_value(std::size_t size) {
  return [size](Bus& bus) { bus.put(kKey, patterned(size, 1)); };
}

std::function<void(Bus&)> with_history(std::size_t depth) {
  return [depth](Bus& bus) {
    bus.configure(Witnesses::kPattern, {.history = depth});
    for (std::size_t turn = 0; turn < depth; ++turn) bus.put(kKey, patterned(kLarge, turn));
  };
}

void KillOrStop::survives(const Scenario& scenario) const {
  if (scenario.is_flood) expect_bias(ScenarioTrial(scenario));
  explore([&] { return std::make_unique<ScenarioTrial>(scenario); });
}

bool goes_through_or_names(pid_t stopped, const std::function<void()>& call) {
  try {
    call();
    return true;
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), Errc::busy) << error.what();
    EXPECT_THAT(error.what(), testing::ContainsRegex("pid " + std::to_string(stopped) + "[ ,]"));
    return false;
  }
}

}  // namespace latchbus::test
