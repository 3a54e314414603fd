#include "core/inspect/diagnose/explain/identify.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/encodings/families/t5_buckets.h"
#include "core/inspect/diagnose/common/precision.h"
#include "core/inspect/diagnose/common/round_numbers.h"
#include "core/inspect/diagnose/compare/compare_rows.h"
#include "core/inspect/diagnose/compare/expectation.h"
#include "core/inspect/diagnose/explain/formula_slips.h"
#include "core/inspect/diagnose/explain/frequency_candidates.h"
#include "core/inspect/diagnose/explain/wave_search.h"
#include "core/inspect/diagnose/predict/reference.h"
#include "core/inspect/diagnose/report/frequency_findings.h"

namespace posenc::diagnose {
namespace {

bool IsZero(const Row& row) {
  return row.IsFlat() && std::abs(row.values[0]) <= row.slack[0] &&
         row.slack[0] < kInfinity;
}

// For each block of channels, the first cell in which it differs from the first
// of all: the stride of its axis, if this is a grid.
std::vector<int64_t> StridesOf(const Rows& rows, int64_t first_cell,
                               const std::vector<int>& dims) {
  constexpr int64_t kMostValues = 1 << 23;
  std::vector<int64_t> strides(dims.size());
  Row first;
  Row row;
  rows.Read(first_cell, first);
  for (int64_t cell = 1;
       cell < std::min(rows.count - first_cell, kMostValues / rows.width) &&
       std::count(strides.begin(), strides.end(), 0) > 0;
       ++cell) {
    rows.Read(first_cell + cell, row);
    for (size_t block = 0, c = 0; block < dims.size(); ++block) {
      int changed = 0;
      for (int i = 0; i < dims[block]; ++i, ++c) {
        changed += std::abs(row.values[c] - first.values[c]) >
                   row.slack[c] + first.slack[c];
      }
      // More than a corrupt value or two would change.
      if (strides[block] == 0 && changed > 1 + dims[block] / 16) {
        strides[block] = cell;
      }
    }
  }
  return strides;
}

// The grid whose blocks of channels are `dims` wide, if they change as a grid's
// do.
std::optional<v1::EncodingSpec> FindGrid(const Rows& rows,
                                         const std::vector<int>& dims) {
  constexpr int kMostClassRows = 8;
  if (std::accumulate(dims.begin(), dims.end(), 0) != rows.width) {
    return std::nullopt;
  }
  int class_rows = 0;
  for (Row row; class_rows < std::min<int64_t>(kMostClassRows, rows.count - 1);
       ++class_rows) {
    rows.Read(class_rows, row);
    if (!IsZero(row)) break;
  }
  const std::vector<int64_t> strides = StridesOf(rows, class_rows, dims);
  std::vector<int> blocks(dims.size());
  std::iota(blocks.begin(), blocks.end(), 0);
  std::sort(blocks.begin(), blocks.end(),
            [&](int a, int b) { return strides[a] > strides[b]; });

  v1::EncodingSpec spec;
  v1::GridSpec& grid = *spec.mutable_grid();
  grid.set_class_rows(class_rows);
  for (size_t i = 0; i < dims.size(); ++i) grid.add_channel_order(0);
  int64_t cells = rows.count - class_rows;
  for (const int block : blocks) {
    const int64_t stride = strides[block];
    if (stride == 0 || stride == cells || cells % stride != 0) {
      return std::nullopt;
    }
    grid.set_channel_order(block, grid.axes_size());
    v1::GridAxis& axis = *grid.add_axes();
    axis.set_dim(dims[block]);
    axis.set_length(cells / stride);
    cells = stride;
  }
  if (cells != 1) return std::nullopt;
  return spec;
}

// fairseq's tables have one row of zeros near the top.
void AdoptPaddingRow(const Sample& sample, IdentifiedSpec& identified) {
  if (!identified.spec.has_sinusoidal() ||
      std::count_if(sample.rows.begin(), sample.rows.end(), IsZero) != 1) {
    return;
  }
  const auto index =
      std::find_if(sample.rows.begin(), sample.rows.end(), IsZero) -
      sample.rows.begin();
  v1::SinusoidalSpec& spec = *identified.spec.mutable_sinusoidal();
  const double row = identified.context.positions.at(sample.numbers[index])[0] +
                     spec.position_offset();
  if (row >= 0 && row < 4 && row == std::floor(row)) spec.set_padding_row(row);
}

std::optional<IdentifiedSpec> FitStartingPoint(const StartingPoint& start,
                                               const Sample& sample) {
  std::optional<WaveFit> fit =
      SearchWaves(WaveProblemFor(start.formula, start.context), sample,
                  /*allow_low_precision=*/true);
  if (!fit) return std::nullopt;
  const Formula& formula = fit->variant.formula;
  FrequencyCandidate& candidate = fit->candidate;
  IdentifiedSpec identified = {.context = start.context, .cost = fit->cost};

  // A free parameter for each row or pair fits too much data to identify a
  // family.
  const bool vague = fit->decoded_ids || fit->model.low_precision;
  if (vague && (fit->model.pairs() < 4 || fit->model.linear)) {
    return std::nullopt;
  }
  if (candidate.kind == FrequencyCandidate::kGeometricSlopes ||
      candidate.kind == FrequencyCandidate::kRounded) {
    candidate = FrequencyCandidate::Own(formula);
  }
  if (formula.spec.has_rotary() || formula.spec.has_alibi()) {
    identified.shift = fit->model.axes == 1 ? fit->shift[0] : 0;
  }
  if (formula.spec.has_alibi()) {
    std::swap(identified.step, candidate.factors[0]);
  }

  const std::optional<v1::EncodingSpec> spec = fit->ToSpec();
  if (!spec ||
      (!spec->has_rotary() && !spec->has_alibi() &&
       LayoutOf(formula.arrangement.order) == v1::LAYOUT_UNSPECIFIED)) {
    return std::nullopt;
  }
  identified.spec = *spec;
  AdoptPaddingRow(sample, identified);
  identified.formula = Formula::Of(
      identified.spec,
      start.keeps_channels ? start.formula.arrangement : formula.arrangement);
  if (!identified.formula) return std::nullopt;
  if (start.keeps_channels) {
    identified.formula->model.channels = start.formula.model.channels;
  }
  return identified;
}

// The usual formula, if the rows come from a slip in it. A search would take
// some of those for an unusual base.
std::optional<IdentifiedSpec> FitSlip(const StartingPoint& start,
                                      const Sample& sample) {
  std::vector<Formula> formulas = {start.formula};
  for (const v1::Layout layout : {v1::LAYOUT_SIN_COS, v1::LAYOUT_COS_SIN}) {
    if (!start.formula.spec.has_sinusoidal()) break;
    formulas.push_back(
        *Formula::Of(WithChanges(start.formula.spec, {.layout = layout})));
  }
  for (const Formula& formula : formulas) {
    if (ExplainBySlips(formula, start.context.positions)(sample, true)) {
      return IdentifiedSpec{formula.spec, formula, start.context};
    }
  }
  return std::nullopt;
}

// What a spec's own summary leaves out.
std::string Describe(const IdentifiedSpec& identified,
                     const Reference& reference) {
  std::string text = reference.checked().Summary();
  if (identified.formula && identified.formula->model.amplitude != 1) {
    absl::StrAppend(&text, " Its amplitude is ",
                    Show(identified.formula->model.amplitude), ".");
  }
  if (identified.shift != 0 || identified.step != 1) {
    const RowPositions positions =
        identified.Place(identified.context.positions);
    absl::StrAppend(&text, " The rows are at positions ",
                    Show(positions.at(0)[0]), ", ", Show(positions.at(1)[0]),
                    " and so on.");
  }
  return text;
}

// Frequencies that fit no formula, but are all 16-bit numbers, were probably
// rounded from one.
void LookForRoundedFrequencies(const IdentifiedSpec& identified,
                               Outcome& outcome) {
  const auto& values = identified.spec.rotary().frequencies().values();
  for (const Format format : {Format::kBfloat16, Format::kFloat16}) {
    const auto on_grid =
        std::count_if(values.begin(), values.end(), [&](double value) {
          return value != 0 && std::abs(RoundTo(format, value) / value - 1) <
                                   Epsilon(format) / 32;
        });
    if (on_grid >= 8 && 4 * on_grid >= 3 * values.size()) {
      outcome.findings.push_back(
          RoundedFrequenciesFinding(*identified.formula, format));
      return;
    }
  }
}

using FitSpec = std::function<std::optional<IdentifiedSpec>(const Sample&)>;
using TakeSpec = std::function<void(std::optional<IdentifiedSpec>, Outcome)>;

void CompareWithIdentified(Session& session, const Rows& rows,
                           const IdentifiedSpec& identified,
                           const TakeSpec& then) {
  const absl::StatusOr<Reference> reference =
      Reference::Open(session, identified.spec);
  if (!reference.ok()) return then(std::nullopt, {});
  RowContext context = identified.context;
  context.positions = identified.Place(context.positions);
  for (PositionMistake& other : context.position_mistakes) {
    other.placement = identified.Place(other.placement);
  }
  CompareAndExplain(
      session, rows,
      ExpectSpec(session, *reference, identified.formula, context, rows),
      [=, summary = Describe(identified, *reference)](Outcome outcome) {
        outcome.summary = summary;
        LookForRoundedFrequencies(identified, outcome);
        then(identified, std::move(outcome));
      });
}

}  // namespace

RowPositions IdentifiedSpec::Place(const RowPositions& given) const {
  if (shift == 0 && step == 1) return given;
  return given.Moved([shift = shift, step = step](const Point& position) {
    return Point{step * (position[0] + shift)};
  });
}

std::vector<StartingPoint> StartingPointsFor(const Rows& sequence,
                                             const RowContext& context,
                                             const RowPositions& tokens) {
  const int width = sequence.width;
  const int axes = context.positions.axes;
  std::vector<StartingPoint> starts;
  const auto add = [&](const v1::EncodingSpec& spec, const RowContext& where,
                       std::optional<Arrangement> arrangement = std::nullopt) {
    if (std::optional<Formula> formula = Formula::Of(spec, arrangement)) {
      starts.push_back({*std::move(formula), where});
    }
  };
  v1::EncodingSpec spec;
  if (axes > 1) {
    for (int axis = 0; axis < axes && width % axes == 0; ++axis) {
      spec.mutable_grid()->add_axes()->set_dim(width / axes);
    }
    add(spec, context);
    return starts;
  }
  const int eighth = width / 8;
  for (const std::vector<int>& dims :
       {std::vector(2, width / 2), std::vector(3, width / 3),
        std::vector{2 * eighth, 3 * eighth, 3 * eighth}}) {
    if (const std::optional<v1::EncodingSpec> grid = FindGrid(sequence, dims)) {
      add(*grid, {.positions = tokens, .use = context.use});
    }
  }
  spec.mutable_sinusoidal()->set_dim(width);
  if (width > 1) add(spec, context);
  if (context.use != RowSource::kTable) return starts;
  add(PlainRotary(width, v1::PAIRING_HALF), context);
  spec.mutable_alibi()->set_heads(width);
  add(spec, context);
  return starts;
}

v1::EncodingSpec PlainRotary(int head_dim, v1::Pairing pairing) {
  v1::EncodingSpec spec;
  spec.mutable_rotary()->set_head_dim(head_dim);
  spec.mutable_rotary()->set_pairing(pairing);
  return spec;
}

std::optional<IdentifiedSpec> FitStartingPoints(
    const std::vector<StartingPoint>& starts, const Sample& sample) {
  constexpr int kHeadRows = 12;
  // Identical rows could be one position of almost any encoding.
  if (std::all_of(sample.rows.begin(), sample.rows.end(), [&](const Row& row) {
        return row.values == sample.rows[0].values;
      })) {
    return std::nullopt;
  }
  for (const StartingPoint& start : starts) {
    if (auto identified = FitSlip(start, sample)) return identified;
  }
  for (const StartingPoint& start : starts) {
    if (auto identified = FitStartingPoint(start, sample)) return identified;
  }
  if (sample.size() <= kHeadRows) return std::nullopt;
  const Sample head = sample.Head(kHeadRows);
  for (const StartingPoint& start : starts) {
    if (auto identified = FitStartingPoint(start, head)) return identified;
  }
  return std::nullopt;
}

std::optional<IdentifiedSpec> FitBuckets(Session& session, const Sample& sample,
                                         const RowContext& context) {
  if (context.positions.axes > 1) return std::nullopt;
  // Distances are often listed from -n to n, or counted backwards.
  const double middle = std::floor((context.positions.count - 1) / 2.0);
  for (const v1::EncodingSpec& spec : UsualBucketSpecs()) {
    const absl::StatusOr<Reference> reference = Reference::Open(session, spec);
    if (!reference.ok()) continue;
    for (const auto& [shift, step] :
         {std::pair(0.0, 1.0), {-middle, 1}, {-middle - 1, 1}, {0, -1}}) {
      const IdentifiedSpec identified = {.spec = reference->spec(),
                                         .context = context,
                                         .shift = shift,
                                         .step = step};
      if (sample.Fits(
              reference->Predict(identified.Place(context.positions)))) {
        return identified;
      }
    }
  }
  return std::nullopt;
}

void Identify(Session& session, const Rows& rows, FitSpec fit, TakeSpec then) {
  const std::optional<IdentifiedSpec> first = fit(Sample::Spread(rows));
  if (!first) return then(std::nullopt, {});
  CompareWithIdentified(
      session, rows, *first,
      [&session, rows, fit = std::move(fit), then = std::move(then)](
          std::optional<IdentifiedSpec> identified, Outcome outcome) {
        if (identified && !outcome.examples.empty()) {
          const auto second = fit(Sample::Spread(rows, outcome.examples));
          if (second && second->spec.SerializeAsString() !=
                            identified->spec.SerializeAsString()) {
            return CompareWithIdentified(session, rows, *second, then);
          }
        }
        then(std::move(identified), std::move(outcome));
      });
}

}  // namespace posenc::diagnose
