// The rules of a Diagnose stream. tests/e2e checks what it finds.

#include "core/engine/engine.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "posenc/v1/inspect_service.grpc.pb.h"
#include "tests/support/test_server.h"

namespace posenc {
namespace {

class DiagnoseCallTest : public testing::Test {
 protected:
  static v1::DiagnoseRequest Opening(const std::string& fields) {
    return Proto<v1::DiagnoseRequest>("header {" + fields + "}");
  }

  static std::string Dump(const std::string& role, const std::string& shape) {
    return absl::StrCat("dumps { role: DUMP_ROLE_", role,
                        " info { dtype: DTYPE_FLOAT32 shape: ", shape, " } }");
  }

  static v1::DiagnoseRequest Rows(v1::DumpRole role, int first_row,
                                  const std::vector<float>& values) {
    v1::DiagnoseRequest request;
    request.set_role(role);
    request.mutable_chunk()->set_first_row(first_row);
    request.mutable_chunk()->set_data(absl::StrCat(AsText(AsBytes(values))));
    return request;
  }

  static absl::Status Give(Job& job, const v1::DiagnoseRequest& request) {
    return job.OnRequest(ScatteredBytes::Of(request.SerializeAsString()));
  }

  absl::StatusOr<v1::Diagnosis> Diagnose(
      const std::vector<v1::DiagnoseRequest>& requests) {
    grpc::ClientContext context;
    v1::DiagnoseResponse response;
    const auto stream = stub.Diagnose(&context, &response);
    for (const v1::DiagnoseRequest& request : requests) stream->Write(request);
    stream->WritesDone();
    POSENC_RETURN_IF_ERROR(FromGrpc(stream->Finish()));
    return response.diagnosis();
  }

  static constexpr v1::DumpRole kSubject = v1::DUMP_ROLE_SUBJECT;
  static constexpr v1::DumpRole kAgainst = v1::DUMP_ROLE_AGAINST;

  TestServer server;
  v1::InspectService::Stub stub{server.NewChannel()};
  const std::string subject = Dump("SUBJECT", "[2, 2]");
};

TEST_F(DiagnoseCallTest, DumpsMayTakeTurnsAndTheMapShowsWhereTheyDiffer) {
  const v1::Diagnosis diagnosis = ValueOf(Diagnose(
      {Opening(subject + Dump("AGAINST", "[2, 2]") + "want_error_map: true"),
       Rows(kAgainst, 0, {1, 2}), Rows(kSubject, 0, {1, 2, 3, 9}),
       Rows(kAgainst, 1, {3, 4})}));
  EXPECT_EQ(diagnosis.verdict(), v1::VERDICT_FAULT);
  EXPECT_EQ(diagnosis.findings(0).code(), v1::FINDING_CODE_CORRUPT_VALUES);
  EXPECT_THAT(diagnosis.error_map().errors(), testing::ElementsAre(0, 0, 0, 5));
}

TEST_F(DiagnoseCallTest, AStreamMustMatchItsHeader) {
  const v1::DiagnoseRequest opening = Opening(subject);
  EXPECT_THAT(Diagnose({}), IsInvalid("no request"));
  EXPECT_THAT(Diagnose({Rows(kSubject, 0, {1, 2})}),
              IsInvalid("header is not set"));
  EXPECT_THAT(Diagnose({opening, opening}),
              IsInvalid("header alone in the first"));
  EXPECT_THAT(Diagnose({opening, Rows(kSubject, 0, {1, 2})}),
              IsInvalid("ended after 1 rows"));
  EXPECT_THAT(Diagnose({opening, Rows(kAgainst, 0, {1, 2})}),
              IsInvalid("role is DUMP_ROLE_AGAINST"));
}

TEST_F(DiagnoseCallTest, AHeaderMustBeOneQuestion) {
  const auto refusal = [&](const std::string& fields) {
    return Diagnose({Opening(fields)});
  };
  const std::string against = Dump("AGAINST", "[2, 2]");
  EXPECT_THAT(refusal(against), IsInvalid("no DUMP_ROLE_SUBJECT"));
  EXPECT_THAT(refusal(subject + subject), IsInvalid("a role of its own"));
  EXPECT_THAT(refusal(subject + against + "spec { alibi { heads: 2 } }"),
              IsInvalid("keep one"));
  EXPECT_THAT(refusal(subject + Dump("SUBJECT_SINES", "[2, 3]")),
              IsInvalid("of one shape"));
  EXPECT_THAT(refusal(subject + Dump("POSITIONS", "[2]")),
              IsInvalid("use int64 or float64"));
  EXPECT_THAT(refusal(subject + "positions { reals { values: nan } }"),
              IsInvalid("positions.reals[0] is nan"));
  EXPECT_THAT(refusal(Dump("SUBJECT", "[262144, 1024]") + against),
              IsInvalid("past the limit of 1 GiB"));
}

TEST_F(DiagnoseCallTest, TheJobDeclaresItsMemoryAndWorksInSteps) {
  constexpr int kRows = 8192;
  constexpr int kWidth = 512;
  Engine engine;
  const std::unique_ptr<Job> job =
      engine.Start(*Engine::FindMethod("/posenc.v1.InspectService/Diagnose"));
  ASSERT_TRUE(Give(*job, Opening(Dump("SUBJECT", "[8192, 512]") +
                                 "spec { sinusoidal { dim: 512 } }"))
                  .ok());
  EXPECT_GT(job->memory_bytes(), kRows * kWidth * sizeof(float));
  ASSERT_TRUE(
      Give(*job, Rows(kSubject, 0, std::vector<float>(kRows * kWidth))).ok());
  ASSERT_TRUE(job->OnRequestsEnd().ok());
  int steps = 0;
  for (; job->state() == Job::State::kHasWork; ++steps) {
    ASSERT_TRUE(job->Work().ok());
  }
  // A step reads about a million values.
  EXPECT_GE(steps, kRows * kWidth >> 20);
  EXPECT_EQ(job->state(), Job::State::kHasResponse);
}

}  // namespace
}  // namespace posenc
