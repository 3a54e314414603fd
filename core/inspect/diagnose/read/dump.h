// Reads tensors in the shapes and dtypes that people save them in.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_READ_DUMP_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_READ_DUMP_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/inspect/diagnose/common/precision.h"
#include "core/inspect/diagnose/common/rows.h"
#include "core/inspect/diagnose/predict/formula.h"
#include "core/tensor/bytes.h"
#include "posenc/v1/diagnosis.pb.h"

namespace posenc::diagnose {

// A dump and its bytes, which must outlive whatever reads them.
struct DumpView {
  std::vector<int64_t> shape() const {
    return {dump.info().shape().begin(), dump.info().shape().end()};
  }

  // Of its dtype. Integers count as float64.
  Format stored_format() const;

  // Rows of `width` values. Their slack is only that of printing.
  Rows Cut(int width) const;

  // The same for a tensor that is [batch, width, rows].
  Rows Columns(int64_t batch, int width) const;

  // The format that its values were rounded to, which may be narrower than the
  // stored one.
  Format FindFormat(int width) const;

  v1::Dump dump;
  ByteSpan bytes;
};

v1::Dtype DtypeOf(Format format);

// One table, which may come as two tensors.
struct TableDumps {
  std::string ShapeInWords() const;

  DumpView values;
  std::optional<DumpView> sines;
};

struct DumpedTable {
  // `spec` decides how to read an ambiguous shape, and may be null. The dumps
  // are not empty, and if there are two, they have one shape.
  static DumpedTable Read(const TableDumps& dumps,
                          const v1::EncodingSpec* spec);

  // The columns of a plain matrix as rows. Nothing for any other shape.
  static std::optional<DumpedTable> ReadTransposed(const TableDumps& dumps);

  Rows rows;
  Format format = Format::kFloat64;

  // The length of the innermost axis of rows. Any axis outside it is a batch,
  // or belongs to a grid.
  int64_t period = 0;

  // Set if the shape, or else the spec, says that it is a rotary table.
  std::optional<Arrangement> rotary;
};

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_READ_DUMP_H_
