#include "core/inspect/diagnose/damage_findings.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "core/inspect/diagnose/round_numbers.h"

namespace posenc::diagnose {

Finding NonFiniteFinding(const Damage& damage) {
  const bool past_float16 =
      damage.first_row > 65500 && damage.first_row < 65530;
  return {
      .code = v1::FINDING_CODE_NON_FINITE,
      .fault = absl::StrCat(
          Counted(damage.values, "value"), " in ", RowsInWords(damage),
          damage.values == 1 ? " is" : " are", " NaN or infinite"),
      .mend = past_float16
                  ? "keep positions out of float16, which ends at 65504"
                  : "look for an overflow in float16, a division by zero or "
                    "memory that was never written",
      .evidence = damage};
}

Finding FlatRowsFinding(const Damage& damage, int64_t total_rows, Use use) {
  if (use == Use::kAdded && std::abs(damage.seen) < 0.01) {
    return {.code = v1::FINDING_CODE_NOT_APPLIED,
            .fault = absl::StrCat("nothing was added to ", RowsInWords(damage)),
            .mend =
                "make the table as long as the sequence, and add it to "
                "every token",
            .equivalents = {v1::FINDING_CODE_CONSTANT_ROWS},
            .evidence = damage};
  }
  Finding finding = {
      .code = v1::FINDING_CODE_CONSTANT_ROWS,
      .fault = absl::StrCat(
          RowsInWords(damage), damage.rows == 1 ? " holds " : " hold ",
          damage.seen == 0 ? "only zeros" : "one value in every channel"),
      .mend =
          "look for a buffer that was never filled, or was reset when the "
          "weights were initialised or loaded",
      .evidence = damage};
  if (4 * damage.rows <= total_rows) {
    finding.equivalents = {v1::FINDING_CODE_CORRUPT_VALUES};
  }
  if (damage.rows == 1 && damage.seen == 0 && damage.first_row < 4) {
    finding.mend = "fill it, or if it is a padding row, say so in the spec";
  } else if (damage.first_row > 1 && damage.last_row == total_rows - 1) {
    finding.mend = "fill the table to its full length";
  }
  return finding;
}

Finding WrongValuesFinding(const Tally& tally, const Rows& rows) {
  const Damage& damage = tally.wrong();
  const int64_t total = rows.count * rows.width;
  const int channels = tally.WrongChannels();
  if (damage.values == 1 || 10 * damage.values <= total ||
      4 * damage.rows <= rows.count || 4 * channels <= rows.width) {
    return {
        .code = v1::FINDING_CODE_CORRUPT_VALUES,
        .fault = absl::StrCat(
            Counted(damage.values, "value"), " in ", RowsInWords(damage),
            damage.values > 1 && channels == 1
                ? absl::StrCat(", all in channel ", damage.first_channel, ",")
                : "",
            damage.values == 1 ? " is" : " are",
            " wrong while the others are right"),
        .mend =
            "look for an in-place write, dropout or a damaged file, and "
            "rebuild the table",
        .evidence = damage};
  }
  return {
      .code = v1::FINDING_CODE_MISMATCH,
      .fault = absl::StrCat(damage.values, " of ", total,
                            " values differ, and no change of layout, "
                            "frequencies, amplitude or positions explains it"),
      .mend =
          "check that this is the right tensor, saved before any "
          "normalisation, dropout or training",
      .evidence = damage};
}

Finding DriftFinding(const Damage& damage, double tolerance, bool spec_rounds) {
  return {
      .code = v1::FINDING_CODE_ANGLE_DRIFT,
      .fault = absl::StrCat(
          spec_rounds ? "the angles are not rounded as the spec's float32 "
                        "ones are, and differ from them by more than"
                      : "the formula is right, but float32 angles drift past",
          " the tolerance of ", Show(tolerance), " from row ", damage.first_row,
          " on"),
      .mend = spec_rounds
                  ? "take transformers' float32 steps in the same order, or "
                    "raise the tolerance"
                  : "form the angles in float64, or raise the tolerance if "
                    "the model was trained this way",
      .evidence = damage};
}

}  // namespace posenc::diagnose
