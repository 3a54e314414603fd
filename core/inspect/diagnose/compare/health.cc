#include "core/inspect/diagnose/compare/health.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <unordered_map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/inspect/diagnose/common/bad_values.h"
#include "core/inspect/diagnose/common/finding.h"
#include "core/inspect/diagnose/common/round_numbers.h"
#include "core/inspect/diagnose/compare/learned_evidence.h"
#include "core/inspect/diagnose/explain/uninitialized.h"
#include "core/inspect/diagnose/report/value_findings.h"
#include "core/inspect/diagnose/report/wording.h"
#include "core/tensor/chunk.h"

namespace posenc::diagnose {
namespace {

constexpr int64_t kProfileEntries = 16;
constexpr int64_t kFewestRowsToJudge = 8;

// Narrower rows may be equal by chance.
constexpr int kNarrowestToCompare = 4;

// Later rows are compared with these, and with their neighbour.
constexpr size_t kMostRememberedRows = 1 << 19;

// Tables keep a row or two of zeros at the top, for padding or a class token.
constexpr int64_t kReservedRows = 4;

struct Mean {
  void Add(double value) {
    ++count;
    sum += value;
    squares += value * value;
  }
  double value() const { return count == 0 ? 0 : sum / count; }
  double deviation() const {
    return std::sqrt(std::max(0.0, squares / count - value() * value()));
  }

  int64_t count = 0;
  double sum = 0;
  double squares = 0;
};

// Random rows of width d have a similarity of about 1 / sqrt(d), and norms that
// vary by about 1 / sqrt(2d) of their mean.
class UntrainedRuns {
 public:
  explicit UntrainedRuns(int width) : chance_(1 / std::sqrt(width)) {}

  // `similarity` is with the row before.
  void Add(int64_t number, double norm, double similarity) {
    if (!(std::abs(similarity) < 6 * chance_)) {
      End();
      return;
    }
    if (norms_.count == 0) first_ = number - 1;
    norms_.Add(norm);
    similarities_.Add(similarity);
  }

  const BadValues& Finish() {
    End();
    return rows_;
  }

 private:
  void End() {
    const int64_t count = norms_.count;
    if (count + 1 >= kFewestRowsToJudge && chance_ <= 0.25 &&
        std::abs(similarities_.value()) < 4 * chance_ / std::sqrt(count) &&
        norms_.deviation() < 1.5 * chance_ * norms_.value()) {
      // The row before the run may be the last trained one.
      for (int64_t row = first_ + (first_ > 0); row <= first_ + count; ++row) {
        rows_.Add(row, 0, 0, 0);
      }
    }
    norms_ = similarities_ = {};
  }

  double chance_;
  int64_t first_ = 0;
  Mean norms_;
  Mean similarities_;
  BadValues rows_;
};

class HealthCheck {
 public:
  HealthCheck(const Rows& rows, int64_t period)
      : rows_(rows),
        period_(period),
        rows_per_entry_((rows.count + kProfileEntries - 1) / kProfileEntries),
        norms_((rows.count + rows_per_entry_ - 1) / rows_per_entry_),
        similarities_(norms_.size()),
        untrained_(rows.width) {}

  void Add(int64_t number, const Row& row);
  Outcome Finish();

 private:
  void LookForDuplicate(int64_t number, const Row& row);
  void AddFindings(Outcome& outcome) const;
  std::string ProfileInWords() const;

