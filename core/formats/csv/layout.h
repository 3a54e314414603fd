// Finds the table in a CSV: its separator, and what is title, header or index.
// docs/reference/file-formats.md states the rules.

#ifndef POSENC_CORE_FORMATS_CSV_LAYOUT_H_
#define POSENC_CORE_FORMATS_CSV_LAYOUT_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/formats/file_format.h"
#include "core/formats/input_tensor.h"

namespace posenc {

struct CsvLayout {
  char separator = ',';    // As SplitCells() takes it.
  int64_t first_line = 0;  // The first that holds values.

  // The cells of a row, index included, and a line that has that many.
  int64_t width = 0;
  int64_t width_line = 0;

  std::vector<int64_t> value_columns;  // Not empty. The others label the rows.
  bool has_header = false;

  // What was guessed, without the file's name.
  std::vector<std::string> notes;
};

// Reads only the first lines. Fails if there are no numbers among them.
absl::StatusOr<CsvLayout> FindCsvLayout(const InputFile& input,
                                        const ReadOptions& options);

}  // namespace posenc

#endif  // POSENC_CORE_FORMATS_CSV_LAYOUT_H_
