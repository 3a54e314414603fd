// An encoding is a function from a position to a row. families/ has a file for
// each kind.

#ifndef POSENC_CORE_ENCODINGS_ENCODING_H_
#define POSENC_CORE_ENCODINGS_ENCODING_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "core/encodings/positions.h"
#include "posenc/v1/encoding_service.pb.h"

namespace posenc {

// What is known about an encoding from its spec alone, before any work.
struct Signature {
  PositionDomain domain;
  std::vector<int64_t> row_shape;
  bool integer_valued = false;

  // Its rows come from a file, at a cost that is counted in blocks, not rows.
  bool is_stored = false;

  // Part of the fingerprint. It goes up when a correction changes the family's
  // bits, so that no stream resumes across the change.
  int revision = 1;
};

// Computes rows. Immutable, so any number of threads may use one.
//
// Positions must lie in the signature's domain, and the dtype must suit it.
// Rows are written one after another to `out`.
class Encoding {
 public:
  virtual ~Encoding() = default;

  virtual absl::Status FillAt(const PositionList& positions, v1::Dtype dtype,
                              std::byte* out) const = 0;

  // The rows of `count` consecutive integers from `first` on. By default it
  // lists them for FillAt().
  virtual absl::Status FillRange(int64_t first, int64_t count, v1::Dtype dtype,
                                 std::byte* out) const;

  // Adds the family's own figures, such as its frequencies.
  virtual void Describe(v1::EncodingDescription& /*description*/) const {}

  // The memory that it holds, for the cache's budget.
  virtual int64_t bytes() const = 0;
};

}  // namespace posenc

#endif  // POSENC_CORE_ENCODINGS_ENCODING_H_
