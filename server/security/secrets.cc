#include "server/security/secrets.h"

#include <utility>

#include "core/base/status.h"
#include "core/base/text.h"

namespace posenc {
namespace {

absl::Status CheckCombination(const SecurityOptions& options) {
  const TlsParts& tls = options.tls;
  if (tls.certificate.empty() != tls.key.empty()) {
    return InvalidArgument(
        "only one of --tls-cert and --tls-key is given; TLS "
        "needs both");
  }
  if (tls.certificate.empty() && !tls.client_ca.empty()) {
    return InvalidArgument(
        "--tls-client-ca is given without TLS; add --tls-cert and --tls-key");
  }
  if (options.allow_anonymous_writes && !options.token_file.empty()) {
    return InvalidArgument(
        "--allow-anonymous-writes is given, but with --token-file every call "
        "needs a token; keep one");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Secrets>> Secrets::Load(
    const SecurityOptions& options, bool is_local) {
  POSENC_RETURN_IF_ERROR(CheckCombination(options));
  std::unique_ptr<Secrets> secrets(new Secrets(
      is_local || options.allow_anonymous_writes ? Permission::kWrite
                                                 : Permission::kRead));
  if (!options.token_file.empty()) secrets->WatchTokens(options.token_file);
  if (!options.tls.key.empty()) secrets->WatchCertificates(options.tls);

  absl::Status first_failure;
  secrets->Reload([&](const std::string& what, const absl::Status& status) {
    first_failure.Update(WithPrefix("cannot load " + what + ": ", status));
  });
  POSENC_RETURN_IF_ERROR(first_failure);
  return secrets;
}

void Secrets::Reload(const std::function<void(const std::string&,
                                              const absl::Status&)>& report) {
  for (Source& source : sources_) {
    if (const auto status = source.files.Poll()) report(source.what, *status);
  }
}

void Secrets::WatchTokens(const std::string& path) {
  const auto load = [this](const WatchedFiles::Contents& contents) {
    return access_.SetTokens(contents[0]);
  };
  sources_.push_back({"the tokens in " + Quote(path), {{path}, load}});
}

void Secrets::WatchCertificates(const TlsParts& paths) {
  const bool is_mutual = !paths.client_ca.empty();
  certificates_ = std::make_unique<Certificates>(is_mutual);
  std::vector<std::string> files = {paths.certificate, paths.key};
  if (is_mutual) files.push_back(paths.client_ca);
  const auto load = [=, this](const WatchedFiles::Contents& contents) {
    return certificates_->Offer(
        {contents[0], contents[1], is_mutual ? contents[2] : ""});
  };
  sources_.push_back({"the certificate in " + Quote(paths.certificate),
                      {std::move(files), load}});
}

}  // namespace posenc
