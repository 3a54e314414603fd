// The call Diagnose.

#include <optional>
#include <utility>
#include <vector>

#include "core/engine/calls/calls.h"
#include "core/engine/calls/received_tensor.h"
#include "core/inspect/diagnose/diagnosis_run.h"

namespace posenc {
namespace {

// Gathers every dump, and then takes the run's steps one by one.
class DiagnoseJob : public TypedJob<v1::DiagnoseRequest> {
 public:
  explicit DiagnoseJob(TableCache& cache) : cache_(cache) {}

  State state() const override { return state_; }
  int64_t memory_bytes() const override { return memory_bytes_; }

  absl::Status OnRequestsEnd() override {
    if (!run_.has_value()) return Job::OnRequestsEnd();
    std::vector<ByteSpan> bytes;
    for (const auto& [role, tensor] : dumps_) {
      POSENC_RETURN_IF_ERROR(tensor.CheckComplete());
      bytes.push_back(tensor.bytes());
    }
    state_ = State::kHasWork;
    return run_->Begin(bytes);
  }

  absl::Status Work() override {
    POSENC_RETURN_IF_ERROR(run_->Step());
    if (run_->done()) state_ = State::kHasResponse;
    return absl::OkStatus();
  }

  absl::StatusOr<Frame> NextResponse() override {
    state_ = State::kDone;
    v1::DiagnoseResponse response;
    *response.mutable_diagnosis() = run_->diagnosis();
    return MessageFrame(response);
  }

 private:
  absl::Status Handle(v1::DiagnoseRequest request) override {
    if (request.has_header() == run_.has_value() ||
        request.has_header() == request.has_chunk()) {
      return InvalidArgument("header is ", request.has_header() ? "" : "not ",
                             "set and chunk is ",
                             request.has_chunk() ? "" : "not ",
                             "set; send the header alone in the first message, "
                             "and a chunk in each of the others");
    }
    if (request.has_header()) return Declare(request.header());
    for (auto& [role, tensor] : dumps_) {
      if (role == request.role()) return tensor.Accept(request.chunk());
    }
    return InvalidArgument("role is ", v1::DumpRole_Name(request.role()),
                           "; use that of one of the header's dumps");
  }

  absl::Status Declare(const v1::DiagnoseHeader& header) {
    POSENC_ASSIGN_OR_RETURN(run_, DiagnosisRun::Create(cache_, header));
    memory_bytes_ = run_->working_bytes();
    for (const v1::Dump& dump : header.dumps()) {
      POSENC_ASSIGN_OR_RETURN(
          ReceivedTensor tensor,
          ReceivedTensor::Declare(v1::DumpRole_Name(dump.role()), dump.info()));
      memory_bytes_ += tensor.size();
      dumps_.emplace_back(dump.role(), std::move(tensor));
    }
    return absl::OkStatus();
  }

  TableCache& cache_;
  std::vector<std::pair<v1::DumpRole, ReceivedTensor>> dumps_;
  std::optional<DiagnosisRun> run_;
  int64_t memory_bytes_ = 0;
  State state_ = State::kWantsRequest;
};

}  // namespace

std::unique_ptr<Job> NewDiagnoseJob(TableCache& cache, Store& /*store*/) {
  return std::make_unique<DiagnoseJob>(cache);
}

}  // namespace posenc
