// The store over gRPC, with two servers on one directory.

#include <filesystem>
#include <functional>
#include <memory>

#include "client/cpp/store_client.h"
#include "posenc/v1/encoding_service.grpc.pb.h"
#include "posenc/v1/store_service.grpc.pb.h"
#include "tests/core/store/publishing.h"
#include "tests/support/interrupted_tensor.h"
#include "tests/support/temp_dir.h"
#include "tests/support/test_server.h"

namespace posenc {
namespace {

using Code = absl::StatusCode;

// Runs a function before each read but the first.
class InterruptedSource : public TensorSource {
 public:
  InterruptedSource(TensorSource& source,
                    std::function<absl::Status()> interrupt)
      : source_(source), interrupt_(std::move(interrupt)) {}

  const v1::TensorInfo& info() const override { return source_.info(); }

  absl::Status Read(int64_t offset, MutableByteSpan out) override {
    if (offset > 0) POSENC_RETURN_IF_ERROR(interrupt_());
    return source_.Read(offset, out);
  }

 private:
  TensorSource& source_;
  std::function<absl::Status()> interrupt_;
};

class StoreServiceTest : public testing::Test {
 protected:
  // Rows that are too many to be all in flight at once.
  static constexpr int64_t kLongRows = 12'000;
  static constexpr int64_t kDim = 1024;

  static BufferSource Source(const Floats& values,
                             absl::Span<const int64_t> shape) {
    return ValueOf(BufferSource::Create(
        MakeTensorInfo(v1::DTYPE_FLOAT32, shape), AsBytes(values)));
  }

  static v1::NewVersion Target() { return Proto<v1::NewVersion>("name: 't'"); }

  int64_t Add(const Floats& values, int64_t dim) {
    BufferSource source = Source(values, {std::ssize(values) / dim, dim});
    return ValueOf(writer.Publish(Target(), {{kPosition, &source}})).version();
  }

  void Restart() {
    const std::string address = server->address();
    server.reset();
    server.emplace(
        ServerOptions{.listen = address, .store_directory = directory.path()});
  }

  // Publishes as a stock client would, from requests as text.
  absl::Status PublishByHand(const std::vector<std::string>& requests) {
    grpc::ClientContext context;
    v1::PublishTableResponse response;
    const auto stub = v1::StoreService::NewStub(server->NewChannel());
    const auto stream = stub->PublishTable(&context, &response);
    for (const std::string& request : requests) {
      stream->Write(Proto<v1::PublishTableRequest>(request));
    }
    stream->WritesDone();
    return FromGrpc(stream->Finish());
  }

