// Times the kernel on request, so that kernel.py can interleave it with peers.
//
// It first prints the SIMD target, which its one argument may force. Then for
// each line "ROWS DTYPE SPEC_AS_JSON" it prints the milliseconds of planning,
// of filling the table, and of a memcpy of as many bytes. Both write to memory
// that is already mapped, as the server's recycled blocks are.

#include <chrono>
#include <cstring>
#include <iostream>
#include <string>

#include "core/base/status.h"
#include "core/encodings/checked_spec.h"
#include "core/simd/dispatch.h"
#include "core/tensor/dtype.h"
#include "core/tensor/shared_bytes.h"
#include "core/tensor/tensor_info.h"
#include "google/protobuf/util/json_util.h"

namespace posenc {
namespace {

using Clock = std::chrono::steady_clock;

double Milliseconds(Clock::time_point from, Clock::time_point to) {
  return std::chrono::duration<double, std::milli>(to - from).count();
}

absl::Status TimeOnce(int64_t rows, const std::string& dtype_name,
                      const std::string& json) {
  v1::EncodingSpec message;
  if (!google::protobuf::util::JsonStringToMessage(json, &message).ok()) {
    return InvalidArgument("not a spec: ", json);
  }
  POSENC_ASSIGN_OR_RETURN(const v1::Dtype dtype, ParseDtype(dtype_name));
  POSENC_ASSIGN_OR_RETURN(const CheckedSpec spec, CheckedSpec::Create(message));
  const int64_t bytes =
      rows * ElementCount(spec.signature().row_shape) * DtypeSize(dtype);
  Buffer table(bytes);
  Buffer copy(bytes);
  std::memset(table.data(), 1, bytes);
  std::memset(copy.data(), 1, bytes);

  const Clock::time_point start = Clock::now();
  POSENC_ASSIGN_OR_RETURN(const auto encoding, spec.Plan());
  const Clock::time_point planned = Clock::now();
  POSENC_RETURN_IF_ERROR(encoding->FillRange(0, rows, dtype, table.data()));
  const Clock::time_point filled = Clock::now();
  std::memcpy(copy.data(), table.data(), bytes);
  const Clock::time_point copied = Clock::now();
  std::cout << Milliseconds(start, planned) << " "
            << Milliseconds(planned, filled) << " "
            << Milliseconds(filled, copied) << std::endl;
  return absl::OkStatus();
}

}  // namespace
}  // namespace posenc

int main(int argc, char** argv) {
  absl::Status status =
      argc > 1 ? posenc::ForceSimdTarget(argv[1]) : absl::OkStatus();
  if (status.ok()) std::cout << posenc::ActiveSimdTarget() << std::endl;
  int64_t rows = 0;
  std::string dtype;
  std::string json;
  while (status.ok() && std::cin >> rows >> dtype &&
         std::getline(std::cin, json)) {
    status = posenc::TimeOnce(rows, dtype, json);
  }
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 2;
}
