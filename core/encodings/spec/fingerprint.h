#ifndef POSENC_CORE_ENCODINGS_SPEC_FINGERPRINT_H_
#define POSENC_CORE_ENCODINGS_SPEC_FINGERPRINT_H_

#include <string>

#include "posenc/v1/spec.pb.h"

namespace posenc {

// The SHA-256, in hexadecimal, of the text that docs/reference/wire-format.md
// defines for `spec`. It does not hash protobuf's bytes, which are not
// canonical, and it leaves out defaults, so that a new field changes no old
// fingerprint. `revision` is that of the spec's family.
std::string Fingerprint(const v1::EncodingSpec& spec, int revision);

}  // namespace posenc

#endif  // POSENC_CORE_ENCODINGS_SPEC_FINGERPRINT_H_
