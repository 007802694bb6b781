#include "top/monitor.hpp"

#include <unistd.h>

#include <algorithm>
#include <limits>
#include <utility>

#include <latchbus/topic.hpp>

#include "common/stop_signal.hpp"
#include "common/text.hpp"
#include "follow.hpp"
#include "top/overview.hpp"
#include "top/plot.hpp"
#include "top/screen.hpp"

namespace latchbus::tools::cli {
namespace {

using Name = Keystroke::Name;
using Style = ScreenLine::Style;

constexpr Duration kSlice = std::chrono::milliseconds(20);
/// On a bus so large that a sweep takes long, resting this many times as long bounds top's load.
constexpr int kRestFactor = 4;
constexpr std::size_t kMostRowsAtAGlance = 5;
constexpr int kPointsAnInterval = 4;
/// A blank line and the headings.
constexpr std::size_t kTableOverhead = 2;

class Monitor {
 public:
  Monitor(const Bus& bus, const TopOptions& options)
      : bus_(bus),
        interval_(options.interval),
        query_(options.query),
        shown_query_(query_),
        sweep_(bus, options.interval),
        periods_(bus) {
    start_plot(options.plotted_field);
  }

  void run() {
    while (!has_quit_ && !stop_was_requested()) {
      bool is_stale = advance();
      while (const std::optional<Keystroke> keystroke = screen_.read_keystroke()) {
        if (prompt_) {
          edit_answer(*keystroke);
        } else {
          obey(*keystroke);
        }
        is_stale = true;
      }
      if (is_stale) draw();
      const Clock::time_point next_sample =
          std::min(periods_.sample(), plot_ ? plot_->sample() : Clock::time_point::max());
      if (!has_quit_ && !sweep_.is_under_way()) {
        const Clock::time_point now = Clock::now();
        wait_for(STDIN_FILENO, std::min<Duration>(rest_ - (now - swept_), next_sample - now));
      }
    }
  }

 private:
  enum class Prompt : std::uint8_t { pattern, field };

  void start_plot(const std::string& field) {
    plot_.reset();
    if (!field.empty()) plot_.emplace(bus_, field, interval_ / kPointsAnInterval);
    choose_plotted_keys();
  }

  void choose_plotted_keys() {
    if (plot_ && overview_)
      plot_->choose_among(overview_->sweep().names(0, overview_->key_count()));
  }

  void begin_sweep() {
    sweep_.begin(query_);
    swept_ = Clock::now();
  }

  /// Returns whether there is something new to draw.
  bool advance() {
    if (!sweep_.is_under_way()) {
      if (overview_ && Clock::now() - swept_ < rest_) return false;
      begin_sweep();
    }
    std::optional<SweepResult> result = sweep_.advance(kSlice);
    if (!result) return !overview_;
    overview_.emplace(bus_, *std::move(result));
    shown_query_ = query_;
    choose_plotted_keys();
    rest_ = std::max(interval_, (1 + kRestFactor) * (Clock::now() - swept_));
    return true;
  }

  void ask_anew() {
    scroll_ = 0;
    begin_sweep();
  }

  void obey(const Keystroke& keystroke) {
    const std::string& letter = keystroke.text;
    if (letter == "q") has_quit_ = true;
    if (letter == "/") prompt_ = Prompt::pattern;
    if (letter == "p") prompt_ = Prompt::field;
    if (letter == "s") {
      const std::size_t next = static_cast<std::size_t>(query_.order) + 1;
      query_.order = static_cast<KeyOrder>(next % kKeyOrderNames.size());
      ask_anew();
    }
    if (letter == "r") {
      query_.reversed = !query_.reversed;
      ask_anew();
    }
    if (keystroke.name == Name::tab && overview_) {
      view_ = (view_ + 1) % (overview_->holders().size() + 2);
      scroll_ = 0;
    }
    scroll(keystroke.name);
  }

  /// Drawing brings a position past the end back.
  void scroll(Name name) {
    if (name == Name::down) ++scroll_;
    if (name == Name::page_down) scroll_ += page_;
    if (name == Name::end) scroll_ = std::numeric_limits<int>::max();
    if (name == Name::up) scroll_ -= std::min<std::size_t>(scroll_, 1);
    if (name == Name::page_up) scroll_ -= std::min(scroll_, page_);
    if (name == Name::home) scroll_ = 0;
  }

  void edit_answer(const Keystroke& keystroke) {
    complaint_.clear();
    typed_ += keystroke.text;
    if (keystroke.name == Name::backspace) {
      while (!typed_.empty() && (typed_.back() & 0xC0) == 0x80) typed_.pop_back();
      if (!typed_.empty()) typed_.pop_back();
    } else if (keystroke.name == Name::escape ||
               (keystroke.name == Name::enter && accept_answer())) {
      prompt_.reset();
      typed_.clear();
    }
  }

