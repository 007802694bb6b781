#include "bridge/health.hpp"

#include <chrono>
#include <stdexcept>
#include <utility>

#include "bridge/program.hpp"
#include "common/text.hpp"

namespace latchbus::bridge {
namespace {

constexpr auto kLogPeriod = std::chrono::seconds(60);
constexpr std::uint64_t kLinesAPeriod = 20;

/// Keeps both ends, since a message names its subject first and its cause last.
std::string abridged(std::string_view text) {
  constexpr std::size_t kEndBytes = 500;
  if (text.size() <= 2 * kEndBytes) return std::string(text);
  return tools::shortened(text, kEndBytes) + tools::printable(text.substr(text.size() - kEndBytes));
}

Publisher<> claim(Bus& bus, const std::string& key) try {
  return bus.publisher(key, {.exclusive = true, .skip_unchanged = true});
} catch (const Error& error) {
  if (error.code() != Errc::exclusive) throw;
  throw std::runtime_error(std::string("this bridge is already running: ") + error.what() +
                           ". Give a second bridge its own --id");
}

}  // namespace

Health::Health(Bus bus, const std::string& key) : publisher_(claim(bus, key)) {}

void Health::problem(const std::string& text) {
  const std::scoped_lock lock(mutex_);
  ++problems_;
  const std::string previous = std::exchange(last_problem_, abridged(text));
  if (problems_ == 1 || Clock::now() - period_start_ >= kLogPeriod) {
    period_start_ = Clock::now();
    lines_in_period_ = 0;
  } else if (previous == last_problem_) {
    return;
  }
  ++lines_in_period_;
  if (lines_in_period_ <= kLinesAPeriod) log(last_problem_);
  if (lines_in_period_ == kLinesAPeriod) log("for a minute, further errors are only counted");
}

void Health::limit(const std::string& text) {
  const std::scoped_lock lock(mutex_);
  limits_.insert(text);
  if (logged_limits_.insert(text).second) log(text);
}

void Health::clear_limits() {
  const std::scoped_lock lock(mutex_);
  limits_.clear();
}

void Health::publish(std::string_view state, tools::JsonObject figures) {
  const std::scoped_lock lock(mutex_);
  figures.text("state", state).number("errors", problems_).text("last_error", last_problem_);
  figures.json("limits", tools::json_strings({limits_.begin(), limits_.end()}));
  try {
    publisher_.publish(figures.str());
  } catch (const Error& error) {
    // A full bus may yet recover, and what the bridge sends needs no room in it.
    if (error.code() != Errc::full && error.code() != Errc::busy) throw;
  }
}

void Health::fail(const std::string& cause, tools::JsonObject figures) noexcept try {
  {
    const std::scoped_lock lock(mutex_);
    ++problems_;
    last_problem_ = cause;
  }
  publish("failed", std::move(figures));
} catch (const std::exception&) {
  return;  // The caller prints the cause.
}

}  // namespace latchbus::bridge
