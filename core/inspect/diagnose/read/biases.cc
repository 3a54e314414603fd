#include "core/inspect/diagnose/read/biases.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/base/limits.h"
#include "core/encodings/checked_spec.h"
#include "core/inspect/diagnose/read/positions.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"

namespace posenc::diagnose {
namespace {

// Code masks with -10000, -1e9, the lowest number or minus infinity.
constexpr double kMasked = -9000;

Rows WithoutMasked(Rows rows) {
  rows.fill = [fill = std::move(rows.fill)](int64_t number, Row& row) {
    fill(number, row);
    if (std::all_of(row.values.begin(), row.values.end(),
                    [](double value) { return value < kMasked; })) {
      for (int c = 0; c < row.width(); ++c) row.Ignore(c);
    }
  };
  return rows;
}

// Whether heads that are `period` apart have the same slope, in a tensor of
// [heads, queries, keys].
bool RepeatsHeads(const DumpView& view, int period) {
  const int64_t heads = view.shape()[0];
  if (heads % period != 0 || heads > kMaxWidth) return heads % period == 0;
  const Rows rows = view.Columns(1, heads);
  if (heads == period || rows.count < 2) return true;
  const Sample last = Sample::Of(rows, {rows.count - 2, rows.count - 1});
  const auto slope = [&](int head) {
    return last.rows[1].values[head] - last.rows[0].values[head];
  };
  return std::abs(slope(period) - slope(0)) <= std::abs(slope(0)) / 2;
}

// Whether one query's biases count from the last key, as in a step of decoding.
// A table counts from the first.
bool EndsAtZero(const Rows& rows) {
  if (rows.count < 2) return false;
  const Sample ends = Sample::Of(rows, {0, rows.count - 1});
  return ends.rows[0].values[0] != 0 && ends.rows[1].values[0] == 0 &&
         ends.rows[1].IsFlat();
}

}  // namespace

std::optional<Biases> Biases::Read(const Question& question) {
  const DumpView& view = question.subject.values;
  const std::vector<int64_t> shape = view.shape();
  const v1::EncodingSpec* const spec =
      question.reference ? &question.reference->spec() : nullptr;
  if (shape.size() < 3 || question.subject.sines ||
      !IsFloat(view.dump.info().dtype()) ||
      question.positions.placement.count > 0 ||
      (spec != nullptr && !IsAttentionBias(*spec))) {
    return std::nullopt;
  }
  int64_t heads = shape.end()[-3];
  const bool is_alibi = spec != nullptr && spec->has_alibi();
  // Some models fold the batch into the heads.
  if (is_alibi && shape.size() == 3 &&
      RepeatsHeads(view, spec->alibi().head_count())) {
    heads = spec->alibi().head_count();
  }
  Biases biases = {.queries = shape.end()[-2], .keys = shape.back()};
  const bool has_indices = spec != nullptr && HoldsIndices(*spec);
  if (biases.queries > biases.keys || heads > kMaxWidth) {
    return std::nullopt;
  }
  const int64_t cells = biases.queries * biases.keys;
  biases.rows =
      WithoutMasked(view.Columns(ElementCount(shape) / cells / heads, heads));
  if (biases.queries < 2 && !has_indices &&
      !(is_alibi && !question.positions.stated && EndsAtZero(biases.rows))) {
    return std::nullopt;
  }
  NameQueriesAndKeys(biases.rows);
  biases.format = NarrowestFormat(Sample::Spread(biases.rows));
  if (Epsilon(view.stored_format()) > Epsilon(biases.format)) {
    biases.format = view.stored_format();
  }
  biases.rows =
      WithMoreSlack(std::move(biases.rows), Precision::Of(biases.format));
  biases.first_query =
      question.positions.stated
          ? std::clamp<int64_t>(question.positions.placement.at(0)[0], 0,
                                biases.keys - biases.queries)
          : biases.keys - biases.queries;
  biases.distances = {
      biases.rows.count, 1,
      [cells, keys = biases.keys, first = biases.first_query](int64_t row) {
        const int64_t query = first + row % cells / keys;
        return Point{static_cast<double>(row % keys - query)};
      }};

  // [batch, positions, width] may have such a shape too.
  const bool is_certain =
      has_indices ? heads > 1 || question.learned_table
                  : is_alibi && biases.keys != spec->alibi().head_count();
  if (is_certain ||
      (heads > 1 && biases.keys > 2 && biases.DependOnDistance())) {
    return biases;
  }
  return std::nullopt;
}

Rows Biases::LessDiagonal() const {
  Rows less = rows;
  less.fill = [rows = rows, distances = distances, own = Row()](
                  int64_t number, Row& row) mutable {
    rows.Read(number, row);
    rows.Read(number - static_cast<int64_t>(distances.at(number)[0]), own);
    for (int c = 0; c < row.width(); ++c) {
      row.values[c] -= own.values[c];
      row.slack[c] += own.slack[c];
      if (row.slack[c] == kInfinity) row.Ignore(c);
    }
  };
  return less;
}

bool Biases::DependOnDistance() const {
  constexpr int64_t kMost = 8;
  const Rows less = LessDiagonal();
  bool varies = false;
  for (int64_t query = 1; query < std::min(queries, kMost); ++query) {
    const int64_t own = first_query + query;
    for (int64_t key = std::max<int64_t>(1, own - kMost);
         key < std::min(keys, own + kMost); ++key) {
      const Sample pair =
          Sample::Of(less, {RowOf(query - 1, key - 1), RowOf(query, key)});
      if (!Agree(pair.rows[0], pair.rows[1], 0)) return false;
      varies |= !pair.rows[0].IsFlat();
    }
  }
  return varies;
}

}  // namespace posenc::diagnose
