// Records a test's bus with the real program, and plays files onto a second bus.
#pragma once

#include <algorithm>
#include <csignal>
#include <memory>

#include "cli/program.hpp"
#include "common/text.hpp"
#include "mcap/files.hpp"

namespace latchbus::test {

using Texts = std::vector<std::string>;

/// "KEY=VALUE", or "KEY erased".
inline Texts texts_of(const std::vector<Update>& updates) {
  Texts texts;
  for (const Update& update : updates) {
    const bool is_erase = update.kind() == Kind::erased;
    texts.push_back(std::string(update.key()) + (is_erase ? " erased" : "=" + update.text()));
  }
  return texts;
}

inline Words operator+(Words words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

class Recordings : public CommandLine {
 protected:
  /// Returns once the recorder has subscribed.
  void begin_recording(const Words& options = {}, const std::string& pattern = "#") {
    const Words command = Words{LATCHBUS_PROGRAM, "record", pattern, "-o", path} + options;
    recorder = std::make_unique<Program>(command, bus.options().directory, "", Sink::pipe);
    ASSERT_TRUE(eventually([&] { return std::filesystem::exists(path); }));
  }
  Outcome end_recording() {
    kill(recorder->child().pid(), SIGINT);
    return recorder->finish();
  }

  [[nodiscard]] Words play_words(const Words& options) const {
    return Words{"play", "--bus", "copy"} + options;
  }
  /// What playing publishes. It must succeed with no remark.
  std::vector<Update> play(const Words& words) {
    Subscriber subscriber = listen();
    EXPECT_THAT(run(play_words(words)), Prints(testing::_));
    return drain(subscriber);
  }
  [[nodiscard]] Subscriber listen(std::size_t depth = 1 << 18) const {
    return copy.subscribe("#", {.start = Start::now, .queue_depth = depth});
  }

  Bus copy = Bus::open("copy", bus.options());
  std::string path = files.path() / "run.mcap";
  std::unique_ptr<Program> recorder;
};

}  // namespace latchbus::test
