#include "core/inspect/diagnose/report/value_findings.h"

#include <cmath>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/inspect/diagnose/common/round_numbers.h"
#include "core/inspect/diagnose/report/patterns.h"
#include "core/inspect/diagnose/report/wording.h"

namespace posenc::diagnose {

Finding NonFiniteFinding(const BadValues& bad) {
  const bool past_float16 = bad.first_row > 65500 && bad.first_row < 65530;
  return {.code = v1::FINDING_CODE_NON_FINITE,
          .fault = absl::StrCat(
              Counted(bad.values, "value"), " in ", RowsInWords(bad),
              bad.values == 1 ? " is" : " are", " NaN or infinite"),
          .fix = past_float16
                     ? "keep positions out of float16, which ends at 65504"
                     : "look for an overflow in float16, a division by zero or "
                       "memory that was never written",
          .evidence = bad};
}

Finding FlatRowsFinding(const BadValues& bad, int64_t total_rows,
                        RowSource use) {
  if (use == RowSource::kAdded && std::abs(bad.seen) < 0.01) {
    return {.code = v1::FINDING_CODE_NOT_APPLIED,
            .fault = absl::StrCat("nothing was added to ", RowsInWords(bad)),
            .fix =
                "make the table as long as the sequence, and add it to "
                "every token",
            .equivalents = {v1::FINDING_CODE_CONSTANT_ROWS},
            .evidence = bad};
  }
  Finding finding = {
      .code = v1::FINDING_CODE_CONSTANT_ROWS,
      .fault = absl::StrCat(
          bad.where.empty() || absl::StrContains(bad.where, " rows of ")
              ? ""
              : "the rows of ",
          RowsInWords(bad),
          bad.rows == 1 && bad.where.empty() ? " holds " : " hold ",
          bad.seen == 0 ? "only zeros" : "one value in every channel"),
      .fix =
          "look for a buffer that was never filled, or was reset when the "
          "weights were initialised or loaded",
      .evidence = bad};
  if (4 * bad.rows <= total_rows) {
    finding.equivalents = {v1::FINDING_CODE_CORRUPT_VALUES};
  }
  if (use != RowSource::kTable) {
    finding.fix = "check that the whole output is written";
  } else if (bad.rows == 1 && bad.seen == 0 && bad.first_row < 4) {
    finding.fix = "fill it, or if it is a padding row, say so in the spec";
  } else if (bad.first_row > 1 && bad.last_row == total_rows - 1) {
    finding.fix = "fill the table to its full length";
  }
  return finding;
}

std::optional<Finding> FindPattern(const ErrorStats& stats, const Rows& rows) {
  const BadValues& bad = stats.wrong();
  const std::vector<int> channels = stats.WrongChannels();
  const int64_t count = channels.size();
  const bool dense = bad.values >= 3 && 2 * bad.values >= bad.rows * count;
  const bool some_channels = 10 * count < 9 * rows.width;
  const bool whole_rows = 2 * count > rows.width;
  // Damage to a file lies in one run, or is scattered over single values.
  const bool scattered_rows = whole_rows && rows.width >= 4 && bad.rows >= 3 &&
                              2 * bad.rows < bad.last_row - bad.first_row;
  const bool by_rows =
      dense && (scattered_rows || (stats.wrong_rows().IsRegular() &&
                                   (bad.rows >= 3 || whole_rows)));
  const bool by_channels =
      some_channels && bad.rows >= 3 &&
      ((dense && (by_rows || 2 * bad.rows > rows.count)) ||
       (4 * count <= rows.width && bad.values >= 4 * count));
  if (!by_rows && !by_channels) return std::nullopt;
  return Finding{
      .code = v1::FINDING_CODE_MISMATCH,
      .fault = absl::StrCat("the values are wrong only in ",
                            by_channels ? ChannelsInWords(rows, channels) : "",
                            by_channels && by_rows ? " of " : "",
                            by_rows ? RowsInWords(bad) : ""),
      .fix =
          "look for an index, a slice or a mask that treats those differently",
      .evidence = bad};
}

Finding WrongValuesFinding(const ErrorStats& stats, const Rows& rows) {
  if (std::optional<Finding> pattern = FindPattern(stats, rows)) {
    return *pattern;
  }
  const BadValues& bad = stats.wrong();
  const int64_t total = rows.count * rows.width;
  const int64_t channels = stats.WrongChannels().size();
  if (bad.values == 1 || 10 * bad.values <= total ||
      4 * bad.rows <= rows.count || 4 * channels <= rows.width) {
    return {
        .code = v1::FINDING_CODE_CORRUPT_VALUES,
        .fault = absl::StrCat(
            Counted(bad.values, "value"), " in ", RowsInWords(bad),
            bad.values > 1 && channels == 1
                ? absl::StrCat(", all in ",
                               ChannelsInWords(rows, {bad.first_channel}), ",")
                : "",
            bad.values == 1 ? " is" : " are",
            " wrong while the others are right"),
        .fix =
            "look for an in-place write, dropout or a damaged file, and "
            "rebuild the table",
        .evidence = bad};
  }
  return {
      .code = v1::FINDING_CODE_MISMATCH,
      .fault = absl::StrCat(bad.values, " of ", total,
                            " values differ, and no change of layout, "
                            "frequencies, amplitude or positions explains it"),
      .fix =
          "check that this is the right tensor, saved before any "
          "normalisation, dropout or training",
      .evidence = bad};
}

Finding DriftFinding(const BadValues& bad, double tolerance, bool spec_rounds) {
  return {
      .code = v1::FINDING_CODE_ANGLE_DRIFT,
      .fault = absl::StrCat(
          spec_rounds ? "the angles are not rounded as the spec's float32 "
                        "ones are, and differ from them by more than"
                      : "the formula is right, but float32 angles drift past",
          " the tolerance of ", Show(tolerance)),
      .fix = spec_rounds
                 ? "do the float32 operations in the same order as "
                   "transformers, or "
                   "raise the tolerance"
                 : "form the angles in float64, or raise the tolerance if "
                   "the model was trained this way",
      .evidence = bad};
}

Finding AmplitudeFinding(double factor, double amplitude, RowSource use) {
  const auto is = [&](double number) {
    return std::abs(factor / number - 1) < 4e-3;
  };
  Finding finding = {v1::FINDING_CODE_WRONG_AMPLITUDE,
                     absl::StrCat("the amplitude is ", Show(factor * amplitude),
                                  ", not ", Show(amplitude)),
                     absl::StrCat("take out the factor of ", Show(factor, 4)),
                     {},
                     {{"amplitude", factor * amplitude}}};
  if (use == RowSource::kAdded && is(2)) {
    finding.code = v1::FINDING_CODE_APPLIED_TWICE;
    finding.equivalents = {v1::FINDING_CODE_WRONG_AMPLITUDE};
    finding.fault = "the encoding was added twice, or its amplitude is doubled";
    finding.fix = "add it once, and check whether the model already adds it";
  } else if (amplitude != 1 && is(amplitude)) {
    finding.fix =
        "apply the attention factor once: it is the final amplitude, "
        "and not a multiplier of the one that the scaling gives";
  } else if (amplitude != 1 && is(1 / amplitude)) {
    finding.fix =
        absl::StrCat("multiply the cosines and sines by ", Show(amplitude));
  } else if (use == RowSource::kAdded && factor > 0) {
    finding.fix += ", and scale the embeddings before the sum, not after it";
  }
  return finding;
}

Finding UninitializedFinding(const std::string& fault) {
  return {v1::FINDING_CODE_UNINITIALIZED,
          fault + ", as in memory that was never initialized",
          "compute the buffer again after building the model on the meta "
          "device or calling to_empty, "
          "since loading a checkpoint does not fill a non-persistent buffer"};
}

Finding DigitsFinding(int decimals, bool cut) {
  return {v1::FINDING_CODE_CORRUPT_VALUES,
          absl::StrCat(
              "the values were ", cut ? "cut" : "rounded", " to ",
              decimals == 0 ? "whole numbers" : Counted(decimals, "decimal")),
          decimals == 0 ? "keep them in an array of floats, not of integers"
                        : "keep every digit, or if they were only printed so, "
                          "give the text as a CSV file",
          {v1::FINDING_CODE_MISMATCH},
          {{"decimals", decimals}}};
}

}  // namespace posenc::diagnose
