// Lists of numbers on the command line: written out, or in a file.

#ifndef POSENC_CLIENT_CLI_FLAGS_LIST_FLAG_H_
#define POSENC_CLIENT_CLI_FLAGS_LIST_FLAG_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "client/cli/flags/input_flags.h"
#include "core/base/flags/command.h"
#include "core/tensor/stream.h"
#include "google/protobuf/repeated_field.h"
#include "posenc/v1/positions.pb.h"

namespace posenc::cli {

// The most numbers that a command holds in memory as a list: 2 GiB of them.
inline constexpr int64_t kMaxListLength = int64_t{1} << 28;

// A flag that takes "0,5,9", or "0:1,2:3" for [[0, 1], [2, 3]], or else the
// name of a file. A file is opened before the command's action runs, but its
// values are read only when asked for, so check the shape first. Errors name
// the flag.
class ListFlag {
 public:
  // Adds --NAME, and the InputFlags of its file as --NAME-csv-header and so on.
  void AddTo(Command& command, const std::string& name,
             const std::string& placeholder, const std::string& help);

  bool given() const { return source_ != nullptr; }

  // Null unless given().
  TensorSource* source() const { return source_.get(); }

  // The methods below require given().
  std::vector<int64_t> shape() const;
  int64_t size() const;

  // Fails for more than `max_size` numbers, which is the limit for `use`, such
  // as "a plot".
  absl::Status CheckSize(int64_t max_size, absl::string_view use) const;

  // Fails unless it is a list of `count` whole numbers, one for each sequence.
  absl::Status CheckOnePerSequence(int64_t count) const;

  // Reads such a list, which must fit in one message. It does not require
  // given(): a missing or empty list leaves `values` empty.
  absl::Status ReadPerSequence(
      int64_t count, google::protobuf::RepeatedField<int64_t>& values) const;

  // The largest value, or 0 if that is larger. It keeps no values in memory.
  absl::StatusOr<double> Largest() const;

  // Both fail unless the list has one axis. The first also requires integers.
  absl::Status ReadInto(google::protobuf::RepeatedField<int64_t>& values) const;
  absl::Status ReadInto(google::protobuf::RepeatedField<double>& values) const;

  // All values, as positions of `axes` coordinates each.
  absl::StatusOr<v1::Positions> ReadPositions(int axes) const;

 private:
  absl::Status Open();
  absl::Status CheckOneAxis() const;
  absl::Status CheckIntegers() const;
  absl::Status ForEach(absl::FunctionRef<void(const std::byte*)> visit) const;

  template <typename T>
  absl::Status Read(google::protobuf::RepeatedField<T>& values) const;

  std::string flag_;
  std::string text_;
  InputFlags file_flags_;
  std::unique_ptr<TensorSource> source_;
};

// A tensor of one axis that owns `values`.
std::unique_ptr<TensorSource> ListSourceOf(std::vector<int64_t> values);

// The same in rows of `width`.
std::unique_ptr<TensorSource> ListSourceOf(std::vector<double> values,
                                           int width);

}  // namespace posenc::cli

#endif  // POSENC_CLIENT_CLI_FLAGS_LIST_FLAG_H_
