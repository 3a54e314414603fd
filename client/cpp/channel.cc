#include "client/cpp/channel.h"

#include <cstdlib>
#include <fstream>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "client/cpp/proxy.h"
#include "core/base/limits.h"
#include "core/base/path.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/tensor/shared_bytes.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/security/credentials.h"

namespace posenc::client_internal {
namespace {

std::string SettingOf(const std::optional<std::string>& option,
                      const char* variable) {
  const char* const preset = std::getenv(variable);
  return option.value_or(preset != nullptr ? preset : "");
}

// The content of a file that holds a `block`, or nothing if `path` is empty.
absl::StatusOr<std::string> ReadPem(const std::string& path,
                                    absl::string_view block) {
  if (path.empty()) return "";
  POSENC_RETURN_IF_ERROR(CheckNotUrl(path));
  std::ifstream file(path, std::ios::binary);
  std::string pem(kMiB, '\0');
  pem.resize(file.read(pem.data(), pem.size()).gcount());
  if (absl::StrContains(pem, absl::StrCat(block, "-----"))) return pem;
  return InvalidArgument(
      Quote(path), file.is_open()
                       ? absl::StrCat(" has no ", block, "; give a PEM file")
                       : " cannot be read; check the path for TLS");
}

absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> CredentialsFor(
    const TlsOptions& tls, grpc::ChannelArguments& arguments) {
  const std::string ca = SettingOf(tls.ca_file, "POSENC_TLS_CA");
  const std::string certificate =
      SettingOf(tls.certificate_file, "POSENC_TLS_CLIENT_CERT");
  const std::string key = SettingOf(tls.key_file, "POSENC_TLS_CLIENT_KEY");
  const std::string name = SettingOf(tls.server_name, "POSENC_TLS_SERVER_NAME");
  const std::string asked = SettingOf(std::nullopt, "POSENC_TLS");
  bool is_asked = false;
  if (!asked.empty() && !absl::SimpleAtob(asked, &is_asked)) {
    return InvalidArgument("POSENC_TLS is ", Quote(asked),
                           "; use true or false");
  }
  if (!tls.enabled.value_or(is_asked ||
                            !(ca + certificate + key + name).empty())) {
    return grpc::InsecureChannelCredentials();
  }
  if (certificate.empty() != key.empty()) {
    return InvalidArgument(
        "mutual TLS needs a certificate and its key; set both "
        "POSENC_TLS_CLIENT_CERT and POSENC_TLS_CLIENT_KEY");
  }
  grpc::SslCredentialsOptions pem;
  // With neither, gRPC reads the system's roots.
  const std::string roots =
      ca.empty() ? SettingOf(std::nullopt, "SSL_CERT_FILE") : ca;
  POSENC_ASSIGN_OR_RETURN(pem.pem_root_certs, ReadPem(roots, "CERTIFICATE"));
  POSENC_ASSIGN_OR_RETURN(pem.pem_cert_chain,
                          ReadPem(certificate, "CERTIFICATE"));
  POSENC_ASSIGN_OR_RETURN(pem.pem_private_key, ReadPem(key, "PRIVATE KEY"));
  if (!name.empty()) arguments.SetSslTargetNameOverride(name);
  return grpc::SslCredentials(pem);
}

// glibc gives freed memory back once there is twice as much as the largest
// block that it has seen freed. If that were a chunk, gRPC would receive most
// chunks into new pages. This block is never touched, and costs nothing.
void LetHeapKeepFreedChunks() { const Buffer block(16 * kChunkBytes); }

}  // namespace

absl::StatusOr<ChannelFactory> ChannelsTo(const std::string& address,
                                          const TlsOptions& tls) {
  if (address.empty()) {
    return InvalidArgument(
        "the address is empty; give one like localhost:50051");
  }
  if (address.starts_with("http://") || address.starts_with("https://")) {
    return InvalidArgument("the address is a URL; give just HOST:PORT");
  }
  grpc::ChannelArguments arguments;
  arguments.SetLoadBalancingPolicyName("round_robin");
  // gRPC's 30 s would outlast a rolling upgrade of every replica.
  arguments.SetInt(GRPC_ARG_DNS_MIN_TIME_BETWEEN_RESOLUTIONS_MS, 2000);
  // gRPC's own retries stop at the first response. Ours resume.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  // A server that hangs or vanishes then breaks the stream, which can resume.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 20'000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  if (IsLocal(address)) arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  POSENC_ASSIGN_OR_RETURN(
      const std::shared_ptr<grpc::ChannelCredentials> credentials,
      CredentialsFor(tls, arguments));
  LetHeapKeepFreedChunks();
  return [=] {
    return grpc::CreateCustomChannel(address, credentials, arguments);
  };
}

std::string TokenOf(const ClientOptions& options) {
  // One that was read from a file may end in a newline.
  return absl::StrCat(
      absl::StripAsciiWhitespace(SettingOf(options.token, "POSENC_TOKEN")));
}

}  // namespace posenc::client_internal
