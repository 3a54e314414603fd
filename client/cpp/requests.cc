#include "client/cpp/requests.h"

#include <algorithm>

namespace posenc {

v1::EncodingSpec Sinusoidal(int dim) {
  v1::EncodingSpec spec;
  spec.mutable_sinusoidal()->set_dim(dim);
  return spec;
}

v1::EncodingSpec Learned(const std::string& name, int64_t version) {
  v1::EncodingSpec spec;
  spec.mutable_learned()->set_name(name);
  spec.mutable_learned()->set_version(version);
  return spec;
}

v1::Positions Range(int64_t length, int64_t start) {
  v1::Positions positions;
  positions.mutable_range()->set_start(start);
  positions.mutable_range()->set_length(length);
  return positions;
}

v1::Positions Integers(absl::Span<const int64_t> values, int axes) {
  v1::Positions positions;
  positions.mutable_integers()->mutable_values()->Add(values.begin(),
                                                      values.end());
  positions.mutable_integers()->set_axes(axes);
  return positions;
}

v1::Positions Reals(absl::Span<const double> values, int axes) {
  v1::Positions positions;
  positions.mutable_reals()->mutable_values()->Add(values.begin(),
                                                   values.end());
  positions.mutable_reals()->set_axes(axes);
  return positions;
}

int AxesOf(const v1::Positions& positions) {
  return std::max({1, positions.integers().axes(), positions.reals().axes()});
}

int64_t CountOf(const v1::Positions& positions) {
  if (positions.has_range()) return positions.range().length();
  return (positions.integers().values_size() +
          positions.reals().values_size()) /
         AxesOf(positions);
}

}  // namespace posenc
