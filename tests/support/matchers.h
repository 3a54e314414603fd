// Assertions on statuses and messages.

#ifndef POSENC_TESTS_SUPPORT_MATCHERS_H_
#define POSENC_TESTS_SUPPORT_MATCHERS_H_

#include <cstdlib>
#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "gmock/gmock.h"
#include "google/protobuf/text_format.h"
#include "gtest/gtest.h"

namespace posenc {

inline const absl::Status& StatusOf(const absl::Status& status) {
  return status;
}

template <typename T>
const absl::Status& StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

MATCHER_P2(FailsMentioning, code, parts, "") {
  const absl::Status& status = StatusOf(arg);
  *result_listener << "whose status is " << status;
  for (const std::string& part : parts) {
    if (!absl::StrContains(status.message(), part)) return false;
  }
  return status.code() == code;
}

// Matches a Status or StatusOr with `code` whose message has all of `parts`.
template <typename... Parts>
auto Fails(absl::StatusCode code, const Parts&... parts) {
  return FailsMentioning(code, std::vector<std::string>{parts...});
}

template <typename... Parts>
auto IsInvalid(const Parts&... parts) {
  return Fails(absl::StatusCode::kInvalidArgument, parts...);
}

// The value of a result that the test relies on. Ends the test otherwise.
template <typename T>
T ValueOf(absl::StatusOr<T> result) {
  if (!result.ok()) {
    std::cerr << "Unexpected error: " << result.status() << "\n";
    std::abort();
  }
  return *std::move(result);
}

// A message from its text format.
template <typename Message>
Message Proto(const std::string& text) {
  Message message;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &message))
      << text;
  return message;
}

}  // namespace posenc

#define ASSERT_OK(result) \
  ASSERT_EQ(::posenc::StatusOf(result), absl::OkStatus())
#define EXPECT_OK(result) \
  EXPECT_EQ(::posenc::StatusOf(result), absl::OkStatus())

#endif  // POSENC_TESTS_SUPPORT_MATCHERS_H_
