// The settings are iceoryx's fastest: untyped ports, which construct nothing, polled with no wait
// set, with no history, and with a daemon that does not monitor its clients.
#include "round_trip/iceoryx.hpp"

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <thread>

#include <iceoryx_hoofs/log/logmanager.hpp>
#include <iceoryx_posh/popo/untyped_publisher.hpp>
#include <iceoryx_posh/popo/untyped_subscriber.hpp>
#include <iceoryx_posh/runtime/posh_runtime.hpp>

#include "round_trip/floor.hpp"
#include "round_trip/link.hpp"
#include "round_trip/measure.hpp"
#include "round_trip/payload.hpp"
#include "round_trip/roudi.hpp"
#include "support/rows.hpp"

namespace bench {
namespace {

constexpr Schedule kSchedule{.rounds = 300, .trips_a_block = 1000};

enum class Queue : std::uint8_t { single, blocking };

iox::capro::ServiceDescription service_of(Role role, std::size_t bytes) {
  return {"latchbus-bench",
          {iox::cxx::TruncateToCapacity, std::string(name_of(role))},
          {iox::cxx::TruncateToCapacity, std::to_string(bytes)}};
}

iox::popo::PublisherOptions publisher_options(Queue queue) {
  iox::popo::PublisherOptions options;
  if (queue == Queue::blocking) {
    options.subscriberTooSlowPolicy = iox::popo::ConsumerTooSlowPolicy::WAIT_FOR_CONSUMER;
  }
  return options;
}

iox::popo::SubscriberOptions subscriber_options(Queue queue) {
  iox::popo::SubscriberOptions options;
  if (queue == Queue::blocking) {
    options.queueFullPolicy = iox::popo::QueueFullPolicy::BLOCK_PRODUCER;
  } else {
    options.queueCapacity = 1;
  }
  return options;
}

template <std::size_t Bytes, std::size_t TouchedBytes>
class IceoryxPort {
 public:
  IceoryxPort(Role role, Queue queue)
      : publisher_(service_of(role, Bytes), publisher_options(queue)),
        subscriber_(service_of(opposite(role), Bytes), subscriber_options(queue)) {
    // The daemon connects ports in its own time, and what is sent before that is lost.
    while (!publisher_.hasSubscribers()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }

  void send(std::uint64_t number) {
    const auto loan = publisher_.loan(Bytes);
    require(!loan.has_error(), "iceoryx refused a loan");
    write_payload<TouchedBytes>(loan.value(), number);
    publisher_.publish(loan.value());
  }

  void receive(std::uint64_t number) {
    // A few percent faster than calling `take` until it succeeds.
    while (!subscriber_.hasData()) pause_processor();
    const auto taken = subscriber_.take();
    require(!taken.has_error(), "iceoryx had data and gave none");
    check_payload<TouchedBytes>(taken.value(), number);
    subscriber_.release(taken.value());
  }

 private:
  iox::popo::UntypedPublisher publisher_;
  iox::popo::UntypedSubscriber subscriber_;
};

template <Port Transport>
Subject subject_of(const Roudi& roudi, Queue queue, const std::string& prefix = "") {
  const auto connect = [&roudi, queue](Role role) {
    iox::log::LogManager::GetLogManager().SetDefaultLogLevel(
        iox::log::LogLevel::kError, iox::log::LogLevelOutput::kHideLogLevel);
    iox::runtime::PoshRuntime::initRuntime({iox::cxx::TruncateToCapacity, roudi.client_name(role)});
    return make_link<Transport>(role, queue);
  };
  return {.connect = connect, .prefix = prefix};
}

}  // namespace

Figures measure_iceoryx(IceoryxRow row) {
  const Roudi roudi;
  switch (row) {
    case IceoryxRow::small:
      return measure_round_trips({subject_of<IceoryxPort<32, 32>>(roudi, Queue::single)},
                                 kSchedule);
    case IceoryxRow::loans:
      return measure_round_trips(
          {subject_of<IceoryxPort<4 * kKiB, 8>>(roudi, Queue::single, "4KiB_"),
           subject_of<IceoryxPort<4 * kMiB, 8>>(roudi, Queue::single, "4MiB_")},
          kSchedule);
    case IceoryxRow::filled:
      return measure_round_trips(
          {subject_of<IceoryxPort<4 * kMiB, 4 * kMiB>>(roudi, Queue::single)}, kBulkSchedule);
    case IceoryxRow::one_way:
      return measure_throughput(subject_of<Burst<IceoryxPort<32, 32>>>(roudi, Queue::blocking), 11);
  }
  return {};
}

}  // namespace bench
