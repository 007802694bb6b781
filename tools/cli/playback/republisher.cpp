#include "playback/republisher.hpp"

#include <absl/strings/str_replace.h>

#include <utility>

#include "output.hpp"

namespace latchbus::tools::cli {
namespace {

/// A wait for a subscriber is made in steps, so that the user can end it.
constexpr Duration kWaitStep = std::chrono::milliseconds(100);
constexpr int kStepsBeforeTelling = 50;
/// Past this all are closed, so that memory does not grow with a long run of new keys.
constexpr std::size_t kMaxOpenPublishers = 65536;

}  // namespace

Republisher::Republisher(Bus bus, bool backpressure, std::function<bool()> keep_waiting)
    : bus_(std::move(bus)),
      options_{.backpressure = backpressure, .backpressure_timeout = kWaitStep},
      keep_waiting_(std::move(keep_waiting)) {}

bool Republisher::patiently(const auto& write) {
  for (int steps = 1;; ++steps) {
    const Clock::time_point began = options_.backpressure ? Clock::now() : Clock::time_point();
    try {
      write();
      return true;
    } catch (const Error& error) {
      // A full bus has the same code as a full queue, but is reported without a wait.
      const bool has_waited = options_.backpressure && Clock::now() - began >= kWaitStep;
      if (error.code() != Errc::full || !has_waited) throw;
      if (steps == kStepsBeforeTelling) report(std::string("still waiting: ") + error.what());
    }
    if (!keep_waiting_()) return false;
  }
}

bool Republisher::put(const std::string& key, const Schema* schema, std::string_view bytes) {
  auto outlet = outlets_.find(key);
  if (outlet == outlets_.end() || outlet->second.schema != schema) {
    if (!reopen(key, schema)) return false;
    outlet = outlets_.find(key);
  }
  return patiently([&] { outlet->second.publisher.publish(bytes); });
}

bool Republisher::erase(const std::string& key) {
  // The publisher is then closed, so that the key forgets its type.
  if (auto outlet = outlets_.extract(key)) {
    return patiently([&] { outlet.mapped().publisher.erase(); });
  }
  const std::optional<Value> value = bus_.get(key);
  if (!value) return true;
  const std::optional<Schema> schema = bus_.schema(*value);
  Publisher<> publisher = open(key, schema ? &*schema : nullptr);
  return patiently([&] { publisher.erase(); });
}

bool Republisher::reopen(const std::string& key, const Schema* schema) {
  const bool was_ours = outlets_.erase(key) != 0;
  if (outlets_.size() == kMaxOpenPublishers) outlets_.clear();
  try {
    outlets_.emplace(key, Outlet{schema, open(key, schema)});
    return true;
  } catch (const Error& error) {
    if (error.code() != Errc::type_mismatch || !was_ours) throw;
  }
  // The key changes its type: the recorder missed an erase, or a loop has begun again.
  return erase(key) && reopen(key, schema);
}

Publisher<> Republisher::open(const std::string& key, const Schema* schema) {
  const auto named = [&](const std::string& name) {
    return schema != nullptr ? bus_.publisher_as(name, *schema, options_)
                             : bus_.publisher(name, options_);
  };
  // Where braces could name a field, a publisher needs them doubled. Elsewhere they must not be.
  Publisher<> publisher = named(absl::StrReplaceAll(key, {{"{", "{{"}, {"}", "}}"}}));
  return publisher.key() == key ? std::move(publisher) : named(key);
}

}  // namespace latchbus::tools::cli
