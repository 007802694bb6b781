// A bus whose files are not whole is refused at open, and can always be removed.
#include <fstream>

#include "field/bus_image.hpp"
#include "support/environment.hpp"

namespace latchbus::test {
namespace {

namespace fs = std::filesystem;

class Files : public testing::Test {
 protected:
  void SetUp() override { fill(); }

  /// Leaves a good bus again.
  void expect_refusal(Errc code, const std::vector<std::string>& words) const {
    EXPECT_THAT(thrown_by([&] { site_.open(); }), Fails(code, words));
    EXPECT_TRUE(site_.remove());
    ASSERT_THAT(names_in(site_.parent()), testing::IsEmpty());
    fill();
  }
  void expect_damage(const std::string& words) const {
    expect_refusal(Errc::damaged, {words, site_.path(), "destroy"});
  }

  [[nodiscard]] fs::path file(const std::string& name) const { return site_.path() / name; }

  Site site_;

 private:
  void fill() const { EXPECT_EQ(site_.open().put("key", patterned(kMiB, 1)), 1U); }
};

TEST_F(Files, TruncatedSegmentIsRefused) {
  const std::size_t whole = fs::file_size(file("segment"));
  for (const std::size_t size : {0UL, 10UL, 4096UL, sizeof(detail::Header), whole - 1}) {
    fs::resize_file(file("segment"), size);
    expect_damage("truncated");
  }
}

TEST_F(Files, ZeroedSegmentIsRefused) {
  std::ranges::fill(MappedFile(file("segment")).words(), 0);
  expect_damage("zeroed");
}

TEST_F(Files, AnotherProgramsFileIsRefused) {
  std::ofstream(file("segment")) << patterned(2 * kMiB, 1);
  expect_damage("not a bus's");
}

TEST_F(Files, AnyFlippedByteOfTheIdentityIsRefused) {
  for (std::size_t offset = offsetof(detail::Identity, header_bytes);
       offset < sizeof(detail::Identity); ++offset) {
    MappedFile(file("segment")).at<std::byte>(offset) ^= std::byte{0x10};
    expect_damage("overwritten");
  }
}

TEST_F(Files, SegmentOverwrittenAfterItsIdentityIsRefused) {
  for (const std::size_t first_word : {8, 9, 10}) {
    std::ranges::fill(MappedFile(file("segment")).words().subspan(first_word), 0xA5A5A5A5A5A5A5A5);
    expect_damage("overwritten");
  }
}

TEST_F(Files, ErrorNamesBothSidesWhenLayoutVersionsDiffer) {
  BusImage(site_.path()).header().identity.layout_version = 77;
  expect_refusal(Errc::incompatible,
                 {"version 77", "version " + std::to_string(detail::kLayoutVersion)});
}

TEST_F(Files, MissingCompanionIsRefused) {
  for (const std::string name : {"chunks", "hazards", "locks"}) {
    fs::remove(file(name));
    expect_damage("'" + name + "' is missing");
  }
}

TEST_F(Files, TruncatedCompanionIsRefused) {
  for (const std::string name : {"chunks", "hazards"}) {
    for (const std::size_t size : {0UL, fs::file_size(file(name)) / 2}) {
      fs::resize_file(file(name), size);
      expect_damage("'" + name + "' is truncated");
    }
  }
}

TEST_F(Files, HazardTablesTruncatedUnderManyAttachmentsAreRefused) {
  const std::size_t at_first = fs::file_size(file("hazards"));
  Child crowd([&](const Channel& parent) {
    std::vector<Value> held;
    while (held.size() < 30) {
      held.push_back(site_.open({.housekeeping_thread = false}).get("key").value());
    }
    report_and_hang(parent);
  });
  crowd.receive();
  fs::resize_file(file("hazards"), at_first);
  EXPECT_EQ(status_of([&] { expect_damage("'hazards' is truncated"); }), 0);
}

TEST_F(Files, CompanionFromAnotherBusIsRefused) {
  for (const std::string name : {"chunks", "hazards", "locks"}) {
    const Site other;
    other.open().put("key", patterned(kMiB, 1));
    fs::rename(other.path() / name, file(name));
    expect_damage("'" + name + "' is missing or was replaced");
  }
}

}  // namespace
}  // namespace latchbus::test
