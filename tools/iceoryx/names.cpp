#include "names.hpp"

#include <charconv>
#include <stdexcept>

#include <latchbus/topic.hpp>

#include "common/text.hpp"

namespace latchbus::iceoryx {
namespace {

/// The capacity of iceoryx's `IdString_t`.
constexpr std::size_t kMaxNameBytes = 100;

/// Writes as `%XX` whatever a key cannot hold, and `%` itself.
std::string escaped(std::string_view name, std::string_view also) {
  const bool is_text = tools::is_text(name);
  std::string text;
  for (const char letter : name) {
    const auto byte = static_cast<unsigned char>(letter);
    if (byte < ' ' || (byte >= 0x80 && !is_text) || letter == '%' || letter == '+' ||
        letter == '#' || also.find(letter) != std::string_view::npos) {
      text += '%' + tools::hex_digits(byte, 2);
    } else {
      text += letter;
    }
  }
  return text;
}

std::string unescaped(std::string_view text, const std::string& part) {
  std::string name;
  for (std::size_t at = 0; at < text.size(); ++at) {
    unsigned byte = static_cast<unsigned char>(text[at]);
    if (text[at] == '%') {
      const std::string_view digits = text.substr(at + 1, 2);
      const char* end = std::from_chars(digits.begin(), digits.end(), byte, 16).ptr;
      if (end - digits.begin() != 2 || byte == 0) {
        throw std::invalid_argument("its " + part + " has a '%' that is no escape: write %25");
      }
      at += 2;
    }
    name += static_cast<char>(byte);
  }
  if (name.size() > kMaxNameBytes) {
    throw std::invalid_argument("its " + part + " has " + std::to_string(name.size()) +
                                " bytes, and iceoryx allows " + std::to_string(kMaxNameBytes));
  }
  return name;
}

std::string path_of(const Service& service) {
  return escaped(service.service, "/$") + '/' + escaped(service.instance, "/") + '/' +
         escaped(service.event, "");
}

Service parse_path(std::string_view path) {
  const std::size_t first = path.find('/');
  const std::size_t second = first == std::string_view::npos ? first : path.find('/', first + 1);
  if (second == std::string_view::npos) {
    throw std::invalid_argument(
        "iceoryx needs three levels, SERVICE/INSTANCE/EVENT: name them with --map");
  }
  Service service{unescaped(path.substr(0, first), "service"),
                  unescaped(path.substr(first + 1, second - first - 1), "instance"),
                  unescaped(path.substr(second + 1), "event")};
  if (service.is_internal()) throw std::invalid_argument("that service is iox-roudi's own");
  return service;
}

}  // namespace

void Names::add_mapping(const std::string& text) {
  const std::size_t equals = text.find('=');
  if (equals == std::string::npos) {
    throw std::invalid_argument(tools::quote(text) + " is not KEY=SERVICE/INSTANCE/EVENT");
  }
  const std::string key = text.substr(0, equals);
  validate_key(key);
  const Service service = parse_path(std::string_view(text).substr(equals + 1));
  if (!services_by_key_.emplace(key, service).second ||
      !keys_by_service_.emplace(service, key).second) {
    throw std::invalid_argument(tools::quote(text) + " repeats a key or a service");
  }
}

Service Names::service_of(const std::string& key) const {
  if (const auto mapped = services_by_key_.find(key); mapped != services_by_key_.end()) {
    return mapped->second;
  }
  if (!key.starts_with(prefix_)) throw std::invalid_argument("it is not under --key-prefix");
  Service service = parse_path(std::string_view(key).substr(prefix_.size()));
  if (const std::string own_key = key_of(service); own_key != key) {
    throw std::invalid_argument("that service's key is " + tools::quote(own_key));
  }
  return service;
}

std::string Names::key_of(const Service& service) const {
  if (const auto mapped = keys_by_service_.find(service); mapped != keys_by_service_.end()) {
    return mapped->second;
  }
  const std::string key = prefix_ + path_of(service);
  return services_by_key_.contains(key) ? "" : key;
}

}  // namespace latchbus::iceoryx
