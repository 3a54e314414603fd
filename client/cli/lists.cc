#include "client/cli/lists.h"

#include <filesystem>
#include <memory>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "client/cli/input_flags.h"
#include "client/cpp/requests.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/flags/command.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor.h"
#include "core/tensor/tensor_info.h"

namespace posenc::cli {
namespace {

absl::StatusOr<NumberArray> ReadNumberFile(const std::string& path) {
  POSENC_ASSIGN_OR_RETURN(const std::unique_ptr<TensorSource> file,
                          OpenListFile(path));
  const v1::TensorInfo& info = file->info();
  if (ElementCount(info.shape()) > kMaxListLength) {
    return InvalidArgument(Quote(path), " holds ", FormatTensorInfo(info),
                           "; use at most ", kMaxListLength, " numbers");
  }
  POSENC_ASSIGN_OR_RETURN(const Tensor tensor, Tensor::ReadFrom(*file));
  NumberArray array = {{info.shape().begin(), info.shape().end()},
                       Integers({})};
  if (info.dtype() == v1::DTYPE_INT64) {
    array.values = Integers(tensor.values<int64_t>());
    return array;
  }
  if (IsFloat(info.dtype())) array.values = Reals({});
  for (size_t at = 0; at < tensor.bytes().size();
       at += DtypeSize(info.dtype())) {
    const double value = ElementAsDouble(info.dtype(), &tensor.bytes()[at]);
    if (array.values.has_reals()) {
      array.values.mutable_reals()->add_values(value);
    } else {
      array.values.mutable_integers()->add_values(static_cast<int64_t>(value));
    }
  }
  return array;
}

absl::StatusOr<NumberArray> ParseNumbers(const std::string& text) {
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
  NumberArray array = {
      {static_cast<int64_t>(entries.size())},
      integers.size() == reals.size() ? Integers(integers) : Reals(reals)};
  if (axes > 1) array.shape.push_back(axes);
  return array;
}

absl::StatusOr<NumberArray> ReadList(const std::string& text) {
  POSENC_ASSIGN_OR_RETURN(NumberArray array, ReadNumbers(text));
  if (array.shape.size() == 1) return array;
  return InvalidArgument(Quote(text), " has the shape ",
                         FormatShape(array.shape),
                         "; give a list with one axis");
}

}  // namespace

absl::StatusOr<NumberArray> ReadNumbers(const std::string& text) {
  absl::StatusOr<NumberArray> written = ParseNumbers(text);
  std::error_code ignored;
  const bool meant_as_list =
      absl::StrContains(text, ',') ||
      text.find_first_not_of("0123456789+-.:") == std::string::npos;
  if (written.ok() ||
      (meant_as_list && !std::filesystem::exists(text, ignored))) {
    return written;
  }
  return ReadNumberFile(text);
}

absl::StatusOr<std::vector<int64_t>> ReadIntegers(const std::string& text) {
  POSENC_ASSIGN_OR_RETURN(const NumberArray array, ReadList(text));
  if (!array.values.has_integers()) {
    return InvalidArgument(Quote(text), " holds reals; give whole numbers");
  }
  const auto& values = array.values.integers().values();
  return std::vector<int64_t>(values.begin(), values.end());
}

absl::StatusOr<std::vector<double>> ReadReals(const std::string& text) {
  POSENC_ASSIGN_OR_RETURN(const NumberArray array, ReadList(text));
  const auto& reals = array.values.reals().values();
  const auto& integers = array.values.integers().values();
  return reals.empty() ? std::vector<double>(integers.begin(), integers.end())
                       : std::vector<double>(reals.begin(), reals.end());
}

absl::StatusOr<std::vector<int64_t>> ParseShape(const std::string& text) {
  std::vector<int64_t> shape;
  const std::vector<std::string> lengths =
      absl::StrSplit(text, absl::ByAnyChar("xX"));
  for (const std::string& length : lengths) {
    if (!ParseFlag(length, shape.emplace_back()).ok() || shape.back() < 1) {
      return InvalidArgument(Quote(text),
                             " is not a shape; write one like 14x14");
    }
  }
  return shape;
}

}  // namespace posenc::cli
