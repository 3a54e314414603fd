#include "core/inspect/diagnose/explain/similar_specs.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <functional>
#include <numeric>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/encodings/checked_spec.h"
#include "core/encodings/families/t5_buckets.h"
#include "core/inspect/diagnose/report/position_findings.h"

namespace posenc::diagnose {
namespace {

class SimilarSpecs {
 public:
  SimilarSpecs(Session& session, const Reference& own,
               const RowPositions& positions)
      : session_(session), own_(own), positions_(positions) {}

  std::vector<Explanation> Take() { return std::move(explanations_); }

  void AddForDistances();
  void AddForBuckets();
  void AddForWindow();
  void AddForResampling();

 private:
  void Add(const v1::EncodingSpec& spec, Finding finding) {
    const absl::StatusOr<Reference> other = Reference::Open(session_, spec);
    if (!other.ok()) return;
    // A shorter table would agree with anything in the rows that it lacks.
    if (other->checked().signature().domain.length !=
        own_.checked().signature().domain.length) {
      return;
    }
    explanations_.push_back(
        {{std::move(finding)}, other->Predict(positions_), other->spec()});
  }

  void AddMoved(double factor, double shift, Finding finding) {
    explanations_.push_back(
        {{std::move(finding)},
         own_.Predict(positions_.Moved([=](const Point& position) {
           return Point{factor * position[0] + shift};
         }))});
  }

