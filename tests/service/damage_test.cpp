// `Bus::check` finds damage to services, and follows no link that is damaged.
#include "field/bus_image.hpp"
#include "service/fixture.hpp"
#include "service/layout.hpp"

namespace latchbus::test {
namespace {

class ServiceDamage : public testing::Test {
 protected:
  /// Changes a word for one check, and then puts it back.
  template <class T>
  void expect_to_be_found(std::atomic<T>& word, std::type_identity_t<T> damaged,
                          const std::string& finding) {
    const T sound = word.exchange(damaged);
    EXPECT_THAT(bus_->check().damage, testing::Contains(HasSubstr(finding)));
    word.store(sound);
    EXPECT_THAT(bus_->check().damage, testing::IsEmpty());
  }

  ScratchBus bus_{{.housekeeping_thread = false}};
  Call<> call_ = bus_->client("work", {.max_calls = 1}).send(patterned(5000, 1));
  BusImage image_{bus_->stats().directory};
  std::atomic<detail::Ref>& root_ = image_.channel_header().services;
  std::atomic<detail::Ref>& link_ = image_.at<detail::ServiceDirectory>(root_).services[0];
  detail::Service& service_ = image_.at<detail::Service>(link_);
  detail::Mailbox& mailbox_ = image_.at<detail::Mailbox>(service_.mailboxes[0]);
};

TEST_F(ServiceDamage, ToALinkIsFound) {
  for (const detail::Ref wild : {~detail::Ref{0}, detail::Ref{4}}) {
    expect_to_be_found(root_, wild, "the link to the services");
    expect_to_be_found(link_, wild, "the link to a service");
    expect_to_be_found(service_.mailboxes[0], wild, "'work' has a mailbox that is malformed");
  }
  expect_to_be_found(service_.mailboxes[0], 0, "has leaked");
}

TEST_F(ServiceDamage, ToAServiceOrAMailboxIsFound) {
  expect_to_be_found(service_.name_bytes, ~0U, "malformed name");
  expect_to_be_found(service_.reply_type, 999, "unknown type");
  expect_to_be_found(mailbox_.cell_count, 1U << 30, "mailbox that is malformed");
  expect_to_be_found(mailbox_.client, 0, "outlived its client");
}

}  // namespace
}  // namespace latchbus::test
