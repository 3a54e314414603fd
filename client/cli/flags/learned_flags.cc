#include "client/cli/flags/learned_flags.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "client/cpp/store_client.h"
#include "core/base/text.h"

namespace posenc::cli {

absl::StatusOr<VersionName> VersionName::Parse(const std::string& text) {
  const size_t at = text.find('@');
  VersionName parsed = {.name = Printable(text.substr(0, at))};
  if (at == std::string::npos || text.substr(at) == "@latest" ||
      (absl::SimpleAtoi(text.substr(at + 1), &parsed.version) &&
       parsed.version > 0)) {
    return parsed;
  }
  return InvalidArgument(
      Quote(text),
      " does not end in a version number; write NAME for the latest, or "
      "NAME@1, NAME@2 and so on");
}

void ResamplingFlags::AddTo(Command& command) {
  command.AddFlag(
      "--filter", "FILTER",
      "linear or bicubic (linear for a sequence, bicubic for a grid)",
      OneOf<v1::ResamplingFilter>(
          {{"linear", v1::RESAMPLING_FILTER_LINEAR},
           {"bicubic", v1::RESAMPLING_FILTER_BICUBIC}},
          [this](v1::ResamplingFilter filter) { filter_ = filter; }));
  command.AddSwitch(
      "--align-corners",
      "Keep the first and last rows fixed, as in PyTorch's interpolate",
      &align_corners_);
  command.AddSwitch("--antialias", "Widen the filter when shrinking",
                    &antialias_);
}

v1::Resampling ResamplingFlags::To(const std::vector<int64_t>& shape) const {
  v1::Resampling resampling;
  resampling.mutable_shape()->Add(shape.begin(), shape.end());
  resampling.set_filter(filter_);
  resampling.set_align_corners(align_corners_);
  resampling.set_antialias(antialias_);
  return resampling;
}

void LearnedFlags::AddTo(Command& command) {
  command.StartGroup("A learned table from the store");
  command.AddFlag("--learned", "NAME[@VERSION]",
                  "The table to use (its latest version)",
                  Into(VersionName::Parse, &table_));
  command.AddFlag(
      "--past-end", "RULE",
      "For positions past its last row: refuse (the default), truncate, clamp "
      "or interpolate",
      OneOf<v1::PastEnd>({{"refuse", v1::PAST_END_REFUSE},
                          {"truncate", v1::PAST_END_TRUNCATE},
                          {"clamp", v1::PAST_END_CLAMP},
                          {"interpolate", v1::PAST_END_INTERPOLATE}},
                         [this](v1::PastEnd rule) { past_end_ = rule; }));
  resampling_.AddTo(command);
}

absl::StatusOr<v1::EncodingSpec> LearnedFlags::Choose(
    const Client& client, const VersionName& fallback,
    const std::vector<int64_t>& grid, const SeqLenFinder& seq_len) const {
  const bool interpolates = past_end_ == v1::PAST_END_INTERPOLATE;
  if (resampling_.any_given() && !interpolates) {
    return InvalidArgument(
        "--filter, --align-corners and --antialias need --past-end "
        "interpolate");
  }
  const VersionName table = table_.value_or(fallback);
  POSENC_ASSIGN_OR_RETURN(const v1::TableVersion version,
                          StoreClient(client).Get(table.name, table.version));
  v1::EncodingSpec spec = Learned(version.name(), version.version());
  spec.mutable_learned()->set_past_end(past_end_);

  const v1::RowRules& rules = version.rules();
  const std::vector<int64_t> stored(rules.grid().begin(), rules.grid().end());
  const std::string table_is =
      "the table " + version.name() +
      (stored.empty() ? " is a sequence"
                      : " is a grid of " + absl::StrJoin(stored, "x"));
  // A grid of another shape needs interpolation, even with as many cells.
  if (!grid.empty() && grid != stored && (stored.empty() || !interpolates)) {
    return InvalidArgument(
        "--grid is ", absl::StrJoin(grid, "x"), ", but ", table_is,
        stored.empty() ? "; use --length"
                       : "; add --past-end interpolate, or resize it");
  }
  if (!interpolates) return spec;
  if (grid.empty() && !stored.empty()) {
    return InvalidArgument(table_is, "; to interpolate it, add --grid HxW");
  }
  std::vector<int64_t> shape = grid;
  if (grid.empty()) {
    POSENC_ASSIGN_OR_RETURN(const int64_t length, seq_len());
    shape = {std::max<int64_t>(length - rules.class_rows(), 1)};
  }
  *spec.mutable_learned()->mutable_resampling() = resampling_.To(shape);
  return spec;
}

}  // namespace posenc::cli
