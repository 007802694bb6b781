// Getting in, and keeping to the broker's rules: options, logins, TLS and stated limits.
#include <mosquitto.h>

#include "mqtt/site.hpp"

namespace latchbus::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

TEST(MqttOptions, AMistakeIsNamedAndTouchesNoBus) {
  const Broker broker;
  const ScratchDirectory buses;
  const std::string address = "127.0.0.1:" + std::to_string(broker.port().number());
  const Arguments good = {"--broker", broker.url(), "--out", "#"};
  const std::vector<std::pair<Arguments, std::string>> mistakes = {
      {{"--out", "#"}, "--broker is required"},
      {{"--broker", broker.url()}, "nothing to carry"},
      {{"--broker", "http://" + address}, "is not mqtt://"},
      {{"--broker", "mqtt://me:secret@" + address}, "use --username"},
      {{"--broker", broker.url() + "/site"}, "--prefix"},
      {{"--broker", "mqtt://127.0.0.1:70000"}, "from 1 to 65535"},
      {good + Arguments{"--in", "a/#/b"}, "--in: pattern"},
      {good + Arguments{"--prefix", "a/+"}, "--prefix: "},
      {good + Arguments{"--id", "a/b"}, "letters, digits"},
      {good + Arguments{"--keep-alive", "1"}, "from 5"},
      {good + Arguments{"--keep-alive", "1d"}, "to 65535 seconds"},
      {good + Arguments{"--insecure"}, "need an mqtts://"},
      {good + Arguments{"--ca-file", "/no/such/file"}, "No such file"},
      {good + Arguments{"--password=secret"}, "is not an option"},
      {good + Arguments{"--type", "k/#"}, "is not PATTERN=TYPE"},
      {good + Arguments{"--type", "k/#=f33"}, "is no type"},
      {good + Arguments{"--broker", broker.port().url("mqtts")}, "could turn TLS off"},
      {good + Arguments{"--in"}, "needs a value"},
      {good + Arguments{"stray"}, "\"stray\" is not an option"},
  };
  const Arguments program = {"LATCHBUS_DIR=" + buses.path().string(), LATCHBUS_MQTT};
  for (const auto& [arguments, words] : mistakes) {
    Service bridge(program + arguments);
    EXPECT_TRUE(bridge.ends(2, words));
    EXPECT_THAT(bridge.output(), Not(HasSubstr("secret")));
  }
  EXPECT_TRUE(Service(program + Arguments{"--help"}).ends(0, "--both PATTERN"));
  EXPECT_TRUE(std::filesystem::is_empty(buses.path()));
}

TEST(MqttOptions, TheDefaultNameLastsAndASecondBridgeOfThatNameIsRefused) {
  const Broker broker;
  ScratchBus bus;
  const Arguments command =
      bridge_command(LATCHBUS_MQTT, bus) + kOut + Arguments{"--broker", broker.url()};
  Service first(command);
  ASSERT_TRUE(first.says("connected"));
  EXPECT_TRUE(Service(command).ends(2, "its own --id"));
  EXPECT_EQ(first.terminate(), 0);
  EXPECT_TRUE(Service(command).says("connected"));
  EXPECT_EQ(bus->stats().keys, 1);
}

TEST(MqttConnecting, AnAbsentBrokerIsReportedAndWaitedFor) {
  Broker broker;
  broker.stop();
  Site site("a", broker.url(), kOut);
  site->put("k/early", "x");
  EXPECT_TRUE(site.launch().says("Connection refused"));
  EXPECT_TRUE(site.reports({{"state", "connecting"}, {"unsent", "1"}}));
  broker.start();
  EXPECT_TRUE(site.settles({{"sent", "1"}}));
}

class MqttLogin : public testing::Test {
 protected:
  std::string settings_for(const std::string& password) {
    const std::string file = files.path() / "passwords";
    EXPECT_TRUE(Service({"mosquitto_passwd", "-b", "-c", file, "robot", password}).ends(0));
    return "allow_anonymous false\npassword_file " + file;
  }

  ScratchDirectory files;
  Broker broker{settings_for("open sesame")};
};

TEST_F(MqttLogin, ThePasswordComesFromTheEnvironmentAndAWrongOneIsNamed) {
  Site site("a", broker.url(), kOut + Arguments{"--username", "robot"});
  EXPECT_TRUE(site.launch({"LATCHBUS_MQTT_PASSWORD=wrong"}).ends(2, "refused the login"));
  EXPECT_EQ(site.health("state"), "failed");
  EXPECT_THAT(site.health("last_error"), HasSubstr("refused the login"));
  site.launch({"LATCHBUS_MQTT_PASSWORD=open sesame"});
  EXPECT_TRUE(site.settles());
}

