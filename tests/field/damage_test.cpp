// `Bus::check` finds each kind of damage that it looks for, and no damage makes it crash or hang.
#include <bit>
#include <random>

#include "channel/channel.hpp"
#include "field/bus_image.hpp"
#include "field/resident.hpp"
#include "keys/history.hpp"
#include "support/environment.hpp"

namespace latchbus::test {
namespace {

using namespace detail;
using testing::IsEmpty;

class CheckFinds : public testing::Test {
 protected:
  void SetUp() override { ASSERT_THAT(bus_.check().damage, IsEmpty()); }

  void expect_finding(const std::string& words) const {
    EXPECT_THAT(bus_.check().damage, testing::Contains(testing::HasSubstr(words)));
  }

  [[nodiscard]] SubscriberSlot& subscriber() const {
    const Ref page = image_.channel_header().slot_pages[kMaxListeners / kSlotsPerPage];
    return image_.at<SubscriberSlot>(page);
  }
  /// The shared queue of the channel that carried the large value. Its one position follows it.
  [[nodiscard]] Queue& queue() const {
    const Ref channel = image_.at<ValueHeader>(image_.current("large").block()).channels[0];
    return image_.at<Queue>(channel + sizeof(detail::Channel) / kRefBytes);
  }
  [[nodiscard]] SubscriberBody& body() const {
    return image_.at<SubscriberBody>(subscriber().body);
  }
  [[nodiscard]] HistoryRing& history() const {
    return image_.at<HistoryRing>(image_.cell("versions").history);
  }
  [[nodiscard]] ChunkEntry& free_chunk() const {
    return image_.chunk(image_.header().chunk_count - 1);
  }
  /// A block that is sound, but another's.
  [[nodiscard]] Ref foreign_block() const { return image_.current("medium").block(); }

  /// An id in a slot that has never been used.
  static constexpr ParticipantId kNobody = kMaxAttachments + 100;

