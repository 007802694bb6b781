#include "mqtt/options.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>
#include <fstream>

#include "bridge/command_line.hpp"
#include "common/quantities.hpp"
#include "common/text.hpp"

namespace latchbus::mqtt {
namespace {

using bridge::UsageError;

constexpr const char* kSummary =
    "Joins a bus to an MQTT 5 broker. Keys are topics, and last values are retained messages.";

std::uint64_t parse_between(std::string_view text, std::uint64_t least, std::uint64_t most) {
  const std::uint64_t number = tools::parse_number(text);
  if (number < least || number > most) {
    throw UsageError(std::to_string(number) + " is not from " + std::to_string(least) + " to " +
                     std::to_string(most));
  }
  return number;
}

/// MQTT counts times in whole seconds.
std::chrono::seconds parse_whole_seconds(std::string_view text, std::uint32_t least,
                                         std::uint32_t most) {
  const Duration time = tools::parse_seconds(text);
  if (time < std::chrono::seconds(least) || time > std::chrono::seconds(most)) {
    throw UsageError(tools::quote(text) + " is not from " + std::to_string(least) + " to " +
                     std::to_string(most) + " seconds");
  }
  return std::chrono::ceil<std::chrono::seconds>(time);
}

Broker parse_url(const std::string& url) {
  if (url.find('@') != std::string::npos) {
    throw UsageError(
        "a login in the URL would be seen by every user: use --username, with "
        "--password-file or $LATCHBUS_MQTT_PASSWORD");
  }
  const auto malformed = [&] {
    return UsageError(tools::quote(url) + " is not mqtt://HOST[:PORT] or mqtts://HOST[:PORT]");
  };
  const bool tls = url.starts_with("mqtts://");
  if (!tls && !url.starts_with("mqtt://")) throw malformed();
  std::string_view host = std::string_view(url).substr(url.find("://") + 3);
  if (host.ends_with('/')) host.remove_suffix(1);
  if (host.find('/') != std::string_view::npos) {
    throw UsageError("the URL has a path: give levels for topics with --prefix");
  }

  std::uint64_t port = tls ? 8883 : 1883;
  if (const std::size_t colon = host.rfind(':');
      colon != std::string_view::npos && !host.ends_with(']')) {
    port = parse_between(host.substr(colon + 1), 1, 65535);
    host = host.substr(0, colon);
  }
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  if (host.empty() || host.find_first_of(bracketed ? "[] " : "[]: ") != std::string_view::npos) {
    throw malformed();
  }
  return {url, std::string(host), static_cast<int>(port), tls};
}

void add_options(bridge::CommandLine& line, Options& options) {
  const auto readable_file = [](std::string& field) {
    return [&field](const std::string& path) {
      bridge::read_small_file(path);
      field = path;
    };
  };
  line.add("--broker", "URL",
           "mqtt://HOST[:1883], or mqtts://HOST[:8883] for TLS. Repeatable, for fail-over",
           [&](const std::string& url) { options.brokers.push_back(parse_url(url)); });
  line.add("--prefix", "LEVELS", "A key's topic is LEVELS/KEY",
           [&](const std::string& text) { options.prefix = bridge::parse_prefix(text); });
  line.add("--stream", "NAME", "Send every message of this stream. Repeatable",
           [&](const std::string& name) {
             if (std::ranges::count(options.streams, name) == 0) options.streams.push_back(name);
           });
  line.add("--type", "PATTERN=TYPE",
           "The type of devices' text for these keys, such as f32. Repeatable",
           [&](const std::string& text) { options.types.push_back(bridge::parse_type(text)); });
  line.add_flag("--json", "Send numbers and described structs as JSON", options.json);
  line.add("--username", "NAME", "Log in, with $LATCHBUS_MQTT_PASSWORD if it is set",
           [&](const std::string& name) { options.username = name; });
  line.add("--password-file", "FILE", "Take the password from this file's first line",
           readable_file(options.password_file));
  line.add("--ca-file", "FILE", "Trust these authorities, in place of the system's",
           readable_file(options.ca_file));
  line.add("--cert", "FILE", "A client certificate, as PEM",
           readable_file(options.certificate_file));
  line.add("--key", "FILE", "Its private key, unencrypted", readable_file(options.key_file));
  line.add_flag("--insecure", "Do not verify the broker's certificate", options.insecure);
  line.add(
      "--keep-alive", "SECONDS", "How soon a silent link is tested. By default 30",
      [&](const std::string& text) { options.keep_alive = parse_whole_seconds(text, 5, 65535); });
  line.add("--session-expiry", "SECONDS",
           "How long the broker keeps messages for it. By default 7d",
           [&](const std::string& text) {
             options.session_expiry = parse_whole_seconds(text, 0, UINT32_MAX);
           });
  line.add("--index-topic", "LEVELS", "Where bridges list their keys. By default latchbus/index",
           [&](const std::string& text) {
             if (text.empty()) throw UsageError("it must have a level");
             options.index_topic = bridge::parse_prefix(text);
           });
  line.add("--index-interval", "SECONDS",
           "The least time between updates of that list. By default 2",
           [&](const std::string& text) { options.index_interval = tools::parse_seconds(text); });
  line.add(
      "--tombstones", "COUNT", "How many erases to remember. By default 100000",
      [&](const std::string& text) { options.tombstones = parse_between(text, 1, 100'000'000); });
}

/// The same at each start, and different for bridges that might meet at one broker.
std::string default_id(const Options& options) {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  std::string machine;
  std::ifstream("/etc/machine-id") >> machine;
  const char* directory = std::getenv("LATCHBUS_DIR");
  const std::string traits = machine + '\n' + host.data() + '\n' +
                             (directory != nullptr ? directory : "") + '\n' + options.bus + '\n' +
                             options.brokers.front().url + '\n' + options.prefix;

  std::string name = std::string(host.data()).substr(0, 20) + '-' + options.bus.substr(0, 20);
  std::ranges::replace_if(
      name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '-');
  return name + '-' + tools::hex_digits(hash_of(tools::bytes_of(traits)), 10);
}

void check(const Options& options) {
  if (options.brokers.empty()) throw UsageError("--broker is required");
  if (options.out.empty() && options.in.empty() && options.streams.empty()) {
    throw UsageError("there is nothing to carry: give --out, --in, --both or --stream");
  }
  if (options.certificate_file.empty() != options.key_file.empty()) {
    throw UsageError("--cert and --key go together");
  }
  const bool tls = options.brokers.front().tls;
  if (std::ranges::count(options.brokers, !tls, &Broker::tls) != 0) {
    throw UsageError("--broker has both mqtt:// and mqtts://, so a fail-over could turn TLS off");
  }
  if (!tls && (options.insecure || !options.ca_file.empty() || !options.key_file.empty())) {
    throw UsageError("--ca-file, --cert and --insecure need an mqtts:// URL");
  }
  if (options.password() && options.username.empty()) {
    throw UsageError("a password needs --username");
  }
  if (options.prefix.starts_with(options.index_topic)) {
    throw UsageError("--prefix lies under --index-topic, which is not for keys");
  }
}

}  // namespace

std::optional<std::string> Options::password() const {
  if (password_file.empty()) {
    const char* text = std::getenv("LATCHBUS_MQTT_PASSWORD");
    if (text == nullptr || *text == '\0') return std::nullopt;
    return text;
  }
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  std::string text = bridge::read_small_file(password_file);
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  text = text.substr(0, text.find_first_of("\r\n"));
  if (text.empty() || text.find('\0') != std::string::npos) {
    throw std::runtime_error(tools::quote(password_file) +
                             " has no password: its first line is empty, or is not UTF-8");
  }
  return text;
}

std::optional<Options> parse_options(std::span<char*> words) {
  Options options;
  bridge::CommandLine line(kSummary, options);
  add_options(line, options);
  if (!line.parse(words)) return std::nullopt;
  check(options);
  if (options.id.empty()) options.id = default_id(options);
  if (options.health_key.empty()) options.health_key = "latchbus/mqtt/" + options.id;
  return options;
}

}  // namespace latchbus::mqtt
