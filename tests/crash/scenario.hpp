// One operation on a running bus, and what survivors must find if it is killed or stopped.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <latchbus/latchbus.hpp>

#include "crash/explore.hpp"

namespace latchbus::test {

inline constexpr std::size_t kSmall = 24;    // In the key's cell.
inline constexpr std::size_t kMedium = 80;   // In a block, and copied by readers.
inline constexpr std::size_t kLarge = 1100;  // In a block, and read in place.

/// The key that most operations concern, and another that is always there.
inline const std::string kKey = "seen/key";
inline const std::string kOtherKey = "seen/other";

/// Stands for "no value" in `Scenario::result`.
inline const std::string kErased = "(none)";

/// What becomes of another writer of the key while the victim is stopped.
enum class Rival {
  succeeds,
  may_be_busy,
  absent,  ///< For an operation that a rival would rightly thwart.
};

/// What the victim's code has to work with.
struct Stage {
  std::optional<Bus> bus;  ///< Its own attachment, which it may close.
  const BusOptions& options;
  const Victim::Trace& trace;
};

struct Scenario {
  std::string key = kKey;
  /// What the operation leaves in the key, if it writes it.
  std::optional<std::string> result{};
  /// How many times it writes that, with one commit.
  Seq versions = 1;
  /// The depth of history that it gives the witnesses' keys, if it configures them.
  std::optional<std::size_t> history{};
  Rival rival = Rival::succeeds;
  /// Whether it may make others' set-up calls wait.
  bool sets_up = false;
  /// False for an operation that goes on after a wake-up, since its path would then depend on when
  /// the woken thread runs. The subscriber on a descriptor still needs that wake-up.
  bool has_sleeper = true;
  /// Leaves out the subscribers that would keep a publisher from its fast path.
  bool is_plain = false;
  /// Leaves the subscribers behind, since one that caught up would revoke the publisher's bias.
  bool is_flood = false;
  /// For `Victim::pass_cycle_counter`, at the start of the operation.
  const std::uint64_t* cycles = nullptr;
  /// Keys that `prepare` erases. They keep their history until they are dropped or written again.
  std::vector<std::string> erased_keys{};

  /// Run by the survivor, before there are any subscribers.
  std::function<void(Bus&)> prepare = [](Bus&) {};
  std::function<void(Stage&)> victim{};
  /// Run by the survivor, with the victim halted at the start of the operation.
  std::function<void(Bus&, const BusOptions&)> meanwhile = [](Bus&, const BusOptions&) {};
};

/// For `Scenario::prepare`: they give the key one value, or a full history of large ones.
std::function<void(Bus&)> with_value(std::size_t size);
std::function<void(Bus&)> with_history(std::size_t depth);

class KillOrStop : public Crash {
 protected:
  void survives(const Scenario& scenario) const;
};

/// Makes a call that may have to wait for a stopped process, and returns whether it went through.
/// Otherwise it must fail with `Errc::busy`, naming that process.
bool goes_through_or_names(pid_t stopped, const std::function<void()>& call);

}  // namespace latchbus::test
