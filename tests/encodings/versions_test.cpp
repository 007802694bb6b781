// Which versions of an encoded type may share a key, by each format's rules.
#include "encodings/types.hpp"
#include "support/scratch_bus.hpp"

namespace latchbus::test {
namespace {

struct Versions {
  std::string left;
  std::string right;
  std::string conflict{};  ///< Words of the error. Empty if there is none.
};

/// Whichever of the two comes first.
void expect_verdicts(const std::vector<Versions>& all,
                     const std::function<Schema(const std::string&)>& compile) {
  ScratchBus bus;
  int keys = 0;
  for (const auto& [left, right, conflict] : all) {
    SCOPED_TRACE(testing::Message() << left << "  against  " << right);
    const std::array types{compile(left), compile(right)};
    for (const int first : {0, 1}) {
      const std::string key = std::to_string(++keys);
      EXPECT_EQ(same_type(types[first], types[1 - first]), conflict.empty());
      bus->put_as(key, types[first], {});
      const auto put_other = [&] { bus->put_as(key, types[1 - first], {}); };
      if (conflict.empty()) {
        EXPECT_NO_THROW(put_other());
      } else {
        EXPECT_THAT(thrown_by(put_other), Fails(Errc::type_mismatch, {conflict}));
      }
    }
  }
}

TEST(EncodedVersions, FollowTheRulesOfProto3) {
  expect_verdicts(
      {
          {"int32 a = 1;", "int32 a = 1; string b = 2;"},
          {"int32 a = 1;", "int32 renamed = 1;"},
          {"int32 a = 1; uint32 b = 2;", "int64 a = 1; bool b = 2;"},
          {"int32 a = 1;", "enum E { Z = 0; } E a = 1;"},
          {"sint32 a = 1; fixed64 b = 2;", "sint64 a = 1; sfixed64 b = 2;"},
          {"string a = 1; M b = 2;", "bytes a = 1; bytes b = 2;"},
          {"string a = 1; M b = 2;", "repeated string a = 1; repeated M b = 2;"},
          {"int32 a = 1;", "optional int32 a = 1;"},
          {"int32 a = 1;", "oneof o { int32 a = 1; string b = 2; }"},
          {"int32 a = 1;", "reserved 1; double a = 2;"},
          {"int32 a = 1;", "int32 old_a = 1; double a = 2;"},
          {"message P { int32 x = 1; } P a = 1;", "message Q { int64 x = 1; } Q a = 1;"},
          {"message Unused { int32 x = 1; }", "message Unused { float x = 1; }"},
          {"map<string, int32> a = 1;",
           "message E { string key = 1; int32 value = 2; } repeated E a = 1;"},
          {"enum E { A = 0; } E a = 1;", "enum E { A = 0; B = 1; } E a = 1;"},

          {"int32 a = 1;", "sint32 a = 1;", "field 1 is"},
          {"float a = 1;", "double a = 1;", "field 1 is"},
          {"float a = 1;", "fixed32 a = 1;", "field 1 is"},
          {"fixed32 a = 1;", "fixed64 a = 1;", "field 1 is"},
          {"int32 a = 1;", "string b = 1;", "string 'b'"},
          {"string a = 1;", "M a = 1;", "message 'a'"},
          {"int32 a = 1;", "repeated int32 a = 1;", "repeated int32 'a'"},
          {"int32 a = 1;", "int32 a = 2;", "'a' has the number"},
          {"int32 a = 1; int32 b = 2;", "int32 b = 1; int32 a = 2;", "'a' has the number"},
          {"int32 a = 1; int32 b = 2;", "oneof o { int32 a = 1; int32 b = 2; }", "share a oneof"},
          {"message P { M m = 1; int32 x = 2; } P a = 1;",
           "message P { M m = 1; float x = 2; } P a = 1;", "in 'p.M.P', field 2"},
          {"map<string, int32> a = 1;", "map<string, float> a = 1;", "'value'"},
          {"enum E { A = 0; B = 1; C = 2; } E a = 1;", "enum E { A = 0; C = 1; B = 2; } E a = 1;",
           "'B' has the number"},
      },
      [](const std::string& body) {
        return proto_type(R"(syntax = "proto3"; package p; message M { )" + body + '}', "p.M");
      });
}

TEST(EncodedVersions, FollowTheRulesOfProto2) {
  expect_verdicts(
      {
          {"required int32 a = 1;", "required int32 a = 1; optional int32 b = 2;"},
          {"required int32 a = 1;", "optional int32 a = 1 [default = 4];"},
          {"", "required int32 a = 1;", "'a' is required"},
          {"optional group G = 1 {}", "optional M g = 1;", "field 1 is"},
      },
      [](const std::string& body) {
        return proto_type(R"(syntax = "proto2"; message M { )" + body + '}', "M");
      });
}

TEST(EncodedVersions, FollowTheRulesOfFlatBuffers) {
  expect_verdicts(
      {
          {"table T { a: int; }", "table T { a: int; b: string; c: T; }"},
          {"table T { a: int; }", "table T { renamed: int; }"},
          {"table T { a: int; b: int; }", "table T { a: int (deprecated); b: int; }"},
          {"table T { a: int; }", "table T { old_a: int (deprecated); a: double; }"},
          {"table T { a: int; }", "table T { b: float (id: 1); a: int (id: 0); }"},
          {"table T { a: float = nan; }", "table T { a: float = nan; b: int; }"},
          {"table T { a: string; }", "table T { a: string (required); }"},
          {"table T { a: byte; }", "enum E : byte { x, y } table T { a: E; }"},
          {"enum E : byte { x } table T { a: E; }", "enum E : byte { x, y } table T { a: E; }"},
          {"table A {} union U { A } table T { u: U; }",
           "table A { x: int; } table B {} union U { A, B } table T { u: U; }"},
          {"struct S { x: int; } table T { s: S; }", "struct R { y: int; } table T { s: R; }"},

          {"table T { a: int; }", "table T { a: long; }", "'a' has another type"},
          {"table T { a: [int]; }", "table T { a: [float]; }", "'a' has another type"},
          {"table T { a: int; }", "table T { b: int; a: int; }", "'a' has the id"},
          {"table T { a: int; b: int; }", "table T { b: int; }", "'b' has the id"},
          {"table T { a: int = 1; }", "table T { a: int = 2; }", "'a' has another default"},
          {"table T { a: float = 1; }", "table T { a: float; }", "'a' has another default"},
          {"table T { a: int; }", "table T { a: int = null; }", "'a' has another default"},
          {"table T {}", "table T { a: string (required); }", "'a' is required"},
          {"struct S { x: int; } table T { s: [S]; }",
           "struct S { x: int; y: int; } table T { s: [S]; }", "a struct cannot change"},
          {"struct S { x: int; } table T { s: S; }", "struct S { x: float; } table T { s: S; }",
           "in 'S', 'x' has another type"},
          {"struct S { x: int; } table T { s: S; }", "table S { x: int; } table T { s: S; }",
           "one version is a struct"},
          {"enum E : byte { x, y } table T { a: [E]; }",
           "enum E : byte { y, x } table T { a: [E]; }", "has the value"},
          {"table A {} table B {} union U { A } table T { u: U; }",
           "table A {} table B {} union U { B, A } table T { u: U; }", "'A' has the value"},
          {"table A { x: int; } union U { A } table T { u: U; }",
           "table A { x: bool; } union U { A } table T { u: U; }", "in 'A', 'x'"},
      },
      [](const std::string& text) { return fbs_type(text + " root_type T;"); });
}

TEST(EncodedVersions, ATypeWithNoDescriptorGoesByItsName) {
  EXPECT_TRUE(same_type(type_of<robot::Goal>(), encoded_schema("robot.Goal", {"protobuf"})));
  EXPECT_FALSE(same_type(type_of<robot::Stop>(), encoded_schema("robot.Goal", {"protobuf"})));
}

TEST(EncodedVersions, AMutatedDescriptorGetsTheSameVerdictFromEachSide) {
  std::mt19937_64 random(test_seed());
  for (const Schema& type : {type_of<robot::Everything>(), type_of<ScanBuffer>()}) {
    const int rounds = fuzz_rounds(300);
    int conflicts = 0;
    for (int round = 0; round < rounds; ++round) {
      Schema other = type;
      other.encoding.descriptor = mutated(type.encoding.descriptor, random);
      const bool agrees = same_type(type, other);
      EXPECT_EQ(same_type(other, type), agrees) << round;
      conflicts += agrees ? 0 : 1;
    }
    EXPECT_THAT(conflicts, testing::AllOf(testing::Gt(rounds / 10), testing::Lt(rounds)));
  }
}

}  // namespace
}  // namespace latchbus::test
