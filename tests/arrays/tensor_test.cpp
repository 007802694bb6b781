// Values that carry their element type and shape.
#include <complex>
#include <cstring>
#include <numeric>

#include "arrays/messages.hpp"
#include "support/stored_bus.hpp"

namespace latchbus::test {
namespace {

using Image = Tensor<std::uint8_t>;
using testing::ElementsAre;

TEST(Tensor, IsLoanedAndViewedByShape) {
  ScratchBus bus;
  Publisher<Image> camera = bus->publisher<Image>("camera");
  const int height = 48;
  auto loan = camera.loan({height, 64, 3});
  std::ranges::fill(loan.elements(), 0);
  loan(2, 5, 1) = 77;
  const std::uint8_t* const place = loan.elements().data();
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(place) % 64, 0);
  camera.publish(std::move(loan));

  const Value value = bus->get("camera").value();
  const auto frame = value.view<Image>();
  EXPECT_EQ(frame.shape(), Shape(48, 64, 3));
  EXPECT_EQ(frame.elements().data(), place);
  EXPECT_EQ(frame.elements()[(((2 * 64) + 5) * 3) + 1], 77);
  EXPECT_EQ(value.as<Image>()(2, 5, 1), 77);
  EXPECT_EQ(bus->reader<Image>("camera").read()->value.elements().data(), place);
}

TEST(Tensor, ElementTypeAndShapeMayChangeWithEachValue) {
  ScratchBus bus;
  Publisher<Tensor<>> out = bus->publisher<Tensor<>>("t");
  Subscriber in = bus->subscribe("t");
  auto matrix = out.loan<float>({2, 2});
  std::iota(matrix.elements().begin(), matrix.elements().end(), 1.0F);
  out.publish(std::move(matrix));
  out.publish(out.loan(DType::bfloat16, std::vector{3, 0}));
  auto scalar = out.try_loan<std::complex<double>>({}).value();
  scalar() = {1, 2};
  EXPECT_TRUE(out.try_publish(std::move(scalar)));
  bus->publisher<Tensor<bool>>("t").publish(Tensor<bool>({5}));

  const std::vector<Update> all = drain(in);
  ASSERT_EQ(all.size(), 4);
  EXPECT_THAT(listed(all[0].view<Tensor<>>().elements<float>()), ElementsAre(1, 2, 3, 4));
  EXPECT_EQ(all[1].view<Tensor<>>().dtype(), DType::bfloat16);
  EXPECT_EQ(all[1].view<Tensor<>>().shape(), Shape(3, 0));
  EXPECT_EQ(all[2].view<Tensor<std::complex<double>>>()(), std::complex<double>(1, 2));
  EXPECT_EQ(all[3].view<Tensor<bool>>().size(), 5);
  const auto mismatch = Fails(Errc::type_mismatch, {"holds float32, not int32"});
  EXPECT_THAT(thrown_by([&] { return all[0].view<Tensor<std::int32_t>>(); }), mismatch);
  EXPECT_THAT(thrown_by([&] { return all[0].view<Tensor<>>().elements<std::int32_t>(); }),
              mismatch);
}

TEST(Tensor, AShapeThatCannotBeIsRefused) {
  ScratchBus bus;
  Publisher<Tensor<>> out = bus->publisher<Tensor<>>("t");
  EXPECT_THAT(thrown_by([&] { out.loan<float>({-1, 3}); }), Fails(Errc::too_large, {"[-1, 3]"}));
  EXPECT_EQ(out.try_loan<float>({1L << 32, 1L << 32}).error(), Errc::too_large);
  EXPECT_EQ(out.try_loan<float>({0, 1 << 20, 1 << 20}).error(), Errc::too_large);
  EXPECT_EQ(out.try_loan<std::uint8_t>({(1L << 32) + 1}).error(), Errc::too_large);
  EXPECT_EQ(out.try_loan(DType{}, {1}).error(), Errc::invalid_argument);
  EXPECT_THAT(thrown_by([&] { out.loan<float>(std::vector(kMaxRank + 1, 1)); }),
              Fails(Errc::invalid_argument, {"14 dimensions"}));
}

TEST(Tensor, AHeaderThatDoesNotMatchItsElementsIsRefused) {
  ScratchBus bus;
  Publisher<> out = bus->publisher_as("t", tensor_schema());
  const Tensor<float> good({30, 20});
  const auto refusal = Fails(Errc::type_mismatch, {"Tensor", "header"});
  for (const std::size_t place : {0U, 1U, 4U, 8U, 12U, 15U}) {
    std::vector<std::byte> bytes = listed(good.bytes());
    bytes[place] ^= std::byte{0x41};
    out.publish(good.bytes());
    Loan loan = out.loan(bytes.size());
    std::ranges::copy(bytes, loan.bytes().begin());
    EXPECT_THAT(thrown_by([&] { out.publish(std::move(loan)); }), refusal);
    EXPECT_THAT(thrown_by([&] { out.publish(bytes); }), refusal);
    EXPECT_THAT(thrown_by([&] { return TensorView<>(bytes); }), refusal);
  }
  EXPECT_THAT(thrown_by([&] { out.publish(good.bytes().first(64)); }), refusal);
  EXPECT_THAT(thrown_by([&] { out.publish_batch(std::vector<std::byte>(128), 64); }), refusal);
}

TEST(Tensor, FiltersSeeTheElementTypeAndTheShape) {
  ScratchBus bus;
  Subscriber colour = bus->subscribe(
      "camera", {.where = "dtype.name == 'uint8' and rank == 3 and shape[2] == 3 and count > 12"});
  Publisher<Tensor<>> camera = bus->publisher<Tensor<>>("camera");
  camera.publish(Tensor<>(DType::uint8, {2, 2, 3}));
  camera.publish(Tensor<>(DType::float32, {4, 4, 3}));
  camera.publish(Tensor<>(DType::uint8, {4, 4}));
  const Seq wanted = camera.publish(Tensor<>(DType::uint8, {4, 4, 3}));
  EXPECT_EQ(colour.try_next()->seq(), wanted);
}

TEST(Tensor, KeepsItsShapeThroughHistoryStreamsAndAReboot) {
  StoredBus bus;
  bus->persist("camera");
  bus->configure("camera", {.history = 2});
  bus->stream("frames", {.pattern = "camera"});
  for (const int side : {2, 100}) bus->publisher<Image>("camera").publish(Image({side, side}));
  EXPECT_EQ(bus->get("camera", 1)->view<Image>().shape(), Shape(2, 2));
  bus.reboot();
  EXPECT_EQ(bus->get("camera")->view<Image>().shape(), Shape(100, 100));
  EXPECT_EQ(bus->stream("frames").read().try_next()->view<Image>().shape(), Shape(2, 2));
}

}  // namespace
}  // namespace latchbus::test
