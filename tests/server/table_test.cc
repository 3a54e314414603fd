// GetTable, GetRows and Describe on a real server.

#include <cmath>
#include <thread>

#include "google/protobuf/unknown_field_set.h"
#include "tests/server/stock_client.h"

namespace posenc {
namespace {

using ::testing::ElementsAre;
using TableCallTest = StockClientTest;

// 8 MiB, in 8 blocks.
constexpr const char* kWideTable =
    "spec { sinusoidal { dim: 4096 } } positions { range { length: 512 } }";

TEST_F(TableCallTest, StreamsInChunksThatStockClientsTake) {
  const StreamResult table = GetTable(kWideTable);
  ASSERT_OK(table.status);
  EXPECT_THAT(table.header.tensor().shape(), ElementsAre(512, 4096));
  EXPECT_EQ(table.header.spec().sinusoidal().base(), 10000);
  ASSERT_EQ(table.data.size(), 8U << 20);
  EXPECT_LE(table.largest_chunk, 1U << 20);
  const auto* values = reinterpret_cast<const float*>(table.data.data());
  for (int p = 0; p < 512; ++p) {
    ASSERT_NEAR(values[p * 4096], std::sin(p), 1e-7) << p;
  }
}

TEST_F(TableCallTest, ZeroRowsGiveAnEmptyTensor) {
  for (const std::string positions : {"range {}", "integers {}", "reals {}"}) {
    const StreamResult table = GetTable(
        "spec { sinusoidal { dim: 4 } } positions {" + positions + "}");
    EXPECT_OK(table.status);
    EXPECT_THAT(table.header.tensor().shape(), ElementsAre(0, 4));
    EXPECT_EQ(table.data, "");
  }
}

TEST_F(TableCallTest, ResumesAtAnyRowOfTheSameTableOnly) {
  auto request = Proto<v1::GetTableRequest>(kWideTable);
  const StreamResult whole = GetTable(request);
  request.mutable_resume()->set_fingerprint(whole.header.fingerprint());
  for (const int64_t row : {77, 512}) {
    request.mutable_resume()->set_first_row(row);
    EXPECT_TRUE(GetTable(request).data == whole.data.substr(row * 4096 * 4));
  }
  request.mutable_resume()->set_first_row(513);
  EXPECT_THAT(GetTable(request).status, IsInvalid("resume.first_row is 513"));
  request.mutable_spec()->mutable_sinusoidal()->set_base(500);
  EXPECT_THAT(GetTable(request).status,
              Fails(absl::StatusCode::kAborted, "fingerprint"));
}

TEST_F(TableCallTest, RefusalsComeBeforeAnyWorkAndTheServerGoesOn) {
  EXPECT_THAT(GetTable("spec { sinusoidal { dim: 4096 } } positions { range { "
                       "length: 4194305 } }")
                  .status,
              IsInvalid("[4194305, 4096]", "64 GiB"));
  EXPECT_THAT(GetTable("spec { sinusoidal { dim: 65536 } } positions { range { "
                       "length: 9007199254740992 } }")
                  .status,
              IsInvalid("64 GiB"));
  auto request = Proto<v1::GetTableRequest>(kWideTable);
  v1::SinusoidalSpec* spec = request.mutable_spec()->mutable_sinusoidal();
  spec->GetReflection()->MutableUnknownFields(spec)->AddVarint(77, 1);
  EXPECT_THAT(GetTable(request).status,
              IsInvalid("spec.sinusoidal has field number 77"));

  request = Proto<v1::GetTableRequest>(kWideTable);
  *request.mutable_positions() = Reals(std::vector<double>(600'000, 0.5));
  EXPECT_THAT(GetTable(request).status,
              Fails(absl::StatusCode::kResourceExhausted));

  EXPECT_EQ(CacheInfo().resident_bytes(), 0);
  EXPECT_OK(GetTable(kWideTable).status);
}

TEST_F(TableCallTest, SixtyFourClientsBuildEachBlockOnce) {
  std::vector<std::jthread> clients;
  clients.reserve(64);
  for (int i = 0; i < 64; ++i) {
    clients.emplace_back(
        [&] { EXPECT_EQ(GetTable(kWideTable).data.size(), 8U << 20); });
  }
  clients.clear();
  EXPECT_EQ(CacheInfo().blocks_built(), 8);
  EXPECT_EQ(CacheInfo().block_hits(), 63 * 8);
}

TEST_F(TableCallTest, AHugeScanLeavesOtherTablesCached) {
  ASSERT_OK(GetTable(kWideTable).status);
  ASSERT_OK(GetTable("spec { sinusoidal { dim: 1024 } } positions { range { "
                     "length: 25600 } }")
                .status);
  ASSERT_OK(GetTable(kWideTable).status);
  EXPECT_EQ(CacheInfo().blocks_built(), 8 + 100);
  EXPECT_LE(CacheInfo().resident_bytes(), 32 * kMiB);
}

TEST_F(TableCallTest, GetRowsAnswersInNumbersUpToItsLimit) {
  auto request = Proto<v1::GetRowsRequest>(R"(
      spec { sinusoidal { dim: 2 } } positions { integers { values: [1, 0] } }
      dtype: DTYPE_BFLOAT16 as_numbers: true)");
  v1::GetRowsResponse response;
  grpc::ClientContext context;
  ASSERT_OK(FromGrpc(stub.GetRows(&context, request, &response)));
  EXPECT_THAT(response.numbers(), ElementsAre(215 / 256.0, 138 / 256.0, 0, 1));

  const Client client = server.NewClient();
  EXPECT_OK(client.GetRows(Sinusoidal(512), Range(512, 7), v1::DTYPE_FLOAT64));
  EXPECT_THAT(client.GetRows(Sinusoidal(512), Range(513)),
              IsInvalid("262144", "GetTable"));
}

}  // namespace
}  // namespace posenc
