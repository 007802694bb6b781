// The data of the manual's plots. plots.py draws them, and has their titles and axes.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <utility>
#include <vector>

namespace bench {

struct Series {
  std::string label;
  /// Each is an x and a y. A bar is one point, whose y is its length.
  std::vector<std::pair<double, double>> points{};
};

struct Plot {
  std::string name;
  /// Where the cores were, if the plot shows only some of the rounds.
  std::string placement{};
  /// The numbers that its titles mention.
  std::map<std::string, double> numbers{};
  std::vector<Series> series{};
};

/// As JSON.
void write_plots(const std::map<std::string, Plot>& by_name, const std::filesystem::path& path);

}  // namespace bench
