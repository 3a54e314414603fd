// Sinusoids over the axes of an image or a video.
// families.h explains the functions that every family has.

#ifndef POSENC_CORE_ENCODINGS_FAMILIES_GRID_H_
#define POSENC_CORE_ENCODINGS_FAMILIES_GRID_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "core/encodings/encoding.h"
#include "core/encodings/families/wave_encoding.h"
#include "posenc/v1/spec.pb.h"

namespace posenc {

void SetDefaults(v1::GridSpec& spec);
void SetDefaults(v1::GridAxis& axis);
absl::StatusOr<Signature> Normalize(v1::GridSpec& spec);
absl::StatusOr<std::unique_ptr<Encoding>> Plan(const v1::GridSpec& spec);
std::string Summarize(const v1::GridSpec& spec);

Waves WavesOf(const v1::GridSpec& spec);
void ApplyChanges(const WaveChanges& changes, v1::GridSpec& spec);

// Writes the coordinates of the cell that has the index `token`, one for each
// axis. Returns false for a class row. Every axis must have a length.
bool FindGridCell(const v1::GridSpec& spec, int64_t token, double* cell);

// "t", "y" and "x" for up to three axes, slowest first, and else "axis 0".
std::string GridAxisName(int axis, int axes);

}  // namespace posenc

#endif  // POSENC_CORE_ENCODINGS_FAMILIES_GRID_H_
