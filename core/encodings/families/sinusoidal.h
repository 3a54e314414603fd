// The sinusoidal encoding of "Attention Is All You Need", and its variants.
// families.h explains the functions that every family has.

#ifndef POSENC_CORE_ENCODINGS_FAMILIES_SINUSOIDAL_H_
#define POSENC_CORE_ENCODINGS_FAMILIES_SINUSOIDAL_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "core/encodings/encoding.h"
#include "core/encodings/families/wave_encoding.h"
#include "posenc/v1/spec.pb.h"

namespace posenc {

void SetDefaults(v1::SinusoidalSpec& spec);
absl::StatusOr<Signature> Normalize(v1::SinusoidalSpec& spec);
absl::StatusOr<std::unique_ptr<Encoding>> Plan(const v1::SinusoidalSpec& spec);
std::string Summarize(const v1::SinusoidalSpec& spec);

Waves WavesOf(const v1::SinusoidalSpec& spec);
void ApplyChanges(const WaveChanges& changes, v1::SinusoidalSpec& spec);

}  // namespace posenc

#endif  // POSENC_CORE_ENCODINGS_FAMILIES_SINUSOIDAL_H_
