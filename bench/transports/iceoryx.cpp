// The settings are iceoryx's fastest: untyped ports, which construct nothing, polled with no wait
// set, with no history, and with a daemon that does not monitor its clients.
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <thread>

#include <iceoryx_hoofs/log/logmanager.hpp>
#include <iceoryx_posh/popo/untyped_client.hpp>
#include <iceoryx_posh/popo/untyped_publisher.hpp>
#include <iceoryx_posh/popo/untyped_server.hpp>
#include <iceoryx_posh/popo/untyped_subscriber.hpp>
#include <iceoryx_posh/runtime/posh_runtime.hpp>

#include "bench_timing/floor.hpp"
#include "bench_timing/link.hpp"
#include "bench_timing/payload.hpp"
#include "support/rows.hpp"
#include "transports/roudi.hpp"
#include "transports/transports.hpp"

namespace bench {
namespace {

iox::capro::ServiceDescription service_of(Role role, std::size_t bytes) {
  return {"latchbus-bench",
          {iox::cxx::TruncateToCapacity, std::string(name_of(role))},
          {iox::cxx::TruncateToCapacity, std::to_string(bytes)}};
}

iox::popo::PublisherOptions publisher_options(Traffic traffic) {
  iox::popo::PublisherOptions options;
  if (traffic == Traffic::one_way) {
    options.subscriberTooSlowPolicy = iox::popo::ConsumerTooSlowPolicy::WAIT_FOR_CONSUMER;
  }
  return options;
}

iox::popo::SubscriberOptions subscriber_options(Traffic traffic) {
  iox::popo::SubscriberOptions options;
  if (traffic == Traffic::one_way) {
    options.queueFullPolicy = iox::popo::QueueFullPolicy::BLOCK_PRODUCER;
  } else {
    options.queueCapacity = 1;
  }
  return options;
}

class IceoryxPort {
 public:
  IceoryxPort(Role role, Shape shape, Traffic traffic)
      : shape_(shape),
        publisher_(service_of(role, shape.bytes), publisher_options(traffic)),
        subscriber_(service_of(opposite(role), shape.bytes), subscriber_options(traffic)) {
    // The daemon connects ports in its own time, and what is sent before that is lost.
    while (!publisher_.hasSubscribers()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }

  void send(std::uint64_t number) {
    const auto loan = publisher_.loan(static_cast<std::uint32_t>(shape_.bytes));
    require(!loan.has_error(), "iceoryx refused a loan");
    write_payload(loan.value(), shape_.touched_bytes, number);
    publisher_.publish(loan.value());
  }

  void receive(std::uint64_t number) {
    // A few percent faster than calling `take` until it succeeds.
    while (!subscriber_.hasData()) pause_processor();
    const auto taken = subscriber_.take();
    require(!taken.has_error(), "iceoryx had data and gave none");
    check_payload(taken.value(), shape_.touched_bytes, number);
    subscriber_.release(taken.value());
  }

 private:
  Shape shape_;
  iox::popo::UntypedPublisher publisher_;
  iox::popo::UntypedSubscriber subscriber_;
};

class IceoryxClientPort {
 public:
  explicit IceoryxClientPort(Shape shape)
      : shape_(shape), client_(service_of(Role::echo, shape.bytes), {.responseQueueCapacity = 1}) {
    while (client_.getConnectionState() != iox::ConnectionState::CONNECTED) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }

  void send(std::uint64_t number) {
    const auto loan =
        client_.loan(static_cast<std::uint32_t>(shape_.bytes), alignof(std::uint64_t));
    require(!loan.has_error(), "iceoryx refused a loan");
    write_payload(loan.value(), shape_.touched_bytes, number);
    require(!client_.send(loan.value()).has_error(), "iceoryx refused a request");
  }

  void receive(std::uint64_t number) {
    while (!client_.hasResponses()) pause_processor();
    const auto taken = client_.take();
    require(!taken.has_error(), "iceoryx had a response and gave none");
    check_payload(taken.value(), shape_.touched_bytes, number);
    client_.releaseResponse(taken.value());
  }

 private:
  Shape shape_;
  iox::popo::UntypedClient client_;
};

class IceoryxServerPort {
 public:
  explicit IceoryxServerPort(Shape shape)
      : shape_(shape), server_(service_of(Role::echo, shape.bytes), {.requestQueueCapacity = 1}) {}

  void receive(std::uint64_t number) {
    while (!server_.hasRequests()) pause_processor();
    const auto taken = server_.take();
    require(!taken.has_error(), "iceoryx had a request and gave none");
    request_ = taken.value();
    check_payload(request_, shape_.touched_bytes, number);
  }

  void send(std::uint64_t number) {
    const auto loan =
        server_.loan(iox::popo::RequestHeader::fromPayload(request_),
                     static_cast<std::uint32_t>(shape_.bytes), alignof(std::uint64_t));
    require(!loan.has_error(), "iceoryx refused a loan");
    write_payload(loan.value(), shape_.touched_bytes, number);
    require(!server_.send(loan.value()).has_error(), "iceoryx refused a response");
    server_.releaseRequest(request_);
  }

 private:
  Shape shape_;
  iox::popo::UntypedServer server_;
  const void* request_ = nullptr;
};

void start_runtime(const Roudi& roudi, Role role) {
  iox::log::LogManager::GetLogManager().SetDefaultLogLevel(iox::log::LogLevel::kError,
                                                           iox::log::LogLevelOutput::kHideLogLevel);
  iox::runtime::PoshRuntime::initRuntime({iox::cxx::TruncateToCapacity, roudi.client_name(role)});
}

}  // namespace

std::vector<Entrant> iceoryx_call_entrants(const Shapes& shapes, Traffic /*traffic*/) {
  constexpr std::size_t kHeaderBytes = 128;  // Room for the one that each request and response has.
  const auto roudi = std::make_shared<Roudi>(std::vector{shapes.back().bytes + kHeaderBytes});
  std::vector<Entrant> entrants;
  for (const Shape shape : shapes) {
    const auto connect = [=](Role role) {
      start_runtime(*roudi, role);
      return role == Role::ping ? make_link<IceoryxClientPort>(shape)
                                : make_link<IceoryxServerPort>(shape);
    };
    entrants.push_back({"Classic iceoryx", "iceoryx", shape, 1000, connect});
  }
  return entrants;
}

std::vector<Entrant> iceoryx_entrants(const Shapes& shapes, Traffic traffic) {
  std::vector<std::size_t> sizes;
  for (const Shape shape : shapes) sizes.push_back(shape.bytes);
  const auto roudi = std::make_shared<Roudi>(sizes);
  std::vector<Entrant> entrants;
  for (const Shape shape : shapes) {
    const auto connect = [=](Role role) {
      start_runtime(*roudi, role);
      return make_link<IceoryxPort>(role, shape, traffic);
    };
    const std::size_t trips = shape.touched_bytes < kMiB ? 1000 : 20;
    entrants.push_back({"Classic iceoryx", "iceoryx", shape,
                        traffic == Traffic::one_way ? 10'000 : trips, connect});
  }
  return entrants;
}

}  // namespace bench
