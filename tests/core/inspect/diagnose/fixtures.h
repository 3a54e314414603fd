// Tables for the tests of diagnosis. They are computed here, from the formulas
// in the papers, and not by posenc.

#ifndef POSENC_TESTS_CORE_INSPECT_DIAGNOSE_FIXTURES_H_
#define POSENC_TESTS_CORE_INSPECT_DIAGNOSE_FIXTURES_H_

#include <cmath>
#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "core/encodings/cache/table_cache.h"
#include "core/inspect/diagnose/common/session.h"
#include "core/inspect/diagnose/predict/formula.h"
#include "core/inspect/diagnose/read/dump.h"
#include "tests/support/matchers.h"

namespace posenc::diagnose {

using ValueAt = std::function<double(int64_t row, int channel)>;

// Rows with the slack of float32.
inline Rows MakeRows(int64_t count, int width, ValueAt value) {
  return {count, width, [value = std::move(value)](int64_t number, Row& row) {
            for (int c = 0; c < row.width(); ++c) {
              row.values[c] = value(number, c);
              row.slack[c] = 0x1p-23 * std::abs(row.values[c]);
            }
          }};
}

// The table of "Attention Is All You Need", from position `first` on.
inline ValueAt PaperTable(int dim, double base = 10000, double first = 0) {
  return [=](int64_t row, int channel) {
    const double angle =
        (first + row) *
        std::pow(base, -(channel & ~1) / static_cast<double>(dim));
    return channel % 2 == 0 ? std::sin(angle) : std::cos(angle);
  };
}

// RoPE's cosines and then its sines.
inline ValueAt RopeTable(std::vector<double> frequencies) {
  return [frequencies = std::move(frequencies)](int64_t row, int channel) {
    const int pairs = frequencies.size();
    const double angle = row * frequencies[channel % pairs];
    return channel < pairs ? std::cos(angle) : std::sin(angle);
  };
}

inline Formula FormulaOf(const std::string& spec) {
  return Formula::Of(Proto<v1::EncodingSpec>(spec)).value();
}

// A float32 tensor. A row is one vector along its last axis.
class TestDump {
 public:
  TestDump(const std::vector<int64_t>& shape, const ValueAt& value) {
    dump_.mutable_info()->set_dtype(v1::DTYPE_FLOAT32);
    int64_t size = 1;
    for (const int64_t length : shape) {
      dump_.mutable_info()->add_shape(length);
      size *= length;
    }
    for (int64_t i = 0; i < size; ++i) {
      values_.push_back(value(i / shape.back(), i % shape.back()));
    }
  }

  DumpView view() const { return {dump_, AsBytes(values_)}; }

 private:
  v1::Dump dump_;
  std::vector<float> values_;
};

struct TestSession {
  // Calls `start` with a continuation, and runs every step that it queues.
  Outcome Run(const std::function<void(Continuation)>& start) {
    Outcome result = Outcome::Unknown("the continuation was not called");
    start([&result](Outcome outcome) { result = std::move(outcome); });
    while (!session.steps.done()) session.steps.Step();
    EXPECT_OK(session.status);
    return result;
  }

  TableCache cache{1 << 24};
  Session session = {cache, /*tolerance=*/1e-3, /*want_error_map=*/false};
};

inline std::vector<v1::FindingCode> CodesOf(
    const std::vector<Finding>& findings) {
  std::vector<v1::FindingCode> codes;
  codes.reserve(findings.size());
  for (const Finding& finding : findings) codes.push_back(finding.code);
  return codes;
}

}  // namespace posenc::diagnose

#endif  // POSENC_TESTS_CORE_INSPECT_DIAGNOSE_FIXTURES_H_
