// How keys and iceoryx's services correspond: a key is PREFIX/SERVICE/INSTANCE/EVENT, unless it has
// been mapped by name. No two services share a key, and no two keys a service.
#pragma once

#include <compare>
#include <map>
#include <string>
#include <string_view>

namespace latchbus::iceoryx {

struct Service {
  std::string service;
  std::string instance;
  std::string event;

  friend auto operator<=>(const Service&, const Service&) = default;

  /// The daemon's own, for discovery and introspection.
  [[nodiscard]] bool is_internal() const { return instance == "RouDi_ID"; }
};

/// The calls that can fail throw `std::invalid_argument`, saying why.
class Names {
 public:
  /// Empty, or ending in `/`.
  void set_prefix(std::string prefix) { prefix_ = std::move(prefix); }
  /// Takes `KEY=SERVICE/INSTANCE/EVENT`.
  void add_mapping(const std::string& text);

  [[nodiscard]] Service service_of(const std::string& key) const;
  /// Empty if the key that it would have is mapped to another service. It may not be a valid key.
  [[nodiscard]] std::string key_of(const Service& service) const;

 private:
  std::string prefix_;
  std::map<std::string, Service> services_by_key_;
  std::map<Service, std::string> keys_by_service_;
};

}  // namespace latchbus::iceoryx
