// The engine's errors name the fields of a request, but a user of the command
// line typed flags and file names. This file translates the one into the other:
//
//   spec.sinusoidal.dim is 0; ...   ->  --dim is 0; ...
//   input.shape is [8]; ...         ->  the shape of "x.npy" is [8]; ...
//   mode is ENCODE_MODE_ROTATE; ... ->  --mode is rotate; ...

#ifndef POSENC_CLIENT_CLI_OUTPUT_FLAG_NAMES_H_
#define POSENC_CLIENT_CLI_OUTPUT_FLAG_NAMES_H_

#include <string>

#include "absl/status/status.h"
#include "core/base/flags/command.h"

namespace posenc::cli {

// Returns the message of `error`, with its field paths and enum values
// translated. Only a message that begins with a field path is changed. A field
// that came from --spec or --model keeps its path, and quoted text is never
// changed.
std::string NameFlagsInError(const absl::Status& error,
                             const Arguments& arguments);

}  // namespace posenc::cli

#endif  // POSENC_CLIENT_CLI_OUTPUT_FLAG_NAMES_H_
