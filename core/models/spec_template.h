// Turns the catalog's template of a spec into a spec. A template has the fields
// of spec.proto, with a formula for each value.

#ifndef POSENC_CORE_MODELS_SPEC_TEMPLATE_H_
#define POSENC_CORE_MODELS_SPEC_TEMPLATE_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "core/models/model.h"
#include "google/protobuf/message.h"
#include "posenc/v1/encoding_service.pb.h"

namespace posenc::models {

// Sets each field of `message` that `fields` has, unless its formula gives
// None. A nested message is left out if it has an "if" that does not hold.
void FillIn(const Model& model, const Json& fields,
            google::protobuf::Message& message);

// `spec`, with what a config leaves to the caller: the `seq_len` of a scaling,
// and the lengths of a grid's normalized axes, are `length`.
v1::EncodingSpec WithLength(v1::EncodingSpec spec, int64_t length);

// The frequencies and the amplitude of a spec that is made of waves.
absl::StatusOr<v1::WaveDescription> DescribeWaves(const v1::EncodingSpec& spec);

}  // namespace posenc::models

#endif  // POSENC_CORE_MODELS_SPEC_TEMPLATE_H_