  Site site_;
  Resident resident_{site_};
  Bus bus_ = site_.open({.housekeeping_thread = false});
  BusImage image_{site_.path()};
};

TEST_F(CheckFinds, AChunkInAnUnknownState) {
  free_chunk().state = 15;
  expect_finding("has an unknown state");
}

TEST_F(CheckFinds, AChunkThatBelongsToNoRun) {
  free_chunk().state = BlockState(Role::follower, kFirstChunk).bits();
  expect_finding("has no run");
}

TEST_F(CheckFinds, ARunOfTheWrongLength) {
  ++image_.chunk(image_.first_chunk_that_is(Role::of_key)).length;
  expect_finding("is shorter than it says");
}

TEST_F(CheckFinds, ABlockThatAKeyLeaked) {
  image_.current("medium") = {};
  auto& page = image_.first_key_page();
  page.present[&image_.cell("medium") - page.cells.data()].store(false);
  expect_finding("has leaked");
}

TEST_F(CheckFinds, ABlockLeakedUnderAnyOtherRole) {
  free_chunk().length = 1;
  for (const BlockState state :
       {BlockState(Role::taken, kNobody), BlockState(Role::assembling, kNobody),
        BlockState(Role::structure, offsetof(Header, name_index)), BlockState(Role::term, 7),
        BlockState(Role::extension, image_.header().first_keys[0]), BlockState(Role::idle, 1)}) {
    SCOPED_TRACE(state.bits());
    free_chunk().state = state.bits();
    expect_finding("has leaked");
  }
}

TEST_F(CheckFinds, ASmallValueThatHasVanished) {
  image_.current("small") = {};
  expect_finding("'small' and its page disagree on its presence");
}

TEST_F(CheckFinds, AFlippedByteInALargerValue) {
  for (const std::string key : {"medium", "large"}) {
    image_.at<ValueHeader>(image_.current(key).block()).bytes()[50] ^= std::byte{1};
    expect_finding("'" + key + "' has bytes that do not match their hash");
  }
}

TEST_F(CheckFinds, AValueInAnothersBlock) {
  image_.current("large").data = image_.current("medium").data;
  expect_finding("'large' has a value that is malformed, or not its own block");
}

TEST_F(CheckFinds, AChangeHiddenFromScans) {
  image_.first_key_page().stamps[0] =
      image_.chunk(image_.first_chunk_that_is(Role::key_page)).stamp + 1;
  expect_finding("has a change that its page hides from scans");
}

TEST_F(CheckFinds, ALockHeldByNobody) {
  image_.cell("small").lock ^= kNobody;
  expect_finding("is locked by nobody");
}

TEST_F(CheckFinds, AMalformedName) {
  image_.cell("small").name[0] = 0x2323232323;
  expect_finding("has a malformed name");
}

TEST_F(CheckFinds, ALostLongName) {
  for (KeyCell& cell : image_.first_key_page().cells) {
    if (cell.origin % 65536 == Resident::kLongKeyBytes) cell.extension = foreign_block();
  }
  expect_finding("has lost the block with its name");
}

TEST_F(CheckFinds, ALostIndexEntry) {
  Word* const index = &image_.at<Word>(image_.header().name_index);
  *std::find_if(index + 1, index + 1 + *index, [](const Word& entry) { return entry != 0; }) = 1;
  expect_finding("is missing from the name index");
}

TEST_F(CheckFinds, AnIndexOfTheWrongSize) {
  ++image_.at<Word>(image_.header().name_index);
  expect_finding("the name index has the wrong size");
}

TEST_F(CheckFinds, AnIndexThatDroppingErasedKeysWouldFollowOutOfTheBus) {
  image_.channel_header().collector.cursor = kFirstChunk;
  image_.at<Word>(image_.header().name_index) = std::uint64_t{1} << 31;
  static_cast<void>(site_.open({.housekeeping_thread = false}));
  expect_finding("the name index has the wrong size");
}

TEST_F(CheckFinds, BrokenLinksToTheIndexAndTheRules) {
  const Ref index = image_.header().name_index.exchange(foreign_block());
  expect_finding("the link to the name index");
  image_.header().name_index = index;
  image_.header().setup.rules = foreign_block();
  expect_finding("the link to the rules");
}

TEST_F(CheckFinds, ABrokenOrder) {
  image_.cell("medium").next[0] = image_.header().first_keys[0].load();
  expect_finding("the ordered list of keys breaks after 'medium'");
}

TEST_F(CheckFinds, AKeyLeftOutOfTheOrder) {
  image_.cell("medium").next[0] = image_.cell("small").next[0].load();
  expect_finding("the ordered list has 46 of the 47 keys");
}

TEST_F(CheckFinds, ALostHistory) {
  image_.cell("versions").history = foreign_block();
  expect_finding("'versions' has lost its history");
}

TEST_F(CheckFinds, AHistoryOfTheWrongSize) {
  history().depth = 1000;
  expect_finding("'versions' has a history of the wrong size");
}

TEST_F(CheckFinds, AVersionOutOfPlaceInAHistory) {
  history().entry_for(5).seq = 50;
  expect_finding("'versions' has a version in its history that is out of place");
}

TEST_F(CheckFinds, AKeyThatHasForgottenItsSubscribers) {
  image_.cell("small").fan_out = 0;
  expect_finding("'small' and its subscribers disagree");
}

TEST_F(CheckFinds, AFreeSubscriberWithMemory) {
  subscriber().state = subscriber().load_state().then(Phase::free, 0).bits();
  expect_finding("subscriber 2048 is free but has memory");
}

TEST_F(CheckFinds, ASubscriberWithNoProcess) {
  subscriber().state = subscriber().load_state().then(Phase::open, kNobody).bits();
  expect_finding("subscriber 2048 has outlived its process");
}

TEST_F(CheckFinds, BrokenLinksToASubscribersParts) {
  const Ref patterns = body().patterns.exchange(foreign_block());
  expect_finding("the link to subscriber 2048's patterns");
  body().patterns = patterns;
  body().levels[0] = foreign_block();
  expect_finding("the link to subscriber 2048's keys");
  body().levels[0] = 0;
  expect_finding("subscriber 2048 has lost some of its keys");
  subscriber().body = foreign_block();
  expect_finding("the link to subscriber 2048 leads");
}

TEST_F(CheckFinds, BrokenLinksOfAKeyThatIsDueToExpire) {
  constexpr Ref kOutside = 0xFFFF0000;
  KeyCell& cell = image_.cell("small");
  image_.current("small").time_ns = 1;
  image_.chunk(image_.first_chunk_that_is(Role::key_page)).expiry_ns = 0;
  for (std::atomic<Ref>* link : {&cell.fan_out, &cell.history}) {
    const Ref sound = link->exchange(kOutside);
    EXPECT_FALSE(bus_.check().ok());
    EXPECT_TRUE(bus_.get("small"));
    *link = sound;
  }
  EXPECT_THAT(bus_.check().damage, IsEmpty());
  EXPECT_FALSE(bus_.get("small"));
}

TEST_F(CheckFinds, AQueueInAnothersBlock) {
  queue().term = foreign_block();
  expect_finding("has a term that is not its own block");
}

TEST_F(CheckFinds, AQueueWhoseEndsHaveCrossed) {
  reinterpret_cast<Position*>(&queue() + 1)->taken = 1000;
  expect_finding("has crossed its ends");
}

/// Overwrites words that are in use, a few at a time, and has a new process look at each result.
class RandomDamage : public testing::Test {
 protected:
  static constexpr int kReported = 10;
  static constexpr std::size_t kHeapStart = kFirstChunk * kChunkBytes / 8;

