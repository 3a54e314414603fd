#include "client/cli/commands/diagnose_inputs.h"

#include <algorithm>
#include <iostream>
#include <utility>

#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/formats/table_names.h"
#include "core/inspect/diagnose/read/header_checks.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"

namespace posenc::cli {
namespace {

// Defaults for --seq-len and --dim, from the file's shape. The engine works out
// the exact layout later.
std::pair<int64_t, int64_t> GuessRowsAndWidth(const DiagnoseInputs& inputs) {
  absl::Span<const int64_t> shape = inputs.subject().shape();
  if (shape.size() < 2) return {1, ElementCount(shape)};
  int64_t width = shape.back();
  shape.remove_suffix(1);
  if (shape.size() > 1 && shape.back() == 2) width *= 2;
  return {*std::max_element(shape.begin(), shape.end()), width};
}

absl::string_view FlagOfInput(v1::DumpRole role) {
  switch (role) {
    case v1::DUMP_ROLE_SUBJECT_SINES:
      return "--sines";
    case v1::DUMP_ROLE_AGAINST:
      return "--against";
    case v1::DUMP_ROLE_AGAINST_SINES:
      return "--against-sines";
    case v1::DUMP_ROLE_BEFORE:
      return "--before";
    case v1::DUMP_ROLE_LEARNED_TABLE:
      return "--table";
    default:
      return "the file";
  }
}

}  // namespace

absl::Status DiagnoseInputs::Add(v1::DumpRole role,
                                 absl::StatusOr<InputTensor> tensor) {
  if (!tensor.ok()) return tensor.status();
  // The engine checks this too, but only after we start reading, and the first
  // read may reorder or decompress the whole file.
  const v1::TensorInfo& info = tensor->source->info();
  POSENC_ASSIGN_OR_RETURN(const int64_t bytes, ByteSize(info));
  if (bytes > diagnose::kMaxDiagnosedBytes - bytes_) {
    return InvalidArgument(FlagOfInput(role), " holds ", FormatTensorInfo(info),
                           ", which takes the input files past the limit of ",
                           FormatBytes(diagnose::kMaxDiagnosedBytes),
                           "; diagnose fewer rows at a time");
  }
  bytes_ += bytes;
  PrintedPrecision printed = tensor->precision.value_or(PrintedPrecision());
  if (printed.whole_numbers && IsFloat(info.dtype())) {
    printed.decimal_places = 0;
  }
  tensors_.push_back({role, tensor->source.get(), printed.decimal_places,
                      printed.significant_digits});
  sources_.push_back(std::move(tensor->source));
  return absl::OkStatus();
}

absl::Status DiagnoseInputs::AddTable(const InputFlags& flags,
                                      const std::string& path,
                                      const std::string& sines_path,
                                      v1::DumpRole role,
                                      v1::DumpRole sines_role) {
  POSENC_ASSIGN_OR_RETURN(const TensorFile file, flags.OpenFile(path));
  const TableNames names = FindTableNames(file.names(), flags.tensor_name());
  POSENC_RETURN_IF_ERROR(Add(role, flags.Read(file, names.table)));
  if (!sines_path.empty()) return Add(sines_role, flags.Open(sines_path));
  if (names.sines.empty()) return absl::OkStatus();
  return Add(sines_role, flags.Read(file, names.sines));
}

absl::StatusOr<v1::DiagnoseHeader> DiagnoseInputs::StartHeader(
    const Client& client, const SpecFlags& spec, const PositionFlags& positions,
    const TokenLayout* layout, const MoveFlag& move) const {
  if (!positions.grid().empty() && !spec.any_given()) {
    return InvalidArgument(
        "--grid needs an encoding, such as --axis-order xy or --model; leave "
        "out --grid to have the grid's shape detected");
  }
  POSENC_RETURN_IF_ERROR(positions.CheckListSize(
      std::max<int64_t>(
          kMaxListedCoordinates,
          (diagnose::kMaxDiagnosedBytes - bytes_) / sizeof(double)),
      "this diagnosis"));
  auto [rows, width] = layout == nullptr
                           ? GuessRowsAndWidth(*this)
                           : std::pair(layout->seq_length(), layout->width());
  // A concatenated encoding has the channels that the embeddings lacked.
  if (layout != nullptr && sources_.size() > 1) {
    const auto& before = sources_[1]->info().shape();
    if (!before.empty() && *before.rbegin() < width) width -= *before.rbegin();
  }
  v1::DiagnoseHeader header;
  v1::DescribeResponse described;
  if (spec.any_given()) {
    SpecContext context = {.grid = positions.grid(),
                           .merge_size = positions.merge_size(),
                           .seq_len = move.Cover(positions.SeqLen(rows))};
    // Separate cosines and sines may or may not be repeated to the full
    // head_dim, so their width does not give --dim.
    if (!subject_has_sines()) context.width = std::min(width, kMaxWidth);
    POSENC_ASSIGN_OR_RETURN(const ChosenSpec chosen,
                            spec.Choose(client, context));
    if (chosen.model && layout != nullptr) {
      for (const std::string& note : chosen.model->notes()) {
        std::cerr << "posenc: note: " << note << "\n";
      }
    }
    POSENC_ASSIGN_OR_RETURN(described, client.Describe(chosen.spec));
    *header.mutable_spec() = described.encoding().spec();
  }
  POSENC_ASSIGN_OR_RETURN(
      std::optional<v1::Positions> given,
      positions.ForDiagnosis(
          header.has_spec() ? &described.encoding() : nullptr, layout, rows));
  if (given) *header.mutable_positions() = *std::move(given);
  return header;
}

}  // namespace posenc::cli
