// A connection that is being opened. Nothing can interrupt a look-up of a name, so a thread does
// it.
#pragma once

#include <future>
#include <memory>
#include <thread>
#include <utility>

#include "mqtt/client/connection.hpp"

namespace latchbus::mqtt {

class Dial {
 public:
  Dial(const Options& options, const Broker& broker, Quarantine& quarantine)
      : connection_(std::make_shared<Connection>(options, broker, quarantine)) {
    std::packaged_task<void()> task([connection = connection_] { connection->dial(); });
    dialled_ = task.get_future();
    std::thread(std::move(task)).detach();
  }

  /// The connection, or null if it is not open within `timeout`. Throws `LinkError`.
  Connection* wait(Duration timeout) {
    if (dialled_.valid()) {
      if (dialled_.wait_for(timeout) != std::future_status::ready) return nullptr;
      dialled_.get();
    }
    return connection_.get();
  }

 private:
  std::shared_ptr<Connection> connection_;
  std::future<void> dialled_;
};

}  // namespace latchbus::mqtt
