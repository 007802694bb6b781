#include <string>

#include "support/scratch_bus.hpp"

namespace latchbus::test {
namespace {

using namespace std::string_view_literals;

TEST(Topic, PatternsFollowMqtt) {
  struct Case {
    const char* pattern;
    const char* key;
    bool taken;
  };
  for (const Case& each : std::initializer_list<Case>{{"a/b", "a/b", true},
                                                      {"a/b", "a/B", false},
                                                      {"a/b", "a/b/", false},
                                                      {"#", "a/b/c", true},
                                                      {"#", "/", true},
                                                      {"a/#", "a", true},
                                                      {"a/#", "a/", true},
                                                      {"a/#", "ab", false},
                                                      {"a/#", "a/b/c", true},
                                                      {"+", "a", true},
                                                      {"+", "/a", false},
                                                      {"+/+", "/a", true},
                                                      {"a/+", "a", false},
                                                      {"a/+", "a/", true},
                                                      {"a/+", "a/b/c", false},
                                                      {"a/+/c", "a//c", true},
                                                      {"a/+/c", "a/b/d", false},
                                                      {"+/b/#", "a/b", true}}) {
    EXPECT_EQ(matches(each.pattern, each.key), each.taken) << each.pattern << " on " << each.key;
  }
}

TEST(Topic, KeysMayBeAnyWellFormedText) {
  for (const char* key : {"a", "/", "a//b", "with space", "a/$b", "größe/€/𝄞", "{x}", "\n"}) {
    EXPECT_NO_THROW(validate_key(key)) << key;
  }
  EXPECT_NO_THROW(validate_key(std::string(kMaxKeyBytes, 'k')));
}

TEST(Topic, ABadKeyIsRefusedWithTheCauseAndThePlace) {
  const auto refused = [](std::string_view key, const std::vector<std::string>& words) {
    EXPECT_THAT(thrown_by([key] { validate_key(key); }), Fails(Errc::invalid_argument, words));
  };
  refused("", {"no characters"});
  refused("$SYS/x", {"'$'"});
  refused("a/+", {"wildcard", "byte 3"});
  refused("a#", {"wildcard", "byte 2"});
  refused("a\0b"sv, {"NUL", "byte 2", "\\x00"});
  refused(std::string(kMaxKeyBytes + 1, 'k'), {"1024"});
  for (const char* malformed :
       {"a\x80", "a\xC3", "a\xC0\xAF", "a\xE0\x80\xAF", "a\xED\xA0\x80", "a\xF4\x90\x80\x80"}) {
    refused(malformed, {"UTF-8", "byte 2"});
  }
}

TEST(Topic, AWildcardMustBeAWholeLevelAndAHashMustBeLast) {
  for (const char* pattern : {"a+", "+a/b", "a/b#", "#/a", "a/#/", "$SYS/#", ""}) {
    EXPECT_THAT(thrown_by([pattern] { validate_pattern(pattern); }),
                Fails(Errc::invalid_argument, {"pattern"}));
  }
  for (const char* pattern : {"#", "+", "+/+/#", "/+", "a//#"}) {
    EXPECT_NO_THROW(validate_pattern(pattern)) << pattern;
  }
}

TEST(KeyTemplate, FillsFieldsAndKeepsDoubledBraces) {
  const KeyTemplate keys("{{t}}/{ venue.id }:{path...}/x");
  EXPECT_THAT(keys.fields(), testing::ElementsAre("venue.id", "path"));
  EXPECT_EQ(keys.fill([](std::size_t position) { return position == 0 ? "7" : "a/b"; }),
            "{t}/7:a/b/x");
  EXPECT_EQ(KeyTemplate("a{{}}").ending(), "a{}");
}

struct Route {
  char path[8];
};
LATCHBUS_DESCRIBE(Route, path);

TEST(KeyTemplate, APublisherTakesTheSameGrammar) {
  ScratchBus bus;
  bus->publisher<Route>("routes/{ path... }").publish({"a/b"});
  EXPECT_TRUE(bus->get("routes/a/b"));
  EXPECT_THAT(thrown_by([&] { bus->publisher<Route>("routes/{path}").publish({"a/b"}); }),
              Fails(Errc::invalid_argument, {"cannot make a key"}));
}

TEST(KeyTemplate, RefusesWhatCannotMakeAKey) {
  using Case = std::pair<std::string, std::string>;
  for (const Case& each : {Case{"a/{b", "byte 3"}, Case{"a}", "byte 2"}, Case{"{a{b}", "byte 1"},
                           Case{"a/{...}", "no field"}, Case{"#/{a}", "wildcard"}}) {
    EXPECT_THAT(thrown_by([&] { return KeyTemplate(each.first); }),
                Fails(Errc::invalid_argument, {each.second}));
  }
  for (const Case& each :
       {Case{"", "is empty"}, Case{"b/c", "write {a...}"}, Case{"+", "wildcard"}}) {
    EXPECT_THAT(
        thrown_by([&] { return KeyTemplate("{a}").fill([&](std::size_t) { return each.first; }); }),
        Fails(Errc::invalid_argument, {each.second}));
  }
}

}  // namespace
}  // namespace latchbus::test
