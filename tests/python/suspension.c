// Preloaded, it makes the machine seem to have been suspended for $SUSPENDED_SECONDS.
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): those are reserved.
int clock_gettime(clockid_t clock, struct timespec* now) {
  const int result = (int)syscall(SYS_clock_gettime, clock, now);
  const char* const seconds = getenv("SUSPENDED_SECONDS");
  if (clock == CLOCK_BOOTTIME && seconds != NULL) now->tv_sec += strtol(seconds, NULL, 10);
  return result;
}
