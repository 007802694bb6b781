// All that a directory tree has been, and so all that a power cut could have left of it.
//
// The device is as unkind as POSIX allows. A sync keeps one file's bytes and size, or one
// directory's entries, and nothing else. Of what has changed since, each sector may be from any
// moment, as may the size, and each change to a directory may be kept or lost, whatever became of
// the others. Only a rename is whole.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <random>
#include <string>
#include <vector>

namespace latchbus::test {

/// Each file's bytes by its relative path. A directory has none.
using Image = std::map<std::filesystem::path, std::optional<std::string>>;

std::string read_file(const std::filesystem::path& path);
void write_file(const std::filesystem::path& path, const std::string& bytes);
Image read_image(const std::filesystem::path& root);
void write_image(const std::filesystem::path& root, const Image& image);

class DiskHistory {
 public:
  /// Whether the device only pretended to sync that path.
  using Pretence = std::function<bool(const std::string& path)>;

  /// What is there now is on the device.
  explicit DiskHistory(std::filesystem::path root);
  DiskHistory(const DiskHistory&) = delete;
  DiskHistory& operator=(const DiskHistory&) = delete;
  ~DiskHistory();

  /// Adds a moment. It reads every file, since most writes go through mappings.
  void observe();
  /// The same, and then syncs that inode, if it is in the tree.
  void observe_and_sync(ino_t inode);
  [[nodiscard]] std::size_t moments() const { return moments_; }

  [[nodiscard]] Image after_power_cut(std::size_t moment, std::mt19937_64& random,
                                      const Pretence& is_pretence = {}) const;

 private:
  using Entries = std::map<std::string, ino_t>;
  struct State {
    std::size_t since = 0;
    std::string bytes;
    Entries entries;
  };
  struct Flush {
    std::size_t moment;
    std::size_t state;
    std::string path;
  };
  struct Node {
    int descriptor = -1;  // Held open, so that no other file gets its inode.
    bool is_directory = false;
    std::string path;
    std::vector<State> states{1};
    std::vector<Flush> flushes;
  };
  class PowerCut;

  ino_t observe(const std::filesystem::path& path);

  std::filesystem::path root_;
  std::map<ino_t, Node> nodes_;
  std::size_t moments_ = 0;
  ino_t root_inode_;
};

}  // namespace latchbus::test
