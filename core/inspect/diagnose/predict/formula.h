// Turns a spec into a model that a search can vary. The frequencies, amplitude
// and layout all come from core/encodings.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_PREDICT_FORMULA_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_PREDICT_FORMULA_H_

#include <optional>
#include <string>
#include <vector>

#include "core/encodings/families/wave_encoding.h"
#include "core/inspect/diagnose/common/rows.h"
#include "core/inspect/diagnose/predict/wave_model.h"
#include "posenc/v1/spec.pb.h"

namespace posenc::diagnose {

// How the sines and cosines of a block of pairs fill its channels.
struct Arrangement {
  enum Order {
    kSinesFirst,
    kCosinesFirst,
    kSineCosinePairs,
    kCosineSinePairs,
    kOnlyCosines,
    kOnlySines,
  };

  // Rotary tables are often widened to match the channels that they multiply.
  enum Repeat {
    kOnce,
    kWholeTwice,  // 0, 1, 2, 0, 1, 2: for half pairing.
    kEachTwice,   // 0, 0, 1, 1, 2, 2: for interleaved pairing.
  };

  bool operator==(const Arrangement&) const = default;

  Order order = kCosinesFirst;
  Repeat repeat = kOnce;
};

std::string OrderInWords(Arrangement::Order order);

// The layout of a spec that has this order, or else LAYOUT_UNSPECIFIED.
v1::Layout LayoutOf(Arrangement::Order order);

// A sinusoidal, grid, rotary or ALiBi spec, in the channel arrangement of the
// dump.
struct Formula {
  // Nothing if the spec is not valid, or is of another family. By default the
  // arrangement is that of the spec's own tables.
  static std::optional<Formula> Of(
      const v1::EncodingSpec& spec,
      std::optional<Arrangement> arrangement = std::nullopt);

  // RecoverRotation positions as a request gives them into one coordinate for
  // each of the model's axes.
  RowPositions Coordinates(const RowPositions& positions) const;

  v1::EncodingSpec spec;  // Normalized.
  Arrangement arrangement;
  WaveModel model;
};

// Those of Formula::Of(spec), at less cost. Empty if there is none.
std::vector<double> FrequenciesOf(const v1::EncodingSpec& spec);

// These two take the spec of a Formula. One without a base has the base 0.
double BaseOf(v1::EncodingSpec spec);
v1::EncodingSpec WithChanges(v1::EncodingSpec spec, const WaveChanges& changes);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_PREDICT_FORMULA_H_
