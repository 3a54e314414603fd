// A diagnosis as `posenc diagnose` prints it.

#ifndef POSENC_CLIENT_CLI_OUTPUT_DIAGNOSIS_TEXT_H_
#define POSENC_CLIENT_CLI_OUTPUT_DIAGNOSIS_TEXT_H_

#include <string>

#include "posenc/v1/diagnosis.pb.h"

namespace posenc::cli {

// A line for each finding, or else for the verdict, and then one for each note.
// `with_spec` adds the flags that reproduce the table.
std::string DiagnosisAsText(const v1::Diagnosis& diagnosis, bool with_spec);

// The message's fields, with plain words for enums and numbers for integers.
std::string DiagnosisAsJson(const v1::Diagnosis& diagnosis);

}  // namespace posenc::cli

#endif  // POSENC_CLIENT_CLI_OUTPUT_DIAGNOSIS_TEXT_H_
