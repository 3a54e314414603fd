#include "server/limits/admission.h"

#include <atomic>
#include <future>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace posenc {
namespace {

using Answer = Admission::Answer;
using testing::ElementsAre;
using testing::IsEmpty;

// Calls named like "a:1/x": host a, its connection 1, and the call's own name.
class Calls {
 public:
  explicit Calls(Admission::Limits limits) : admission(limits) {}

  Answer Ask(const std::string& name, int64_t bytes) {
    const auto ticket = tickets_.try_emplace(
        name, admission,
        Caller::OfPeer("ipv4:" + name.substr(0, name.find('/'))),
        [this, name] { granted.push_back(name); });
    return ticket.first->second.Reserve(bytes);
  }

  bool IsInTheWay(const std::string& name) const {
    return tickets_.at(name).IsInTheWay();
  }

  void End(const std::string& name) { tickets_.erase(name); }

  Admission admission;
  std::vector<std::string> granted;  // After waiting.

 private:
  std::map<std::string, Admission::Ticket> tickets_;
};

TEST(AdmissionTest, PastTheBytesACallWaitsUntilThereIsRoom) {
  Calls calls({.bytes = 10, .calls = 9, .waiting = 9});
  EXPECT_EQ(calls.Ask("a:1", 6), Answer::kGranted);
  EXPECT_EQ(calls.Ask("b:1", 4), Answer::kGranted);
  EXPECT_EQ(calls.Ask("c:1", 5), Answer::kWaiting);
  calls.End("b:1");
  EXPECT_THAT(calls.granted, IsEmpty());
  calls.End("a:1");
  EXPECT_THAT(calls.granted, ElementsAre("c:1"));
  EXPECT_EQ(calls.admission.load().bytes, 5);
}

TEST(AdmissionTest, PastTheCallsOneWaitsAndPastTheQueueOneIsRefused) {
  Calls calls({.bytes = 100, .calls = 1, .waiting = 1});
  EXPECT_EQ(calls.Ask("a:1", 1), Answer::kGranted);
  EXPECT_EQ(calls.Ask("b:1", 1), Answer::kWaiting);
  EXPECT_EQ(calls.Ask("c:1", 1), Answer::kQueueFull);
  EXPECT_EQ(calls.Ask("d:1", 101), Answer::kNeverFits);
  EXPECT_EQ(calls.admission.load().waiting, 1);
}

TEST(AdmissionTest, ARunningCallMayGrowThoughTheCallsAndTheQueueAreFull) {
  Calls calls({.bytes = 100, .calls = 1, .waiting = 1});
  EXPECT_EQ(calls.Ask("a:1", 1), Answer::kGranted);
  EXPECT_EQ(calls.Ask("b:1", 1), Answer::kWaiting);
  EXPECT_EQ(calls.Ask("a:1", 88), Answer::kNeverFits);
  EXPECT_EQ(calls.Ask("a:1", 87), Answer::kGranted);
  EXPECT_EQ(calls.admission.load().bytes, 87);
}

TEST(AdmissionTest, ACallThatWantsMuchMoreKeepsNobodyWaiting) {
  Calls calls({.bytes = 100, .calls = 9, .waiting = 9});
  EXPECT_EQ(calls.Ask("a:1", 50), Answer::kGranted);
  EXPECT_EQ(calls.Ask("b:1", 1), Answer::kGranted);
  EXPECT_EQ(calls.Ask("b:1", 80), Answer::kWaiting);
  EXPECT_EQ(calls.Ask("c:1", 1), Answer::kGranted);
  calls.End("a:1");
  EXPECT_THAT(calls.granted, ElementsAre("b:1"));
}

TEST(AdmissionTest, OnlyACallWhoseEndWouldHelpIsInTheWay) {
  Calls calls({.bytes = 100, .calls = 8, .waiting = 9});
  ASSERT_EQ(calls.Ask("b:1", 1), Answer::kGranted);
  for (int i = 0; i < 7; ++i) calls.Ask("a:1/" + std::to_string(i), 1);
  EXPECT_TRUE(calls.IsInTheWay("a:1/0"));
  EXPECT_FALSE(calls.IsInTheWay("b:1"));
  ASSERT_EQ(calls.Ask("c:1", 1), Answer::kGranted);
  EXPECT_TRUE(calls.IsInTheWay("b:1"));
}

TEST(AdmissionTest, SmallCallsDoNotPassALargeOneUntilItLeaves) {
  Calls calls({.bytes = 10, .calls = 9, .waiting = 9});
  EXPECT_EQ(calls.Ask("a:1", 5), Answer::kGranted);
  EXPECT_EQ(calls.Ask("b:1", 8), Answer::kWaiting);
  EXPECT_EQ(calls.Ask("c:1", 1), Answer::kWaiting);
  calls.End("b:1");
  EXPECT_THAT(calls.granted, ElementsAre("c:1"));
}

TEST(AdmissionTest, TheCallerWhoHoldsLeastGoesFirst) {
  Calls calls({.bytes = 100, .calls = 3, .waiting = 9});
  for (const char* name : {"a:1/held", "x:1", "y:1"}) {
    ASSERT_EQ(calls.Ask(name, 1), Answer::kGranted);
  }
  for (const char* name : {"a:1/again", "a:2", "b:1"}) {
    ASSERT_EQ(calls.Ask(name, 1), Answer::kWaiting);
  }
  for (const char* name : {"x:1", "y:1", "a:2"}) calls.End(name);
  EXPECT_THAT(calls.granted, ElementsAre("b:1", "a:2", "a:1/again"));
}

TEST(AdmissionTest, NoConnectionAndNoHostTakesEverything) {
  Calls calls({.bytes = 100, .calls = 8, .waiting = 8});
  std::map<Answer, int> answers;
  for (int i = 0; i < 20; ++i) {
    ++answers[calls.Ask("a:1/" + std::to_string(i), 1)];
  }
  EXPECT_EQ(answers[Answer::kGranted], 6);
  EXPECT_EQ(answers[Answer::kWaiting], 6);
  EXPECT_EQ(calls.Ask("a:2", 1), Answer::kGranted);
  EXPECT_EQ(calls.Ask("a:3", 1), Answer::kWaiting);
  EXPECT_EQ(calls.Ask("a:4", 1), Answer::kQueueFull);
  EXPECT_EQ(calls.Ask("b:1", 1), Answer::kGranted);
  EXPECT_EQ(calls.Ask("c:1", 1), Answer::kWaiting);
}

TEST(AdmissionTest, TheRetryDelayGrowsWithTheRefusals) {
  Admission admission({});
  EXPECT_EQ(admission.NextRetryDelay().count(), 100);
  for (int i = 0; i < 200'000; ++i) admission.NextRetryDelay();
  EXPECT_EQ(admission.NextRetryDelay().count(), 10'000);
}

TEST(AdmissionTest, ManyThreadsNeverHoldMoreThanTheLimit) {
  Admission admission({.bytes = 10, .calls = 4, .waiting = 100});
  std::atomic<int64_t> held = 0;
  std::vector<std::jthread> threads;
  threads.reserve(8);
  for (int seed = 0; seed < 8; ++seed) {
    threads.emplace_back([&, seed] {
      std::mt19937 random(seed);
      for (int i = 0; i < 500; ++i) {
        const int64_t bytes = 1 + random() % 8;
        const auto granted = std::make_shared<std::promise<void>>();
        Admission::Ticket ticket(
            admission, Caller::OfPeer("ipv4:a:" + std::to_string(seed % 3)),
            [granted] { granted->set_value(); });
        if (ticket.Reserve(bytes) == Answer::kWaiting) {
          if (random() % 4 == 0) continue;  // It gives up.
          granted->get_future().wait();
        }
        EXPECT_LE(held += bytes, 10);
        std::this_thread::yield();
        held -= bytes;
      }
    });
  }
  threads.clear();
  EXPECT_EQ(admission.load().bytes, 0);
  EXPECT_EQ(admission.load().calls, 0);
  EXPECT_EQ(admission.load().waiting, 0);
}

}  // namespace
}  // namespace posenc
