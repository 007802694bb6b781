#include "hints.hpp"

#include "common/text.hpp"
#include "output.hpp"

namespace latchbus::tools::cli {
namespace {

bool takes_any_key(const Bus& bus, const std::string& pattern) {
  const Listing listing = bus.list(pattern);
  return listing.begin() != listing.end();
}

}  // namespace

void hint_at_wildcards(const Bus& bus, const std::string& pattern) {
  const bool has_star = pattern.find('*') != std::string::npos;
  const bool is_key = !has_wildcard(pattern) && pattern.size() + 2 <= kMaxKeyBytes;
  if ((!has_star && !is_key) || takes_any_key(bus, pattern)) return;
  const std::string lead = "no key matches '" + pattern + "'";
  if (has_star) {
    report(lead + ". * is no wildcard: + stands for one level, and # for the rest");
    return;
  }
  const std::string below = pattern + (pattern.ends_with('/') ? "#" : "/#");
  if (takes_any_key(bus, below)) report(lead + ". For those below it, write '" + below + "'");
}

}  // namespace latchbus::tools::cli
