// Each kind of request, through all the stages.

#include "core/inspect/diagnose/diagnosis_run.h"
#include "tests/core/inspect/diagnose/fixtures.h"

namespace posenc::diagnose {
namespace {

using ::testing::HasSubstr;

// Diagnoses `subject`, with a second dump in the `role` if there is one.
v1::Diagnosis RunDiagnosis(const std::string& fields, const TestDump& subject,
                           const TestDump* other = nullptr,
                           v1::DumpRole role = {}) {
  auto header = Proto<v1::DiagnoseHeader>(fields);
  std::vector<ByteSpan> bytes;
  const auto add = [&](const TestDump& dump, v1::DumpRole its_role) {
    (*header.add_dumps() = dump.view().dump).set_role(its_role);
    bytes.push_back(dump.view().bytes);
  };
  add(subject, v1::DUMP_ROLE_SUBJECT);
  if (other != nullptr) add(*other, role);

  TableCache cache(1 << 24);
  DiagnosisRun run = ValueOf(DiagnosisRun::Create(cache, header));
  absl::Status status = run.Begin(bytes);
  while (status.ok() && !run.done()) status = run.Step();
  EXPECT_OK(status);
  return run.diagnosis();
}

constexpr char kSpec[] = "spec { sinusoidal { dim: 16 } }";

TEST(CheckTableTest, AcceptsTheTableAndRecognisesItsTranspose) {
  EXPECT_EQ(RunDiagnosis(kSpec, {{40, 16}, PaperTable(16)}).verdict(),
            v1::VERDICT_OK);
  const v1::Diagnosis transposed = RunDiagnosis(
      kSpec,
      {{16, 40}, [](int64_t row, int c) { return PaperTable(16)(c, row); }});
  ASSERT_EQ(transposed.findings_size(), 1);
  EXPECT_EQ(transposed.findings(0).code(), v1::FINDING_CODE_AXES_SWAPPED);
}

TEST(IdentifyTableTest, ReportsTheSpecThatFits) {
  const v1::Diagnosis diagnosis =
      RunDiagnosis("", {{40, 16}, PaperTable(16, 500)});
  EXPECT_EQ(diagnosis.verdict(), v1::VERDICT_OK);
  EXPECT_EQ(diagnosis.fitted_spec().sinusoidal().base(), 500);
}

TEST(CompareTablesTest, ExplainsOneTableByTheSpecOfTheOther) {
  const TestDump other({40, 16}, PaperTable(16));
  const v1::Diagnosis diagnosis = RunDiagnosis(
      "", {{40, 16}, PaperTable(16, 500)}, &other, v1::DUMP_ROLE_AGAINST);
  EXPECT_THAT(diagnosis.summary(), HasSubstr("base is 500, not 10000"));
}

TEST(CheckEmbeddingsTest, FindsAnEncodingThatWasAddedTwice) {
  const ValueAt tokens = [](int64_t row, int c) {
    return std::sin(row * row * 1.7 + c * c * 0.9);
  };
  const TestDump before({1, 40, 16}, tokens);
  const TestDump after({1, 40, 16}, [&](int64_t row, int c) {
    return tokens(row, c) + 2 * PaperTable(16)(row, c);
  });
  const v1::Diagnosis diagnosis =
      RunDiagnosis(kSpec, after, &before, v1::DUMP_ROLE_BEFORE);
  ASSERT_EQ(diagnosis.findings_size(), 1);
  EXPECT_EQ(diagnosis.findings(0).code(), v1::FINDING_CODE_APPLIED_TWICE);
}

}  // namespace
}  // namespace posenc::diagnose
