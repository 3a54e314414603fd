#include "core/inspect/diagnose/read/header_checks.h"

#include <cmath>
#include <string>

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/encodings/checked_spec.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"
#include "core/tensor/token_layout.h"

namespace posenc::diagnose {
namespace {

std::string DumpName(v1::DumpRole role) {
  switch (role) {
    case v1::DUMP_ROLE_SUBJECT:
      return "the dump to diagnose";
    case v1::DUMP_ROLE_SUBJECT_SINES:
      return "the dump of the sines";
    case v1::DUMP_ROLE_BEFORE:
      return "the dump from before encoding";
    case v1::DUMP_ROLE_AGAINST:
      return "the table to compare against";
    case v1::DUMP_ROLE_AGAINST_SINES:
      return "the dump of the other table's sines";
    case v1::DUMP_ROLE_POSITIONS:
      return "the dump of positions";
    case v1::DUMP_ROLE_FROM_POSITIONS:
      return "the dump of the old positions";
    case v1::DUMP_ROLE_LEARNED_TABLE:
      return "the learned table";
    default:
      return v1::DumpRole_Name(role);
  }
}

absl::Status CheckDump(const v1::Dump& dump) {
  const std::string name = DumpName(dump.role());
  const v1::TensorInfo& info = dump.info();
  const absl::StatusOr<int64_t> size = ByteSize(info);
  if (!size.ok()) return WithPrefix(name + ": ", size.status());
  if (*size == 0 || info.shape().empty()) {
    return InvalidArgument(name, " has the shape ", FormatShape(info.shape()),
                           "; give at least one row of values");
  }
  if (info.shape_size() > 1 && *info.shape().rbegin() > kMaxWidth) {
    return InvalidArgument(name, " has the shape ", FormatShape(info.shape()),
                           "; use a last axis of at most ", kMaxWidth);
  }
  if (std::abs(int64_t{dump.decimal_places()}) > 300 ||
      (dump.has_significant_digits() && dump.significant_digits() < 1)) {
    return InvalidArgument(name, " has ", dump.decimal_places(),
                           " decimal_places and ", dump.significant_digits(),
                           " significant_digits; give those of its text, or "
                           "leave them out");
  }
  if ((dump.role() == v1::DUMP_ROLE_POSITIONS ||
       dump.role() == v1::DUMP_ROLE_FROM_POSITIONS) &&
      (info.shape_size() > 2 || (info.dtype() != v1::DTYPE_INT64 &&
                                 info.dtype() != v1::DTYPE_FLOAT64))) {
    return InvalidArgument(
        name, " is ", FormatTensorInfo(info),
        "; use int64 or float64, as [count] or [count, axes]");
  }
  return absl::OkStatus();
}

absl::Status CheckDumps(const v1::DiagnoseHeader& header) {
  int64_t total = 0;
  for (int i = 0; i < header.dumps_size(); ++i) {
    const v1::Dump& dump = header.dumps(i);
    if (dump.role() == v1::DUMP_ROLE_UNSPECIFIED ||
        FindDump(header, dump.role()) != i) {
      return InvalidArgument("dumps[", i, "].role is ",
                             v1::DumpRole_Name(dump.role()),
                             "; give each dump a role of its own");
    }
    POSENC_RETURN_IF_ERROR(CheckDump(dump));
    if (*ByteSize(dump.info()) > kMaxDiagnosedBytes - total) {
      return InvalidArgument(
          DumpName(dump.role()), " is ", FormatTensorInfo(dump.info()),
          ", which takes the dumps past the limit of ",
          FormatBytes(kMaxDiagnosedBytes), "; diagnose fewer rows at a time");
    }
    total += *ByteSize(dump.info());
  }
  if (FindDump(header, v1::DUMP_ROLE_SUBJECT) >= 0) return absl::OkStatus();
  return InvalidArgument(
      "dumps has no DUMP_ROLE_SUBJECT; add the table or the "
      "embeddings to diagnose");
}

absl::Status CheckSines(const v1::DiagnoseHeader& header,
                        v1::DumpRole cosines_role, v1::DumpRole sines_role) {
  const int sines = FindDump(header, sines_role);
  if (sines < 0) return absl::OkStatus();
  const int cosines = FindDump(header, cosines_role);
  if (cosines < 0) {
    return InvalidArgument(DumpName(sines_role), " comes without ",
                           DumpName(cosines_role), "; add its cosines");
  }
  const v1::TensorInfo& own = header.dumps(sines).info();
  const v1::TensorInfo& other = header.dumps(cosines).info();
  if (absl::MakeConstSpan(own.shape()) != absl::MakeConstSpan(other.shape()) ||
      !IsFloat(own.dtype()) || !IsFloat(other.dtype()) ||
      *own.shape().rbegin() > kMaxWidth) {
    return InvalidArgument("the cosines are ", FormatTensorInfo(other),
                           " and the sines ", FormatTensorInfo(own),
                           "; give two floating-point arrays of one shape");
  }
  if (!header.has_spec() || header.spec().has_rotary()) return absl::OkStatus();
  return InvalidArgument(
      "the sines and the cosines are separate dumps, which only RoPE tables "
      "have, but the spec is not rotary; give a rotary spec, or one whole "
      "table");
}

absl::Status CheckOptionalDumps(const v1::DiagnoseHeader& header) {
  const bool has_before = FindDump(header, v1::DUMP_ROLE_BEFORE) >= 0;
  if (FindDump(header, v1::DUMP_ROLE_FROM_POSITIONS) >= 0 &&
      !(has_before && header.spec().has_rotary())) {
    return InvalidArgument(
        "from_positions is for keys that RoPE moved; give a RoPE spec and the "
        "keys from before the move, or leave it out");
  }
  const int index = FindDump(header, v1::DUMP_ROLE_LEARNED_TABLE);
  if (index < 0) return absl::OkStatus();
  const v1::TensorInfo& table = header.dumps(index).info();
  if (!IsFloat(table.dtype()) || table.shape_size() != 2) {
    return InvalidArgument("the learned table is ", FormatTensorInfo(table),
                           "; give floats of the shape [rows, width]");
  }
  const v1::TensorInfo& subject =
      header.dumps(FindDump(header, v1::DUMP_ROLE_SUBJECT)).info();
  const bool has_biases = HoldsIndices(header.spec()) &&
                          IsFloat(subject.dtype()) && subject.shape_size() >= 3;
  if (has_before ? !header.has_spec() : has_biases) return absl::OkStatus();
  return InvalidArgument(
      "a learned table goes with the embeddings from before and no spec, or "
      "with [heads, queries, keys] biases "
      "and a spec of their indices; leave it out");
}

absl::Status CheckEmbeddingsHeader(const v1::DiagnoseHeader& header) {
  for (const v1::DumpRole role :
       {v1::DUMP_ROLE_SUBJECT_SINES, v1::DUMP_ROLE_AGAINST}) {
    if (FindDump(header, role) < 0) continue;
    return InvalidArgument(
        DumpName(role), " is for diagnosing a table, and ",
        DumpName(v1::DUMP_ROLE_BEFORE),
        " is for diagnosing embeddings; keep one of the two");
  }
  if (IsAttentionBias(header.spec())) {
    return InvalidArgument(
        "the spec is an attention bias, which is not applied to embeddings; "
        "diagnose the table of biases instead");
  }
  const v1::TensorInfo& before =
      header.dumps(FindDump(header, v1::DUMP_ROLE_BEFORE)).info();
  if (!IsFloat(before.dtype())) {
    return InvalidArgument(DumpName(v1::DUMP_ROLE_BEFORE), " is ",
                           FormatTensorInfo(before),
                           "; give the embeddings, and not the token ids");
  }
  const v1::TensorInfo& after =
      header.dumps(FindDump(header, v1::DUMP_ROLE_SUBJECT)).info();
  if (after.shape_size() == 4 && !header.has_seq_axis()) {
    return InvalidArgument(
        "seq_axis is not set, and the embeddings have the shape ",
        FormatShape(after.shape()),
        "; use 2 for [batch, heads, seq, dim], or 1 for [batch, seq, heads, "
        "dim]");
  }
  if (header.has_scale() &&
      !(std::isfinite(header.scale()) && header.scale() != 0)) {
    return InvalidArgument("scale is ", FormatReal(header.scale()),
                           "; use a finite number other than 0");
  }
  return TokenLayout::Create(after, header.has_seq_axis()
                                        ? std::optional(header.seq_axis())
                                        : std::nullopt)
      .status();
}

}  // namespace

int FindDump(const v1::DiagnoseHeader& header, v1::DumpRole role) {
  for (int i = 0; i < header.dumps_size(); ++i) {
    if (header.dumps(i).role() == role) return i;
  }
  return -1;
}

absl::Status CheckHeader(const v1::DiagnoseHeader& header) {
  POSENC_RETURN_IF_ERROR(CheckDumps(header));
  POSENC_RETURN_IF_ERROR(
      CheckSines(header, v1::DUMP_ROLE_SUBJECT, v1::DUMP_ROLE_SUBJECT_SINES));
  POSENC_RETURN_IF_ERROR(
      CheckSines(header, v1::DUMP_ROLE_AGAINST, v1::DUMP_ROLE_AGAINST_SINES));
  POSENC_RETURN_IF_ERROR(CheckOptionalDumps(header));
  if (!(header.tolerance() >= 0)) {
    return InvalidArgument("tolerance is ", FormatReal(header.tolerance()),
                           "; use 0 or more");
  }
  if (header.has_spec() && FindDump(header, v1::DUMP_ROLE_AGAINST) >= 0) {
    return InvalidArgument(
        "there is both a spec and a table to compare against; "
        "keep one");
  }
  if (header.has_positions() &&
      FindDump(header, v1::DUMP_ROLE_POSITIONS) >= 0) {
    return InvalidArgument(
        "positions is set, and a dump holds them too; keep one");
  }
  if (FindDump(header, v1::DUMP_ROLE_BEFORE) >= 0) {
    return CheckEmbeddingsHeader(header);
  }
  if (!header.has_seq_axis() && !header.has_scale()) return absl::OkStatus();
  return InvalidArgument(
      header.has_scale() ? "scale" : "seq_axis",
      " is for embeddings; add the dump from before they were "
      "encoded, or leave it out");
}

}  // namespace posenc::diagnose
