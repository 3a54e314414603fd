#ifndef POSENC_SERVER_HTTP_FORM_H_
#define POSENC_SERVER_HTTP_FORM_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/limits.h"
#include "core/formats/tensor_file.h"
#include "server/http/call.h"

namespace posenc::http {

// The tensors of one upload, both as sent and once unpacked.
inline constexpr int64_t kMaxUploadBytes = kGiB;

// The parts of an upload: `header`, files of tensors, and the fields that say
// how to read those. They are named as the CLI's flags are, so `tensor` goes
// with `file`, and `before-tensor` with `before`.
//
// The server may have no disk to write to. So the files stay in memory, which
// the call reserves before they arrive.
class Form {
 public:
  // Reads the body, which may have the parts `files`. `call` must outlive the
  // form.
  static absl::StatusOr<Form> Read(Request& request, Call& call,
                                   const std::vector<std::string>& files);

  // Leaves `header` as it is if the form has none.
  absl::Status ParseHeader(google::protobuf::Message& header);

  bool Has(const std::string& file) const { return files_.contains(file); }

  // What the client called it.
  const std::string& FileName(const std::string& file) const {
    return files_.at(file).name;
  }

  // The value of the file's field `tensor`, or "".
  std::string TensorName(const std::string& file) const;

  absl::StatusOr<TensorFile> Open(const std::string& file);

  // `opened` is from Open(file).
  absl::StatusOr<InputTensor> ReadTensor(const std::string& file,
                                         const TensorFile& opened,
                                         const std::string& name);

  // The tensor that the file's field names, or its only one.
  absl::StatusOr<InputTensor> ReadTensor(const std::string& file);

  // Adds what the readers had to guess, as the header Posenc-Notes.
  void AddNotes(Response& response) const;

 private:
  struct Upload {
    std::string name;
    std::shared_ptr<File> bytes;
    int64_t size = 0;
    bool is_column_major = false;
  };

  explicit Form(Call& call) : call_(call) {}

  absl::Status ReadParts(Request& request,
                         const std::vector<std::string>& files);
  absl::StatusOr<ReadOptions> OptionsOf(const std::string& file) const;

  Call& call_;
  std::map<std::string, std::string> fields_;
  std::map<std::string, Upload> files_;
  int64_t tensor_bytes_ = 0;
  std::vector<std::string> notes_;
};

}  // namespace posenc::http

#endif  // POSENC_SERVER_HTTP_FORM_H_
