// Damage to what was synced: it is reported, never read as data, and salvage keeps the rest.
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <cstring>
#include <iostream>
#include <numeric>

#include "faults/disk_history.hpp"
#include "faults/interposition.hpp"
#include "support/environment.hpp"
#include "support/stored_bus.hpp"

namespace latchbus::test {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;
using testing::IsEmpty;

struct Pose {
  double x, y;
};
LATCHBUS_DESCRIBE(Pose, x, y);

constexpr Offset kMessages = 60;
constexpr Offset kAcknowledged = 10;
constexpr std::size_t kRecordHeaderBytes = 56;

std::string message_at(Offset offset) { return patterned(offset % 3 == 0 ? 24 : 4000, offset); }

std::vector<Offset> offsets(Offset first, Offset last) {
  std::vector<Offset> all(last + 1 - first);
  std::iota(all.begin(), all.end(), first);
  return all;
}

/// A stream of three segments with a durable, and three stored keys of which one has a type.
Image make_sound_store() {
  StoredBus bus({.housekeeping_thread = false});
  {
    Stream jobs = bus->stream("jobs", {.segment_bytes = 64 * kKiB});
    for (Offset offset = 1; offset <= kMessages; ++offset) jobs.append(message_at(offset));
    Durable worker = jobs.durable("worker", {.max_pending = 64});
    for (Offset offset = 1; offset <= kAcknowledged; ++offset) worker.try_next().value().ack();
  }
  bus->persist("#");
  bus->put("changed", "old value");
  bus->publisher<Pose>("pose").publish({1, 2});
  bus->put("changed", "new value");
  bus->put("last", "value");
  bus.reboot();  // This cuts off what was allocated ahead.
  bus.shut_down();
  return read_image(bus.store());
}

/// What a user can get out of a store.
struct Contents {
  std::vector<Offset> read;
  std::uint64_t missed = 0;
  std::vector<Offset> delivered;
  std::string changed;
  bool has_type = false;

  bool operator==(const Contents&) const = default;
};
const Contents kEverything{offsets(1, kMessages), 0, offsets(kAcknowledged + 1, kMessages),
                           "new value", true};

class Damage : public testing::Test {
 protected:
  /// The file that comes at that place among those whose paths have these words.
  fs::path file(std::string_view words, std::size_t index = 0) const {
    for (const auto& [path, bytes] : image_) {
      if (bytes && path.native().find(words) != std::string::npos && index-- == 0) return path;
    }
    throw std::logic_error("no such file");
  }
  std::string& bytes_of(const fs::path& path) { return image_.at(path).value(); }
  static Offset first_in(const fs::path& segment) { return std::stoull(segment.filename()); }

  void install() const {
    fs::remove_all(store_);
    write_image(store_, image_);
  }

  /// Throws at the first damage. Whatever it reads before that must be right.
  Contents use() const {
    const ScratchDirectory memory;
    Bus bus = Bus::open(
        "test", {.store_dir = store_, .housekeeping_thread = false, .directory = memory.path()});
    const std::vector<std::string> damage = bus.check().damage;
    Contents found;
    try {
      read_all(bus, found);
    } catch (const Error&) {
      EXPECT_THAT(damage, testing::Not(IsEmpty())) << "the check missed it";
      throw;
    }
    if (!damage.empty()) throw Error(Errc::damaged, damage.front());
    return found;
  }

  /// The damage must be reported in these words. Returns what is left after a salvage.
  Contents reported_and_salvaged(const std::vector<std::string>& words) {
    install();
    std::vector<std::string> with_remedy = words;
    with_remedy.emplace_back("latchbus salvage");
    EXPECT_THAT(thrown_by([&] { use(); }), Fails(Errc::damaged, with_remedy));
    report_ = Bus::salvage(store_);
    EXPECT_THAT(report_.repairs, testing::Not(IsEmpty()));
    EXPECT_THAT(Bus::salvage(store_).repairs, IsEmpty());
    return use();
  }

  void expect_to_lose_only(Offset first, Offset last, const std::vector<std::string>& words) {
    const Contents found = reported_and_salvaged(words);
    std::vector<Offset> rest = offsets(1, kMessages);
    std::erase_if(rest, [&](Offset offset) { return offset >= first && offset <= last; });
    EXPECT_EQ(found.read, rest);
    EXPECT_EQ(found.missed, last + 1 - first);
    EXPECT_EQ(report_.lost, last + 1 - first);
    EXPECT_FALSE(found.delivered.empty());
  }