TEST_F(MqttLogin, ALaterRefusalIsWaitedOutAndTheFileIsReadAgain) {
  const std::string file = write_file(files.path() / "secret", "\xEF\xBB\xBFopen sesame\r\n");
  Site site("a", broker.url(), kOut + Arguments{"--username", "robot", "--password-file", file});
  site.start();
  broker.stop();
  broker.start(settings_for("changed"));
  EXPECT_TRUE(site.bridge().says("refused the login"));
  write_file(file, "changed");
  EXPECT_TRUE(site.settles({{"connections", "2"}}));
}

class MqttTls : public testing::Test {
 protected:
  MqttTls() {
    make("authority", {});
    issue("server", "IP:127.0.0.1");
  }

  [[nodiscard]] std::string path(const std::string& name) const { return files.path() / name; }

  /// Makes NAME.pem and NAME.key.
  void make(const std::string& name, const Arguments& more) {
    EXPECT_TRUE(Service(Arguments{"openssl", "req", "-x509", "-newkey", "ed25519", "-nodes",
                                  "-subj", "/CN=" + name, "-keyout", path(name + ".key"), "-out",
                                  path(name + ".pem")} +
                        more)
                    .ends(0));
  }
  void issue(const std::string& name, const std::string& subject) {
    make(name, {"-CA", path("authority.pem"), "-CAkey", path("authority.key"), "-addext",
                "subjectAltName=" + subject});
  }

  [[nodiscard]] std::string settings(const std::string& server = "server") const {
    return "cafile " + path("authority.pem") + "\ncertfile " + path(server + ".pem") +
           "\nkeyfile " + path(server + ".key") + "\n";
  }
  [[nodiscard]] Arguments trusting() const {
    return kBoth + Arguments{"--ca-file", path("authority.pem")};
  }
  [[nodiscard]] Arguments as(const std::string& certificate, const std::string& key) const {
    return trusting() +
           Arguments{"--cert", path(certificate + ".pem"), "--key", path(key + ".key")};
  }

  static testing::AssertionResult is_rejected(const Broker& broker, const Arguments& arguments,
                                              const std::string& words) {
    return Site("a", broker.port().url("mqtts"), arguments).launch().ends(2, words);
  }

  ScratchDirectory files;
};

TEST_F(MqttTls, ValuesCrossAVerifiedLinkAndAgainAfterARestart) {
  Broker broker(settings());
  Site a("a", broker.port().url("mqtts"), trusting());
  Site b("b", broker.port().url("mqtts"), kBoth);
  a.start();
  b.launch({"SSL_CERT_FILE=" + path("authority.pem")});  // As one of the system's authorities.
  a->put("k/large", patterned(4 * kMiB, 1));
  EXPECT_TRUE(b.gets("k/large", patterned(4 * kMiB, 1)));
  broker.stop();
  broker.start(settings());
  b->put("k/small", "again");
  EXPECT_TRUE(a.gets("k/small", "again"));
}

TEST_F(MqttTls, AFullStreamHoldsBackAnEncryptedLinkToo) {
  const Broker broker(settings());
  const std::string url = broker.port().url("mqtts");
  Shop near("near", url, trusting() + kSendOrders);
  Shop far("far", url, trusting() + kTakeOrders,
           {.max_bytes = 256 * kKiB, .until_acknowledged = true});
  far.start();
  near.start();
  near.order_up_to(5000);
  ASSERT_TRUE(far.reports({{"state", "blocked"}}));
  Durable worker = far.stream.durable("worker");
  for (const std::string& text : numbers(1, 5000)) {
    const Message order = worker.next(kLongWait).value();
    ASSERT_EQ(order.text(), text);
    order.ack();
  }
  EXPECT_EQ(far.health("connections"), "1");
}

TEST_F(MqttTls, AnUnknownAuthorityIsRefusedUnlessVerifyingIsTurnedOff) {
  const Broker broker(settings());
  EXPECT_TRUE(is_rejected(broker, kOut, "certificate is not trusted"));
  Site site("a", broker.port().url("mqtts"), kOut + Arguments{"--insecure"});
  site.launch();
  EXPECT_TRUE(site.settles());
}

TEST_F(MqttTls, ACertificateForAnotherHostIsRefused) {
  issue("other", "DNS:other.invalid");
  EXPECT_TRUE(is_rejected(Broker(settings("other")), trusting(), "host name"));
}

TEST_F(MqttTls, AnExpiredCertificateIsRefused) {
  make("old", {});
  EXPECT_TRUE(
      Service({"openssl", "x509", "-in", path("old.pem"), "-CA", path("authority.pem"), "-CAkey",
               path("authority.key"), "-days", "-1", "-clrext", "-out", path("old.pem")})
          .ends(0));
  EXPECT_TRUE(is_rejected(Broker(settings("old")), trusting(), "has expired"));
}

