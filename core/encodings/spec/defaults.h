// Fills in the constant defaults of a spec. Each family and each RoPE scaling
// states its own, in SetDefaults().

#ifndef POSENC_CORE_ENCODINGS_SPEC_DEFAULTS_H_
#define POSENC_CORE_ENCODINGS_SPEC_DEFAULTS_H_

#include "google/protobuf/descriptor.h"
#include "google/protobuf/message.h"

namespace posenc {

// A message of the `type` in which just the fields with a default are set, or
// null if it has none.
const google::protobuf::Message* DefaultsOf(
    const google::protobuf::Descriptor* type);

// Sets each unset field that has a default, here and in the messages inside.
void FillDefaults(google::protobuf::Message& message);

}  // namespace posenc

#endif  // POSENC_CORE_ENCODINGS_SPEC_DEFAULTS_H_
