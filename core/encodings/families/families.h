// A family is one kind of encoding: one field of the `family` oneof of
// EncodingSpec. Everything about a family is in its own file, which overloads
// these functions for its spec message:
//
//   SetDefaults()   sets the constant defaults in an empty message. A released
//                   default must never change: fingerprints depend on it.
//   Normalize()     checks a spec that has those defaults, and fills in the
//                   ones that depend on other fields. An error begins with the
//                   name of the field.
//   Plan()          does the work that all rows share, for a normalized spec.
//   Summarize()     describes a normalized spec in a few sentences.
//
// A family whose rows are sines and cosines has two more. Diagnosis needs them
// to fit a wrong base, layout or offset:
//
//   WavesOf()       gives the frequencies, amplitude and channel layout.
//   ApplyChanges()  writes fitted parameters into a spec.
//
// To add a family, list it in WithFamily(). The compiler reports one that is
// not listed, or that lacks one of the first four functions.

#ifndef POSENC_CORE_ENCODINGS_FAMILIES_FAMILIES_H_
#define POSENC_CORE_ENCODINGS_FAMILIES_FAMILIES_H_

#include <cstdlib>

#include "core/encodings/families/alibi.h"
#include "core/encodings/families/grid.h"
#include "core/encodings/families/learned.h"
#include "core/encodings/families/relative_index.h"
#include "core/encodings/families/rotary.h"
#include "core/encodings/families/sinusoidal.h"
#include "core/encodings/families/t5_buckets.h"
#include "posenc/v1/spec.pb.h"

namespace posenc {

// Calls `function` with the message of the spec's family. The spec must have a
// family, and it must not be `learned`, whose functions need a stored version.
template <typename Function>
auto WithFamily(v1::EncodingSpec& spec, const Function& function) {
  switch (spec.family_case()) {
    case v1::EncodingSpec::kSinusoidal:
      return function(*spec.mutable_sinusoidal());
    case v1::EncodingSpec::kGrid:
      return function(*spec.mutable_grid());
    case v1::EncodingSpec::kRotary:
      return function(*spec.mutable_rotary());
    case v1::EncodingSpec::kAlibi:
      return function(*spec.mutable_alibi());
    case v1::EncodingSpec::kT5Buckets:
      return function(*spec.mutable_t5_buckets());
    case v1::EncodingSpec::kRelativeIndex:
      return function(*spec.mutable_relative_index());
    case v1::EncodingSpec::kLearned:
    case v1::EncodingSpec::FAMILY_NOT_SET:
      break;
  }
  std::abort();
}

}  // namespace posenc

#endif  // POSENC_CORE_ENCODINGS_FAMILIES_FAMILIES_H_
