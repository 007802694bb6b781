// One client and one server: every way in which a call can end.
#include <cstring>

#include "service/fixture.hpp"

namespace latchbus::test {
namespace {

class Calls : public testing::Test {
 protected:
  ScratchBus bus_;
  Server<> server_ = bus_->server("work");
  Client<> client_ = bus_->client("work");
};

TEST_F(Calls, CarryBytesOfAnySizeBothWays) {
  for (const std::size_t asked : kSizes) {
    for (const std::size_t answered : kSizes) {
      Call<> call = client_.send(patterned(asked, 1));
      EXPECT_FALSE(call.try_get());
      Request<> request = take(server_);
      EXPECT_TRUE(request.reply(patterned(answered, 2)));
      EXPECT_EQ(request.value().text(), patterned(asked, 1));
      EXPECT_EQ(text_of(call.try_get()), patterned(answered, 2));
      EXPECT_FALSE(server_.try_next());
    }
  }
}

TEST_F(Calls, SayWhoSentThemAndWhen) {
  Bus other = bus_.open();
  const std::string name(500, 'n');
  Server<> server = other.server(name);
  const Clock::time_point before = Clock::now() - 1ms;
  Call<> call = bus_->client(name).send(patterned(2000, 1));
  Request<> request = take(server);
  EXPECT_EQ(request.value().key(), name);
  EXPECT_EQ(request.value().seq(), 1U);
  EXPECT_EQ(request.value().writer(), bus_->writer_id());
  EXPECT_EQ(request.value().hash(), hash_of(request.value().bytes()));
  EXPECT_GE(request.value().time(), before);
  EXPECT_LE(request.value().time(), Clock::now() + 1ms);
  request.reply("done");
  EXPECT_EQ(call.get().writer(), other.writer_id());
  EXPECT_EQ(call.get().time(), request.value().time());
  EXPECT_FALSE(bus_->get(name)) << "a call makes no key";
}

TEST_F(Calls, InLoansAreNeverCopied) {
  Loan question = client_.loan(kMiB);
  std::memset(question.bytes().data(), 'q', kMiB);
  question.shrink(kMiB - 1);
  const std::byte* const asked = question.bytes().data();
  Call<> call = client_.send(std::move(question));

  Request<> request = take(server_);
  EXPECT_EQ(request.value().bytes().data(), asked);
  EXPECT_EQ(request.value().text(), std::string(kMiB - 1, 'q'));
  Loan answer = request.loan(kMiB);
  std::memset(answer.bytes().data(), 'a', kMiB);
  const std::byte* const answered = answer.bytes().data();
  EXPECT_TRUE(request.reply(std::move(answer)));
  EXPECT_EQ(call.get().bytes().data(), answered);
  EXPECT_EQ(call.get().text(), std::string(kMiB, 'a'));
}

TEST_F(Calls, InLoansComeToReuseEachSidesOwnMemoryWithNoClearing) {
  int cleared = 0;
  const auto marked = [&](Loan loan, char mark) {
    std::byte& last = loan.bytes().back();
    EXPECT_THAT(static_cast<char>(last), testing::AnyOf(0, mark)) << "it has the other's bytes";
    if (last == std::byte{0}) ++cleared;
    last = static_cast<std::byte>(mark);
    return loan;
  };
  // Each side's block is free whenever the other side wants one.
  for (int round = 0; round < 100; ++round) {
    Call<> call = client_.send(marked(client_.loan(kMiB), 'q'));
    take(server_).reply("thanks");
    call = client_.send("now yours");
    Request<> request = take(server_);
    request.reply(marked(request.loan(kMiB), 'a'));
  }
  EXPECT_LT(cleared, 25);
}

TEST_F(Calls, TakeSmallLoansAndRefuseSpentOnes) {
  for (const std::size_t size : kSizes) {
    Loan loan = client_.loan(size);
    std::ranges::fill(loan.bytes(), std::byte{'x'});
    const Call<> call = client_.send(std::move(loan));
    EXPECT_EQ(take(server_).value().text(), std::string(size, 'x'));
  }
  EXPECT_THAT(thrown_by([&] { (void)client_.send(Loan()); }),
              Fails(Errc::invalid_argument, {"already sent"}));
  EXPECT_THAT(thrown_by([&] { (void)client_.send(bus_.open().client("work").loan(8)); }),
              Fails(Errc::invalid_argument, {"another Bus::open"}));
}

TEST_F(Calls, LeaveALargeValueGoodAfterAllElseHasGone) {
  Value question;
  Value answer;
  {
    Server<> server = bus_->server("brief");
    Call<> call = bus_->client("brief").send(patterned(5000, 1));
    Request<> request = take(server);
    request.reply(patterned(5000, 2));
    question = request.value();
    answer = call.get();
  }
  for (int round = 0; round < 20; ++round) {
    bus_->put("churn", patterned(5000, 3));
    bus_->maintain();
  }
  EXPECT_EQ(question.text(), patterned(5000, 1));
  EXPECT_EQ(answer.text(), patterned(5000, 2));
}

TEST_F(Calls, FailWithExactlyTheServersText) {
  for (const std::string& text : {std::string("no path"), std::string(3000, 'e'), std::string()}) {
    Call<> call = client_.send("go");
    EXPECT_TRUE(take(server_).fail(text));
    for (int times = 0; times < 2; ++times) {
      EXPECT_THAT([&] { call.try_get(); }, testing::ThrowsMessage<Error>(testing::StrEq(text)));
      EXPECT_THAT(thrown_by([&] { call.get(); }), Fails(Errc::rejected));
    }
  }
}

TEST_F(Calls, FailIfTheirRequestIsDroppedOrAssignedOver) {
  Call<> first = client_.send("1");
  Call<> second = client_.send("2");
  {
    Request<> request = take(server_);
    request = take(server_);
    EXPECT_THAT(thrown_by([&] { first.try_get(); }), Fails(Errc::rejected, {"'work'", "dropped"}));
    EXPECT_FALSE(second.try_get());
  }
  EXPECT_THAT(thrown_by([&] { second.try_get(); }), Fails(Errc::rejected, {"dropped"}));
}

TEST_F(Calls, AreAnsweredOnlyOnce) {
  Call<> call = client_.send("go");
  Request<> request = take(server_);
  request.reply("first");
  EXPECT_THAT(thrown_by([&] { request.reply("second"); }),
              Fails(Errc::invalid_argument, {"answered"}));
  EXPECT_THAT(thrown_by([&] { request.fail("third"); }), Fails(Errc::invalid_argument));
  EXPECT_THAT(thrown_by([&] { request.progress("late"); }), Fails(Errc::invalid_argument));
  EXPECT_EQ(call.get().text(), "first");
  EXPECT_THAT(thrown_by([] { Call<>().get(); }), Fails(Errc::invalid_argument, {"moved from"}));
}

TEST_F(Calls, TimeOutWithTheReasonAndStayInFlight) {
  Call<> unserved = bus_->client("nobody").send("go");
  EXPECT_THAT(thrown_by([&] { unserved.get(1ms); }),
              Fails(Errc::timeout, {"'nobody'", "has no server"}));
  Call<> call = client_.send("go");
  EXPECT_THAT(thrown_by([&] { call.get(0s); }), Fails(Errc::timeout, {"no server has taken it"}));
  Request<> request = take(server_);
  const Clock::time_point start = Clock::now();
  EXPECT_THAT(thrown_by([&] { call.get(30ms); }), Fails(Errc::timeout, {"still at work"}));
  EXPECT_GE(Clock::now() - start, 30ms);
  EXPECT_FALSE(request.cancelled());
  request.reply("late");
  EXPECT_EQ(call.get(0s).text(), "late");
}

TEST_F(Calls, ThatTimedOutAreNeverRunLater) {
  EXPECT_THAT(thrown_by([&] { client_.call("stale", 1ms); }), Fails(Errc::timeout));
  EXPECT_FALSE(server_.try_next());
}

TEST_F(Calls, NeverGetAnEarlierCallsLateReply) {
  Client<> client = bus_->client("work", {.max_calls = 2});
  std::optional<Call<>> first = client.send("slow");
  Request<> slow = take(server_);
  first.reset();
  EXPECT_TRUE(slow.cancelled());
  for (int round = 0; round < 9; ++round) {
    Call<> call = client.send("quick");
    if (round == 4) {
      EXPECT_FALSE(slow.reply("for the first"));
    }
    EXPECT_FALSE(call.try_get());
    take(server_).reply(std::to_string(round));
    EXPECT_EQ(call.get().text(), std::to_string(round));
  }
}

TEST_F(Calls, CancelledInTimeAreNeverTaken) {
  Call<> call = client_.send(patterned(5000, 1));
  EXPECT_TRUE(call.cancel());
  EXPECT_FALSE(server_.try_next());
  EXPECT_THAT(thrown_by([&] { call.get(); }), Fails(Errc::cancelled));
  EXPECT_FALSE(call.cancel());
}

TEST_F(Calls, CancelledLaterEndAsTheServerChooses) {
  Call<> answered = client_.send("1");
  Call<> dropped = client_.send("2");
  std::optional<Request<>> first = server_.try_next();
  std::optional<Request<>> second = server_.try_next();
  EXPECT_FALSE(answered.cancel());
  EXPECT_TRUE(first->cancelled());
  EXPECT_FALSE(second->cancelled());
  EXPECT_FALSE(answered.try_get());
  EXPECT_TRUE(first->reply("half a path"));
  EXPECT_EQ(answered.get().text(), "half a path");

  EXPECT_FALSE(dropped.cancel());
  second.reset();
  EXPECT_THAT(thrown_by([&] { dropped.get(); }), Fails(Errc::cancelled));
}

TEST_F(Calls, BringProgressInOrderAheadOfTheReply) {
  Call<> call = client_.send("go");
  Request<> request = take(server_);
  EXPECT_FALSE(call.try_next_progress());
  for (const std::size_t size : kSizes) EXPECT_TRUE(request.progress(patterned(size, size)));
  EXPECT_TRUE(request.progress(0.5F));
  EXPECT_FALSE(call.try_get());
  request.reply("done");
  for (const std::size_t size : kSizes) {
    EXPECT_EQ(text_of(call.next_progress()), patterned(size, size));
  }
  EXPECT_EQ(call.next_progress().value().as<float>(), 0.5F);
  EXPECT_FALSE(call.next_progress()) << "it waits for none once the call has ended";
  EXPECT_EQ(call.get().text(), "done");
}

TEST_F(Calls, KeepTheNewestProgressAndNoneOfAnEarlierCalls) {
  Client<> client = bus_->client("work", {.max_calls = 1});
  const std::size_t idle = used_bytes(bus_);
  for (int round = 0; round < 2; ++round) {
    Call<> call = client.send("go");
    EXPECT_FALSE(call.try_next_progress());
    Request<> request = take(server_);
    for (Seq number = 1; number <= 100; ++number) request.progress(number);
    for (Seq number = 101 - kProgressKept; number <= 90; ++number) {
      const Value report = call.try_next_progress().value();
      EXPECT_EQ(report.seq(), number);
      EXPECT_EQ(report.as<Seq>(), number);
    }
    request.reply("done");
    call.get();
    EXPECT_FALSE(call.try_next_progress());
    EXPECT_EQ(used_bytes(bus_), idle);
  }
}

TEST_F(Calls, GetTheLastOfAFloodOfProgressInOrder) {
  constexpr Seq kReports = 5000;
  Call<> call = client_.send("go");
  const std::jthread worker([request = take(server_)]() mutable {
    for (Seq number = 1; number <= kReports; ++number) request.progress(number);
    request.reply("done");
  });
  Seq last = 0;
  while (const std::optional<Value> report = call.next_progress(kLongWait)) {
    ASSERT_GT(report->seq(), last);
    last = report->seq();
    ASSERT_EQ(report->as<Seq>(), last);
  }
  EXPECT_EQ(last, kReports);
}

TEST_F(Calls, WakeASleeperOnEitherSide) {
  const Echo echo(bus_->server("echo", {.spin = 0s}));
  for (const Duration spin : {Duration(0s), Duration(20us), kForever}) {
    Client<> client = bus_->client("echo", {.spin = spin});
    for (int round = 0; round < (spin == kForever ? 5 : 300); ++round) {
      ASSERT_EQ(client.call(std::to_string(round), kLongWait).text(), std::to_string(round));
    }
  }
}

TEST_F(Calls, MakeBothDescriptorsReadable) {
  EXPECT_FALSE(server_.try_next());
  const int requests = server_.fd();
  const int replies = client_.fd();
  client_.clear_fd();
  for (int round = 0; round < 3; ++round) {
    EXPECT_FALSE(is_readable(requests));
    Call<> call = client_.send("go");
    EXPECT_TRUE(is_readable(requests));
    Request<> request = take(server_);
    EXPECT_FALSE(server_.try_next());

    EXPECT_FALSE(is_readable(replies));
    request.progress("half");
    EXPECT_TRUE(is_readable(replies));
    client_.clear_fd();
    EXPECT_FALSE(is_readable(replies));
    request.reply("done");
    EXPECT_TRUE(is_readable(replies));
    client_.clear_fd();
  }
}

TEST_F(Calls, FromBeforeADescriptorWasAskedForMakeItReadable) {
  const Call<> call = client_.send("go");
  EXPECT_TRUE(is_readable(server_.fd()));
  take(server_).reply("done");
  EXPECT_TRUE(is_readable(client_.fd()));
}

TEST_F(Calls, EndWhenTheBusIsRemoved) {
  bus_.skip_final_check();
  Call<> call = client_.send("go");
  Request<> request = take(server_);
  Bus::remove(ScratchBus::kName, bus_.options());
  EXPECT_THAT(thrown_by([&] { call.get(kLongWait); }), Fails(Errc::removed));
  EXPECT_THAT(thrown_by([&] { server_.next(kLongWait); }), Fails(Errc::removed));
  EXPECT_TRUE(request.cancelled());
  EXPECT_THAT(thrown_by([&] { request.reply("done"); }), Fails(Errc::removed));
}

TEST_F(Calls, AreInertInAForkedChild) {
  std::optional<Call<>> call = client_.send("go");
  std::optional<Request<>> request = server_.try_next();
  Child child([&](const Channel&) {
    EXPECT_THAT(thrown_by([&] { call->try_get(); }), Fails(Errc::forked));
    EXPECT_THAT(thrown_by([&] { request->reply("from the child"); }), Fails(Errc::forked));
    EXPECT_THAT(thrown_by([&] { (void)client_.send("more"); }), Fails(Errc::forked));
    call.reset();
    request.reset();
    const Server<> server = std::move(server_);
    const Client<> client = std::move(client_);
  });
  EXPECT_EQ(child.wait(), 0);
  EXPECT_FALSE(request->cancelled());
  request->reply("done");
  EXPECT_EQ(call->get().text(), "done");
}

}  // namespace
}  // namespace latchbus::test
