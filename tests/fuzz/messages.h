// Making and changing the messages that the targets send.

#ifndef POSENC_TESTS_FUZZ_MESSAGES_H_
#define POSENC_TESTS_FUZZ_MESSAGES_H_

#include <string>
#include <vector>

#include "google/protobuf/message.h"
#include "posenc/v1/spec.pb.h"
#include "tests/fuzz/target.h"

namespace posenc::fuzz {

// Reads the text format, which must be sound.
void ParseText(const std::string& text, google::protobuf::Message& message);

// Sets, changes or clears one field at any depth. It favours the values at
// which checks and arithmetic tend to break.
void MutateMessage(google::protobuf::Message& message, Mutation& mutation);

// The same values in protobuf's wire format, and the names of SeededStore.
std::vector<std::string> WireDictionary();

// Valid and narrow specs of every family. The learned ones need a SeededStore.
std::vector<v1::EncodingSpec> SeedSpecs();

}  // namespace posenc::fuzz

#endif  // POSENC_TESTS_FUZZ_MESSAGES_H_