  bool accept_answer() {
    if (prompt_ == Prompt::field) {
      start_plot(typed_);
      return true;
    }
    const std::string pattern = typed_.empty() || typed_.ends_with('/') ? typed_ + '#' : typed_;
    try {
      validate_pattern(pattern);
    } catch (const Error& error) {
      complaint_ = error.what();
      return false;
    }
    query_.pattern = pattern;
    ask_anew();
    return true;
  }

  void add_line(const std::string& text, Style style = Style::plain) {
    lines_.push_back({clipped(text, screen_.width()), style});
  }

  void add_table(const Table& table) {
    add_line("");
    Style style = Style::inverse;
    for (const std::string& line : lines_of(table, screen_.width())) {
      add_line(line, std::exchange(style, Style::plain));
    }
  }

  /// Lines that are still free, above the footer.
  [[nodiscard]] std::size_t room() const {
    return screen_.height() - std::min(screen_.height(), lines_.size() + 1);
  }

  void fit_page(std::size_t rows) {
    page_ = room() - std::min(room(), kTableOverhead);
    scroll_ = std::min(scroll_, rows - std::min(rows, page_));
  }

  static Table part_of(Table table, std::size_t first, std::size_t count) {
    table.rows.erase(table.rows.begin(), table.rows.begin() + static_cast<std::ptrdiff_t>(first));
    table.rows.resize(std::min(count, table.rows.size()));
    return table;
  }

  /// The tables share what the keys can spare, which is about two thirds of the room.
  void add_holders_at_a_glance() {
    const std::vector<Table>& tables = overview_->holders();
    const std::size_t for_keys = std::min(room() / 3, overview_->key_count()) + kTableOverhead;
    for (std::size_t index = 0; index < tables.size(); ++index) {
      const std::size_t spare = room() - std::min(room(), for_keys);
      if (spare <= kTableOverhead) return;
      const std::size_t share = std::max(spare / (tables.size() - index), kTableOverhead + 1);
      Table table = part_of(tables[index], 0, std::min(share - kTableOverhead, kMostRowsAtAGlance));
      if (const std::size_t all = tables[index].rows.size(); table.rows.size() < all) {
        table.columns.front().heading +=
            " (" + std::to_string(table.rows.size()) + '/' + std::to_string(all) + ')';
      }
      add_table(table);
    }
  }

  void add_view() {
    Style style = Style::bold;
    for (const std::string& line : overview_->summary(shown_query_)) {
      add_line(line, std::exchange(style, Style::plain));
    }
    if (view_ >= overview_->holders().size() + 2) view_ = 0;
    if (view_ >= 2) {
      const Table& table = overview_->holders()[view_ - 2];
      fit_page(table.rows.size());
      add_table(part_of(table, scroll_, page_));
      return;
    }
    if (plot_) add_table(plot_->table());
    if (view_ == 0) add_holders_at_a_glance();
    fit_page(overview_->key_count());
    periods_.follow(overview_->sweep().names(scroll_, page_));
    add_table(overview_->keys(scroll_, page_, periods_));
  }

  void draw() {
    lines_.clear();
    if (overview_) {
      add_view();
    } else {
      add_line("bus " + bus_.name() + ": reading the keys", Style::bold);
    }
    lines_.resize(screen_.height() - 1);
    if (!prompt_) {
      add_line("q quit   / filter   s sort   r reverse   p plot   Tab next table   arrows scroll");
    } else if (complaint_.empty()) {
      const char* const question = prompt_ == Prompt::field
                                       ? "field, such as pose.x, or nothing for no plot: "
                                       : "pattern, such as arm/#, or nothing for all: ";
      add_line(question + printable(typed_) + '_');
    } else {
      add_line(printable(complaint_), Style::bold);
    }
    screen_.draw(lines_);
  }

  const Bus& bus_;
  Duration interval_;
  KeyQuery query_;
  KeyQuery shown_query_;  ///< The one that `overview_` answers.
  KeySweep sweep_;
  Clock::time_point swept_;  ///< When the last sweep began.
  Duration rest_{};          ///< From then until the next.
  std::optional<Overview> overview_;
  PeriodSampler periods_;  ///< Of the keys on the screen.
  std::optional<FieldPlot> plot_;

  Screen screen_;
  std::vector<ScreenLine> lines_;
  std::size_t view_ = 0;  ///< 0 is everything, 1 the keys alone, and then each other table alone.
  std::size_t scroll_ = 0;
  std::size_t page_ = 0;
  std::optional<Prompt> prompt_;
  std::string typed_;
  std::string complaint_;
  bool has_quit_ = false;
};

}  // namespace

void monitor(const Bus& bus, const TopOptions& options) {
  catch_stop_signals(OutputOnStop::kept);
  Monitor(bus, options).run();
}

}  // namespace latchbus::tools::cli
