// The calls of StoreService.

#include <algorithm>
#include <cstring>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "core/base/text.h"
#include "core/encodings/field_checks.h"
#include "core/engine/calls/calls.h"
#include "core/store/initial_values.h"
#include "core/store/publication.h"
#include "core/store/rules.h"
#include "core/tensor/dtype.h"
#include "core/tensor/role.h"
#include "core/tensor/tensor_info.h"

namespace posenc {
namespace {

constexpr double kDefaultStddev = 0.02;

v1::RoleTensor Declare(v1::TensorRole role, v1::TensorInfo info) {
  v1::RoleTensor tensor;
  tensor.set_role(role);
  *tensor.mutable_info() = std::move(info);
  return tensor;
}

// A call that takes its requests, completes a publication step by step, and
// answers with the new version.
template <typename Request, typename Response>
class PublishingJob : public TypedJob<Request> {
 public:
  explicit PublishingJob(Store& store) : store_(store) {}

  Job::State state() const final { return state_; }

  int64_t memory_bytes() const final {
    return publication_.has_value() ? publication_->memory_bytes() : 0;
  }

  absl::Status Work() final {
    POSENC_RETURN_IF_ERROR(publication_->Step());
    if (publication_->result().has_value()) state_ = Job::State::kHasResponse;
    return absl::OkStatus();
  }

  absl::StatusOr<Frame> NextResponse() final {
    state_ = Job::State::kDone;
    Response response;
    *response.mutable_version() = *publication_->result();
    return MessageFrame(response);
  }

 protected:
  absl::Status Begin(v1::NewVersion target,
                     absl::Span<const v1::RoleTensor> tensors) {
    POSENC_ASSIGN_OR_RETURN(
        publication_, Publication::Begin(store_, std::move(target), tensors));
    return absl::OkStatus();
  }

  // Every tensor has been appended or supplied.
  absl::Status Complete() {
    state_ = Job::State::kHasWork;
    return absl::OkStatus();
  }

  Store& store() { return store_; }
  std::optional<Publication>& publication() { return publication_; }

