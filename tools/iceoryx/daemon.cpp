#include "daemon.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <stdexcept>
#include <string_view>
#include <system_error>

namespace latchbus::iceoryx {
namespace {

/// Where iceoryx keeps it, whatever $TMPDIR says.
constexpr const char* kSocket = "/tmp/roudi";

/// Returns 0, or why not. It sends nothing. Trying the daemon's lock instead could make one that is
/// starting think that another runs.
int try_to_connect() {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  std::string_view(kSocket).copy(address.sun_path, sizeof address.sun_path - 1);
  const int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  if (probe < 0) return errno;
  const int result = connect(probe, reinterpret_cast<sockaddr*>(&address), sizeof address);
  const int error = result == 0 ? 0 : errno;
  close(probe);
  return error;
}

}  // namespace

Daemon::Daemon() {
  const int error = try_to_connect();
  if (error == ENOENT || error == ECONNREFUSED) {
    throw std::runtime_error("iox-roudi is not running: start it first");
  }
  if (error != 0) {
    throw std::system_error(error, std::generic_category(), "cannot reach iox-roudi at /tmp/roudi");
  }
  file_ = open(kSocket, O_PATH | O_CLOEXEC);
  struct stat status{};
  if (fstat(file_, &status) == 0) inode_ = status.st_ino;
}

Daemon::~Daemon() { close(file_); }

bool Daemon::is_running() const {
  struct stat status{};
  return stat(kSocket, &status) == 0 && status.st_ino == inode_ && try_to_connect() != ECONNREFUSED;
}

}  // namespace latchbus::iceoryx
