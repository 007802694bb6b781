#include "transports/roudi.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <string>

#include "bench_timing/descriptor.hpp"
#include "bench_timing/link.hpp"
#include "support/rows.hpp"
#include "support/scratch.hpp"
#include "support/server.hpp"

namespace bench {
namespace {

// Where classic iceoryx keeps its locks and sockets, whatever $TMPDIR says.
constexpr const char* kIceoryxDirectory = "/tmp/";

/// A pool for each size that is sent. A small one covers a full queue in each direction.
void write_configuration(const std::filesystem::path& path, const std::vector<std::size_t>& sizes) {
  std::ofstream file(path);
  file << "[general]\nversion = 1\n[[segment]]\n";
  for (const std::size_t size : sizes) {
    file << "[[segment.mempool]]\nsize = " << size << "\ncount = " << (size <= 256 ? 1024 : 8)
         << '\n';
  }
}

bool another_is_running() {
  const std::string path = std::string(kIceoryxDirectory) + "iox-unique-roudi.lock";
  const Descriptor lock(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (lock.number() < 0) return errno != ENOENT;
  return ::flock(lock.number(), LOCK_SH | LOCK_NB) != 0;
}

Server start_roudi(const std::filesystem::path& directory, const std::vector<std::size_t>& sizes) {
  if (another_is_running()) throw Skipped("someone else's iox-roudi is running");
  const std::filesystem::path configuration = directory / "roudi.toml";
  write_configuration(configuration, sizes);
  // One that loses a race for the lock never says that it is ready, so no client joins the winner.
  return {{"iox-roudi", "--config-file", configuration, "--monitoring-mode", "off", "--log-level",
           "warning", "--kill-delay", "1"},
          directory / "roudi.log",
          "RouDi is ready for clients"};
}

}  // namespace

Roudi::Roudi(const std::vector<std::size_t>& sizes) : server_(start_roudi(scratch_.path(), sizes)) {
  // A client that is killed leaves its socket and its lock behind.
  for (const Role role : {Role::ping, Role::echo}) {
    Janitor::remove_at_end(kIceoryxDirectory + client_name(role));
    Janitor::remove_at_end(kIceoryxDirectory + client_name(role) + ".lock");
  }
}

std::string Roudi::client_name(Role role) const {
  return scratch_.path().filename().string() + "-" + name_of(role);
}

}  // namespace bench
