// ZeroMQ over ipc://, with a PUSH and a PULL socket for each direction: that pattern drops nothing,
// and adds no envelope. Messages are filled and read in place, and queues have no limit.
//
// Every message passes through an I/O thread on each side. With CPUs to spare it is best to poll,
// and to let those threads run anywhere. Without, it is best to block and to give them one's own.
#include <sched.h>
#include <zmq.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "bench_timing/process.hpp"
#include "support/scratch.hpp"
#include "transports/transports.hpp"

namespace bench {
namespace {

constexpr std::size_t kLargestFrame = kMiB;

void check_zeromq(bool succeeded) {
  if (!succeeded) throw std::runtime_error(std::string("ZeroMQ: ") + zmq_strerror(zmq_errno()));
}

struct ZeromqSettings {
  Shape shape;
  bool polled;
  /// Where the I/O thread may run. With none, it shares its process's CPU.
  std::vector<int> io_cpus;
};

class ZeromqPort {
 public:
  ZeromqPort(Role role, const std::string& address, const ZeromqSettings& settings)
      : shape_(settings.shape),
        receive_flags_(settings.polled ? ZMQ_DONTWAIT : 0),
        context_(make_context(settings.io_cpus)),
        outgoing_(make_socket(ZMQ_PUSH)),
        incoming_(make_socket(ZMQ_PULL)) {
    check_zeromq(zmq_bind(incoming_.get(), (address + name_of(role)).c_str()) == 0);
    check_zeromq(zmq_connect(outgoing_.get(), (address + name_of(opposite(role))).c_str()) == 0);
  }

  void send(std::uint64_t number) {
    zmq_msg_t message;
    check_zeromq(zmq_msg_init_size(&message, shape_.bytes) == 0);
    write_payload(zmq_msg_data(&message), shape_.touched_bytes, number);
    check_zeromq(zmq_msg_send(&message, outgoing_.get(), 0) >= 0);
  }

  void receive(std::uint64_t number) {
    zmq_msg_t message;
    zmq_msg_init(&message);
    while (zmq_msg_recv(&message, incoming_.get(), receive_flags_) < 0) {
      check_zeromq(zmq_errno() == EAGAIN);
      ::sched_yield();
    }
    require(zmq_msg_size(&message) == shape_.bytes, "ZeroMQ gave no whole message");
    check_payload(zmq_msg_data(&message), shape_.touched_bytes, number);
    zmq_msg_close(&message);
  }

 private:
  using Handle = std::unique_ptr<void, int (*)(void*)>;

  static Handle make_context(const std::vector<int>& io_cpus) {
    Handle context(zmq_ctx_new(), zmq_ctx_term);
    check_zeromq(context != nullptr);
    for (const int cpu : io_cpus) {
      check_zeromq(zmq_ctx_set(context.get(), ZMQ_THREAD_AFFINITY_CPU_ADD, cpu) == 0);
    }
    return context;
  }

  Handle make_socket(int type) {
    Handle socket(zmq_socket(context_.get(), type), zmq_close);
    check_zeromq(socket != nullptr);
    const int none = 0;
    for (const int option : {ZMQ_LINGER, ZMQ_SNDHWM, ZMQ_RCVHWM}) {
      check_zeromq(zmq_setsockopt(socket.get(), option, &none, sizeof(none)) == 0);
    }
    return socket;
  }

  Shape shape_;
  int receive_flags_;
  Handle context_;
  Handle outgoing_;
  Handle incoming_;
};

Connect zeromq_pair(const ZeromqSettings& settings) {
  return [settings, scratch = std::make_shared<Scratch>()](Role role) {
    return make_link<ZeromqPort>(role, "ipc://" + scratch->path().string() + "/", settings);
  };
}

}  // namespace

std::vector<Entrant> zeromq_entrants(const Shapes& shapes, Traffic traffic) {
  std::vector<Entrant> entrants;
  for (const Shape shape : shapes) {
    if (shape.bytes > kLargestFrame) break;
    const std::size_t trial = copied_trial(traffic == Traffic::one_way ? 50'000 : 60, shape);
    entrants.push_back({"ZeroMQ", "zeromq_polled", shape, trial,
                        zeromq_pair({.shape = shape, .polled = true, .io_cpus = allowed_cpus()})});
    entrants.push_back({"ZeroMQ", "zeromq_blocking", shape, trial,
                        zeromq_pair({.shape = shape, .polled = false, .io_cpus = {}})});
  }
  return entrants;
}

}  // namespace bench
