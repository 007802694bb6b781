#include "push/aeron.hpp"

#include <aeronc.h>

#include <cstdint>
#include <exception>
#include <memory>
#include <stdexcept>
#include <thread>

#include "bench_timing/payload.hpp"
#include "bench_timing/process.hpp"
#include "support/scratch.hpp"
#include "support/server.hpp"

namespace bench {
namespace {

int aeron_checked(int result) {
  if (result < 0) throw std::runtime_error(std::string("Aeron: ") + aeron_errmsg());
  return result;
}

/// The driver is what gives a publication more room, so it spins if there is a CPU to spare. On one
/// of the two that are measured, that would take half of Aeron's own time.
std::vector<std::string> driver_command(const std::string& directory) {
  const bool spins = allowed_cpus().size() > 2;
  return {AERON_DRIVER,
          "-Daeron.dir=" + directory,
          "-Daeron.threading.mode=SHARED",
          std::string("-Daeron.shared.idle.strategy=") + (spins ? "spin" : "sleep-ns"),
          "-Daeron.shared.idle.strategy.init.args=200us",
          "-Daeron.term.buffer.sparse.file=false",
          "-Daeron.print.configuration=true"};
}

struct Driver {
  Scratch scratch;
  std::string directory = scratch.path() / "aeron";
  // It prints its configuration once clients can connect.
  Server server{driver_command(directory), scratch.path() / "driver.log", "aeron_dir="};
};

class Client {
 public:
  explicit Client(const Driver& driver) {
    aeron_context_t* context = nullptr;
    aeron_checked(aeron_context_init(&context));
    context_.reset(context);
    aeron_checked(aeron_context_set_dir(context, driver.directory.c_str()));
    aeron_checked(aeron_context_set_pre_touch_mapped_memory(context, true));
    aeron_t* client = nullptr;
    aeron_checked(aeron_init(&client, context));
    client_.reset(client);
    aeron_checked(aeron_start(client));
  }

  // Closing the client closes these too.

  aeron_exclusive_publication_t* add_publication(const std::string& channel, std::int32_t stream) {
    aeron_async_add_exclusive_publication_t* request = nullptr;
    aeron_checked(
        aeron_async_add_exclusive_publication(&request, client_.get(), channel.c_str(), stream));
    aeron_exclusive_publication_t* publication = nullptr;
    while (aeron_checked(aeron_async_add_exclusive_publication_poll(&publication, request)) == 0) {
      std::this_thread::yield();
    }
    return publication;
  }

  aeron_subscription_t* add_subscription(const std::string& channel, std::int32_t stream) {
    aeron_async_add_subscription_t* request = nullptr;
    aeron_checked(aeron_async_add_subscription(&request, client_.get(), channel.c_str(), stream,
                                               nullptr, nullptr, nullptr, nullptr));
    aeron_subscription_t* subscription = nullptr;
    while (aeron_checked(aeron_async_add_subscription_poll(&subscription, request)) == 0) {
      std::this_thread::yield();
    }
    return subscription;
  }

 private:
  std::unique_ptr<aeron_context_t, int (*)(aeron_context_t*)> context_{nullptr,
                                                                       aeron_context_close};
  std::unique_ptr<aeron_t, int (*)(aeron_t*)> client_{nullptr, aeron_close};
};

/// Each direction of each length of term is a stream of its own.
std::int32_t stream_from(Role role, int term_mib) {
  return (2 * term_mib) + (role == Role::ping ? 0 : 1);
}

template <std::size_t Bytes>
class AeronPort {
 public:
  AeronPort(Role role, const Driver& driver, int term_mib) : client_(driver) {
    const std::string channel = "aeron:ipc?term-length=" + std::to_string(term_mib) + "m";
    publication_ = client_.add_publication(channel, stream_from(role, term_mib));
    subscription_ = client_.add_subscription(channel, stream_from(opposite(role), term_mib));
    while (aeron_subscription_image_count(subscription_) < 1) std::this_thread::yield();
    image_ = aeron_subscription_image_at_index(subscription_, 0);
  }
  AeronPort(const AeronPort&) = delete;
  AeronPort& operator=(const AeronPort&) = delete;
  ~AeronPort() { aeron_subscription_image_release(subscription_, image_); }

  void send(std::uint64_t number) {
    aeron_buffer_claim_t claim;
    std::int64_t position = 0;
    while ((position = aeron_exclusive_publication_try_claim(publication_, Bytes, &claim)) < 0) {
      require(position == AERON_PUBLICATION_BACK_PRESSURED ||
                  position == AERON_PUBLICATION_ADMIN_ACTION ||
                  position == AERON_PUBLICATION_NOT_CONNECTED,
              "Aeron's publication failed");
    }
    write_payload(claim.data, Bytes, number);
    aeron_checked(aeron_buffer_claim_commit(&claim));
  }

  std::size_t poll(std::uint64_t first, std::size_t most) {
    expected_ = first;
    const int count = aeron_checked(aeron_image_poll(image_, on_fragment, this, most));
    if (failure_) std::rethrow_exception(failure_);
    return static_cast<std::size_t>(count);
  }

 private:
  static void on_fragment(void* self, const std::uint8_t* bytes, std::size_t /*size*/,
                          aeron_header_t* /*header*/) {
    AeronPort& port = *static_cast<AeronPort*>(self);
    try {
      check_payload(bytes, Bytes, port.expected_++);
    } catch (...) {
      port.failure_ = std::current_exception();  // It must not pass through C.
    }
  }

  Client client_;
  aeron_exclusive_publication_t* publication_ = nullptr;
  aeron_subscription_t* subscription_ = nullptr;
  aeron_image_t* image_ = nullptr;
  std::uint64_t expected_ = 0;
  std::exception_ptr failure_;
};

std::unique_ptr<Link> link_for(std::size_t bytes, Role role, const Driver& driver, int term_mib) {
  if (bytes == 32) return make_link<AeronPort<32>>(role, driver, term_mib);
  if (bytes == 64) return make_link<AeronPort<64>>(role, driver, term_mib);
  if (bytes == 256) return make_link<AeronPort<256>>(role, driver, term_mib);
  require(bytes == kKiB, "Aeron has no port of that size");
  return make_link<AeronPort<kKiB>>(role, driver, term_mib);
}

}  // namespace

std::vector<Contender> aeron_contenders(std::size_t bytes) {
  const auto driver = std::make_shared<Driver>();
  const auto with_terms_of = [&](int term_mib) {
    return Contender{"aeron_" + std::to_string(term_mib) + "MiB",
                     [=](Role role) { return link_for(bytes, role, *driver, term_mib); }};
  };
  return {with_terms_of(8), with_terms_of(64)};
}

}  // namespace bench
