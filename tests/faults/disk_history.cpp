#include "faults/disk_history.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <span>

namespace latchbus::test {

namespace fs = std::filesystem;

std::string read_file(const fs::path& path) {
  std::string bytes(fs::file_size(path), '\0');
  std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes));
  return bytes;
}

void write_file(const fs::path& path, const std::string& bytes) {
  std::ofstream file(path, std::ios::binary);
  if (!(file << bytes << std::flush)) throw std::runtime_error("cannot write " + path.string());
}

Image read_image(const fs::path& root) {
  Image image;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(root)) {
    std::optional<std::string>& bytes = image[entry.path().lexically_relative(root)];
    if (!entry.is_directory()) bytes = read_file(entry.path());
  }
  return image;
}

void write_image(const fs::path& root, const Image& image) {
  fs::create_directories(root);
  for (const auto& [path, bytes] : image) {
    if (bytes) {
      write_file(root / path, *bytes);
    } else {
      fs::create_directory(root / path);
    }
  }
}

class DiskHistory::PowerCut {
 public:
  PowerCut(const DiskHistory& history, std::size_t moment, std::mt19937_64& random,
           const Pretence& is_pretence)
      : history_(history), moment_(moment), random_(random), is_pretence_(is_pretence) {}

  void add_contents(const Node& directory, const fs::path& path, Image& image) {
    for (const auto& [name, inode] : entries_from(unsynced_states(directory))) {
      const Node& node = history_.nodes_.at(inode);
      std::optional<std::string>& bytes = image[path / name];
      if (node.is_directory) {
        add_contents(node, path / name, image);
      } else {
        bytes = bytes_from(unsynced_states(node));
      }
    }
  }

 private:
  using States = std::span<const State>;

  /// The one that was last synced, and those that followed.
  [[nodiscard]] States unsynced_states(const Node& node) const {
    std::size_t synced = 0;
    for (const Flush& flush : node.flushes) {
      if (flush.moment < moment_ && !(is_pretence_ && is_pretence_(flush.path))) {
        synced = flush.state;
      }
    }
    std::size_t end = synced + 1;
    while (end < node.states.size() && node.states[end].since <= moment_) ++end;
    return States(node.states).subspan(synced, end - synced);
  }

  /// Even odds would almost never keep a long run of changes, nor lose them all.
  std::bernoulli_distribution some_odds() {
    constexpr double kOdds[] = {0, 0.5, 0.9, 0.98, 1};
    return std::bernoulli_distribution(kOdds[random_() % std::size(kOdds)]);
  }

  std::string bytes_from(States states) {
    if (states.size() == 1) return states.front().bytes;
    std::bernoulli_distribution is_latest = some_odds();
    const bool otherwise_oldest = random_() % 2 == 0;
    const auto pick = [&]() -> const std::string& {
      if (is_latest(random_)) return states.back().bytes;
      return states[otherwise_oldest ? 0 : random_() % states.size()].bytes;
    };
    const std::size_t sector = random_() % 2 == 0 ? 512 : 4096;
    std::string bytes(pick().size(), '\0');
    for (std::size_t at = 0; at < bytes.size(); at += sector) {
      const std::string& source = pick();
      if (at < source.size()) source.copy(&bytes[at], std::min(sector, bytes.size() - at), at);
    }
    return bytes;
  }

  Entries entries_from(States states) {
    std::bernoulli_distribution is_kept = some_odds();
    Entries entries = states.front().entries;
    for (std::size_t index = 1; index < states.size(); ++index) {
      if (!is_kept(random_)) continue;
      const Entries& before = states[index - 1].entries;
      const Entries& after = states[index].entries;
      for (const auto& [name, inode] : before) {
        if (!after.contains(name)) entries.erase(name);
      }
      for (const auto& [name, inode] : after) {
        if (!before.contains(name) || before.at(name) != inode) entries[name] = inode;
      }
    }
    return entries;
  }

  const DiskHistory& history_;
  std::size_t moment_;
  std::mt19937_64& random_;
  const Pretence& is_pretence_;
};

DiskHistory::DiskHistory(fs::path root) : root_(std::move(root)), root_inode_(observe(root_)) {
  for (auto& [inode, node] : nodes_) node.states = {node.states.back()};
  ++moments_;
}

DiskHistory::~DiskHistory() {
  for (const auto& [inode, node] : nodes_) close(node.descriptor);
}

ino_t DiskHistory::observe(const fs::path& path) {
  struct stat found{};
  if (stat(path.c_str(), &found) != 0) throw std::runtime_error("cannot find " + path.string());
  Node& node = nodes_[found.st_ino];
  if (node.descriptor < 0) node.descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  node.is_directory = S_ISDIR(found.st_mode);
  node.path = node.is_directory ? path / "" : path;

  State state{moments_, {}, {}};
  if (node.is_directory) {
    for (const fs::directory_entry& entry : fs::directory_iterator(path)) {
      state.entries[entry.path().filename()] = observe(entry.path());
    }
  } else {
    state.bytes.resize(found.st_size);
    if (pread(node.descriptor, state.bytes.data(), state.bytes.size(), 0) != found.st_size) {
      throw std::runtime_error("cannot read " + path.string());
    }
  }
  const State& last = node.states.back();
  if (state.bytes != last.bytes || state.entries != last.entries) {
    node.states.push_back(std::move(state));
  }
  return found.st_ino;
}

void DiskHistory::observe() {
  observe(root_);
  ++moments_;
}

void DiskHistory::observe_and_sync(ino_t inode) {
  observe();
  if (!nodes_.contains(inode)) return;
  Node& node = nodes_.at(inode);
  node.flushes.push_back({moments_ - 1, node.states.size() - 1, node.path});
}

Image DiskHistory::after_power_cut(std::size_t moment, std::mt19937_64& random,
                                   const Pretence& is_pretence) const {
  Image image;
  PowerCut(*this, moment, random, is_pretence).add_contents(nodes_.at(root_inode_), {}, image);
  return image;
}

}  // namespace latchbus::test