  const Image sound_ = make_sound_store();
  Image image_ = sound_;
  ScratchDirectory disk_;
  const fs::path store_ = disk_.path() / "store";
  SalvageReport report_;

 private:
  static void read_all(Bus& bus, Contents& found) {
    found.changed = text_of(bus.get("changed"));
    if (const std::optional<Value> pose = bus.get("pose")) {
      found.has_type = bus.schema(*pose) == schema_of<Pose>();
    }
    Stream jobs = bus.stream("jobs", {.create = false});
    StreamReader reader = jobs.read();
    while (const std::optional<Message> message = reader.try_next()) {
      EXPECT_TRUE(message->text() == message_at(message->offset())) << message->offset();
      found.read.push_back(message->offset());
      found.missed += message->missed();
    }
    found.missed += jobs.info().last - (found.read.empty() ? 0 : found.read.back());
    Durable worker = jobs.durable("worker", {.create = false});
    std::vector<Message> held;
    while (const std::optional<Message> message = worker.try_next()) {
      found.delivered.push_back(held.emplace_back(*message).offset());
    }
  }
};

TEST_F(Damage, NoneIsFoundInASoundStore) {
  install();
  EXPECT_TRUE(use() == kEverything);
  EXPECT_THAT(Bus::salvage(store_).repairs, IsEmpty());
}

TEST_F(Damage, ToARecordNamesItsFileAndOffsetAndLosesNoOther) {
  for (const Offset offset : {Offset{3}, Offset{30}, kMessages}) {
    image_ = sound_;
    std::size_t index = 0;
    while (bytes_of(file(".jobs/0", index)).find(message_at(offset)) == std::string::npos) ++index;
    const fs::path segment = file(".jobs/0", index);
    const std::size_t value = bytes_of(segment).find(message_at(offset));
    bytes_of(segment)[value + 5] ^= 1;
    const std::string place = "offset " + std::to_string(value - kRecordHeaderBytes);
    expect_to_lose_only(offset, offset, {segment, "record " + std::to_string(offset), place});
    EXPECT_THAT(report_.repairs, testing::ElementsAre(AllOf(HasSubstr(segment), HasSubstr(place))));
    EXPECT_TRUE(fs::exists(store_ / (segment.string() + ".damaged")));
  }
}

TEST_F(Damage, ToASegmentsHeaderLosesNothing) {
  for (std::size_t index = 0; index < 3; ++index) {
    image_ = sound_;
    const fs::path segment = file(".jobs/0", index);
    bytes_of(segment).replace(0, 4096, 4096, '\0');
    EXPECT_TRUE(reported_and_salvaged({segment, "offset 0"}) == kEverything);
  }
}

TEST_F(Damage, AMissingOrShortenedSegmentLosesOnlyItsOwn) {
  for (std::size_t index = 0; index < 3; ++index) {
    image_ = sound_;
    const fs::path segment = file(".jobs/0", index);
    const Offset last = index < 2 ? first_in(file(".jobs/0", index + 1)) - 1 : kMessages;
    bytes_of(segment).resize(bytes_of(segment).rfind(message_at(last - 1)) + 1);
    expect_to_lose_only(last - 1, last, {segment, "record " + std::to_string(last - 1)});
    bytes_of(segment).clear();
    expect_to_lose_only(first_in(segment), last, {segment, "offset 0"});
    image_.erase(segment);
    expect_to_lose_only(first_in(segment), last, {segment.parent_path(), "record"});
  }
}

TEST_F(Damage, ToAStateLosesNothing) {
  for (const fs::path& state : {file("/state", 0), file("/state", 1)}) {
    for (const std::size_t position : {0, 10, 18}) {
      image_ = sound_;
      bytes_of(state)[position] ^= 1;
      EXPECT_TRUE(reported_and_salvaged({state, "offset 0"}) == kEverything);
    }
    image_ = sound_;
    bytes_of(state).replace(8, 8, bytes_of(state).substr(16, 8));  // As if all were given up.
    EXPECT_TRUE(reported_and_salvaged({state, "offset 0"}) == kEverything);
    image_.erase(state);
    EXPECT_TRUE(reported_and_salvaged({state, "missing"}) == kEverything);
  }
}

TEST_F(Damage, ToOneCopyOfTheCatalogLosesNothing) {
  for (const std::size_t position : {40, 4096 + 40}) {
    image_ = sound_;
    bytes_of("catalog")[position] ^= 1;
    const std::string copy = "offset " + std::to_string(position - 40);
    EXPECT_TRUE(reported_and_salvaged({"catalog", copy}) == kEverything);
  }
}

TEST_F(Damage, ToTheWholeCatalogIsRefusedAndDeletesNothing) {
  for (const bool is_missing : {false, true}) {
    bytes_of("catalog") = "rubbish";
    if (is_missing) image_.erase("catalog");
    install();
    EXPECT_THAT(thrown_by([&] { use(); }), Fails(Errc::damaged, {"catalog", "backup"}));
    EXPECT_THAT(thrown_by([&] { Bus::salvage(store_); }), Fails(Errc::damaged, {"catalog"}));
    image_["lock"] = read_file(store_ / "lock");
    EXPECT_TRUE(read_image(store_) == image_);
  }
}

TEST_F(Damage, ToADurableStartsItAgain) {
  const fs::path acks = file(".acks");
  for (const std::size_t position : {0, 130}) {
    image_ = sound_;
    bytes_of(acks)[position] ^= 1;
    EXPECT_EQ(reported_and_salvaged({acks, "offset 0"}).delivered, offsets(1, kMessages));
  }
  image_.erase(acks);
  EXPECT_EQ(reported_and_salvaged({acks, "missing"}).delivered, offsets(1, kMessages));
}

TEST_F(Damage, ToAMessagesStandingNeitherSettlesNorDelaysIt) {
  constexpr std::size_t kFirstUnsettled = 4096 + 16 * (kAcknowledged + 1);
  for (const char phase : {'\1', '\2', '\3'}) {
    bytes_of(file(".acks"))[kFirstUnsettled] = phase;
    // And the next has a word that is sound, but another's.
    bytes_of(file(".acks"))
        .replace(kFirstUnsettled + 16, 16, bytes_of(file(".acks")), 4096 + 16, 16);
    install();
    EXPECT_TRUE(use() == kEverything);
  }
}

TEST_F(Damage, ToATypeLeavesItsValuesAsBytes) {
  const fs::path type = file("types/");
  Contents untyped = kEverything;
  untyped.has_type = false;
  bytes_of(type)[bytes_of(type).find("Pose")] ^= 1;
  EXPECT_TRUE(reported_and_salvaged({type, "offset 0"}) == untyped);
  image_.erase(type);
  EXPECT_TRUE(reported_and_salvaged({type, "missing"}) == untyped);
}

TEST(DamageWhileOpen, ToATypeOrTheCatalogIsFoundByTheCheck) {
  StoredBus bus({.housekeeping_thread = false});
  bus.scratch().skip_final_check();
  bus->stream("poses", {.pattern = "#"});
  bus->publisher<Pose>("pose").publish({1, 2});
  fs::remove_all(bus.store() / "types");
  EXPECT_THAT(bus->check().damage, testing::ElementsAre(HasSubstr("types/")));
  write_file(bus.store() / "catalog", "rubbish");
  EXPECT_THAT(bus->check().damage, testing::Contains(HasSubstr("catalog")));
}

TEST_F(Damage, ToAStoredKeyLeavesItsEarlierValue) {
  const fs::path segment = file("/0", 3);
  bytes_of(segment)[bytes_of(segment).find("new value")] ^= 1;
  EXPECT_EQ(reported_and_salvaged({segment, "offset"}).changed, "old value");
  EXPECT_THAT(report_.repairs, testing::ElementsAre(HasSubstr("older values")));
}

TEST_F(Damage, ASalvageThatIsCutShortCanBeRepeated) {
  for (const std::size_t index : {0, 2}) bytes_of(file(".jobs/0", index))[6000] ^= 1;
  for (const fs::path& path : {file("/state"), file(".acks"), file("types/")}) {
    bytes_of(path)[0] ^= 1;
  }
  install();
  DiskHistory history(store_);
  {
    const FileHook hook([&](const FileCall& call) {
      history.observe_and_sync(call.synced_inode());
      return 0;
    });
    Bus::salvage(store_);
  }
  const Contents salvaged = use();
  EXPECT_EQ(salvaged.missed, 2U);
  std::mt19937_64 random(test_seed());
  for (std::size_t moment = 0; moment < history.moments(); ++moment) {
    image_ = history.after_power_cut(moment, random);
    install();
    Bus::salvage(store_);
    ASSERT_TRUE(use() == salvaged) << "at moment " << moment;
  }
}

TEST_F(Damage, AStoreOfALaterFormatIsRefusedAndLeftAlone) {
  std::string& catalog = bytes_of("catalog");
  for (const std::size_t copy : {std::size_t{0}, catalog.size() / 2}) {
    std::array<std::uint64_t, 4> header{};  // Magic, version, length and checksum.
    std::memcpy(header.data(), &catalog[copy], sizeof header);
    header[3] = XXH3_64bits_withSeed(&catalog[copy + sizeof header], header[2], ++header[1]);
    std::memcpy(&catalog[copy], header.data(), sizeof header);
  }
  install();
  const auto refusal = Fails(Errc::incompatible, {"version 3", "versions 1 to 2"});
  EXPECT_THAT(thrown_by([&] { use(); }), refusal);
  EXPECT_THAT(thrown_by([&] { Bus::salvage(store_); }), refusal);
  EXPECT_TRUE(read_image(store_) == image_);
}

/// Favours the starts of files and of records, where the lengths are.
void mutate(std::string& bytes, std::mt19937_64& random) {
  if (bytes.empty()) return;
  const std::size_t record = bytes.find(message_at(1 + random() % kMessages));
  const std::size_t places[] = {random(), random() % 160, random() % 4200,
                                record - 1 - random() % kRecordHeaderBytes};
  const std::size_t at = places[random() % std::size(places)] % bytes.size();
  const std::size_t size = std::min<std::size_t>(1 << random() % 14, bytes.size() - at);
  const std::string replacements[] = {
      std::string(1, static_cast<char>(bytes[at] ^ 1 << random() % 8)), std::string(size, '\0'),
      std::string(size, '\xFF'), patterned(size, random()),
      bytes.substr(random() % bytes.size() / 8 * 8, size)};
  if (const std::size_t kind = random() % 7; kind < std::size(replacements)) {
    bytes.replace(at, replacements[kind].size(), replacements[kind]);
  } else if (kind == std::size(replacements)) {
    bytes.resize(at);
  } else {
    bytes.insert(at, patterned(size, random()));
  }
}

TEST_F(Damage, OfAnyKindIsHarmlessOrReportedAndSalvaged) {
  std::mt19937_64 random(test_seed());
  std::vector<fs::path> files;
  for (const auto& [path, bytes] : sound_) {
    if (bytes) files.insert(files.end(), path.extension() == ".log" ? 3 : 1, path);
  }
  const std::size_t rounds = is_torture() ? 10'000 : 200;
  std::size_t reported = 0;
  for (std::size_t round = 0; round < rounds && !HasFailure(); ++round) {
    image_ = sound_;
    const fs::path& path = files[random() % files.size()];
    SCOPED_TRACE("round " + std::to_string(round) + ", in " + path.string());
    for (std::size_t count = 1 + random() % 3; count > 0; --count) mutate(bytes_of(path), random);
    install();
    try {
      EXPECT_TRUE(use() == kEverything) << "it went unreported";
    } catch (const Error& error) {
      ++reported;
      ASSERT_EQ(error.code(), Errc::damaged) << error.what();
      ASSERT_THAT(error.what(), HasSubstr(path));
      if (std::string_view(error.what()).find("backup") != std::string_view::npos) continue;
      Bus::salvage(store_);
      const Contents found = use();
      EXPECT_EQ(found.read.size() + found.missed, kMessages);
      EXPECT_TRUE(path.extension() == ".log" || found.missed == 0);
    }
  }
  std::cout << reported << " of " << rounds << " were reported, and the rest harmless\n";
  EXPECT_GT(reported, rounds / 3);
}

}  // namespace
}  // namespace latchbus::test
