#pragma once

#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <string_view>

namespace bench {

/// The number that follows `label` in a file under /proc. An ended process lacks some.
inline std::optional<double> proc_figure(const std::filesystem::path& file,
                                         std::string_view label) {
  std::ifstream text("/proc" / file);
  for (std::string word; text >> word;) {
    if (double figure = 0; word == label && text >> figure) return figure;
  }
  return std::nullopt;
}

}  // namespace bench