  TempDir directory;
  std::optional<TestServer> server{
      ServerOptions{.store_directory = directory.path()}};
  TestServer replica{{.store_directory = directory.path()}};
  Client client = server->NewClient();
  StoreClient writer{replica.NewClient()};
};

TEST_F(StoreServiceTest,
       StreamFinishesOnItsVersionThoughItIsReplacedAndDeleted) {
  const Floats old = Counting(kLongRows * kDim);
  Add(old, kDim);
  InterruptedTensor rows([&] {
    Add({-1}, 1);
    ASSERT_OK(writer.Delete("t", 1));
    ASSERT_LT(ValueOf(client.Describe()).server().cache().blocks_built(), 46);
  });
  ASSERT_OK(client.GetTable(Learned("t"), {}, v1::DTYPE_FLOAT32, rows));
  EXPECT_TRUE(FloatsOf(rows) == old);
  EXPECT_EQ(FloatsOf(ValueOf(client.GetRows(Learned("t"), {}))), Floats{-1});
  EXPECT_THAT(client.GetRows(Learned("t", 1), Range(1)),
              Fails(Code::kNotFound, "deleted"));
}

TEST_F(StoreServiceTest, BrokenStreamResumesOnItsOwnVersion) {
  const Floats old = Counting(kLongRows * kDim);
  Add(old, kDim);
  InterruptedTensor rows([&] {
    Add({-1}, 1);
    Restart();
  });
  ASSERT_OK(client.GetTable(Learned("t"), {}, v1::DTYPE_FLOAT32, rows));
  EXPECT_TRUE(FloatsOf(rows) == old);
  EXPECT_GT(ValueOf(client.Describe()).server().cache().blocks_built(), 0);
}

TEST_F(StoreServiceTest, PublishSurvivesARestartAsOneVersion) {
  const Floats values = Counting(1024 * kDim);
  BufferSource whole = Source(values, {1, 1024, kDim});
  bool restarted = false;
  InterruptedSource source(whole, [&] {
    if (!std::exchange(restarted, true)) Restart();
    return absl::OkStatus();
  });
  ASSERT_OK(StoreClient(client).Publish(Target(), {{kPosition, &source}}));
  EXPECT_EQ(ValueOf(writer.List()).size(), 1);
  EXPECT_TRUE(FloatsOf(ValueOf(client.GetTable(Learned("t"), {}))) == values);
}

TEST_F(StoreServiceTest, ClientThatVanishesLeavesNothing) {
  Add({1}, 1);
  const Floats values = Counting(1024 * kDim);
  BufferSource whole = Source(values, {1024, kDim});
  InterruptedSource source(whole,
                           [] { return absl::UnknownError("unplugged"); });
  EXPECT_THAT(StoreClient(client).Publish(Target(), {{kPosition, &source}}),
              Fails(Code::kUnknown, "unplugged"));
  server.reset();
  EXPECT_EQ(ValueOf(writer.List()).size(), 1);
  EXPECT_TRUE(std::filesystem::is_empty(directory.Path("staging")));
}

TEST_F(StoreServiceTest, MalformedStreamPublishesNothing) {
  const std::string header =
      "header { target { name: 't' } tensors { role: TENSOR_ROLE_TOKEN "
      "info { dtype: DTYPE_FLOAT16 shape: [2, 1] } } }";
  const auto chunk = [](const std::string& fields) {
    return "role: TENSOR_ROLE_TOKEN chunk {" + fields + "}";
  };
  const std::string all = chunk("data: 'aabb'");
  EXPECT_THAT(PublishByHand({}), IsInvalid("no request"));
  EXPECT_THAT(PublishByHand({all}), IsInvalid("header is not set"));
  EXPECT_THAT(PublishByHand({header, header}), IsInvalid("header is set"));
  EXPECT_THAT(PublishByHand({header, "chunk { data: 'aabb' }"}),
              IsInvalid("role is"));
  for (const char* fields : {"data: 'aa'", "data: 'aab'", "data: 'aabbcc'",
                             "first_row: 1 data: 'aa'"}) {
    EXPECT_THAT(PublishByHand({header, chunk(fields)}), IsInvalid("token: "));
  }
  EXPECT_THAT(PublishByHand({header, chunk("checksum: 1 data: 'aabb'")}),
              Fails(Code::kDataLoss, "checksum"));
  EXPECT_THAT(ValueOf(writer.List()), testing::IsEmpty());
  EXPECT_OK(PublishByHand({header, all}));
}

TEST_F(StoreServiceTest, RepeatedCreateAndResizeAddOneVersionEach) {
  const auto create = Proto<v1::CreateTableRequest>(
      "target { name: 't' request_id: 'c' } rows: 2 normal { dim: 3 }");
  const auto resize = Proto<v1::ResizeTableRequest>(
      "target { name: 't' request_id: 'r' } resampling { shape: 5 }");
  for (int i = 0; i < 2; ++i) {
    EXPECT_EQ(ValueOf(writer.Create(create)).version(), 1);
    EXPECT_EQ(ValueOf(writer.Resize(resize)).version(), 2);
  }
}

TEST_F(StoreServiceTest, CreateRefusesWhatCannotBeStored) {
  for (const auto& [fields, message] : std::map<std::string, std::string>{
           {"rows: 1", "values is not set"},
           {"zeros { dim: 1 }", "at least one row"},
           {"rows: 1 normal { dim: 1 stddev: 0 }", "normal.stddev"},
           {"rows: 9 dtype: DTYPE_FLOAT16 normal { dim: 1 stddev: 1e9 }",
            "finite"},
           {"rows: 1 spec { t5_buckets { stack: T5_STACK_ENCODER } }",
            "integers"}}) {
    EXPECT_THAT(writer.Create(Proto<v1::CreateTableRequest>(
                    "target { name: 't' } " + fields)),
                IsInvalid(message));
  }
}

TEST_F(StoreServiceTest, ListFollowsEveryPage) {
  Add({1}, 1);
  for (int number = 2; number <= 205; ++number) {
    std::filesystem::copy_file(
        directory.Path("tables/t/1.safetensors"),
        directory.Path(absl::StrCat("tables/t/", number, ".safetensors")));
  }
  const std::vector<v1::TableVersion> versions = ValueOf(writer.List("t"));
  ASSERT_EQ(versions.size(), 205);
  EXPECT_EQ(versions.back().version(), 205);
}

TEST_F(StoreServiceTest, TruncatedEncodeResumesAtTheRightRowOfItsInput) {
  constexpr int64_t kKept = 100;
  constexpr int64_t kSeq = 120;
  constexpr int64_t kBatch = kLongRows / kSeq;
  Add(Floats(kKept * kDim, 1), kDim);
  const Floats input = Counting(kLongRows * kDim);
  Floats expected;
  for (int64_t i = 0; i < std::ssize(input); ++i) {
    if (i / kDim % kSeq < kKept) expected.push_back(input[i] + 1);
  }
  v1::EncodingSpec spec = Learned("t");
  spec.mutable_learned()->set_past_end(v1::PAST_END_TRUNCATE);
  BufferSource source = Source(input, {kBatch, kSeq, kDim});
  InterruptedTensor result([&] { Restart(); });
  const v1::ResultHeader header =
      ValueOf(client.Encode(source, spec, {}, result));
  EXPECT_EQ(header.dropped_rows(), kBatch * (kSeq - kKept));
  EXPECT_THAT(result.info().shape(), testing::ElementsAre(kBatch, kKept, kDim));
  EXPECT_TRUE(FloatsOf(result) == expected);
}

}  // namespace
}  // namespace posenc
