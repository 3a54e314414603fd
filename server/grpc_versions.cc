#include "server/grpc_versions.h"

#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "grpc/grpc_security.h"
#include "server/log.h"

#if __has_include("grpc/credentials.h")
#define POSENC_CURRENT_GRPC
#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/log/log_sink.h"
#include "absl/log/log_sink_registry.h"
#include "grpc/credentials.h"
#else
#include "grpc/support/log.h"
#endif

namespace posenc {
namespace {

grpc_ssl_certificate_config_reload_status FetchCertificates(
    void* certificates, grpc_ssl_server_certificate_config** config) {
  const std::optional<TlsParts> parts =
      static_cast<Certificates*>(certificates)->TakeNew();
  if (!parts.has_value()) return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_UNCHANGED;
  const grpc_ssl_pem_key_cert_pair pair = {parts->key.c_str(),
                                           parts->certificate.c_str()};
  // gRPC insists on roots even when it asks no client for a certificate.
  const std::string& roots =
      parts->client_ca.empty() ? parts->certificate : parts->client_ca;
  *config = grpc_ssl_server_certificate_config_create(roots.c_str(), &pair, 1);
  return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_NEW;
}

grpc_server_credentials* NewCoreCredentials(Certificates& certificates) {
  return grpc_ssl_server_credentials_create_with_options(
      grpc_ssl_server_credentials_create_options_using_config_fetcher(
          certificates.is_mutual()
              ? GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY
              : GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE,
          FetchCertificates, &certificates));
}

void LogFromGrpc(bool is_error, absl::string_view message) {
  Log(is_error ? LogLevel::kWarning : LogLevel::kDebug,
      absl::StrCat("gRPC: ", message));
}

#ifdef POSENC_CURRENT_GRPC

class ReloadingCredentials : public grpc::ServerCredentials {
 public:
  explicit ReloadingCredentials(Certificates& certificates)
      : ServerCredentials(NewCoreCredentials(certificates)) {}
};

class GrpcLogSink : public absl::LogSink {
  void Send(const absl::LogEntry& entry) override {
    LogFromGrpc(entry.log_severity() >= absl::LogSeverity::kError,
                entry.text_message());
  }
};

void InstallLogSink() {
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverity::kFatal);
  absl::AddLogSink(new GrpcLogSink);
}

#else

class ReloadingCredentials : public grpc::ServerCredentials {
 public:
  explicit ReloadingCredentials(Certificates& certificates)
      : core_(NewCoreCredentials(certificates),
              grpc_server_credentials_release) {}

 private:
  void SetAuthMetadataProcessor(
      const std::shared_ptr<grpc::AuthMetadataProcessor>& /*unused*/) override {
  }

  int AddPortToServer(const std::string& address,
                      grpc_server* server) override {
    return grpc_server_add_http2_port(server, address.c_str(), core_.get());
  }

  std::unique_ptr<grpc_server_credentials, void (*)(grpc_server_credentials*)>
      core_;
};

void InstallLogSink() {
  gpr_set_log_function([](gpr_log_func_args* entry) {
    LogFromGrpc(entry->severity == GPR_LOG_SEVERITY_ERROR, entry->message);
  });
}

#endif

}  // namespace

std::shared_ptr<grpc::ServerCredentials> NewTlsCredentials(
    Certificates& certificates) {
  return std::make_shared<ReloadingCredentials>(certificates);
}

void RedirectGrpcLog() { InstallLogSink(); }

}  // namespace posenc
