#include "client/cli/output/description_text.h"

#include <iostream>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "client/cli/output/proto_json.h"
#include "core/base/text.h"
#include "core/tensor/tensor_info.h"

namespace posenc::cli {
namespace {

constexpr int kLineWidth = 80;
constexpr int kLabelWidth = 17;

// Prints line(i) for each i below `count`, or for just the first and last few.
void PrintList(int count, bool all, absl::FunctionRef<std::string(int)> line) {
  constexpr int kAtEachEnd = 5;
  for (int i = 0; i < count; ++i) {
    if (!all && count > 16 && i == kAtEachEnd) {
      std::cout << "  ...  (--all lists the rest)\n";
      i = count - kAtEachEnd;
    }
    std::cout << line(i) << "\n";
  }
}

absl::string_view LayoutName(v1::Layout layout) {
  if (layout == v1::LAYOUT_SIN_COS) return "sin-cos";
  return layout == v1::LAYOUT_COS_SIN ? "cos-sin" : "interleaved";
}

}  // namespace

void PrintWrapped(std::string lead, absl::string_view text) {
  const size_t indent = lead.size();
  std::string line = std::move(lead);
  const std::string printable = Printable(text);
  for (const absl::string_view word : absl::StrSplit(printable, ' ')) {
    if (line.size() > indent && line.size() + 1 + word.size() > kLineWidth) {
      std::cout << std::exchange(line, std::string(indent, ' ')) << "\n";
    }
    absl::StrAppend(&line, line.size() > indent ? " " : "", word);
  }
  std::cout << line << "\n";
}

void PrintLabeled(absl::string_view label, absl::string_view text) {
  PrintWrapped(absl::StrFormat("%-*s", kLabelWidth, label), text);
}

void PrintEncoding(const v1::EncodingDescription& encoding, bool all) {
  PrintWrapped("", encoding.summary());
  std::cout << "\n";
  PrintLabeled("row", absl::StrCat(FormatTensorInfo(encoding.row()), ", ",
                                   encoding.bytes_per_row(), " bytes"));
  if (encoding.has_length()) {
    PrintLabeled("rows", absl::StrCat(encoding.length()));
  }
  const v1::WaveDescription& waves = encoding.waves();
  if (encoding.has_waves()) {
    PrintLabeled("layout", LayoutName(waves.layout()));
    PrintLabeled("amplitude", FormatReal(waves.amplitude()));
  }
  if (!encoding.fingerprint().empty()) {
    PrintLabeled("fingerprint", encoding.fingerprint());
  }
  PrintLabeled("spec", ToJson(encoding.spec()));

  if (encoding.has_waves()) {
    const bool axes = !waves.pair_axes().empty();
    std::cout << absl::StrFormat("\n%5s %16s %16s%s\n", "pair", "frequency",
                                 "wavelength", axes ? "  axis" : "");
    PrintList(waves.frequencies_size(), all, [&](int i) {
      return absl::StrFormat(
          "%5d %16.9g %16.9g%s", i, waves.frequencies(i), waves.wavelengths(i),
          axes ? absl::StrFormat("%6d", waves.pair_axes(i)) : "");
    });
  }
  if (!encoding.slopes().empty()) {
    std::cout << absl::StrFormat("\n%5s %16s\n", "head", "slope");
    PrintList(encoding.slopes_size(), all, [&](int i) {
      return absl::StrFormat("%5d %16.9g",
                             encoding.spec().alibi().first_head() + i,
                             encoding.slopes(i));
    });
  }
  std::cout << "\n";
}

void PrintServer(const v1::ServerInfo& server) {
  PrintLabeled("server", absl::StrCat("posenc ", server.version(), " with ",
                                      server.simd_target(), " kernels"));
  PrintLabeled(
      "cache",
      absl::StrCat(FormatBytes(server.cache().resident_bytes()), " of ",
                   FormatBytes(server.cache().capacity_bytes()), " in use"));
}

}  // namespace posenc::cli
