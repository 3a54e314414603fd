// The types that the stages of diagnosis share.

#include <string>

#include "core/inspect/diagnose/common/precision.h"
#include "core/inspect/diagnose/common/round_numbers.h"
#include "core/inspect/diagnose/common/step_queue.h"
#include "tests/core/inspect/diagnose/fixtures.h"

namespace posenc::diagnose {
namespace {

using ::testing::IsEmpty;

TEST(StepQueueTest, NestedStepsRunBeforeThoseAlreadyWaiting) {
  StepQueue steps;
  std::string order;
  steps.Then([&] {
    order += "a";
    steps.Then([&] { order += "b"; });
    steps.Then([&] { order += "c"; });
  });
  steps.Then([&] { order += "d"; });
  while (!steps.done()) steps.Step();
  EXPECT_EQ(order, "abcd");
}

TEST(PrecisionTest, RoundsTiesToEvenAndOverflowsToInfinity) {
  EXPECT_EQ(RoundTo(Format::kBfloat16, 257), 256);
  EXPECT_EQ(RoundTo(Format::kBfloat16, 259), 260);
  EXPECT_EQ(RoundTo(Format::kFloat16, 2049), 2048);
  EXPECT_EQ(RoundTo(Format::kFloat16, 65520), kInfinity);
}

TEST(RoundNumbersTest, TheFewestDigitsThatFitComeFirst) {
  EXPECT_EQ(RoundNumbers({499987, 100}).front(), 500000);
  EXPECT_EQ(RoundNumbers({499987, 5}).front(), 499990);
  EXPECT_THAT(RoundNumbers({kInfinity, 1}), IsEmpty());
}

TEST(SampleTest, HasTheFirstTheLastAndTheWantedRows) {
  const Sample sample =
      Sample::Spread(MakeRows(100000, 4, PaperTable(4)), {77777});
  EXPECT_LT(sample.size(), 200);
  EXPECT_THAT(sample.numbers, testing::IsSupersetOf({0, 1, 77777, 99999}));
}

}  // namespace
}  // namespace posenc::diagnose
