// Shorthands for the commonest messages.

#ifndef POSENC_CLIENT_CPP_REQUESTS_H_
#define POSENC_CLIENT_CPP_REQUESTS_H_

#include <cstdint>
#include <string>

#include "absl/types/span.h"
#include "posenc/v1/positions.pb.h"
#include "posenc/v1/spec.pb.h"

namespace posenc {

// The encoding of the Transformer paper.
v1::EncodingSpec Sinusoidal(int dim);

// A stored table. Version 0 is the latest.
v1::EncodingSpec Learned(const std::string& name, int64_t version = 0);

// start, start + 1, ..., start + length - 1.
v1::Positions Range(int64_t length, int64_t start = 0);

// Positions of `axes` coordinates each.
v1::Positions Integers(absl::Span<const int64_t> values, int axes = 1);
v1::Positions Reals(absl::Span<const double> values, int axes = 1);

// Coordinates per position, and the number of whole positions.
int AxesOf(const v1::Positions& positions);
int64_t CountOf(const v1::Positions& positions);

}  // namespace posenc

#endif  // POSENC_CLIENT_CPP_REQUESTS_H_
