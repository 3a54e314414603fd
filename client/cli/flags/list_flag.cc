#include "client/cli/flags/list_flag.h"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <memory>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/limits.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"

namespace posenc::cli {
namespace {

template <typename T>
class ListSource : public TensorSource {
 public:
  ListSource(std::vector<T> values, v1::TensorInfo info)
      : values_(std::move(values)), info_(std::move(info)) {}

  const v1::TensorInfo& info() const override { return info_; }

  absl::Status Read(int64_t offset, MutableByteSpan out) override {
    std::copy_n(AsBytes(values_).begin() + offset, out.size(), out.begin());
    return absl::OkStatus();
  }

 private:
  std::vector<T> values_;
  v1::TensorInfo info_;
};

// Returns int64 if every number is an integer, and otherwise float64.
absl::StatusOr<std::unique_ptr<TensorSource>> ParseNumbers(
    absl::string_view text) {
  // Python prints a list in brackets.
  if (absl::ConsumePrefix(&text, "[")) absl::ConsumeSuffix(&text, "]");
  std::vector<int64_t> integers;
  std::vector<double> reals;
  const std::vector<std::string> entries = absl::StrSplit(text, ',');
  size_t axes = 0;
  for (const std::string& entry : entries) {
    const std::vector<std::string> coordinates = absl::StrSplit(entry, ':');
    if (axes != 0 && coordinates.size() != axes) {
      return InvalidArgument(Quote(entry), " has ", coordinates.size(),
                             " coordinates; give ", axes,
                             ", as the first entry does");
    }
    axes = coordinates.size();
    for (const std::string& coordinate : coordinates) {
      POSENC_RETURN_IF_ERROR(ParseFlag(coordinate, reals.emplace_back()));
      if (int64_t integer = 0; ParseFlag(coordinate, integer).ok()) {
        integers.push_back(integer);
      }
    }
  }
  std::vector<int64_t> shape = {std::ssize(entries)};
  if (axes > 1) shape.push_back(axes);
  if (integers.size() == reals.size()) {
    return std::make_unique<ListSource<int64_t>>(
        std::move(integers), MakeTensorInfo(v1::DTYPE_INT64, shape));
  }
  return std::make_unique<ListSource<double>>(
      std::move(reals), MakeTensorInfo(v1::DTYPE_FLOAT64, shape));
}

// Whether text that does not parse is a mistyped list rather than a file name.
bool IsMeantAsList(const std::string& text) {
  std::error_code ignored;
  return (absl::StrContains(text, ',') ||
          text.find_first_not_of("0123456789+-.:") == std::string::npos) &&
         !std::filesystem::exists(text, ignored);
}

// An int64 does not go through a double, which could round it.
template <typename T>
T ListElementAs(v1::Dtype dtype, const std::byte* element) {
  if (dtype != v1::DTYPE_INT64) {
    return static_cast<T>(ElementAsDouble(dtype, element));
  }
  int64_t value = 0;
  std::memcpy(&value, element, sizeof(value));
  return static_cast<T>(value);
}

}  // namespace

void ListFlag::AddTo(Command& command, const std::string& name,
                     const std::string& placeholder, const std::string& help) {
  flag_ = "--" + name;
  command.AddFlag(flag_, placeholder, help, PathInto(&text_));
  file_flags_.AddForList(command, name);
  command.AddPreparation([this] { return Open(); });
}

absl::Status ListFlag::Open() {
  if (!text_.empty()) {
    auto written = ParseNumbers(text_);
    if (!written.ok() && !IsMeantAsList(text_)) {
      POSENC_ASSIGN_OR_RETURN(InputTensor file, file_flags_.Open(text_));
      source_ = std::move(file.source);
      return absl::OkStatus();
    }
    POSENC_RETURN_IF_ERROR(WithPrefix(flag_ + ": ", written.status()));
    source_ = *std::move(written);
  }
  if (file_flags_.given_flag().empty()) return absl::OkStatus();
  return InvalidArgument(file_flags_.given_flag(), " goes with ", flag_,
                         " FILE; name a file, or leave it out");
}

std::vector<int64_t> ListFlag::shape() const {
  return {source_->info().shape().begin(), source_->info().shape().end()};
}

int64_t ListFlag::size() const { return ElementCount(source_->info().shape()); }

absl::Status ListFlag::CheckSize(int64_t max_size,
                                 absl::string_view use) const {
  if (size() <= max_size) return absl::OkStatus();
  return InvalidArgument(flag_, " holds ", FormatTensorInfo(source_->info()),
                         "; for ", use, ", give at most ", max_size,
                         " numbers");
}

absl::Status ListFlag::CheckOnePerSequence(int64_t count) const {
  POSENC_RETURN_IF_ERROR(CheckIntegers());
  if (size() == count) return absl::OkStatus();
  return InvalidArgument(flag_, " has ", size(), " entries, but there ",
                         count == 1 ? "is " : "are ", count,
                         count == 1 ? " sequence" : " sequences",
                         "; give one for each");
}

absl::Status ListFlag::ReadPerSequence(
    int64_t count, google::protobuf::RepeatedField<int64_t>& values) const {
  if (!given() || size() == 0) return absl::OkStatus();
  POSENC_RETURN_IF_ERROR(CheckOnePerSequence(count));
  // A number takes at least a byte.
  POSENC_RETURN_IF_ERROR(CheckSize(kMaxMessageBytes, "one call"));
  return Read(values);
}

absl::Status ListFlag::CheckOneAxis() const {
  if (source_->info().shape_size() == 1) return absl::OkStatus();
  return InvalidArgument(flag_, " has the shape ", FormatShape(shape()),
                         "; give a list with one axis");
}

absl::Status ListFlag::CheckIntegers() const {
  POSENC_RETURN_IF_ERROR(CheckOneAxis());
  if (!IsFloat(source_->info().dtype())) return absl::OkStatus();
  return InvalidArgument(flag_, " holds ", FormatTensorInfo(source_->info()),
                         "; give whole numbers");
}

absl::Status ListFlag::ForEach(
    absl::FunctionRef<void(const std::byte*)> visit) const {
  const int64_t element_size = DtypeSize(source_->info().dtype());
  const int64_t bytes = size() * element_size;
  std::vector<std::byte> piece;
  for (int64_t done = 0; done < bytes; done += piece.size()) {
    piece.resize(std::min(kChunkBytes, bytes - done));
    POSENC_RETURN_IF_ERROR(
        WithPrefix(flag_ + ": ", source_->Read(done, AsMutableBytes(piece))));
    for (size_t at = 0; at < piece.size(); at += element_size) {
      visit(&piece[at]);
    }
  }
  return absl::OkStatus();
}

template <typename T>
absl::Status ListFlag::Read(google::protobuf::RepeatedField<T>& values) const {
  POSENC_RETURN_IF_ERROR(CheckSize(kMaxListLength, "a list"));
  values.Clear();
  values.Reserve(size());
  const v1::Dtype dtype = source_->info().dtype();
  return ForEach([&](const std::byte* element) {
    values.Add(ListElementAs<T>(dtype, element));
  });
}

absl::StatusOr<double> ListFlag::Largest() const {
  POSENC_RETURN_IF_ERROR(CheckSize(kMaxListLength, "a list"));
  const v1::Dtype dtype = source_->info().dtype();
  double largest = 0;
  // A NaN loses every comparison here, and the server refuses it later.
  POSENC_RETURN_IF_ERROR(ForEach([&](const std::byte* element) {
    largest = std::max(largest, ElementAsDouble(dtype, element));
  }));
  return largest;
}

absl::Status ListFlag::ReadInto(
    google::protobuf::RepeatedField<int64_t>& values) const {
  POSENC_RETURN_IF_ERROR(CheckIntegers());
  return Read(values);
}

absl::Status ListFlag::ReadInto(
    google::protobuf::RepeatedField<double>& values) const {
  POSENC_RETURN_IF_ERROR(CheckOneAxis());
  return Read(values);
}

absl::StatusOr<v1::Positions> ListFlag::ReadPositions(int axes) const {
  v1::Positions positions;
  const auto read = [&](auto& list) {
    list.set_axes(axes);
    return Read(*list.mutable_values());
  };
  POSENC_RETURN_IF_ERROR(IsFloat(source_->info().dtype())
                             ? read(*positions.mutable_reals())
                             : read(*positions.mutable_integers()));
  return positions;
}

std::unique_ptr<TensorSource> ListSourceOf(std::vector<int64_t> values) {
  v1::TensorInfo info = MakeTensorInfo(v1::DTYPE_INT64, {std::ssize(values)});
  return std::make_unique<ListSource<int64_t>>(std::move(values),
                                               std::move(info));
}

std::unique_ptr<TensorSource> ListSourceOf(std::vector<double> values,
                                           int width) {
  v1::TensorInfo info =
      MakeTensorInfo(v1::DTYPE_FLOAT64, {std::ssize(values) / width, width});
  return std::make_unique<ListSource<double>>(std::move(values),
                                              std::move(info));
}

}  // namespace posenc::cli
