// A bridge's index: the time of every value and erase that it has sent, as retained messages.
// It holds only redacted stamps.
//
// MQTT cannot list topics, marks no end to retained messages, and lets a broker drop any of them.
// Against an index a bridge can tell exactly what it lacks, even when the writer is away. The
// erases in it are the tombstones.
//
// A small root names the pages. A page never changes: new stamps go in new pages, so that traffic
// follows what changed and not how many keys there are. Pages that are mostly out of date are
// merged. The order of writing is pages, root, removals, so any root names only pages that exist.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "mqtt/client/packet.hpp"
#include "mqtt/keys/stamp.hpp"
#include "mqtt/options.hpp"

namespace latchbus::mqtt {

using PageNumber = std::uint64_t;

struct Root {
  std::uint64_t epoch = 0;  ///< Page numbers are used once in each.
  std::set<PageNumber> pages;
  std::set<PageNumber> retired;      ///< Pages whose removal follows this root.
  std::vector<std::string> filters;  ///< The topics that its bridge sends.
};

struct Listed {
  std::string topic;
  Stamp stamp;
};

/// These throw `std::runtime_error`.
Root parse_root(std::string_view text);
std::vector<Listed> parse_page(std::string_view text);

/// How many bytes of entries fit in a page, and the most that one entry takes of them.
std::size_t page_bytes(const std::string& root_topic, std::size_t max_packet_bytes);
std::size_t entry_bytes(const std::string& topic);

inline std::string page_topic(const std::string& root_topic, PageNumber page) {
  return root_topic + '/' + std::to_string(page);
}

/// This bridge's own index.
class Index {
 public:
  explicit Index(const Options& options);

  [[nodiscard]] const std::string& root_topic() const { return root_topic_; }
  /// The root that was last written. If the broker still has it, it has all that went before.
  [[nodiscard]] const std::string& root_text() const { return root_text_; }

  /// Starts again from what the broker has. Each of the root's pages is then given to `load`.
  void reset(const Root& root);
  void load(PageNumber page, const Listed& listed);

  /// Has the page's entries written anew.
  void replace_page(PageNumber page);
  /// The entries that the page still has, as JSON. Empty if there is no such page.
  [[nodiscard]] std::optional<std::string> page_text(PageNumber page) const;

  /// The broker has this version.
  void note(const std::string& topic, const Stamp& stamp);
  /// The topic is no longer this bridge's to list. If it was erased, its page is written anew, so
  /// that nobody looks for the value once the tombstone has gone.
  void drop(const std::string& topic, bool erased);
  /// The default stamp if there is none.
  [[nodiscard]] Stamp find(const std::string& topic) const;

  /// Topics that were noted since the last flush.
  [[nodiscard]] const std::unordered_set<std::string>& waiting() const { return waiting_; }
  [[nodiscard]] bool is_flushed() const { return waiting_.empty() && !changed_; }
  /// The packets that bring the broker's copy up to date, to be sent in order.
  std::vector<Packet> flush(std::size_t max_packet_bytes);

 private:
  static constexpr PageNumber kNoPage = 0;

  struct Slot {
    Stamp stamp;
    PageNumber page = kNoPage;
  };
  struct Page {
    std::vector<std::string> topics;  ///< Some may have moved on.
    std::size_t live_bytes = 0;
    bool obsolete = false;
  };

  void place(const std::string& topic, Slot& slot, PageNumber page);
  void leave_page(const std::string& topic, Slot& slot, bool obsolete);
  std::set<PageNumber> retire_pages(std::size_t limit);
  void write_pages(std::size_t limit, std::vector<Packet>& packets);

  std::string root_topic_;
  std::vector<std::string> filters_;
  std::string root_text_;
  std::uint64_t epoch_ = 0;
  PageNumber last_page_ = kNoPage;
  std::unordered_map<std::string, Slot> slots_;
  std::map<PageNumber, Page> pages_;
  std::unordered_set<std::string> waiting_;
  bool changed_ = false;
};

}  // namespace latchbus::mqtt
