#include "core/tensor/tensor.h"

#include <array>
#include <cmath>

#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"
#include "tests/support/matchers.h"
#include "tests/support/scatter.h"

namespace posenc {
namespace {

double Widen16(v1::Dtype dtype, uint16_t bits) {
  return ElementAsDouble(dtype, AsBytes(std::array{bits}).data());
}

TEST(DtypeTest, WidensSixteenBitFloats) {
  EXPECT_EQ(Widen16(v1::DTYPE_FLOAT16, 0x3C00), 1);
  EXPECT_EQ(Widen16(v1::DTYPE_FLOAT16, 0xFBFF), -65504);
  EXPECT_EQ(Widen16(v1::DTYPE_FLOAT16, 0x0001), 0x1p-24);
  EXPECT_EQ(Widen16(v1::DTYPE_FLOAT16, 0x7C00), INFINITY);
  EXPECT_TRUE(std::isnan(Widen16(v1::DTYPE_FLOAT16, 0x7E00)));
  EXPECT_EQ(Widen16(v1::DTYPE_BFLOAT16, 0xC049), -3.140625);
}

TEST(DtypeTest, ReadsLongAndShortNames) {
  EXPECT_EQ(ValueOf(ParseDtype("bfloat16")), v1::DTYPE_BFLOAT16);
  EXPECT_EQ(ValueOf(ParseDtype("FP16")), v1::DTYPE_FLOAT16);
  EXPECT_THAT(ParseDtype("float8"), IsInvalid("float8", "float32"));
}

TEST(TensorInfoTest, SizesAreCheckedBeforeTheyAreTrusted) {
  const auto size = [](absl::Span<const int64_t> shape) {
    return ByteSize(MakeTensorInfo(v1::DTYPE_FLOAT32, shape));
  };
  EXPECT_EQ(ValueOf(size({50, 512})), 102400);
  EXPECT_EQ(ValueOf(size({})), 4);
  EXPECT_EQ(ValueOf(size({0, 512})), 0);
  EXPECT_THAT(size({2, -1}), IsInvalid("[2, -1]", "negative"));
  EXPECT_THAT(size({0, int64_t{1} << 40, int64_t{1} << 40}), IsInvalid("2^63"));
  EXPECT_THAT(ByteSize(v1::TensorInfo()), IsInvalid("dtype"));
}

TEST(TensorTest, BuffersMustHaveTheTensorsSize) {
  const v1::TensorInfo info = MakeTensorInfo(v1::DTYPE_FLOAT32, {2, 2});
  std::vector<float> three(3);
  EXPECT_THAT(BufferSource::Create(info, AsBytes(three)),
              IsInvalid("12 bytes", "takes 16"));
  EXPECT_THAT(BufferSink(AsMutableBytes(three)).Begin(info),
              IsInvalid("12 bytes", "takes 16"));
}

TEST(TensorTest, CollectsASource) {
  const std::vector<float> values = {1, 2, 3, 4};
  BufferSource source = ValueOf(BufferSource::Create(
      MakeTensorInfo(v1::DTYPE_FLOAT32, {2, 2}), AsBytes(values)));
  const Tensor tensor = ValueOf(Tensor::ReadFrom(source));
  EXPECT_EQ(FormatTensorInfo(tensor.info()), "float32 [2, 2]");
  EXPECT_THAT(tensor.values<float>(), testing::ElementsAre(1, 2, 3, 4));
}

TEST(TensorTest, OnlyASourceWithAnOwnerSharesItsMemory) {
  const v1::TensorInfo info = MakeTensorInfo(v1::DTYPE_FLOAT16, {3});
  const auto text = std::make_shared<std::string>("aabbcc");
  const ByteSpan bytes = AsBytes(*text);
  const SharedBytes copied =
      ValueOf(ValueOf(BufferSource::Create(info, bytes)).Share(2, 4));
  const SharedBytes shared =
      ValueOf(ValueOf(BufferSource::Sharing(info, {text, bytes})).Share(2, 4));
  text->back() = '!';
  EXPECT_EQ(AsText(copied.span()), "bbcc");
  EXPECT_EQ(AsText(shared.span()), "bbc!");
}

TEST(TensorTest, ASinkGetsScatteredBytesJoinedUnlessItAsksOtherwise) {
  struct ListSink : TensorSink {
    absl::Status Begin(const v1::TensorInfo& /*info*/) override {
      return absl::OkStatus();
    }
    absl::Status Append(ByteSpan bytes) override {
      appended.push_back(absl::StrCat(AsText(bytes)));
      return absl::OkStatus();
    }
    std::vector<std::string> appended;
  } list;
  ASSERT_OK(list.AppendScattered(Scatter("aaaabbbb", 3)));
  EXPECT_THAT(list.appended, testing::ElementsAre("aaaabbbb"));

  std::string buffer(8, ' ');
  BufferSink sink(AsMutableBytes(buffer));
  ASSERT_OK(sink.AppendScattered(Scatter("aaaabbbb", 3)));
  EXPECT_EQ(buffer, "aaaabbbb");
  EXPECT_THAT(sink.AppendScattered(Scatter("c", 1)),
              Fails(absl::StatusCode::kOutOfRange));
}

}  // namespace
}  // namespace posenc
