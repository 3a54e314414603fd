#ifndef POSENC_CLIENT_CLI_FLAGS_WORD_LIST_H_
#define POSENC_CLIENT_CLI_FLAGS_WORD_LIST_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace posenc::cli {

// The token id of each word of `text`, which is split on white space. The file
// at `words_path` has one word a line, and the first line is id 0. Words are
// compared exactly. One that is on no line, or on several, is refused.
absl::StatusOr<std::vector<int64_t>> LookUpWords(absl::string_view text,
                                                 const std::string& words_path);

}  // namespace posenc::cli

#endif  // POSENC_CLIENT_CLI_FLAGS_WORD_LIST_H_
