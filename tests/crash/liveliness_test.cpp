// A publisher's whole life, watched from an executor. explore.hpp says where it is killed and
// stopped.
#include "crash/explore.hpp"
#include "liveliness/helpers.hpp"

namespace latchbus::test {
namespace {

using namespace std::chrono_literals;
using testing::AnyOf;
using testing::ElementsAre;
using testing::IsEmpty;

class PublisherTrial final : public Trial {
 public:
  explicit PublisherTrial(bool is_exclusive) {
    for (const char* const key : {"a", "rival"}) bus_->put(key, "0");
    loop_.on(watch_, [this](const UpdateView& view) {
      (view.key() == "a" ? seen_ : seen_of_rival_).push_back(summary(view.to_update()));
    });
    loop_.on(nodes_, [this](const NodeEvent& event) {
      if (event.node.name == "victim") changes_.push_back(event.change);
    });
    victim_.emplace([&](const Victim::Trace& trace) {
      Bus own = open_as(bus_, "victim");
      trace([&] { own.publisher("a", {.exclusive = is_exclusive}).publish("1"); });
    });
    catch_up();
    seen_.clear();
    seen_of_rival_.clear();
  }

  Victim& victim() override { return *victim_; }
  [[nodiscard]] std::filesystem::path directory() const override {
    return bus_.options().directory;
  }

  bool check_after_kill(Rescue rescue) override {
    // Either one finds the death: opening a bus makes a maintenance pass too.
    rescue == Rescue::housekeeping ? bus_->maintain() : static_cast<void>(bus_.open());
    catch_up();
    const bool has_published = text_of(bus_->get("a")) == "1";
    if (has_published) {
      EXPECT_THAT(seen_, ElementsAre("a=1", "a lost"));
    } else {
      EXPECT_THAT(seen_, AnyOf(IsEmpty(), ElementsAre("a lost")));
    }
    EXPECT_THAT(changes_, ElementsAre(NodeChange::arrived, NodeChange::died));
    EXPECT_THAT(bus_->stats().publishers, IsEmpty());
    seen_.clear();
    bus_->publisher("a").publish("2");
    catch_up();
    EXPECT_THAT(seen_, ElementsAre("a=2", "a lost"));
    return has_published;
  }

  void check_while_stopped() override {
    bus_->publisher("rival").publish("1");
    catch_up();
    EXPECT_THAT(seen_of_rival_, ElementsAre("rival=1", "rival lost"));
    EXPECT_THAT(seen_, AnyOf(IsEmpty(), ElementsAre("a=1"), ElementsAre("a=1", "a lost")));
  }

  void check_after_finish() override {
    catch_up();
    EXPECT_THAT(seen_, ElementsAre("a=1", "a lost"));
    EXPECT_THAT(changes_, ElementsAre(NodeChange::arrived, NodeChange::closed));
  }

 private:
  /// It ends with every source parked, so that the next call finds only what writers have woken.
  void catch_up() {
    while (loop_.run_once(0ns) != 0) continue;
  }

  ScratchBus bus_{{.capacity_bytes = 8 * kMiB, .housekeeping_thread = false}};
  Subscriber watch_ = bus_->subscribe("#", {.report_writer_lost = true});
  NodeWatch nodes_ = bus_->watch_nodes();
  Executor loop_{{.spin = 0ns}};
  std::vector<std::string> seen_;
  std::vector<std::string> seen_of_rival_;
  std::vector<NodeChange> changes_;
  std::optional<Victim> victim_;
};

using KillOrStopAPublisher = Crash;

TEST_F(KillOrStopAPublisher, ThatSharesItsKeyAndItsLossIsReportedOnce) {
  explore([] { return std::make_unique<PublisherTrial>(false); });
}

TEST_F(KillOrStopAPublisher, ThatIsExclusiveAndItsLossIsReportedOnce) {
  explore([] { return std::make_unique<PublisherTrial>(true); });
}

}  // namespace
}  // namespace latchbus::test
