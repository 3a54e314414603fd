#include "client/cli/output/output.h"

#include <iostream>
#include <utility>

#include "core/base/limits.h"
#include "core/base/status.h"
#include "core/tensor/tensor_info.h"

namespace posenc::cli {

void Output::AddFlag(Command& command) {
  command.AddFlag("-o,--output", "FILE",
                  "A .npy, .safetensors or .csv file (print a preview)",
                  PathInto(&path_));
}

absl::Status Output::Open(TensorFileOptions options) {
  if (path_.empty()) return absl::OkStatus();
  POSENC_ASSIGN_OR_RETURN(file_,
                          TensorFileWriter::Create(path_, std::move(options)));
  return absl::OkStatus();
}

absl::Status Output::Begin(const v1::TensorInfo& info) {
  if (file_ == nullptr) return preview_.Begin(info);
  POSENC_ASSIGN_OR_RETURN(const int64_t bytes, ByteSize(info));
  progress_.emplace(bytes);
  return file_->Begin(info);
}

absl::Status Output::Append(ByteSpan bytes) {
  if (file_ == nullptr) {
    POSENC_RETURN_IF_ERROR(preview_.Append(bytes));
    // A short stream runs to its end, so that an error in it is seen.
    stopped_early_ = !read_to_the_end_ && preview_.full() &&
                     preview_.bytes_to_come() > 16 * kMiB;
    return stopped_early_ ? absl::CancelledError("the preview is full")
                          : absl::OkStatus();
  }
  progress_->Advance(bytes.size());
  return file_->Append(bytes);
}

absl::Status Output::Finish(const absl::Status& stream_status) {
  absl::Status status = stopped_early_ ? absl::OkStatus() : stream_status;
  if (status.ok() && file_ != nullptr) status = file_->Commit();
  if (status.ok() && file_ == nullptr) std::cout << preview_.Text();
  progress_.reset();
  return status;
}

absl::Status Output::Finish(const absl::StatusOr<v1::ResultHeader>& result) {
  POSENC_RETURN_IF_ERROR(Finish(result.status()));
  if (result.ok()) NoteDroppedRows(result->dropped_rows());
  return absl::OkStatus();
}

void NoteDroppedRows(int64_t count) {
  if (count == 0) return;
  std::cerr << "posenc: note: dropped " << count
            << (count == 1 ? " row" : " rows")
            << " past the end of the table\n";
}

}  // namespace posenc::cli
