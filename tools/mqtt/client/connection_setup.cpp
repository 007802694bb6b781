// A connection's beginning and its end: dialling, TLS, and the causes of failure.
#include <mosquitto.h>
#include <mqtt_protocol.h>
#include <netdb.h>
#include <openssl/ssl.h>

#include <cerrno>
#include <cstring>
#include <system_error>

#include "mqtt/client/connection.hpp"

namespace latchbus::mqtt {

void Connection::set_up_tls() {
  mosquitto* client = client_.get();
  const auto or_null = [](const std::string& text) {
    return text.empty() ? nullptr : text.c_str();
  };
  const bool system_authorities = options_.ca_file.empty();
  // Without this, OpenSSL would ask the terminal for an encrypted key's passphrase.
  const auto no_passphrase = [](char*, int, int, void*) { return 0; };
  mosquitto_log_callback_set(client, note_tls_fault);
  mosquitto_int_option(client, MOSQ_OPT_TLS_USE_OS_CERTS, system_authorities ? 1 : 0);
  if (mosquitto_tls_set(client, or_null(options_.ca_file),
                        system_authorities ? X509_get_default_cert_dir() : nullptr,
                        or_null(options_.certificate_file), or_null(options_.key_file),
                        no_passphrase) != MOSQ_ERR_SUCCESS) {
    throw Rejection("cannot read the files of --ca-file, --cert and --key");
  }
  check(mosquitto_tls_opts_set(client, options_.insecure ? SSL_VERIFY_NONE : SSL_VERIFY_PEER,
                               "tlsv1.2", nullptr));
  check(mosquitto_tls_insecure_set(client, options_.insecure));
}

/// libmosquitto gives the cause of a TLS failure nowhere but in its log.
void Connection::note_tls_fault(mosquitto* client, void* self, int level, const char* line) {
  Connection& link = *static_cast<Connection*>(self);
  std::string& fault = link.tls_fault_;
  if (level != MOSQ_LOG_ERR || !fault.empty()) return;
  const auto* tls = static_cast<const SSL*>(mosquitto_ssl_get(client));
  const long verdict = tls != nullptr ? SSL_get_verify_result(tls) : X509_V_OK;
  if (verdict != X509_V_OK && !link.options_.insecure) {
    fault = std::string("the broker's certificate is not trusted: ") +
            X509_verify_cert_error_string(verdict);
  } else if (const char* alert = std::strstr(line, "alert ")) {
    fault = std::string("the broker sent the ") + alert + ". Check the client certificate";
  } else {
    fault = line;
  }
}

void Connection::dial() {
  if (broker_.tls) set_up_tls();
  if (!options_.username.empty()) {
    std::optional<std::string> password;
    try {
      password = options_.password();
    } catch (const std::runtime_error& error) {
      throw Rejection(error.what());
    }
    check(mosquitto_username_pw_set(client_.get(), options_.username.c_str(),
                                    password ? password->c_str() : nullptr));
  }
  PropertyList properties;
  if (options_.keeps_session()) {
    mosquitto_property_add_int32(&properties.first, MQTT_PROP_SESSION_EXPIRY_INTERVAL,
                                 static_cast<std::uint32_t>(options_.session_expiry.count()));
  }
  check(mosquitto_connect_bind_v5(client_.get(), broker_.host.c_str(), broker_.port,
                                  static_cast<int>(options_.keep_alive.count()), nullptr,
                                  properties.first));
  waiting_since_ = Clock::now();
}

void Connection::throw_refusal(int reason) {
  const std::string cause = mosquitto_reason_string(reason);
  switch (reason) {
    case MQTT_RC_BAD_USERNAME_OR_PASSWORD:
    case MQTT_RC_NOT_AUTHORIZED:
    case MQTT_RC_BANNED:
      throw Rejection("the broker refused the login: " + cause +
                      ". Check --username, the password and any client certificate");
    case MQTT_RC_UNSUPPORTED_PROTOCOL_VERSION:
      throw OldProtocol();
    case MQTT_RC_CLIENTID_NOT_VALID:
      throw Rejection("the broker refused this bridge's name: choose another with --id");
    default:
      throw LinkError("the broker refused the connection: " + cause);
  }
}

void Connection::check(int result) try {
  const int error = errno;
  run_events();  // A refused CONNACK says more than the result that follows it.
  if (disconnect_reason_ != 0) {
    throw LinkError(std::string("the broker closed the connection: ") +
                    mosquitto_reason_string(disconnect_reason_));
  }
  if (result == MOSQ_ERR_SUCCESS) return;
  // This is how a recent libmosquitto reports a CONNACK that has no properties.
  if (result == MOSQ_ERR_MALFORMED_PACKET && !established_) throw OldProtocol();
  if (result == MOSQ_ERR_EAI) {
    throw LinkError(std::string("cannot find the host: ") + gai_strerror(error));
  }
  // A peer that merely hangs up may be restarting, so that is no rejection.
  const bool hung_up =
      tls_fault_.empty()
          ? result == MOSQ_ERR_CONN_LOST ||
                (result == MOSQ_ERR_ERRNO && (error == 0 || error == EPIPE || error == ECONNRESET))
          : tls_fault_.find("unexpected eof") != std::string::npos;
  if (hung_up && established_) throw LinkError("the connection was lost");
  if (hung_up) {
    throw LinkError(std::string("the connection was closed with no answer: does that port take ") +
                    (broker_.tls ? "TLS, and does it want another client certificate?"
                                 : "MQTT 5 without TLS?"));
  }
  if (!tls_fault_.empty()) {
    if (established_) throw LinkError("TLS failed: " + tls_fault_);
    throw Rejection("TLS failed: " + tls_fault_);
  }
  if (result == MOSQ_ERR_ERRNO) throw LinkError(std::generic_category().message(error));
  throw LinkError(mosquitto_strerror(result));
} catch (const LinkError&) {
  if (established_) suspect_those_in_flight();
  throw;
}

}  // namespace latchbus::mqtt
