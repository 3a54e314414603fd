#ifndef POSENC_CORE_FORMATS_IO_FILE_ERROR_H_
#define POSENC_CORE_FORMATS_IO_FILE_ERROR_H_

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace posenc {

// The status for a system call that failed with the errno `error`:
//
//   cannot write "out.npy": the disk is full; free some space or use another
//
// `name` is shown as it is, so pass a path through Quote().
absl::Status FileError(int error, absl::string_view verb,
                       absl::string_view name);

}  // namespace posenc

#endif  // POSENC_CORE_FORMATS_IO_FILE_ERROR_H_
