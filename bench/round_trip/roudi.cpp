#include "round_trip/roudi.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <string>

#include "round_trip/link.hpp"
#include "support/descriptor.hpp"
#include "support/process.hpp"
#include "support/rows.hpp"
#include "support/scratch.hpp"

namespace bench {
namespace {

// Where iceoryx 2 keeps its locks and sockets, whatever $TMPDIR says.
constexpr const char* kIceoryxDirectory = "/tmp/";

// A pool for each size that is sent. The small one covers a full queue in each direction.
constexpr const char* kConfiguration = R"([general]
version = 1
[[segment]]
[[segment.mempool]]
size = 32
count = 1024
[[segment.mempool]]
size = 4096
count = 16
[[segment.mempool]]
size = 4194304
count = 16
)";

bool another_is_running() {
  const std::string path = std::string(kIceoryxDirectory) + "iox-unique-roudi.lock";
  const Descriptor lock(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (lock.number() < 0) return errno != ENOENT;
  return ::flock(lock.number(), LOCK_SH | LOCK_NB) != 0;
}

Server start(const std::filesystem::path& directory) {
  if (another_is_running()) throw Skipped("someone else's iox-roudi is running");
  const std::filesystem::path configuration = directory / "roudi.toml";
  std::ofstream(configuration) << kConfiguration;
  // One that loses a race for the lock never says that it is ready, so no client joins the winner.
  return {{"iox-roudi", "--config-file", configuration, "--monitoring-mode", "off", "--log-level",
           "warning", "--kill-delay", "1"},
          directory / "roudi.log",
          "RouDi is ready for clients"};
}

}  // namespace

Roudi::Roudi() : server_(start(scratch_.path())) {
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
