#include <algorithm>
#include <vector>

#include "filters/matcher.hpp"

namespace bench::filters {
namespace {

class PlainLoop final : public Matcher {
 public:
  explicit PlainLoop(std::span<const Ranges> filters) {
    for (const Ranges& filter : filters) {
      ranges_.insert(ranges_.end(), filter.begin(), filter.end());
      sizes_.push_back(static_cast<std::uint8_t>(filter.size()));
    }
  }

  std::span<const std::uint32_t> match(const Values& event) override {
    matches_.clear();
    const Range* filter = ranges_.data();
    for (std::uint32_t id = 0; const std::uint8_t size : sizes_) {
      const Range* range = filter;
      filter += size;
      while (range != filter && range->holds(event.by_attribute[range->attribute])) ++range;
      if (range == filter) matches_.push_back(id);
      ++id;
    }
    return matches_;
  }

 private:
  std::vector<Range> ranges_;
  std::vector<std::uint8_t> sizes_;
  std::vector<std::uint32_t> matches_;
};

}  // namespace

std::unique_ptr<Matcher> make_plain_loop(std::span<const Ranges> filters) {
  return std::make_unique<PlainLoop>(filters);
}

}  // namespace bench::filters