  void overwrite_repeatedly(std::span<std::uint64_t> words) {
    // As if the resident had just begun a pass that drops its erased keys.
    image_.channel_header().collector.cursor = kFirstChunk;
    image_.channel_header().collector.drop_before = ~std::uint64_t{0};
    const std::vector<std::size_t> targets = places_in_use(words);
    const auto copy_of = [](const MappedFile& file) {
      return std::vector(file.words().begin(), file.words().end());
    };
    const std::vector segment = copy_of(image_.segment);
    const std::vector chunks = copy_of(image_.chunks);
    const auto any_target = [&] { return targets[random_() % targets.size()]; };

    int reports = 0;
    for (int round = 0; round < rounds(); ++round) {
      std::ostringstream edits;
      for (std::uint64_t count = 1 + random_() % 8; count > 0; --count) {
        const std::size_t place = any_target();
        words[place] = garble(words[place], words[any_target()]);
        edits << ' ' << place << '=' << words[place];
      }
      const int status = status_of([this] { open_and_check(); });
      ASSERT_THAT(status, testing::AnyOf(0, kReported)) << "round " << round << ":" << edits.str();
      reports += status == kReported ? 1 : 0;
      std::ranges::copy(segment, image_.segment.words().begin());
      std::ranges::copy(chunks, image_.chunks.words().begin());
    }
    EXPECT_GT(reports, 0);
  }

  [[nodiscard]] std::span<std::uint64_t> heap() const {
    return image_.segment.words().subspan(kHeapStart);
  }
  [[nodiscard]] std::span<std::uint64_t> tables() const {
    return image_.segment.words().first(kHeapStart);
  }

  Site site_;
  Resident resident_{site_};
  BusImage image_{site_.path()};

 private:
  static int rounds() {
    if (is_torture()) return 20'000;
    return kSanitized ? 50 : 300;
  }

  /// Most words are zero, or a large value's bytes, or a slab's free states, and tell little. So
  /// long stretches that look like noise are thinned out.
  std::vector<std::size_t> places_in_use(std::span<const std::uint64_t> words) {
    std::vector<std::size_t> places;
    std::size_t noise = 0;
    for (std::size_t place = 1; place < words.size(); ++place) {
      noise = words[place] >> 48 != 0 ? noise + 1 : 0;
      if ((words[place] | words[place - 1]) == 0) continue;
      if (noise < 16 || random_() % 200 == 0) places.push_back(place);
    }
    return places;
  }

  std::uint64_t garble(std::uint64_t word, std::uint64_t another) {
    switch (random_() % 6) {
      case 0:
        return 0;
      case 1:
        return ~std::uint64_t{0};
      case 2:
        return another;  // Plausible, and so apt to make a cycle.
      case 3:
        return word ^ bit(random_());
      case 4:
        return word ^ std::rotl(random_() >> 32, random_() % 2 == 0 ? 0 : 32);
      default:
        return random_();
    }
  }

  void open_and_check() const {
    alarm(20);
    try {
      const BusOptions options{.lock_timeout = std::chrono::milliseconds(10),
                               .housekeeping_thread = false};
      if (site_.open(options).check().ok()) return;
    } catch (const Error& error) {
      EXPECT_THAT(error.code(), testing::AnyOf(Errc::damaged, Errc::incompatible)) << error.what();
    }
    if (!HasFailure()) _exit(kReported);
  }

  std::mt19937_64 random_{test_seed()};
};

TEST_F(RandomDamage, ToTheHeapNeverCrashesOrHangsOpenOrCheck) { overwrite_repeatedly(heap()); }

TEST_F(RandomDamage, ToTheHeapNeverCrashesOrHangsAnOpenThatMustReap) {
  resident_.kill();
  overwrite_repeatedly(heap());
}

TEST_F(RandomDamage, ToTheChunkTableNeverCrashesOrHangsOpenOrCheck) {
  overwrite_repeatedly(image_.chunks.words());
}

TEST_F(RandomDamage, ToTheFixedTablesNeverCrashesOrHangsOpenOrCheck) {
  overwrite_repeatedly(tables());
}

}  // namespace
}  // namespace latchbus::test
