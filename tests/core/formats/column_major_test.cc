#include "core/formats/column_major.h"

#include <cstring>
#include <numeric>
#include <random>

#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"
#include "tests/core/formats/file_bytes.h"

namespace posenc {
namespace {

struct ReadCounts {
  int64_t calls = 0;
  int64_t elements = 0;
};

// A column-major tensor in which each element is its own row-major index.
class IndexSource : public TensorSource {
 public:
  IndexSource(v1::TensorInfo info, ReadCounts& counts)
      : info_(std::move(info)), counts_(counts) {}

  const v1::TensorInfo& info() const override { return info_; }

  absl::Status Read(int64_t offset, MutableByteSpan out) override {
    const int64_t size = DtypeSize(info_.dtype());
    ++counts_.calls;
    for (size_t at = 0; at < out.size(); at += size, ++counts_.elements) {
      int64_t stored_index = (offset + at) / size;
      int64_t index = 0;
      for (const int64_t length : info_.shape()) {
        index = index * length + stored_index % length;
        stored_index /= length;
      }
      std::memcpy(out.data() + at, &index, size);
    }
    return absl::OkStatus();
  }

 private:
  v1::TensorInfo info_;
  ReadCounts& counts_;
};

template <typename T>
ReadCounts ExpectRowMajor(v1::Dtype dtype, const std::vector<int64_t>& shape,
                          int64_t run_length) {
  SCOPED_TRACE(absl::StrCat(FormatShape(shape), " in runs of ", run_length));
  ReadCounts counts;
  const auto source = FromColumnMajor(
      std::make_unique<IndexSource>(MakeTensorInfo(dtype, shape), counts),
      "test", run_length);
  std::vector<T> expected(ElementCount(shape));
  std::iota(expected.begin(), expected.end(), 0);

  // The second half comes first, as when a stream resumes.
  std::vector<T> actual(expected.size());
  const MutableByteSpan bytes = AsMutableBytes(actual);
  const int64_t half = actual.size() / 2 * sizeof(T);
  EXPECT_OK(source->Read(half, bytes.subspan(half)));
  EXPECT_OK(source->Read(0, bytes.first(half)));
  EXPECT_EQ(actual, expected);
  return counts;
}

TEST(ColumnMajorTest, AnyShapeComesOutInRowMajorOrder) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    std::vector<int64_t> shape(random() % 6);
    for (int64_t& length : shape) {
      length = 1 + random() % (shape.size() < 4 ? 19 : 5);
    }
    const int64_t run_length = 1 + random() % 24;
    ExpectRowMajor<uint16_t>(v1::DTYPE_FLOAT16, shape, run_length);
    ExpectRowMajor<int32_t>(v1::DTYPE_INT32, shape, run_length);
    ExpectRowMajor<int64_t>(v1::DTYPE_INT64, shape, run_length);
  }
  ExpectRowMajor<int32_t>(v1::DTYPE_INT32, {3, 0, 2}, 2);
}

TEST(ColumnMajorTest, EachElementIsReadOnceAndInLongRuns) {
  constexpr int64_t kRunLength = 32;
  for (const std::vector<int64_t>& shape : {std::vector<int64_t>{200, 200},
                                            {2, 20000},
                                            {20000, 2},
                                            {3, 5000, 3},
                                            {17, 33, 65},
                                            std::vector<int64_t>(15, 2)}) {
    const ReadCounts counts =
        ExpectRowMajor<int32_t>(v1::DTYPE_INT32, shape, kRunLength);
    EXPECT_EQ(counts.elements, ElementCount(shape));
    EXPECT_GE(counts.elements / counts.calls, kRunLength / 2);
    EXPECT_LE(counts.elements / counts.calls, kRunLength * kRunLength);
  }
}

}  // namespace
}  // namespace posenc
