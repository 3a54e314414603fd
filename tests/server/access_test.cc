// Who may make which call.

#include <fstream>
#include <set>
#include <string>

#include "server/address.h"
#include "tests/server/raw_calls.h"
#include "tests/support/temp_dir.h"

namespace posenc {
namespace {

using Code = absl::StatusCode;

// A method that is not listed here has to refuse a read token.
bool OnlyReads(const google::protobuf::MethodDescriptor& method) {
  const std::set<std::string> readers = {
      "GetTable",     "GetRows",       "Encode",     "Embed",
      "Describe",     "ResolveModel",  "GetVersion", "BuildPositions",
      "ListVersions", "Diagnose",      "Plot",       "CompareModels",
      "ListModels",   "PlanExtension", "Measure"};
  return readers.contains(absl::StrCat(method.name()));
}

// Only a call that is let in gets far enough for its garbage to be noticed.
constexpr Code kLetIn = Code::kInvalidArgument;

Code CodeFor(const TestServer& server,
             const google::protobuf::MethodDescriptor& method,
             const std::string& authorization = "") {
  return CallRaw(server, PathOf(method), "\xff\xff", authorization)
      .status()
      .code();
}

TEST(AccessTest, EveryCallNeedsATokenAndEveryWriteAWriteToken) {
  const TempDir directory;
  std::ofstream(directory.Path("tokens"))
      << "read the-readers-token\nwrite the-writers-token\n";
  const TestServer server(
      {.security = {.token_file = directory.Path("tokens")}});
  for (const google::protobuf::MethodDescriptor* method : AllMethods()) {
    SCOPED_TRACE(method->full_name());
    for (const char* wrong :
         {"", "Bearer", "Bearer the-writers-toke", "Bearer the-writers-token2",
          "Bearer THE-WRITERS-TOKEN", "the-writers-token",
          "Basic the-writers-token"}) {
      EXPECT_EQ(CodeFor(server, *method, wrong), Code::kUnauthenticated)
          << wrong;
    }
    EXPECT_EQ(CodeFor(server, *method, "Bearer the-readers-token"),
              OnlyReads(*method) ? kLetIn : Code::kPermissionDenied);
    EXPECT_EQ(CodeFor(server, *method, "bearer the-writers-token"), kLetIn);
  }
  EXPECT_OK(CallRaw(server, "/grpc.health.v1.Health/Check", ""));
}

TEST(AccessTest, EveryMethodOfTheEngineIsInTheWalkedSchemas) {
  EXPECT_EQ(Engine::Methods().size(), AllMethods().size());
}

TEST(AccessTest, BeyondLoopbackWritingNeedsAnOptOut) {
  const TestServer guarded({.listen = "0.0.0.0:0"});
  const TestServer open(
      {.listen = "0.0.0.0:0", .security = {.allow_anonymous_writes = true}});
  for (const google::protobuf::MethodDescriptor* method : AllMethods()) {
    SCOPED_TRACE(method->full_name());
    EXPECT_EQ(CodeFor(guarded, *method, "Bearer anything"),
              OnlyReads(*method) ? kLetIn : Code::kPermissionDenied);
    EXPECT_EQ(CodeFor(open, *method), kLetIn);
  }
}

TEST(AccessTest, OnlyLoopbackAndSocketsCountAsLocal) {
  for (const char* local :
       {"127.0.0.1:1", "127.9.9.9:1", "localhost:1", "[::1]:1", "unix:s"}) {
    EXPECT_TRUE(ValueOf(ListenAddress::Parse(local)).IsLocal()) << local;
  }
  for (const char* open : {"0.0.0.0:1", "[::]:1", "10.127.0.1:1"}) {
    EXPECT_FALSE(ValueOf(ListenAddress::Parse(open)).IsLocal()) << open;
  }
}

TEST(AccessTest, ATokenFileMayHaveCommentsAndAnyLineEnds) {
  AccessPolicy policy(Permission::kWrite);
  ASSERT_OK(policy.SetTokens(
      "# The team\r\n\r\n  READ\t0123456789abcdef#1  # the trainers\rwrite "
      "ghijklmnopqrstuv==\r\nread ghijklmnopqrstuv=="));
  EXPECT_OK(policy.Check("Bearer 0123456789abcdef#1", Permission::kRead));
  EXPECT_OK(policy.Check("Bearer ghijklmnopqrstuv==", Permission::kWrite));
  EXPECT_THAT(policy.Check("Bearer 0123456789abcdef", Permission::kRead),
              Fails(Code::kUnauthenticated));
}

TEST(AccessTest, ABadTokenFileNamesItsLineButNoTokenAndChangesNothing) {
  AccessPolicy policy(Permission::kWrite);
  ASSERT_OK(policy.SetTokens("read the-earlier-token"));
  for (const char* line :
       {"hunter2", "hunter2 read", "read hunter2 more", "admin hunter2",
        "write hunter2", "write hunter2\xc2\xa0", "read"}) {
    const absl::Status status =
        policy.SetTokens(absl::StrCat("read the-following-token\n", line));
    EXPECT_THAT(status, IsInvalid("line 2"));
    EXPECT_FALSE(absl::StrContains(status.message(), "hunter2"));
  }
  EXPECT_THAT(policy.SetTokens("# nobody\n"), IsInvalid("no token"));
  EXPECT_OK(policy.Check("Bearer the-earlier-token", Permission::kRead));
  EXPECT_FALSE(
      policy.Check("Bearer the-following-token", Permission::kRead).ok());
}

}  // namespace
}  // namespace posenc
