#include "mqtt/bypass.hpp"

namespace latchbus::mqtt {
namespace {

Options as_second_client(Options options) {
  options.id += "-out";
  options.in.clear();
  return options;
}

}  // namespace

Bypass::Bypass(const Options& options, const Broker& broker, Quarantine& quarantine, Routes& routes,
               bool has_peers)
    : options_(options),
      routes_(routes),
      has_peers_(has_peers),
      dial_(as_second_client(options), broker, quarantine) {}

void Bypass::open(Connection& connection) {
  peers_.emplace(options_, connection);
  connection.on_established = [this, &connection](bool /*session_present*/) {
    // The broker answers in order, so this is in place before any answer to our messages.
    if (has_peers_) {
      connection.subscribe(peers_->subscriptions(), [](const Refusal&) {});
      peers_->enable();
    }
    routes_.mirror.abandon_in_flight();
    routes_.connected(connection, *peers_);
    is_sending_ = true;
  };
  connection.on_packet = [this](const Packet& packet) {
    try {
      const std::optional<Control> control = peers_->read(packet);
      for (StreamSender& sender : routes_.senders) {
        if (control) sender.handle(*control, *peers_);
      }
    } catch (const std::runtime_error&) {
      return true;  // The first connection gets the packet too, and reports it.
    }
    return true;
  };
}

void Bypass::turn(std::vector<pollfd>& interests) {
  Connection* connection = dial_.wait(Duration::zero());
  if (connection == nullptr) return;
  if (!peers_) open(*connection);
  connection->service();
  if (is_sending_) routes_.send(*connection, *peers_);
  connection->flush();
  interests.push_back(connection->interest());
  if (is_sending_) routes_.add_interests(*connection, interests);
}

}  // namespace latchbus::mqtt
