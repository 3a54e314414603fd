#ifndef POSENC_CORE_ENCODINGS_SPEC_KNOWN_FIELDS_H_
#define POSENC_CORE_ENCODINGS_SPEC_KNOWN_FIELDS_H_

#include "absl/status/status.h"
#include "google/protobuf/message.h"

namespace posenc {

// Fails, naming it, if a field or an enum value anywhere in `message` is not in
// this build's schemas. It comes from a newer client, and ignoring it would
// return a wrong table.
absl::Status CheckAllFieldsKnown(const google::protobuf::Message& message);

}  // namespace posenc

#endif  // POSENC_CORE_ENCODINGS_SPEC_KNOWN_FIELDS_H_
