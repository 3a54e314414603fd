#include "core/inspect/diagnose/common/precision.h"

#include <bit>
#include <cstdint>
#include <utility>

namespace posenc::diagnose {
namespace {

struct FormatFacts {
  const char* name;
  int fraction_bits;
  double least;  // The smallest positive number.
  double largest;
};

constexpr FormatFacts kFormats[] = {
    {"float64", 52, 0, kInfinity},
    {"float32", 23, 0x1p-149, 0x1.fffffep127},
    {"TF32", 10, 0x1p-136, 0x1.ffcp127},
    {"float16", 10, 0x1p-24, 65504},
    {"bfloat16", 7, 0x1p-133, 0x1.fep127},
};

const FormatFacts& FactsOf(Format format) {
  return kFormats[static_cast<int>(format)];
}

bool WasRoundedTo(Format format, const Sample& sample) {
  int64_t informative = 0;
  int64_t on_grid = 0;
  for (const Row& row : sample.rows) {
    for (int c = 0; c < row.width(); ++c) {
      const double size = std::abs(row.values[c]);
      const double slack = row.slack[c];
      // Every format has 0 and 1, and a value with much slack fits any format.
      if (std::abs(size - 1) <= slack || size <= slack ||
          slack > Epsilon(format) * size / 8) {
        continue;
      }
      ++informative;
      on_grid += std::abs(RoundTo(format, size) - size) <= slack;
    }
  }
  return informative >= 3 && on_grid >= 0.9 * informative;
}

}  // namespace

const char* FormatName(Format format) { return FactsOf(format).name; }

double Epsilon(Format format) {
  return 1.0 / (int64_t{1} << FactsOf(format).fraction_bits);
}

double RoundTo(Format format, double value) {
  if (format == Format::kFloat64 || !std::isfinite(value)) return value;
  const FormatFacts& facts = FactsOf(format);
  if (std::abs(value) * Epsilon(format) < facts.least) {
    return std::nearbyint(value / facts.least) * facts.least;
  }
  const int dropped = 52 - facts.fraction_bits;
  auto bits = std::bit_cast<uint64_t>(value);
  bits += (uint64_t{1} << (dropped - 1)) - 1 + (bits >> dropped & 1);
  const auto rounded = std::bit_cast<double>(bits >> dropped << dropped);
  return std::abs(rounded) > facts.largest ? value * kInfinity : rounded;
}

Precision Precision::Of(Format format) {
  return {Epsilon(format), FactsOf(format).least};
}

Format NarrowestFormat(const Sample& sample) {
  for (const Format format :
       {Format::kBfloat16, Format::kFloat16, Format::kFloat32}) {
    if (WasRoundedTo(format, sample)) return format;
  }
  return Format::kFloat64;
}

Rows WithMoreSlack(Rows rows, Precision precision) {
  rows.fill = [fill = std::move(rows.fill), precision](int64_t number,
                                                       Row& row) {
    fill(number, row);
    for (int c = 0; c < row.width(); ++c) {
      row.slack[c] += precision.SlackAt(row.values[c]);
    }
  };
  return rows;
}

}  // namespace posenc::diagnose
