#include "mqtt/rabbit_cluster.hpp"

#include <random>
#include <stdexcept>
#include <utility>

namespace latchbus::test {
namespace {

std::string name_of(std::size_t node) { return "rabbit" + std::to_string(node) + "@localhost"; }

}  // namespace

RabbitCluster::RabbitCluster(std::filesystem::path prefix) : prefix_(std::move(prefix)) {
  const std::filesystem::path cookie = directory_.path() / ".erlang.cookie";
  std::random_device random;
  write_file(cookie, std::to_string(random()) + std::to_string(random()));
  std::filesystem::permissions(cookie, std::filesystem::perms::owner_read);
  write_file(directory_.path() / "plugins", "[rabbitmq_mqtt].\n");
  // Started here, so that no node starts one that outlives the test.
  epmd_.emplace(Arguments{prefix_ / "bin/epmd", "-d", "-address", "127.0.0.1", "-port",
                          std::to_string(epmd_port_.number())});
  if (!epmd_->says("epmd running")) throw std::runtime_error("epmd: " + epmd_->output());
  for (std::size_t node = 0; node < kNodes; ++node) {
    configure(node);
    start(node);
  }
}

void RabbitCluster::configure(std::size_t node) const {
  std::string settings =
      "listeners.tcp = none\n"
      "log.console = true\n"
      "log.file = false\n"
      "mqtt.durable_queue_type = quorum\n"
      "cluster_formation.peer_discovery_backend = classic_config\n"
      "distribution.listener.interface = 127.0.0.1\n"
      "mqtt.listeners.tcp.1 = 127.0.0.1:" +
      std::to_string(nodes_.at(node).mqtt.number()) + '\n';
  // Each names only those before it, since it would wait a long time for the others.
  for (std::size_t peer = 0; peer <= node; ++peer) {
    settings += "cluster_formation.classic_config.nodes." + std::to_string(peer + 1) + " = " +
                name_of(peer) + '\n';
  }
  write_file(directory_.path() / (std::to_string(node) + ".conf"), settings);
}

void RabbitCluster::start(std::size_t node) {
  const std::string home = directory_.path();
  const std::string own = home + '/' + std::to_string(node);
  Service& service = nodes_.at(node).service.emplace(Arguments{
      "PATH=" + (prefix_ / "bin").string() + ":/usr/bin:/bin", "HOME=" + home,
      "ERL_EPMD_ADDRESS=127.0.0.1", "ERL_EPMD_PORT=" + std::to_string(epmd_port_.number()),
      "ERL_AFLAGS=-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
      "ERL_CRASH_DUMP_SECONDS=0",
      // No busy waiting, and one scheduler each, since three nodes share the machine.
      "RABBITMQ_SERVER_ERL_ARGS=+S 1:1 +SDcpu 1:1 +sbwt none +sbwtdcpu none +sbwtdio none",
      "RABBITMQ_NODENAME=" + name_of(node),
      "RABBITMQ_DIST_PORT=" + std::to_string(nodes_.at(node).distribution.number()),
      "RABBITMQ_CONFIG_FILE=" + own + ".conf", "RABBITMQ_ENABLED_PLUGINS_FILE=" + home + "/plugins",
      "RABBITMQ_MNESIA_BASE=" + own, "RABBITMQ_LOG_BASE=" + own,
      // With this the script becomes the node, and does not leave it behind when it is killed.
      "RUNNING_UNDER_SYSTEMD=true", prefix_ / "lib/rabbitmq/sbin/rabbitmq-server"});
  // On a busy machine a node may take longer than one wait.
  for (int wait = 0; wait < 4; ++wait) {
    if (service.says("Server startup complete")) return;
  }
  throw std::runtime_error("rabbitmq: " + service.output());
}

}  // namespace latchbus::test
