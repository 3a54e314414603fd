// Finds the spec of rows that come without one.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_IDENTIFY_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_IDENTIFY_H_

#include <optional>
#include <string>
#include <vector>

#include "core/inspect/diagnose/expectation.h"
#include "core/inspect/diagnose/formula.h"
#include "core/inspect/diagnose/session.h"

namespace posenc::diagnose {

// With fewer rows than this, many formulas fit.
inline constexpr int64_t kFewestRowsToIdentify = 3;

// A formula to start from, whose layout, frequencies, amplitude and offset are
// then fitted.
struct Template {
  Formula formula;
  Setting setting;

  // It is known which channel is which, so that any other order is a fault.
  bool keeps_channels = false;
};

struct Identity {
  // The positions at which the spec gives the rows.
  Placement Place(const Placement& given) const;

  v1::EncodingSpec spec;
  std::optional<Formula> formula;
  Setting setting;

  // Rotary and ALiBi specs have no offset, so the rows are at
  // step x (position + shift).
  double shift = 0;
  double step = 1;

  double cost = 0;
};

// Grids, sinusoids, rotary tables in one array and ALiBi, as far as they could
// have these rows. For a grid, `sequence` holds each token once and in order,
// and `tokens` says which of those each row is.
std::vector<Template> TemplatesFor(const Rows& sequence, const Setting& setting,
                                   const Placement& tokens);

// A rotary spec of the usual base.
v1::EncodingSpec PlainRotary(int head_dim, v1::Pairing pairing);

// The first template that fits, in the roundest numbers. Rows that a fault has
// spoiled may be left out of the fit, for an examination to find.
std::optional<Identity> FitTemplates(const std::vector<Template>& templates,
                                     const Sample& sample);

std::optional<Identity> FitBuckets(Session& session, const Sample& sample,
                                   const Setting& setting);

// Calls `fit` on a sample and examines every row against the result, again if
// rows outside the sample call for it. Without an identity the outcome is
// empty.
void Identify(Session& session, const Rows& rows,
              std::function<std::optional<Identity>(const Sample&)> fit,
              std::function<void(std::optional<Identity>, Outcome)> then);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_IDENTIFY_H_