TEST_F(MqttTls, AClientCertificateIsShownAndEachFaultOfOneIsNamed) {
  issue("robot", "DNS:robot.invalid");
  make("stranger", {});
  const Broker broker(settings() + "require_certificate true");
  Site site("a", broker.port().url("mqtts"), as("robot", "robot"));
  site.launch();
  EXPECT_TRUE(site.settles());
  EXPECT_TRUE(Site("b", broker.port().url("mqtts"), trusting()).launch().says("certificate"));
  EXPECT_TRUE(Site("b", broker.port().url("mqtts"), as("stranger", "stranger"))
                  .launch()
                  .says("certificate"));
  EXPECT_TRUE(is_rejected(broker, as("robot", "stranger"), "key"));
}

TEST_F(MqttTls, TheWrongSchemeForAPortIsSuggested) {
  const Broker secure(settings());
  const Broker plain;
  EXPECT_TRUE(Site("a", secure.url(), kOut).launch().says("does that port take"));
  EXPECT_TRUE(
      Site("a", plain.port().url("mqtts"), trusting()).launch().says("does that port take"));
}

TEST(MqttLimits, NoPacketPassesTheStatedSizeAndAnOversizedValueIsNamed) {
  const Broker broker("max_packet_size 500\nmax_inflight_messages 1");
  Site a("a", broker.url(), kOut);
  // Across the limit a byte at a time.
  for (std::size_t size = 300; size < 500; ++size)
    a->put("k/" + std::to_string(size), std::string(size, 'x'));
  a.start();
  EXPECT_THAT(a.health("last_error"), HasSubstr("the broker takes at most 500"));
  EXPECT_TRUE(a.bridge().says("its packet has 501 bytes"));
  const std::string sent = a.health("sent");
  EXPECT_EQ(std::stoi(sent) + std::stoi(a.health("refused")), 200);
  EXPECT_EQ(a.health("connections"), "1");

  Site b("b", broker.url(), kIn);
  b.start();
  EXPECT_TRUE(b.settles({{"received", sent}, {"errors", "0"}}));
  a->put("k/499", "small now");
  EXPECT_TRUE(b.gets("k/499", "small now"));
}

TEST(MqttLimits, ALimitThatWasNotStatedIsReportedToo) {
  const Broker broker("message_size_limit 1000");
  Site site("a", broker.url(), kOut);
  site->put("k/large", std::string(1001, 'x'));
  site->put("k/small", "x");
  site.start();
  EXPECT_TRUE(site.bridge().says("cannot send \"k/large\""));
  EXPECT_TRUE(site.settles({{"refused", "1"}}));
  EXPECT_THAT(retained(broker, "k/#"), ElementsAre("k/small=x"));
  // A later libmosquitto takes that refusal for a protocol error, and hangs up.
  if (mosquitto_lib_version(nullptr, nullptr, nullptr) <= 2'000'011) {
    EXPECT_TRUE(site.settles({{"sent", "1"}, {"connections", "1"}}));
  }
}

class MqttLesserBroker : public testing::TestWithParam<const char*> {};

TEST_P(MqttLesserBroker, StillCarriesValuesAndErases) {
  const Broker broker(GetParam());
  Site a("a", broker.url(), kBoth);
  Site b("b", broker.url(), kBoth);
  b.start();
  a->put("k/one", "1");
  a.start();
  EXPECT_TRUE(b.gets("k/one", "1"));
  b->erase("k/one");
  EXPECT_TRUE(a.gets("k/one", kNone));
  EXPECT_TRUE(a.settles({{"connections", "1"}}));
}

INSTANTIATE_TEST_SUITE_P(Settings, MqttLesserBroker,
                         testing::Values("max_qos 0", "retain_available false"));

TEST(MqttLimits, WhatAnAccessListForbidsIsReportedAndTheRestWorks) {
  const ScratchDirectory files;
  const Broker broker("acl_file " + write_file(files.path() / "acl", "topic readwrite k/open/#\n"));
  Client(broker).retain("k/open/in", "x");
  Site site("a", broker.url(), kBoth);
  site->put("k/open/out", "x");
  site->put("k/closed", "x");
  site.start();
  EXPECT_TRUE(site.bridge().says("cannot keep an index"));
  EXPECT_TRUE(
      site.bridge().says("cannot send \"k/closed\": the broker refused it: Not authorized"));
  EXPECT_TRUE(site.gets("k/open/in", "x"));
  EXPECT_THAT(retained(broker, "k/#"), ElementsAre("k/open/in=x", "k/open/out=x"));
}

}  // namespace
}  // namespace latchbus::test
