// An ordinary typed iceoryx program, which knows nothing of latchbus. It runs until SIGTERM.
//
//   iceoryx_peer NAME publish SERVICE INSTANCE EVENT FIRST LAST   Sends these ranges.
//   iceoryx_peer NAME subscribe SERVICE INSTANCE EVENT HISTORY    Prints each range that comes.
//   iceoryx_peer NAME block SERVICE INSTANCE EVENT HISTORY        The same, with BLOCK_PRODUCER.
#include <chrono>
#include <cstdint>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

#include <iceoryx_hoofs/posix_wrapper/signal_watcher.hpp>
#include <iceoryx_posh/popo/publisher.hpp>
#include <iceoryx_posh/popo/subscriber.hpp>
#include <iceoryx_posh/runtime/posh_runtime.hpp>

#include "radar.hpp"

namespace {

bool goes_on() {
  std::this_thread::sleep_for(std::chrono::milliseconds(1));
  return !iox::posix::hasTerminationRequested();
}

void publish(const iox::capro::ServiceDescription& service, int first, int last) {
  iox::popo::PublisherOptions options;
  options.historyCapacity = 1;
  iox::popo::Publisher<Radar> publisher(service, options);
  while (first != last && !publisher.hasSubscribers() && goes_on()) {
  }
  for (int range = first; range <= last; ++range) {
    if (publisher.publishCopyOf({static_cast<double>(range), 0.5}).has_error()) return;
  }
  std::cout << "sent\n";
  while (goes_on()) {
  }
}

void subscribe(const iox::capro::ServiceDescription& service, std::uint64_t history, bool blocks) {
  iox::popo::SubscriberOptions options;
  options.historyRequest = history;
  if (blocks) options.queueFullPolicy = iox::popo::QueueFullPolicy::BLOCK_PRODUCER;
  iox::popo::Subscriber<Radar> subscriber(service, options);
  std::cout << "ranges:";
  while (goes_on()) {
    subscriber.take().and_then([](const auto& radar) {
      const bool aligned = reinterpret_cast<std::uintptr_t>(radar.get()) % alignof(Radar) == 0;
      std::cout << (aligned ? " " : " misaligned ") << radar->range << ';';
    });
  }
}

}  // namespace

int main(int count, char** arguments) {
  using iox::cxx::TruncateToCapacity;
  const std::vector<std::string> words(arguments + 1, arguments + count);
  std::cout << std::unitbuf;
  goes_on();  // Its first call catches the signals.
  iox::runtime::PoshRuntime::initRuntime({TruncateToCapacity, words.at(0)});
  const iox::capro::ServiceDescription service({TruncateToCapacity, words.at(2)},
                                               {TruncateToCapacity, words.at(3)},
                                               {TruncateToCapacity, words.at(4)});
  if (words.at(1) == "publish") {
    publish(service, std::stoi(words.at(5)), std::stoi(words.at(6)));
  } else {
    subscribe(service, std::stoul(words.at(5)), words.at(1) == "block");
  }
}
