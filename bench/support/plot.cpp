#include "support/plot.hpp"

#include <fstream>
#include <stdexcept>

#include <nlohmann/json.hpp>

namespace bench {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Series, label, points)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Plot, placement, numbers, series)

void write_plots(const std::map<std::string, Plot>& by_name, const std::filesystem::path& path) {
  std::ofstream file(path);
  file << nlohmann::json(by_name) << '\n' << std::flush;
  if (!file) throw std::runtime_error("cannot write " + path.string());
}

}  // namespace bench