  const Rows rows_;
  const int64_t period_;
  const int64_t rows_per_entry_;
  std::vector<Mean> norms_;
  std::vector<Mean> similarities_;
  UntrainedRuns untrained_;
  BadValues non_finite_;
  BadValues zero_;
  BadValues constant_;
  BadValues duplicates_;
  int64_t first_original_ = 0;
  std::unordered_map<uint64_t, int64_t> first_with_checksum_;
  std::vector<double> previous_;
  double previous_norm_ = 0;
};

void HealthCheck::LookForDuplicate(int64_t number, const Row& row) {
  const uint64_t checksum = Checksum(AsBytes(row.values));
  const auto earlier = first_with_checksum_.find(checksum);
  int64_t original = row.values == previous_ ? number - 1 : number;
  if (earlier != first_with_checksum_.end()) {
    original = earlier->second;
  } else if (first_with_checksum_.size() < kMostRememberedRows) {
    first_with_checksum_.emplace(checksum, number);
  }
  if ((number - original) % period_ == 0) return;
  if (!duplicates_) first_original_ = original;
  duplicates_.Add(number, 0, 0, 0);
}

void HealthCheck::Add(int64_t number, const Row& row) {
  double squares = 0;
  double product = 0;
  previous_.resize(row.width());
  for (int c = 0; c < row.width(); ++c) {
    const double value = row.values[c];
    if (!std::isfinite(value)) non_finite_.Add(number, c, value, kInfinity);
    squares += value * value;
    product += value * previous_[c];
  }
  const double norm = std::sqrt(squares);
  const double similarity = product / (norm * previous_norm_);
  if (non_finite_.last_row != number) {
    const double first = row.values[0];
    if (row.width() > 1 && std::count(row.values.begin(), row.values.end(),
                                      first) == row.width()) {
      (first == 0 ? zero_ : constant_).Add(number, 0, first, kInfinity);
    } else if (row.width() >= kNarrowestToCompare) {
      LookForDuplicate(number, row);
    }
    norms_[number / rows_per_entry_].Add(norm);
  }
  if (std::isfinite(similarity)) {
    similarities_[(number - 1) / rows_per_entry_].Add(similarity);
  }
  untrained_.Add(number, norm, similarity);
  previous_ = row.values;
  previous_norm_ = norm;
}

void HealthCheck::AddFindings(Outcome& outcome) const {
  std::vector<Finding>& findings = outcome.findings;
  if (non_finite_) findings.push_back(NonFiniteFinding(non_finite_));
  if (zero_ && zero_.rows <= 2 && zero_.last_row < kReservedRows &&
      rows_.count >= kFewestRowsToJudge) {
    outcome.notes.push_back(Sentence(absl::StrCat(
        RowsInWords(zero_), zero_.rows == 1 ? " holds" : " hold",
        " only zeros, as a row for padding or for a class token may")));
  } else if (zero_ && rows_.count > 1) {
    findings.push_back(FlatRowsFinding(zero_, rows_.count, RowSource::kTable));
  }
  if (constant_) {
    findings.push_back(
        FlatRowsFinding(constant_, rows_.count, RowSource::kTable));
  }
  if (!duplicates_) return;
  if (duplicates_.rows >= period_ - 1 && duplicates_.first_row == 1) {
    findings.push_back(
        {v1::FINDING_CODE_CONSTANT_ROWS,
         "every row is the same, so the table carries no position information",
         "look for an index or a broadcast that leaves out the position",
         {v1::FINDING_CODE_POSITION_COLLISION}});
    return;
  }
  findings.push_back(
      {v1::FINDING_CODE_POSITION_COLLISION,
       absl::StrCat(
           "row ", duplicates_.first_row, " equals row ", first_original_,
           duplicates_.rows == 1
               ? ""
               : absl::StrCat(", and in all ", RowsInWords(duplicates_),
                              " repeat an earlier one"),
           ", so those positions cannot be told apart"),
       "look for a table that was extended by copying, or for positions that "
       "were rounded or clamped",
       {v1::FINDING_CODE_CONSTANT_ROWS},
       {{"first_duplicate", duplicates_.first_row},
        {"twin", first_original_}}});
}

std::string HealthCheck::ProfileInWords() const {
  const auto along = [](const std::vector<Mean>& means) {
    // The last row has no neighbour after it, and may be alone in its entry.
    const size_t last = means.size() - (means.back().count == 0 ? 2 : 1);
    return absl::StrCat(Show(means[0].value(), 3), " at the start, ",
                        Show(means[last / 2].value(), 3), " in the middle and ",
                        Show(means[last].value(), 3), " at the end");
  };
  return absl::StrCat("A row's norm is ", along(norms_),
                      "; its similarity to the next is ", along(similarities_),
                      ".");
}

Outcome HealthCheck::Finish() {
  Outcome outcome;
  AddFindings(outcome);
  const BadValues& untrained = untrained_.Finish();
  outcome.summary =
      untrained
          ? absl::StrCat(
                "The table follows no formula, and ", RowsInWords(untrained),
                " look untrained: their norms are all about equal, and they "
                "are no more similar to their neighbours than random rows are.")
          : "The table follows no formula, so it is probably learned, and it "
            "looks healthy.";
  if (rows_.count < kFewestRowsToJudge) {
    outcome.unknown = true;
    outcome.summary = absl::StrCat(
        "No formula fits the table, and with ", Counted(rows_.count, "row"),
        " its health cannot be judged; dump at least ", kFewestRowsToJudge,
        ", or give the spec.");
  } else {
    outcome.notes.push_back(ProfileInWords());
  }

  v1::TableHealth& health = *outcome.details.mutable_health();
  health.set_zero_rows(zero_.rows);
  health.set_constant_rows(constant_.rows);
  health.set_duplicate_rows(duplicates_.rows);
  health.set_non_finite_rows(non_finite_.rows);
  health.set_untrained_rows(untrained.rows);
  health.set_rows_per_entry(rows_per_entry_);
  for (const Mean& mean : norms_) health.add_norms(mean.value());
  for (const Mean& mean : similarities_) {
    if (mean.count > 0 || &mean != &similarities_.back()) {
      health.add_neighbour_similarities(mean.value());
    }
  }
  return outcome;
}

}  // namespace

void CheckHealth(Session& session, const Rows& rows, int64_t period,
                 Continuation then) {
  const auto check = std::make_shared<HealthCheck>(rows, period);
  session.steps.ForEachRow(rows, [check](int64_t number, const Row& row) {
    check->Add(number, row);
  });
  session.steps.Then([check, rows, then = std::move(then)] {
    Outcome outcome = check->Finish();
    if (LooksUninitialized(Sample::Spread(rows))) {
      outcome.findings = {UninitializedFinding(
          "the table holds huge or tiny numbers at random")};
    } else if (const auto doubt = DoubtThatItIsLearned(rows);
               doubt && !outcome.unknown) {
      // Cosines alone are all 1 at position 0.
      std::erase_if(outcome.findings, [](const Finding& finding) {
        return finding.code == v1::FINDING_CODE_CONSTANT_ROWS &&
               finding.evidence.last_row == 0;
      });
      outcome.unknown = true;
      outcome.summary = *doubt;
    }
    for (Finding& finding : outcome.findings) {
      BadValues& bad = finding.evidence;
      bad.place = rows.Map().Locate(bad.first_row, bad.first_channel);
    }
    then(std::move(outcome));
  });
}

}  // namespace posenc::diagnose
