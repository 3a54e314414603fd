// What jobs do on gRPC's own threads, and what they leave to a worker.

#include <memory>
#include <optional>
#include <string>

#include "core/engine/engine.h"
#include "tests/support/matchers.h"

namespace posenc {
namespace {

// Rows of 2 KiB, and so blocks of 512 rows.
class AtOnceTest : public testing::Test {
 protected:
  template <typename Request>
  static std::unique_ptr<Job> Give(std::unique_ptr<Job> job,
                                   const std::string& fields) {
    const auto request =
        Proto<Request>("spec { sinusoidal { dim: 512 } } " + fields);
    EXPECT_OK(job->OnRequest(ScatteredBytes::Of(request.SerializeAsString())));
    return job;
  }

  std::unique_ptr<Job> Start(const std::string& name) {
    return engine.Start(
        *Engine::FindMethod("/posenc.v1.EncodingService/" + name));
  }

  std::unique_ptr<Job> AskForRows(const std::string& fields) {
    return Give<v1::GetRowsRequest>(Start("GetRows"), fields);
  }

  static std::string RangeField(int start, int length) {
    return absl::StrCat("positions { range { start: ", start,
                        " length: ", length, " } }");
  }

  Engine engine{{.cache_bytes = 16 * kMiB}};
};

TEST_F(AtOnceTest, CachedRowsGetTheAnswerThatAWorkerGives) {
  const std::unique_ptr<Job> first = AskForRows(RangeField(5, 2));
  EXPECT_FALSE(first->NextResponseAtOnce().has_value());
  EXPECT_EQ(engine.Info().cache().resident_bytes(), 0);
  const Frame expected = ValueOf(first->NextResponse());

  const std::unique_ptr<Job> second = AskForRows(RangeField(5, 2));
  EXPECT_EQ(second->NextResponseAtOnce().value().head, expected.head);
  EXPECT_EQ(second->state(), Job::State::kDone);
  EXPECT_EQ(engine.Info().cache().block_hits(), 1);
}

TEST_F(AtOnceTest, RowsThatTakeWorkOrFailAreLeftToAWorker) {
  ASSERT_OK(AskForRows(RangeField(511, 2))->NextResponse());
  for (const std::string& fields : {
           RangeField(1024, 1),  // Not cached.
           RangeField(511, 2),   // In two blocks.
           RangeField(0, 512),   // Large.
           RangeField(0, -1),
           RangeField(0, 1) + " dtype: DTYPE_FLOAT16",
           RangeField(0, 1) + " dtype: DTYPE_INT32",
           std::string("positions { reals { values: 0.5 } }"),
       }) {
    const std::unique_ptr<Job> job = AskForRows(fields);
    EXPECT_FALSE(job->NextResponseAtOnce().has_value()) << fields;
    EXPECT_EQ(job->state(), Job::State::kHasResponse);
  }
  EXPECT_EQ(engine.Info().cache().blocks_built(), 2);
  EXPECT_EQ(engine.Info().cache().block_hits(), 0);
  EXPECT_TRUE(Start("GetRows")->TakesAtOnce(100));
  EXPECT_FALSE(Start("GetRows")->TakesAtOnce(kMiB));
}

TEST_F(AtOnceTest, ATableLeavesOnlyItsMissingBlocksToAWorker) {
  ASSERT_OK(AskForRows(RangeField(512, 1))->NextResponse());
  const std::unique_ptr<Job> job =
      Give<v1::GetTableRequest>(Start("GetTable"), RangeField(0, 1536));
  std::string steps;
  while (job->state() == Job::State::kHasResponse) {
    const bool at_once = job->NextResponseAtOnce().has_value();
    if (!at_once) {
      ASSERT_OK(job->NextResponse());
    }
    steps += at_once ? "at once, " : "worker, ";
  }
  EXPECT_EQ(steps, "at once, worker, at once, worker, ");
}

}  // namespace
}  // namespace posenc
