#ifndef POSENC_CLIENT_CLI_OUTPUT_OUTPUT_H_
#define POSENC_CLIENT_CLI_OUTPUT_OUTPUT_H_

#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "client/cli/output/preview.h"
#include "client/cli/output/progress_bar.h"
#include "core/base/flags/command.h"
#include "core/formats/tensor_file.h"
#include "posenc/v1/encoding_service.pb.h"

namespace posenc::cli {

// Where a command's tensor goes: the file named by -o, which appears whole or
// not at all, or without that flag, a preview on standard output.
class Output : public TensorSink {
 public:
  void AddFlag(Command& command);

  // Empty without -o.
  const std::string& path() const { return path_; }

  // Fails now, before the work, if the file cannot be written.
  absl::Status Open(TensorFileOptions options);

  // By default, a preview cancels a long stream once it has enough to print.
  // This turns that off.
  void ReadToTheEnd() { read_to_the_end_ = true; }

  absl::Status Begin(const v1::TensorInfo& info) override;
  absl::Status Append(ByteSpan bytes) override;

  // Given how the stream ended, completes the file or prints the preview.
  absl::Status Finish(const absl::Status& stream_status);

  // The same, and tells the user of rows that were dropped.
  absl::Status Finish(const absl::StatusOr<v1::ResultHeader>& result);

 private:
  std::string path_;
  std::unique_ptr<TensorFileWriter> file_;
  std::optional<ProgressBar> progress_;
  Preview preview_;
  bool read_to_the_end_ = false;
  bool stopped_early_ = false;
};

// Says on standard error how many rows truncation left out, if any.
void NoteDroppedRows(int64_t count);

}  // namespace posenc::cli

#endif  // POSENC_CLIENT_CLI_OUTPUT_OUTPUT_H_
