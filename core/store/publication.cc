#include "core/store/publication.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/store/random_name.h"
#include "core/store/rules.h"
#include "core/tensor/chunk.h"
#include "core/tensor/role.h"
#include "core/tensor/tensor_info.h"

namespace posenc {
namespace {

constexpr size_t kMaxRequestIdLength = 128;

// How many of the newest versions are searched for a repeated request id.
constexpr int64_t kRepeatWindow = 256;

absl::Status CheckTarget(const v1::NewVersion& target) {
  POSENC_RETURN_IF_ERROR(CheckTableName("target.name", target.name()));
  const std::string& id = target.request_id();
  if (id.size() > kMaxRequestIdLength ||
      !std::all_of(id.begin(), id.end(), absl::ascii_isprint)) {
    return InvalidArgument("target.request_id is ", Quote(id), "; use up to ",
                           kMaxRequestIdLength, " printable ASCII characters");
  }
  if (target.if_latest() < 0) {
    return InvalidArgument("target.if_latest is ", target.if_latest(),
                           "; use a version's number, or 0 for a new table");
  }
  if (target.source().size() > kMaxSourceBytes) {
    return InvalidArgument("target.source has ", target.source().size(),
                           " bytes; shorten it to ", kMaxSourceBytes);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Publication> Publication::Begin(
    Store& store, v1::NewVersion target,
    absl::Span<const v1::RoleTensor> tensors) {
  POSENC_RETURN_IF_ERROR(CheckTarget(target));
  // Even without a caller's id we need one, to tell whether a write that
  // reported an error succeeded after all.
  if (target.request_id().empty()) target.set_request_id(RandomName());
  Publication publication(store, std::move(target));
  for (const v1::RoleTensor& tensor : tensors) {
    if (tensor.role() == v1::TENSOR_ROLE_UNSPECIFIED ||
        !publication.given_.insert({tensor.role(), {tensor.info()}}).second) {
      return InvalidArgument(
          "tensors has a role that is unset or given twice; give each of "
          "position, token and token_type at most once");
    }
  }
  if (!tensors.empty()) {
    POSENC_RETURN_IF_ERROR(CheckContents({.tensors = publication.given_}));
  }
  POSENC_RETURN_IF_ERROR(store.CheckFormat());
  POSENC_RETURN_IF_ERROR(publication.ReadTableState());
  if (publication.earlier_ == nullptr) {
    POSENC_RETURN_IF_ERROR(publication.StartDraft());
  }
  return publication;
}

const v1::RowRules& Publication::rules() const {
  return draft_ != nullptr ? draft_->manifest().rules : earlier_->rules();
}

absl::Status Publication::Append(v1::TensorRole role, ByteSpan bytes) {
  if (draft_ != nullptr) return draft_->Append(role, bytes);
  return repeated_.try_emplace(role, role, given_.at(role).info)
      .first->second.Add(bytes);
}

void Publication::Supply(v1::TensorRole role,
                         std::unique_ptr<TensorSource> source) {
  if (draft_ != nullptr) copies_.push_back({role, std::move(source)});
}

absl::Status Publication::Step() {
  if (earlier_ != nullptr) {
    POSENC_RETURN_IF_ERROR(CheckSameAsEarlier());
    return SyncAndSetResult(*earlier_);
  }
  if (!copies_.empty()) return CopySome();
  return draft_->is_sealed() ? Commit() : draft_->Seal();
}

absl::Status Publication::ReadTableState() {
  const std::string& name = target_.name();
  POSENC_ASSIGN_OR_RETURN(std::vector<int64_t> numbers, store_->Numbers(name));
  // On NFS, the listing may not yet show the version that just took our number.
  for (int64_t number = numbers.empty() ? 0 : numbers.back();
       number < highest_;) {
    numbers.push_back(++number);
  }
  if (!numbers.empty()) highest_ = numbers.back();
  POSENC_RETURN_IF_ERROR(FindEarlierAttempt(numbers));
  if (earlier_ != nullptr) return absl::OkStatus();

  if (target_.standalone() && !target_.has_if_latest()) return absl::OkStatus();
  POSENC_ASSIGN_OR_RETURN(latest_, store_->Latest(name, numbers));
  const int64_t latest = latest_ == nullptr ? 0 : latest_->info().version();
  if (target_.has_if_latest() && target_.if_latest() != latest) {
    return absl::AbortedError(
        absl::StrCat("target.if_latest is ", target_.if_latest(), ", but ",
                     latest == 0 ? name + " has no version"
                                 : "the latest version is " + latest_->label(),
                     target_.if_latest() > latest
                         ? "; check the table's name and the version number"
                         : "; look at what changed, and publish again"));
  }
  if (target_.standalone()) latest_ = nullptr;
  return absl::OkStatus();
}

absl::Status Publication::FindEarlierAttempt(
    const std::vector<int64_t>& numbers) {
  const int64_t oldest = std::max(searched_, highest_ - kRepeatWindow) + 1;
  const std::vector<int64_t> newest_first(
      numbers.rbegin(), std::make_reverse_iterator(std::lower_bound(
                            numbers.begin(), numbers.end(), oldest)));
  absl::Status failure;
  store_->VisitFiles(
      target_.name(), newest_first,
      [&](int64_t /*number*/, const Store::Opened& version) {
        if (!version.ok()) {
          if (!absl::IsDataLoss(version.status())) failure = version.status();
        } else if ((*version)->manifest().request_id == target_.request_id()) {
          earlier_ = *version;
        }
        return failure.ok() && earlier_ == nullptr;
      });
  POSENC_RETURN_IF_ERROR(failure);
  searched_ = highest_;
  return absl::OkStatus();
}

Manifest Publication::Plan() const {
  Manifest plan = {.tensors = given_,
                   .rules = target_.rules(),
                   .source = target_.source(),
                   .create_time = TimeNow(),
                   .request_id = target_.request_id()};
  if (latest_ != nullptr) {
    const Manifest& base = latest_->manifest();
    plan.tensors.insert(base.tensors.begin(), base.tensors.end());
    if (!target_.has_rules()) plan.rules = base.rules;
  }
  return plan;
}

bool Publication::DraftFollowsPlan() const {
  Manifest plan = Plan();
  for (const auto& [role, tensor] : given_) {
    plan.tensors[role] = draft_->manifest().tensors.at(role);
  }
  return plan.Digest() == draft_->manifest().Digest();
}

absl::Status Publication::StartDraft() {
  Manifest plan = Plan();
  const bool carries_rules = latest_ != nullptr && !target_.has_rules();
  POSENC_RETURN_IF_ERROR(
      WithPrefix(carries_rules ? "with the rules and tensors inherited from " +
                                     latest_->label() + ", "
                               : "",
                 CheckContents(plan)));
  POSENC_RETURN_IF_ERROR(store_->PrepareToWrite());

  // If another publisher got in first, copy the caller's tensors from our old
  // draft.
  const std::shared_ptr<const StoredVersion> outdated =
      draft_ == nullptr ? nullptr : draft_->As(target_.name(), highest_ + 1);
  POSENC_ASSIGN_OR_RETURN(draft_,
                          Draft::Create(store_->storage(), std::move(plan)));
  for (const auto& [role, tensor] : draft_->manifest().tensors) {
    const auto& holder = given_.contains(role) ? outdated : latest_;
    if (holder != nullptr) Supply(role, holder->Read(role));
  }
  return absl::OkStatus();
}

absl::Status Publication::CopySome() {
  Copy& copy = copies_.front();
  const int64_t rows = copy.source->info().shape(0);
  const int64_t row_bytes = *ByteSize(copy.source->info()) / rows;
  const int64_t count = std::min(RowsPerChunk(row_bytes), rows - copy.next_row);
  Buffer bytes(count * row_bytes);
  POSENC_RETURN_IF_ERROR(
      copy.source->Read(copy.next_row * row_bytes, bytes.span()));
  POSENC_RETURN_IF_ERROR(draft_->Append(copy.role, bytes.span()));
  copy.next_row += count;
  if (copy.next_row == rows) copies_.pop_front();
  return absl::OkStatus();
}

absl::Status Publication::Commit() {
  POSENC_RETURN_IF_ERROR(ReadTableState());
  if (earlier_ != nullptr) return absl::OkStatus();
  if (!DraftFollowsPlan()) return StartDraft();

  const int64_t number = highest_ + 1;
  absl::Status created =
      draft_->file().CreateAs(Store::VersionKey(target_.name(), number));
  if (created.ok()) {
    return SyncAndSetResult(*draft_->As(target_.name(), number));
  }

  // If the reply was lost, the write succeeded and still reports an error. The
  // next step then finds our own request id.
  if (absl::IsAlreadyExists(created) ||
      store_->OpenFile(target_.name(), number).ok()) {
    highest_ = number;
    return absl::OkStatus();
  }
  return created;
}

absl::Status Publication::CheckSameAsEarlier() const {
  const Manifest& earlier = earlier_->manifest();
  const std::string subject =
      absl::StrCat("target.request_id ", Quote(target_.request_id()),
                   " already created ", earlier_->label());
  if (earlier.is_tombstone()) {
    return absl::AlreadyExistsError(
        subject + ", which has been deleted; use a new id to publish again");
  }
  // It is the same request if applying it to the earlier version changes
  // nothing.
  Manifest ours = earlier;
  if (target_.has_rules()) ours.rules = target_.rules();
  for (const auto& [role, tensor] : given_) {
    ours.tensors[role].info = tensor.info;
    if (draft_ != nullptr) {
      ours.tensors[role] = draft_->manifest().tensors.at(role);
    } else if (repeated_.contains(role)) {
      ours.tensors[role] = repeated_.at(role).tensor();
    }
  }
  if (ours.Digest() == earlier.Digest()) return absl::OkStatus();
  return absl::AlreadyExistsError(
      subject + " with different contents; use a new id for each version");
}

absl::Status Publication::SyncAndSetResult(const StoredVersion& version) {
  // Needed for a repeated request too: the first attempt may have crashed just
  // before this.
  POSENC_RETURN_IF_ERROR(store_->storage().Sync(
      Store::VersionKey(target_.name(), version.info().version())));
  result_ = version.info();
  draft_ = nullptr;
  return absl::OkStatus();
}

}  // namespace posenc
