#include "index.hpp"

#include <algorithm>
#include <random>
#include <stdexcept>
#include <utility>

#include "common/json.hpp"
#include "common/json_object.hpp"
#include "common/quantities.hpp"

namespace latchbus::mqtt {
namespace {

using tools::Json;

constexpr std::uint64_t kFormat = 1;
constexpr std::size_t kPageBytes = 16 * 1024;
/// What a page's packet takes beside its topic and its entries, generously.
constexpr std::size_t kPacketOverhead = 64;
/// How many pages may be under half full before they are merged.
constexpr std::size_t kMaxSparsePages = 16;
constexpr std::size_t kMaxPages = 1'000'000;

/// The most that an entry takes in a page, as `"TOPIC":"STAMP",`.
std::size_t entry_bytes(const std::string& topic) { return tools::quote(topic).size() + 40; }

const Json& member(const Json& object, std::string_view name) {
  const Json* found = object.find(name);
  if (found == nullptr) throw std::runtime_error("it has no " + tools::quote(name));
  return *found;
}

std::uint64_t number_in(const Json& json) try {
  return tools::parse_number(json.text);
} catch (const std::invalid_argument& error) {
  throw std::runtime_error(error.what());
}

/// As runs: `[[1,4],[7,7]]`.
std::string pages_to_json(const std::set<PageNumber>& pages) {
  std::vector<std::string> runs;
  for (auto page = pages.begin(); page != pages.end();) {
    const PageNumber first = *page;
    PageNumber last = first;
    while (++page != pages.end() && *page == last + 1) ++last;
    runs.push_back(tools::json_array({std::to_string(first), std::to_string(last)}));
  }
  return tools::json_array(runs);
}

std::set<PageNumber> pages_from_json(const Json& runs) {
  std::set<PageNumber> pages;
  for (const Json& run : runs.children) {
    if (run.children.size() != 2) throw std::runtime_error("a run of pages is not a pair");
    const PageNumber first = number_in(run.children[0]);
    const PageNumber last = number_in(run.children[1]);
    if (first == 0 || last < first || last > INT64_MAX || last - first + pages.size() > kMaxPages) {
      throw std::runtime_error("a run of pages is out of range");
    }
    for (PageNumber page = first; page <= last; ++page) pages.insert(page);
  }
  return pages;
}

}  // namespace

Root parse_root(std::string_view text) {
  const Json json = tools::parse_json(text);
  if (number_in(member(json, "format")) != kFormat) {
    throw std::runtime_error("its format is not one that this version reads");
  }
  Root root{.epoch = number_in(member(json, "epoch")),
            .pages = pages_from_json(member(json, "pages")),
            .retired = pages_from_json(member(json, "retired")),
            .filters = {}};
  for (const Json& filter : member(json, "filters").children) root.filters.push_back(filter.text);
  return root;
}

std::vector<Listed> parse_page(std::string_view text) {
  Json json = tools::parse_json(text);
  if (json.type != Json::Type::object) throw std::runtime_error("it is not an object");
  std::vector<Listed> entries;
  entries.reserve(json.children.size());
  for (Json& entry : json.children) {
    const std::optional<Stamp> stamp = Stamp::parse(entry.text);
    if (!stamp) throw std::runtime_error(entry.excerpt() + " is not a stamp");
    entries.push_back({std::move(entry.name), *stamp});
  }
  return entries;
}

Packet index_packet(std::string topic, std::string payload) {
  return {std::move(topic), std::move(payload), true, {{kIndexProperty, std::to_string(kFormat)}}};
}

Index::Index(const Options& options) : root_topic_(options.index_topic + options.id) {
  for (const std::string& pattern : options.out) filters_.push_back(options.topic_of(pattern));
}

void Index::reset(const Root& root) {
  std::random_device random;
  epoch_ = std::uint64_t{random()} << 16 ^ random();
  root_text_.clear();
  slots_.clear();
  pages_.clear();
  waiting_.clear();
  changed_ = true;
  for (const PageNumber page : root.pages) pages_[page];
  last_page_ = root.pages.empty() ? kNoPage : *root.pages.rbegin();
}

void Index::place(const std::string& topic, Slot& slot, PageNumber page) {
  slot.page = page;
  pages_[page].topics.push_back(topic);
  pages_[page].live_bytes += entry_bytes(topic);
}

void Index::leave_page(const std::string& topic, Slot& slot, bool obsolete) {
  const auto page = pages_.find(std::exchange(slot.page, kNoPage));
  if (page == pages_.end()) return;
  page->second.live_bytes -= entry_bytes(topic);
  page->second.obsolete |= obsolete;
  changed_ |= obsolete || page->second.live_bytes == 0;
}

void Index::load(PageNumber page, const Listed& listed) {
  Slot& slot = slots_[listed.topic];
  if (listed.stamp < slot.stamp) return;
  leave_page(listed.topic, slot, false);
  slot.stamp = listed.stamp;
  place(listed.topic, slot, page);
}

void Index::note(const std::string& topic, const Stamp& stamp) {
  Slot& slot = slots_[topic];
  if (slot.stamp == stamp) return;
  leave_page(topic, slot, stamp.is_erase());
  slot.stamp = stamp;
  waiting_.insert(topic);
}

void Index::drop(const std::string& topic, bool erased) {
  auto node = slots_.extract(topic);
  if (!node) return;
  leave_page(topic, node.mapped(), erased);
  waiting_.erase(topic);
}

Stamp Index::find(const std::string& topic) const {
  const auto slot = slots_.find(topic);
  return slot != slots_.end() ? slot->second.stamp : Stamp{};
}

std::set<PageNumber> Index::retire_pages(std::size_t page_bytes) {
  const auto is_sparse = [&](const auto& page) {
    return page.second.live_bytes != 0 && page.second.live_bytes < page_bytes / 2;
  };
  const bool merge = std::cmp_greater(std::ranges::count_if(pages_, is_sparse), kMaxSparsePages);
  std::set<PageNumber> retired;
  for (const auto& numbered : pages_) {
    const auto& [number, page] = numbered;
    if (page.live_bytes != 0 && !page.obsolete && !(merge && is_sparse(numbered))) continue;
    retired.insert(number);
    for (const std::string& topic : page.topics) {
      const auto slot = slots_.find(topic);
      if (slot != slots_.end() && slot->second.page == number) waiting_.insert(topic);
    }
  }
  for (const PageNumber number : retired) pages_.erase(number);
  return retired;
}

void Index::write_pages(std::size_t page_bytes, std::vector<Packet>& packets) {
  // In order, so that a reader's new keys come to its bus in order too, which is faster.
  std::vector<std::string> topics(waiting_.begin(), waiting_.end());
  std::ranges::sort(topics);
  waiting_ = {};
  for (auto topic = topics.begin(); topic != topics.end();) {
    const Page& page = pages_[++last_page_];
    tools::JsonObject entries;
    do {
      Slot& slot = slots_.at(*topic);
      entries.text(*topic, slot.stamp.text());
      place(*topic, slot, last_page_);
    } while (++topic != topics.end() && page.live_bytes + entry_bytes(*topic) <= page_bytes);
    packets.push_back(index_packet(page_topic(root_topic_, last_page_), entries.str()));
  }
}

std::vector<Packet> Index::flush(std::size_t max_packet_bytes) {
  const std::size_t overhead = std::min(max_packet_bytes, root_topic_.size() + kPacketOverhead);
  const std::size_t page_bytes = std::min(kPageBytes, max_packet_bytes - overhead);
  const std::set<PageNumber> retired = retire_pages(page_bytes);
  std::vector<Packet> packets;
  write_pages(page_bytes, packets);

  std::set<PageNumber> kept;
  for (const auto& [number, page] : pages_) kept.insert(number);
  root_text_ = tools::JsonObject()
                   .number("format", kFormat)
                   .number("epoch", epoch_)
                   .json("pages", pages_to_json(kept))
                   .json("retired", pages_to_json(retired))
                   .json("filters", tools::json_strings(filters_))
                   .str();
  packets.push_back(index_packet(root_topic_, root_text_));
  for (const PageNumber page : retired) {
    packets.push_back(index_packet(page_topic(root_topic_, page), ""));
  }
  changed_ = false;
  return packets;
}

}  // namespace latchbus::mqtt