  Session& session_;
  const Reference& own_;
  const RowPositions& positions_;
  std::vector<Explanation> explanations_;
};

std::string BucketsInWords(const v1::T5BucketsSpec& spec) {
  return absl::StrCat(
      spec.stack() == v1::T5_STACK_ENCODER ? "an encoder's " : "a decoder's ",
      spec.buckets(), " up to a distance of ", spec.max_distance());
}

void SimilarSpecs::AddForDistances() {
  constexpr int kFurthestShift = 16;
  AddMoved(
      -1, 0,
      {v1::FINDING_CODE_AXES_SWAPPED,
       "queries and keys are swapped, so every distance has the wrong sign",
       "take the key's index minus the query's",
       {v1::FINDING_CODE_WRONG_POSITION_IDS}});
  for (double distance = 1; distance <= kFurthestShift; ++distance) {
    for (const double shift : {distance, -distance}) {
      AddMoved(1, shift, ShiftFinding({shift}, positions_));
    }
  }
}

void SimilarSpecs::AddForBuckets() {
  const v1::T5BucketsSpec& own = own_.spec().t5_buckets();
  std::vector<v1::EncodingSpec> specs = UsualBucketSpecs();
  specs.insert(specs.begin(), own_.spec())
      ->mutable_t5_buckets()
      ->set_stack(own.stack() == v1::T5_STACK_ENCODER ? v1::T5_STACK_DECODER
                                                      : v1::T5_STACK_ENCODER);
  for (const v1::EncodingSpec& spec : specs) {
    const v1::T5BucketsSpec& found = spec.t5_buckets();
    const bool same_stack = found.stack() == own.stack();
    Add(spec, {same_stack ? v1::FINDING_CODE_WRONG_FREQUENCIES
                          : v1::FINDING_CODE_WRONG_LAYOUT,
               absl::StrCat("the buckets are ", BucketsInWords(found), ", not ",
                            BucketsInWords(own)),
               same_stack ? "read both numbers from the config"
                          : "use bidirectional buckets in the encoder only",
               {},
               {{"buckets", found.buckets()},
                {"max_distance", found.max_distance()}}});
  }
  explanations_.push_back(
      {{{v1::FINDING_CODE_WRONG_FREQUENCIES,
         absl::StrCat("the buckets keep growing past a distance of ",
                      own.max_distance()),
         "clamp them to the last bucket of their direction"}},
       [exact = own_.Predict(positions_), positions = positions_,
        limit = own.max_distance()](int64_t number, const Row& seen, Row& row) {
         exact(number, seen, row);
         if (std::abs(positions.at(number)[0]) >= limit) {
           row.values[0] = std::max(row.values[0], seen.values[0]);
         }
         return 0.0;
       }});
}

void SimilarSpecs::AddForWindow() {
  const v1::WindowOffsets& window = own_.spec().relative_index().window();
  const int64_t first_cell = window.class_token() ? 1 : 0;
  const int64_t tokens =
      first_cell + std::accumulate(window.shape().begin(), window.shape().end(),
                                   int64_t{1}, std::multiplies());
  const auto add = [&](auto move, std::string fault, std::string fix) {
    explanations_.push_back(
        {{{v1::FINDING_CODE_AXES_SWAPPED,
           std::move(fault),
           std::move(fix),
           {v1::FINDING_CODE_WRONG_POSITION_IDS}}},
         own_.Predict(positions_.Moved([=](const Point& position) {
           const auto [query, key] = std::lldiv(position[0], tokens);
           return Point{static_cast<double>(move(query, key))};
         }))});
  };
  add([=](int64_t query, int64_t key) { return key * tokens + query; },
      "queries and keys are swapped, so every offset has the wrong sign",
      "take the query's cell minus the key's");
  if (window.shape_size() != 2) return;
  const auto by_columns = [=, height = window.shape(0),
                           width = window.shape(1)](int64_t token) {
    const int64_t cell = token - first_cell;
    return cell < 0 ? token
                    : first_cell + cell % height * width + cell / height;
  };
  add([=](int64_t query,
          int64_t key) { return by_columns(query) * tokens + by_columns(key); },
      "the window's cells are numbered column by column",
      "flatten it row by row, as with meshgrid(indexing=\"ij\")");
  explanations_.push_back(
      {{{v1::FINDING_CODE_AXES_SWAPPED,
         "the window's rows are as long as it is high, not as it is wide",
         "divide a cell's number by the width to get its row"}},
       [=, exact = own_.Predict(positions_), positions = positions_,
        height = window.shape(0),
        width = window.shape(1)](int64_t number, const Row& seen, Row& row) {
         exact(number, seen, row);
         const auto [query, key] = std::lldiv(positions.at(number)[0], tokens);
         if (std::min(query, key) < first_cell) return 0.0;
         const auto [y, x] = std::lldiv(query - first_cell, height);
         const auto [key_y, key_x] = std::lldiv(key - first_cell, height);
         row.values[0] =
             (y - key_y + height - 1) * (2 * width - 1) + x - key_x + width - 1;
         return 0.0;
       }});
  v1::EncodingSpec transposed = own_.spec();
  transposed.mutable_relative_index()
      ->mutable_window()
      ->mutable_shape()
      ->SwapElements(0, 1);
  Add(transposed,
      {v1::FINDING_CODE_AXES_SWAPPED,
       "the window's height and width are swapped", "pass the height first"});
}

void SimilarSpecs::AddForResampling() {
  const v1::Resampling& own = own_.spec().learned().resampling();
  for (int changes = 1; changes < 8; ++changes) {
    v1::EncodingSpec spec = own_.spec();
    v1::Resampling& other = *spec.mutable_learned()->mutable_resampling();
    const auto settings = [](const v1::Resampling& resampling) {
      return absl::StrCat(
          resampling.filter() == v1::RESAMPLING_FILTER_LINEAR ? "linear"
                                                              : "bicubic",
          " interpolation, align_corners=",
          resampling.align_corners() ? "True" : "False",
          " and antialias=", resampling.antialias() ? "True" : "False");
    };
    if ((changes & 1) != 0) other.set_align_corners(!own.align_corners());
    if ((changes & 2) != 0) other.set_antialias(!own.antialias());
    if ((changes & 4) != 0) {
      other.set_filter(own.filter() == v1::RESAMPLING_FILTER_LINEAR
                           ? v1::RESAMPLING_FILTER_BICUBIC
                           : v1::RESAMPLING_FILTER_LINEAR);
    }
    Add(spec, {v1::FINDING_CODE_WRONG_POSITION_IDS,
               absl::StrCat("the table was resized with ", settings(other),
                            ", so its rows were sampled at other places"),
               absl::StrCat("resize it with ", settings(own))});
  }
  v1::EncodingSpec stored = own_.spec();
  stored.mutable_learned()->clear_resampling();
  stored.mutable_learned()->clear_past_end();
  Add(stored, {v1::FINDING_CODE_SHAPE_MISMATCH,
               "these are the stored rows as they are, although the grid has "
               "another shape",
               "resample whenever the shape differs, even if the number of "
               "tokens does not",
               {v1::FINDING_CODE_WRONG_POSITION_IDS}});
}

}  // namespace

std::vector<Explanation> ExplanationsFromSimilarSpecs(
    Session& session, const Reference& own, const RowPositions& positions) {
  SimilarSpecs similar(session, own, positions);
  if (own.spec().relative_index().has_window()) {
    similar.AddForWindow();
  } else if (HoldsIndices(own.spec())) {
    similar.AddForDistances();
  }
  if (own.spec().has_t5_buckets()) similar.AddForBuckets();
  if (own.spec().learned().has_resampling()) similar.AddForResampling();
  return similar.Take();
}

}  // namespace posenc::diagnose
