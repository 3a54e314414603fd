#ifndef POSENC_CORE_FORMATS_JSON_FROM_JSON_H_
#define POSENC_CORE_FORMATS_JSON_FROM_JSON_H_

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "google/protobuf/message.h"

namespace posenc {

// Reads a message from JSON in any Unicode encoding. An unknown field is an
// error.
absl::Status FromJson(absl::string_view bytes,
                      google::protobuf::Message& message);

}  // namespace posenc

#endif  // POSENC_CORE_FORMATS_JSON_FROM_JSON_H_
