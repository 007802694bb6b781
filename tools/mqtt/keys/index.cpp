#include "mqtt/keys/index.hpp"

#include <algorithm>
#include <chrono>
#include <random>
#include <stdexcept>
#include <utility>

#include "common/json.hpp"
#include "common/json_object.hpp"
#include "common/text.hpp"
#include "mqtt/peers.hpp"

namespace latchbus::mqtt {
namespace {

using tools::Json;

constexpr std::uint64_t kFormat = 1;
constexpr std::size_t kPageBytes = 16 * 1024;
/// What a page takes beside its root's topic and its entries, even as a control message.
constexpr std::size_t kPacketOverhead = 160;
/// How many pages may be under half full before they are merged.
constexpr std::size_t kMaxSparsePages = 16;
constexpr std::size_t kMaxPages = 1'000'000;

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
  if (number_in(member_of(json, "format")) != kFormat) {
    throw std::runtime_error("its format is not one that this version reads");
  }
  return {.epoch = number_in(member_of(json, "epoch")),
          .pages = pages_from_json(member_of(json, "pages")),
          .retired = pages_from_json(member_of(json, "retired")),
          .filters = texts_in(member_of(json, "filters"))};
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

std::size_t page_bytes(const std::string& root_topic, std::size_t max_packet_bytes) {
  const std::size_t overhead = std::min(max_packet_bytes, root_topic.size() + kPacketOverhead);
  return std::min(kPageBytes, max_packet_bytes - overhead);
}

/// As `"TOPIC":"STAMP",`.
std::size_t entry_bytes(const std::string& topic) { return tools::quote(topic).size() + 40; }

Index::Index(const Options& options)
    : root_topic_(options.index_topic + options.id), filters_(options.topics_of(options.out)) {}

void Index::reset(const Root& root) {
  std::random_device random;
  epoch_ = std::uint64_t{random()} << 16 ^ random();
  root_text_.clear();
  slots_.clear();
  pages_.clear();
  waiting_.clear();
  changed_ = true;
  for (const PageNumber page : root.pages) pages_[page];
  // Another node of a cluster may retain pages that this root does not know. A number from the
  // clock keeps a new page from being mistaken for one of those.
  const auto now =
      std::chrono::system_clock::now().time_since_epoch() / std::chrono::milliseconds(1);
  last_page_ = std::max({last_page_, static_cast<PageNumber>(now),
                         root.pages.empty() ? kNoPage : *root.pages.rbegin()});
}

void Index::replace_page(PageNumber page) {
  pages_[page].obsolete = true;
  changed_ = true;
}

std::optional<std::string> Index::page_text(PageNumber page) const {
  if (!pages_.contains(page)) return std::nullopt;
  tools::JsonObject entries;
  for (const std::string& topic : pages_.at(page).topics) {
    const auto slot = slots_.find(topic);
    if (slot != slots_.end() && slot->second.page == page)
      entries.text(topic, slot->second.stamp.text());
  }
  return entries.str();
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
  if (slot.stamp == stamp.redacted()) return;
  leave_page(topic, slot, stamp.is_erase());
  slot.stamp = stamp.redacted();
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

std::set<PageNumber> Index::retire_pages(std::size_t limit) {
  const auto is_sparse = [&](const auto& page) {
    return page.second.live_bytes != 0 && page.second.live_bytes < limit / 2;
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

void Index::write_pages(std::size_t limit, std::vector<Packet>& packets) {
  // In order, so that a reader's new keys come to its bus in order too, which is faster.
  std::vector<std::string> topics(waiting_.begin(), waiting_.end());
  std::ranges::sort(topics);
  waiting_ = {};
  for (auto topic = topics.begin(); topic != topics.end();) {
    const Page& page = pages_[++last_page_];
    do {
      place(*topic, slots_.at(*topic), last_page_);
    } while (++topic != topics.end() && page.live_bytes + entry_bytes(*topic) <= limit);
    packets.push_back(index_packet(page_topic(root_topic_, last_page_), *page_text(last_page_)));
  }
}

std::vector<Packet> Index::flush(std::size_t max_packet_bytes) {
  const std::size_t limit = page_bytes(root_topic_, max_packet_bytes);
  const std::set<PageNumber> retired = retire_pages(limit);
  std::vector<Packet> packets;
  write_pages(limit, packets);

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