 private:
  Store& store_;
  std::optional<Publication> publication_;
  Job::State state_ = Job::State::kWantsRequest;
};

class CreateTableJob
    : public PublishingJob<v1::CreateTableRequest, v1::CreateTableResponse> {
 public:
  CreateTableJob(Store& store, TableCache& cache)
      : PublishingJob(store), cache_(cache) {}

 private:
  absl::Status Handle(v1::CreateTableRequest request) override {
    if (request.role() == v1::TENSOR_ROLE_UNSPECIFIED) {
      request.set_role(v1::TENSOR_ROLE_POSITION);
    }
    if (request.dtype() == v1::DTYPE_UNSPECIFIED) {
      request.set_dtype(v1::DTYPE_FLOAT32);
    }
    if (request.has_normal()) return FromNormal(request);
    if (request.has_zeros()) return FromZeros(request);
    if (request.has_spec()) return FromSpec(request);
    return InvalidArgument("values is not set; give normal, zeros or a spec");
  }

  // Begins the publication, and returns what its tensor must be.
  absl::StatusOr<v1::TensorInfo> Prepare(const v1::CreateTableRequest& request,
                                         int64_t dim, std::string source) {
    v1::NewVersion target = request.target();
    if (target.source().empty()) target.set_source(std::move(source));
    v1::TensorInfo info =
        MakeTensorInfo(request.dtype(), {request.rows(), dim});
    POSENC_RETURN_IF_ERROR(
        Begin(std::move(target), {Declare(request.role(), info)}));
    return info;
  }

  absl::Status FromNormal(const v1::CreateTableRequest& request) {
    const v1::NormalValues& normal = request.normal();
    const double stddev =
        normal.has_stddev() ? normal.stddev() : kDefaultStddev;
    POSENC_RETURN_IF_ERROR(CheckPositive("normal.stddev", stddev));
    POSENC_ASSIGN_OR_RETURN(
        const v1::TensorInfo info,
        Prepare(request, normal.dim(),
                absl::StrCat("normal values with seed ", normal.seed(),
                             " and standard deviation ", FormatReal(stddev))));
    publication()->Supply(request.role(),
                          NormalTensor(info, normal.seed(), stddev));
    return Complete();
  }

  absl::Status FromZeros(const v1::CreateTableRequest& request) {
    POSENC_ASSIGN_OR_RETURN(const v1::TensorInfo info,
                            Prepare(request, request.zeros().dim(), "zeros"));
    publication()->Supply(request.role(),
                          FilledTensor(info, [](int64_t, MutableByteSpan out) {
                            std::memset(out.data(), 0, out.size());
                            return absl::OkStatus();
                          }));
    return Complete();
  }

  absl::Status FromSpec(const v1::CreateTableRequest& request) {
    POSENC_ASSIGN_OR_RETURN(const CheckedSpec spec,
                            CheckedSpec::Create(request.spec(), &store()));
    const Signature& signature = spec.signature();
    if (signature.integer_valued) {
      return InvalidArgument(
          "spec gives integers, and a stored table is floating-point; choose "
          "another encoding");
    }
    POSENC_ASSIGN_OR_RETURN(const std::shared_ptr<const Encoding> plan,
                            cache_.GetPlan(spec));
    const std::string summary = spec.Summary();
    POSENC_ASSIGN_OR_RETURN(const v1::TensorInfo info,
                            Prepare(request, ElementCount(signature.row_shape),
                                    summary.substr(0, kMaxSourceBytes)));
    const int64_t offset = request.role() == v1::TENSOR_ROLE_POSITION
                               ? publication()->rules().offset()
                               : 0;
    POSENC_RETURN_IF_ERROR(
        signature.domain.CheckRange("rows", 0, request.rows() - offset));

    const int64_t row_bytes = info.shape(1) * DtypeSize(info.dtype());
    const auto fill = [=](int64_t first_row, MutableByteSpan out) {
      const int64_t count = out.size() / row_bytes;
      const int64_t zeros = std::clamp<int64_t>(offset - first_row, 0, count);
      std::memset(out.data(), 0, zeros * row_bytes);
      if (zeros == count) return absl::OkStatus();
      return plan->FillRange(first_row + zeros - offset, count - zeros,
                             info.dtype(), &out[zeros * row_bytes]);
    };
    publication()->Supply(request.role(), FilledTensor(info, fill));
    return Complete();
  }

  TableCache& cache_;
};

class PublishTableJob
    : public PublishingJob<v1::PublishTableRequest, v1::PublishTableResponse> {
 public:
  using PublishingJob::PublishingJob;

  absl::Status OnRequestsEnd() override {
    if (!publication().has_value()) return Job::OnRequestsEnd();
    for (const auto& [role, checker] : checkers_) {
      POSENC_RETURN_IF_ERROR(WithPrefix(absl::StrCat(RoleName(role), ": "),
                                        checker.CheckComplete()));
    }
    return Complete();
  }

 private:
  absl::Status Handle(v1::PublishTableRequest request) override {
    const bool is_first = !publication().has_value();
    if (request.has_header() != is_first || request.has_chunk() == is_first) {
      return InvalidArgument(
          "header is ", request.has_header() ? "set" : "not set",
          " and chunk is ", request.has_chunk() ? "set" : "not set",
          "; send the header alone in the first message, and a chunk in each "
          "of the others");
    }
    if (is_first) return Open(request.header());

    const auto checker = checkers_.find(request.role());
    if (checker == checkers_.end()) {
      return InvalidArgument("role is ", RoleName(request.role()),
                             "; give that of a tensor in the header");
    }
    POSENC_RETURN_IF_ERROR(
        WithPrefix(absl::StrCat(RoleName(request.role()), ": "),
                   checker->second.Accept(request.chunk()).status()));
    return publication()->Append(request.role(),
                                 AsBytes(request.chunk().data()));
  }

  absl::Status Open(const v1::PublishTableHeader& header) {
    const std::vector<v1::RoleTensor> tensors(header.tensors().begin(),
                                              header.tensors().end());
    POSENC_RETURN_IF_ERROR(Begin(header.target(), tensors));
    for (const v1::RoleTensor& tensor : tensors) {
      const v1::TensorInfo& info = tensor.info();
      checkers_.try_emplace(tensor.role(), "chunk",
                            info.shape(1) * DtypeSize(info.dtype()), 0,
                            info.shape(0));
    }
    return absl::OkStatus();
  }

  std::map<v1::TensorRole, ChunkChecker> checkers_;
};

class ResizeTableJob
    : public PublishingJob<v1::ResizeTableRequest, v1::ResizeTableResponse> {
 public:
  using PublishingJob::PublishingJob;

 private:
  absl::Status Handle(v1::ResizeTableRequest request) override {
    v1::NewVersion& target = *request.mutable_target();
    if (target.has_rules()) {
      return InvalidArgument(
          "target.rules is set; leave it out, since they are the old "
          "version's");
    }
    POSENC_ASSIGN_OR_RETURN(
        const std::shared_ptr<const StoredVersion> old,
        store().Open(
            request.from_name().empty() ? target.name() : request.from_name(),
            request.from_version()));
    POSENC_ASSIGN_OR_RETURN(v1::TensorInfo resized,
                            old->Find(v1::TENSOR_ROLE_POSITION));
    POSENC_ASSIGN_OR_RETURN(
        const Resampling resampling,
        NormalizeResampling(old->manifest(), *request.mutable_resampling()));
    POSENC_ASSIGN_OR_RETURN(const Resampler resampler,
                            Resampler::Create(resampling));
    resized.set_shape(0, resampler.result_rows());

    target.set_standalone(true);
    *target.mutable_rules() = old->rules();
    if (!old->rules().grid().empty()) {
      *target.mutable_rules()->mutable_grid() = request.resampling().shape();
    }
    if (target.source().empty()) {
      target.set_source(absl::StrCat(old->label(), " resized to ",
                                     DescribeResampling(request.resampling())));
    }
    std::vector<v1::RoleTensor> tensors;
    for (const auto& [role, tensor] : old->manifest().tensors) {
      tensors.push_back(Declare(
          role, role == v1::TENSOR_ROLE_POSITION ? resized : tensor.info));
    }
    POSENC_RETURN_IF_ERROR(Begin(std::move(target), tensors));

    for (const v1::RoleTensor& tensor : tensors) {
      std::unique_ptr<TensorSource> rows = old->Read(tensor.role());
      if (tensor.role() == v1::TENSOR_ROLE_POSITION) {
        rows = Resample(std::move(rows), resampler, resized);
      }
      publication()->Supply(tensor.role(), std::move(rows));
    }
    return Complete();
  }

  static std::unique_ptr<TensorSource> Resample(
      const std::shared_ptr<TensorSource>& source, const Resampler& resampler,
      const v1::TensorInfo& info) {
    const int64_t row_bytes = info.shape(1) * DtypeSize(info.dtype());
    return FilledTensor(info, [=](int64_t first_row, MutableByteSpan out) {
      return resampler.Fill(*source, first_row, out.size() / row_bytes,
                            info.dtype(), out.data());
    });
  }
};

}  // namespace

std::unique_ptr<Job> NewCreateTableJob(TableCache& cache, Store& store) {
  return std::make_unique<CreateTableJob>(store, cache);
}

std::unique_ptr<Job> NewPublishTableJob(TableCache& /*cache*/, Store& store) {
  return std::make_unique<PublishTableJob>(store);
}

std::unique_ptr<Job> NewResizeTableJob(TableCache& /*cache*/, Store& store) {
  return std::make_unique<ResizeTableJob>(store);
}

std::unique_ptr<Job> NewGetVersionJob(TableCache& /*cache*/, Store& store) {
  return NewUnaryJob<v1::GetVersionRequest>(
      [&store](const auto& request) -> absl::StatusOr<v1::GetVersionResponse> {
        POSENC_ASSIGN_OR_RETURN(const auto version,
                                store.Open(request.name(), request.version()));
        v1::GetVersionResponse response;
        *response.mutable_version() = version->info();
        return response;
      });
}

std::unique_ptr<Job> NewListVersionsJob(TableCache& /*cache*/, Store& store) {
  return NewUnaryJob<v1::ListVersionsRequest>(
      [&store](const auto& request) { return store.List(request); });
}

std::unique_ptr<Job> NewDeleteVersionJob(TableCache& /*cache*/, Store& store) {
  return NewUnaryJob<v1::DeleteVersionRequest>(
      [&store](
          const auto& request) -> absl::StatusOr<v1::DeleteVersionResponse> {
        POSENC_RETURN_IF_ERROR(store.Delete(request.name(), request.version()));
        return v1::DeleteVersionResponse();
      });
}

}  // namespace posenc
