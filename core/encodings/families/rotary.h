// RoPE (rotary position embedding). Its scalings are in ../rope_scalings.
// families.h explains the functions that every family has.

#ifndef POSENC_CORE_ENCODINGS_FAMILIES_ROTARY_H_
#define POSENC_CORE_ENCODINGS_FAMILIES_ROTARY_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "core/encodings/encoding.h"
#include "core/encodings/families/wave_encoding.h"
#include "posenc/v1/spec.pb.h"

namespace posenc {

void SetDefaults(v1::RotarySpec& spec);
absl::StatusOr<Signature> Normalize(v1::RotarySpec& spec);
absl::StatusOr<std::unique_ptr<Encoding>> Plan(const v1::RotarySpec& spec);
std::string Summarize(const v1::RotarySpec& spec);

Waves WavesOf(const v1::RotarySpec& spec);
void ApplyChanges(const WaveChanges& changes, v1::RotarySpec& spec);

}  // namespace posenc

#endif  // POSENC_CORE_ENCODINGS_FAMILIES_ROTARY_H_
