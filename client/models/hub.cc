#include "client/models/hub.h"

#include <cstdlib>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/models/download.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/io/atomic_file.h"
#include "core/formats/json/parse.h"
#include "core/models/catalog.h"

namespace posenc {
namespace {

// The value of an environment variable, unless it is unset or empty.
std::string VariableOr(const char* name, const std::string& fallback) {
  const char* const value = std::getenv(name);
  if (value == nullptr || *value == '\0') return fallback;
  if (!absl::StartsWith(value, "~/")) return value;
  return absl::StrCat(VariableOr("HOME", "~"), value + 1);
}

std::string HubHome() {
  return VariableOr("HF_HOME", VariableOr("XDG_CACHE_HOME",
                                          VariableOr("HOME", "") + "/.cache") +
                                   "/huggingface");
}

std::string HubAddress() {
  return std::string{absl::StripSuffix(
      VariableOr("HF_ENDPOINT", "https://huggingface.co"), "/")};
}

bool IsOffline() {
  const std::string value =
      absl::AsciiStrToLower(VariableOr("HF_HUB_OFFLINE", ""));
  return value == "1" || value == "on" || value == "yes" || value == "true";
}

// HF_TOKEN, or else what `hf auth login` saved.
absl::StatusOr<std::string> HubToken() {
  std::string token = VariableOr("HF_TOKEN", "");
  if (token.empty()) {
    token = ReadWholeFile(VariableOr("HF_TOKEN_PATH", HubHome() + "/token"),
                          64 * kKiB)
                .value_or("");
  }
  absl::StripAsciiWhitespace(&token);
  if (absl::c_all_of(token, absl::ascii_isgraph)) return token;
  return InvalidArgument(
      "the hub token has a space or a control character; check HF_TOKEN");
}

bool IsHubWord(absl::string_view word) {
  return !word.empty() && word.size() <= 200 && word[0] != '.' &&
         word[0] != '-' && absl::c_all_of(word, [](char c) {
           return absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.';
         });
}

bool IsCommit(absl::string_view text) {
  return text.size() == 40 && absl::c_all_of(text, absl::ascii_isxdigit);
}

absl::Status WriteNewFile(const std::filesystem::path& path,
                          const std::string& bytes) {
  std::error_code error;
  if (std::filesystem::exists(path, error)) return absl::OkStatus();
  std::filesystem::create_directories(path.parent_path(), error);
  POSENC_ASSIGN_OR_RETURN(const auto file, AtomicFile::Create(path));
  POSENC_RETURN_IF_ERROR(file->Append(AsBytes(bytes)));
  return file->Commit();
}

// The server's own words are left out, since they might repeat the token.
absl::Status HubError(const std::string& name, const Downloaded& answer,
                      bool has_token) {
  const std::string model = Quote(name);
  if (answer.hub_error == "GatedRepo") {
    return absl::PermissionDeniedError(absl::StrCat(
        model, " is gated; accept its terms on the hub",
        has_token ? " with the account of HF_TOKEN" : ", and set HF_TOKEN"));
  }
  if (answer.hub_error == "RevisionNotFound") {
    return absl::NotFoundError(
        absl::StrCat(model, " has no such revision on the hub"));
  }
  if (answer.status == 401 || answer.status == 403 || answer.status == 404) {
    return absl::NotFoundError(
        absl::StrCat(model,
                     " is not a path, and the hub has no such model or keeps "
                     "it private (HTTP ",
                     answer.status, "); check the name",
                     has_token ? " and HF_TOKEN" : ", or set HF_TOKEN"));
  }
  return absl::UnavailableError(absl::StrCat("the hub answered HTTP ",
                                             answer.status, " for ", model,
                                             "; try again later"));
}

// A mirror may not send the commit with a file. Empty if it does not tell at
// all.
std::string AskForCommit(const std::string& name, const std::string& revision,
                         const std::string& token) {
  const absl::StatusOr<Downloaded> answer =
      Download(absl::StrCat(HubAddress(), "/api/models/", name, "/revision/",
                            absl::StrReplaceAll(revision, {{"/", "%2F"}})),
               token, kMaxJsonBytes);
  if (!answer.ok()) return "";
  return models::TextField(ParseJson(answer->body).value_or(nullptr), "sha");
}

}  // namespace

std::optional<HubModel> HubModel::Parse(const std::string& text) {
  const std::pair<std::string, std::string> named =
      absl::StrSplit(text, absl::MaxSplits('@', 1));
  const auto& [name, given] = named;
  const std::string revision = name == text ? "main" : given;
  const std::vector<std::string> words = absl::StrSplit(name, '/');
  const std::vector<std::string> steps = absl::StrSplit(revision, '/');
  // A mistyped file's name is not worth a request.
  if (words.size() != 2 || absl::EndsWith(name, ".json") ||
      absl::EndsWith(name, ".gguf") || !absl::c_all_of(words, IsHubWord) ||
      !absl::c_all_of(steps, IsHubWord)) {
    return std::nullopt;
  }
  return HubModel(name, revision);
}

std::filesystem::path HubModel::CacheFolder() const {
  return std::filesystem::path(VariableOr("HF_HUB_CACHE", HubHome() + "/hub")) /
         ("models--" + absl::StrReplaceAll(name_, {{"/", "--"}}));
}

std::optional<std::filesystem::path> HubModel::CachedFolder() const {
  std::string commit = ReadWholeFile(CacheFolder() / "refs" / revision_, kKiB)
                           .value_or(revision_);
  absl::StripAsciiWhitespace(&commit);
  const std::filesystem::path folder = CacheFolder() / "snapshots" / commit;
  std::error_code ignored;
  if (IsHubWord(commit) && std::filesystem::is_directory(folder, ignored)) {
    return folder;
  }
  return std::nullopt;
}

// A ref that exists is left alone: the user's weights may be those of its
// commit.
std::filesystem::path HubModel::Save(const std::string& commit,
                                     const std::string& file,
                                     const std::string& bytes) const {
  std::filesystem::path path = CacheFolder() / "snapshots" / commit / file;
  if (!IsCommit(commit) || !WriteNewFile(path, bytes).ok()) return {};
  if (revision_ != commit) {
    WriteNewFile(CacheFolder() / "refs" / revision_, commit).IgnoreError();
  }
  return path;
}

absl::StatusOr<std::optional<ModelConfig>> HubModel::Download(
    const std::string& file) const {
  if (IsOffline()) {
    return absl::NotFoundError(absl::StrCat(
        Quote(name_), " is not a path, and its config is not in the cache at ",
        Quote(CacheFolder().parent_path().string()),
        "; unset HF_HUB_OFFLINE to download it"));
  }
  POSENC_ASSIGN_OR_RETURN(const std::string token, HubToken());
  const std::optional<std::filesystem::path> cached = CachedFolder();
  const absl::StatusOr<Downloaded> answer = posenc::Download(
      absl::StrCat(HubAddress(), "/", name_, "/resolve/",
                   cached ? cached->filename().string()
                          : absl::StrReplaceAll(revision_, {{"/", "%2F"}}),
                   "/", file),
      token, kMaxJsonBytes);
  POSENC_RETURN_IF_ERROR(
      WithPrefix(Quote(name_) + " is not a path, and cannot be downloaded: ",
                 answer.status()));
  if (answer->status == 200) {
    std::string commit = answer->commit;
    if (commit.empty()) {
      commit = cached ? cached->filename().string()
                      : AskForCommit(name_, revision_, token);
    }
    return ModelConfig{answer->body, Save(commit, file, answer->body)};
  }
  // A mirror may not say what is missing.
  if (answer->status == 404 &&
      (answer->hub_error.empty() || answer->hub_error == "EntryNotFound")) {
    return std::nullopt;
  }
  return HubError(name_, *answer, !token.empty());
}

absl::Status HubModel::DownloadRest(
    absl::FunctionRef<bool(const std::filesystem::path&)> wanted,
    absl::FunctionRef<absl::Status()> go_on) const {
  const std::optional<std::filesystem::path> folder = CachedFolder();
  if (IsOffline() || !folder) return absl::OkStatus();
  POSENC_ASSIGN_OR_RETURN(const std::string token, HubToken());
  const auto get = [&](const std::string& path,
                       const SavePiece& save) -> absl::StatusOr<std::string> {
    POSENC_ASSIGN_OR_RETURN(
        const Downloaded answer,
        posenc::Download(HubAddress() + path, token, kMaxJsonBytes, save));
    if (answer.status != 200) return HubError(name_, answer, !token.empty());
    return answer.body;
  };
  const std::string commit = folder->filename();
  POSENC_ASSIGN_OR_RETURN(
      const std::string listing,
      get(absl::StrCat("/api/models/", name_, "/revision/", commit), nullptr));
  POSENC_ASSIGN_OR_RETURN(const nlohmann::json info, ParseJson(listing));
  for (const nlohmann::json& entry : models::Field(info, "siblings")) {
    const std::string file = models::TextField(entry, "rfilename");
    const std::vector<std::string> steps = absl::StrSplit(file, '/');
    std::error_code ignored;
    // Such names cannot lead out of the folder, and need no escapes in a URL.
    if (!absl::c_all_of(steps, IsHubWord) || !wanted(file) ||
        std::filesystem::exists(*folder / file, ignored)) {
      continue;
    }
    std::filesystem::create_directories((*folder / file).parent_path(),
                                        ignored);
    POSENC_ASSIGN_OR_RETURN(const auto saved,
                            AtomicFile::Create(*folder / file));
    const auto save = [&](absl::string_view piece) {
      POSENC_RETURN_IF_ERROR(go_on());
      return saved->Append(AsBytes(piece));
    };
    POSENC_RETURN_IF_ERROR(
        get(absl::StrCat("/", name_, "/resolve/", commit, "/", file), save)
            .status());
    POSENC_RETURN_IF_ERROR(saved->Commit());
  }
  return absl::OkStatus();
}

}  // namespace posenc
