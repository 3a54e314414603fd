#include "core/inspect/diagnose/predict/reference.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "core/base/status.h"
#include "core/encodings/cache/table.h"
#include "core/inspect/diagnose/predict/wave_model.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"

namespace posenc::diagnose {

struct Reference::Source {
  bool Has(const Point& position, int axes) const {
    const PositionDomain& domain = spec.signature().domain;
    return axes > 1 ||
           (position[0] >= domain.lowest() && position[0] <= domain.highest() &&
            (!domain.integers_only || position[0] == std::floor(position[0])));
  }

  absl::Status Fill(const PositionList& list,
                    std::vector<double>& values) const;

  Session& session;
  CheckedSpec spec;
  v1::Dtype dtype;
  int width;
  std::shared_ptr<const Encoding> plan;
  Table table;
};

absl::Status Reference::Source::Fill(const PositionList& list,
                                     std::vector<double>& values) const {
  values.resize(list.size() * width);
  std::byte* const out = AsMutableBytes(values).data();
  const std::vector<double>& at = list.coordinates;
  const bool is_range =
      list.axes == 1 && at[0] == std::floor(at[0]) &&
      std::adjacent_find(at.begin(), at.end(), [](double a, double b) {
        return b - a != 1;
      }) == at.end();
  if (spec.signature().is_stored) {
    POSENC_ASSIGN_OR_RETURN(const SharedBytes rows, table.Compute(list));
    std::memcpy(out, rows.span().data(), rows.size());
  } else if (is_range) {
    // Not through the cache, which float64 rows that are read once would flush.
    POSENC_RETURN_IF_ERROR(plan->FillRange(at[0], at.size(), dtype, out));
  } else {
    POSENC_RETURN_IF_ERROR(plan->FillAt(list, dtype, out));
  }
  for (size_t i = 0; dtype == v1::DTYPE_INT64 && i < values.size(); ++i) {
    values[i] = ElementAsDouble(dtype, out + i * sizeof(double));
  }
  return absl::OkStatus();
}

// Computes ever longer blocks for as long as rows are asked for in order.
class Reference::Cursor {
 public:
  Cursor(std::shared_ptr<const Source> source, RowPositions positions)
      : source_(std::move(source)), positions_(std::move(positions)) {}

  // Null if the spec has no such row.
  const double* Get(int64_t number) {
    if (number < first_ || number >= first_ + count_) Load(number);
    return count_ == 0 ? nullptr : &values_[(number - first_) * source_->width];
  }

 private:
  void Load(int64_t number) {
    constexpr int64_t kBlockValues = 1 << 17;
    const int64_t wanted =
        number != first_ + count_
            ? 1
            : std::min(2 * count_ + 1, kBlockValues / source_->width);
    PositionList list = {.axes = positions_.axes};
    for (int64_t row = number;
         row < std::min(number + wanted, positions_.count); ++row) {
      const Point position = positions_.at(row);
      if (!source_->Has(position, list.axes)) break;
      list.coordinates.insert(list.coordinates.end(), position.begin(),
                              position.begin() + list.axes);
    }
    first_ = number;
    count_ = list.size();
    if (count_ > 0) source_->session.Check(source_->Fill(list, values_));
  }

  std::shared_ptr<const Source> source_;
  RowPositions positions_;
  int64_t first_ = 0;
  int64_t count_ = 0;
  std::vector<double> values_;
};

absl::StatusOr<Reference> Reference::Open(Session& session,
                                          const v1::EncodingSpec& spec) {
  TableCache& cache = session.cache;
  POSENC_ASSIGN_OR_RETURN(CheckedSpec checked,
                          CheckedSpec::Create(spec, cache.store()));
  const v1::Dtype dtype =
      checked.signature().integer_valued ? v1::DTYPE_INT64 : v1::DTYPE_FLOAT64;
  const int width = ElementCount(checked.signature().row_shape);
  POSENC_ASSIGN_OR_RETURN(Table table, Table::Open(cache, checked, dtype));
  POSENC_ASSIGN_OR_RETURN(auto plan, cache.GetPlan(checked));
  return Reference(std::make_shared<const Source>(
      Source{session, std::move(checked), dtype, width, std::move(plan),
             std::move(table)}));
}

const CheckedSpec& Reference::checked() const { return source_->spec; }

int Reference::width() const { return source_->width; }

Predictor Reference::Predict(RowPositions positions) const {
  return [cursor = Cursor(source_, std::move(positions))](
             int64_t number, const Row&, Row& expected) mutable {
    const double* const values = cursor.Get(number);
    for (int c = 0; c < expected.width(); ++c) {
      expected.values[c] = values == nullptr ? 0 : values[c];
      expected.slack[c] = values == nullptr ? kInfinity : 0;
    }
    return 0.0;
  };
}

Predictor Reference::Predict(const RowPositions& positions,
                             const Formula& formula) const {
  // Where the spec's own row has each pair's sine and cosine.
  const std::vector<Channel> own = Formula::Of(spec())->model.channels;
  std::vector<int> places(2 * formula.model.pairs());
  for (size_t c = 0; c < own.size(); ++c) {
    if (own[c].pair >= 0) places[2 * own[c].pair + own[c].cosine] = c;
  }
  std::vector<int> sources;
  for (const auto [pair, cosine] : formula.model.channels) {
    sources.push_back(pair < 0 ? -1 : places[2 * pair + cosine]);
  }
  return [cursor = Cursor(source_, positions), sources = std::move(sources),
          coordinates = formula.Coordinates(positions),
          evaluator = WaveEvaluator(formula.model)](int64_t number, const Row&,
                                                    Row& expected) mutable {
    const double* const values = cursor.Get(number);
    for (int c = 0; c < expected.width(); ++c) {
      expected.values[c] =
          values == nullptr || sources[c] < 0 ? 0 : values[sources[c]];
    }
    return evaluator.Allow(coordinates.at(number), expected);
  };
}

}  // namespace posenc::diagnose
