// A job queue with no server. Jobs wait in a stream on disk, and workers that open the same durable
// divide them. A worker that is killed in mid-job loses nothing: the job goes to another.
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <filesystem>
#include <iostream>
#include <string>
#include <vector>

#include <latchbus/latchbus.hpp>

using namespace latchbus;
using namespace std::chrono_literals;

namespace {

constexpr int kJobs = 8;
constexpr int kWorkers = 3;

[[noreturn]] void work(const std::string& bus_name) {
  Bus bus = Bus::open(bus_name);
  Durable queue = bus.stream("jobs").durable("workers");
  for (;;) {
    const std::optional<Message> job = queue.next();
    if (!job) continue;
    const int number = std::stoi(job->text());
    if (number % 3 == 0 && job->deliveries() == 1) raise(SIGKILL);

    // A job can come twice, if its worker dies between these two calls. Writing its result under a
    // key of its own makes that harmless.
    bus.put("results/" + job->text(),
            std::to_string(number * number) + ", on delivery " + std::to_string(job->deliveries()));
    job->ack();
  }
}

}  // namespace

int main() {
  const std::string name = "jobs-" + std::to_string(getpid());
  const std::filesystem::path store = std::filesystem::temp_directory_path() / name;
  {
    // The jobs are stored though no worker runs yet, and are kept until they are acknowledged.
    Bus bus = Bus::open(name, {.store_dir = store});
    Stream jobs = bus.stream("jobs", {.until_acknowledged = true});
    for (int number = 1; number <= kJobs; ++number) jobs.append(std::to_string(number));
  }

  std::vector<pid_t> workers(kWorkers);
  for (pid_t& worker : workers) {
    worker = fork();
    if (worker < 0) return 1;
    if (worker == 0) work(name);
  }

  Bus bus = Bus::open(name);
  Subscriber results = bus.subscribe("results/#");
  int done = 0;
  while (done < kJobs && results.next(30s)) ++done;
  for (const Value& result : bus.list("results/#")) {
    std::cout << result.key() << ": " << result.text() << '\n';
  }

  int killed = 0;
  for (const pid_t worker : workers) {
    int status = 0;
    kill(worker, SIGTERM);
    waitpid(worker, &status, 0);
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL) ++killed;
  }
  std::cout << done << " jobs done, though " << killed << " of " << kWorkers
            << " workers were killed\n";
  Bus::remove(name, {.remove_store = true});
  std::filesystem::remove_all(store);
}
