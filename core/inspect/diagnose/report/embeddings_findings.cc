#include "core/inspect/diagnose/report/embeddings_findings.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/inspect/diagnose/common/round_numbers.h"
#include "core/inspect/diagnose/common/rows.h"
#include "core/inspect/diagnose/report/frequency_findings.h"
#include "core/inspect/diagnose/report/table_findings.h"
#include "core/tensor/tensor_info.h"

namespace posenc::diagnose {
namespace {

// Embeddings that were multiplied by less than this are not in the result.
constexpr double kVanishingScale = 1e-6;

std::vector<int64_t> WithoutOnes(std::vector<int64_t> shape) {
  shape.erase(std::remove(shape.begin(), shape.end() - 1, 1), shape.end() - 1);
  return shape;
}

}  // namespace

std::optional<Finding> FindShapeFault(
    const Question& question, const std::optional<RowContext>& context) {
  const std::vector<int64_t> shape = question.subject.values.shape();
  const auto fault = [&](const std::string& but, std::string fix) {
    return Finding{v1::FINDING_CODE_SHAPE_MISMATCH,
                   absl::StrCat("the encoded embeddings have the shape ",
                                FormatShape(shape), ", but ", but),
                   std::move(fix)};
  };
  std::vector<int64_t> before = question.before->shape();
  const int64_t table_width = shape.back() > before.back()
                                  ? shape.back() - before.back()
                                  : shape.back();
  const bool rotates =
      question.reference && question.reference->spec().has_rotary();
  // An encoding may have been concatenated.
  if (!rotates) before.back() = std::max(before.back(), shape.back());
  if (WithoutOnes(before) != WithoutOnes(shape)) {
    return fault("had " + FormatShape(question.before->shape()) + " before",
                 "look for a broadcast or a transpose");
  }
  if (!context) {
    return fault(absl::StrCat("there are ", question.positions.placement.count,
                              " positions"),
                 "give one for each step or for each token, or correct the "
                 "sequence axis");
  }
  if (question.learned_table) {
    const std::vector<int64_t> table = question.learned_table->shape();
    const double last = context->positions.at(context->positions.count - 1)[0];
    if (table[1] == table_width && last < table[0]) return std::nullopt;
    return fault(
        "the learned table has the shape " + FormatShape(table),
        "give a table that is as wide, and has a row for each position");
  }
  if (!question.reference) return std::nullopt;
  const v1::EncodingSpec& spec = question.reference->spec();
  const int width = spec.has_rotary() ? spec.rotary().head_dim()
                                      : question.reference->width();
  if (width == table_width) {
    return FindOverrun(*question.reference, context->positions);
  }
  return fault(absl::StrCat("the encoding is for a width of ", width),
               spec.has_rotary()
                   ? "dump them with each head on a row of its own"
                   : "correct the spec");
}

Finding NotAppliedFinding(RowSource use, const std::vector<int64_t>& shape) {
  if (use == RowSource::kAdded) {
    return {v1::FINDING_CODE_NOT_APPLIED,
            "the encoding was not applied, or its table is all zeros",
            "check that the result is used, and that the table is filled",
            {v1::FINDING_CODE_CONSTANT_ROWS}};
  }
  Finding finding = {
      v1::FINDING_CODE_NOT_APPLIED,
      "nothing was rotated: the rotation was skipped, or every position is 0",
      "check that the rotation's result is used, and check its position ids",
      {v1::FINDING_CODE_WRONG_POSITION_IDS, v1::FINDING_CODE_POSITION_OFFSET}};
  if (std::count(shape.begin(), shape.end(), 1) > 0) {
    finding.fault += ", as when an axis of length 1 is taken for the sequence";
    finding.equivalents.push_back(v1::FINDING_CODE_AXES_SWAPPED);
  }
  return finding;
}

Finding ForgottenOffsetFinding(double position) {
  return {v1::FINDING_CODE_POSITION_OFFSET,
          absl::StrCat(
              "the token is rotated as at position 0, not ", Show(position),
              ": the cache's offset is forgotten, or the rotation is skipped"),
          "when decoding, start the positions at the length of the cache",
          {v1::FINDING_CODE_NOT_APPLIED, v1::FINDING_CODE_WRONG_POSITION_IDS},
          {{"offset", -position}}};
}

Finding BackwardsFinding() {
  return {v1::FINDING_CODE_WRONG_FREQUENCIES,
          "the rotation runs backwards, unlike that of nearly every model",
          RotationFix(/*reversed=*/false) +
              ", or if that is meant, give a spec with `reversed`",
          {v1::FINDING_CODE_WRONG_LAYOUT, v1::FINDING_CODE_WRONG_POSITION_IDS},
          {{"factor", -1}}};
}

Finding DoubledFinding(RowSource use) {
  const std::string fix = "apply it once, or if that is meant, give the spec";
  if (use == RowSource::kAdded) {
    return {v1::FINDING_CODE_APPLIED_TWICE,
            "the amplitude is 2, as when the encoding is added twice",
            fix,
            {v1::FINDING_CODE_WRONG_AMPLITUDE}};
  }
  return {v1::FINDING_CODE_APPLIED_TWICE,
          "every angle is twice the usual one: the rotation was applied twice, "
          "or the position ids or the frequencies are doubled",
          fix,
          {v1::FINDING_CODE_WRONG_FREQUENCIES,
           v1::FINDING_CODE_WRONG_POSITION_IDS}};
}

void ReportSizes(const Embeddings& embeddings, double scale,
                 std::optional<double> wanted_scale, Outcome& outcome) {
  if (wanted_scale && scale != *wanted_scale) {
    outcome.findings.push_back(
        {v1::FINDING_CODE_WRONG_AMPLITUDE,
         absl::StrCat("the embeddings were multiplied by ", Show(scale, 5),
                      ", not by ", Show(*wanted_scale, 5)),
         "scale them once, before the table is added",
         {},
         {{"scale", scale}}});
  } else if (std::abs(scale) < kVanishingScale) {
    outcome.findings.push_back(
        {v1::FINDING_CODE_MISMATCH,
         "the result is the encoding alone, without the embeddings",
         "add it to the embeddings instead of assigning it"});
  } else if (!wanted_scale && scale != 1) {
    outcome.notes.push_back(
        absl::StrCat("The embeddings were multiplied by ", Show(scale, 5),
                     scale == std::sqrt(embeddings.after.width)
                         ? ", the square root of their width,"
                         : "",
                     " before the sum."));
  }
  const double encoding = TypicalSize(Sample::Spread(embeddings.Added(scale)));
  const double own =
      std::abs(scale) * TypicalSize(Sample::Spread(embeddings.before));
  if (own == 0 || std::abs(scale) < kVanishingScale ||
      outcome.Has(v1::FINDING_CODE_NOT_APPLIED)) {
    return;
  }
  outcome.details.set_encoding_to_embedding_ratio(encoding / own);
  outcome.notes.push_back(absl::StrCat(
      "The encoding is ", Show(encoding / own, 2),
      " times the size of the embeddings (root mean squares of ",
      Show(encoding, 3), " and ", Show(own, 3), ")",
      encoding > 10 * own ? ", so it may swamp the token embeddings; scale the "
                            "embeddings up before the sum."
      : own > 100 * encoding
          ? ", so the embeddings may swamp the position information."
          : "."));
}

}  // namespace posenc::diagnose
