#ifndef POSENC_CORE_ENGINE_CALLS_EXCHANGE_JOB_H_
#define POSENC_CORE_ENGINE_CALLS_EXCHANGE_JOB_H_

#include <optional>
#include <utility>

#include "core/encodings/cache/table_cache.h"
#include "core/engine/job.h"

namespace posenc {

// A call in which each side sends a header and then chunks. A `Call` is what it
// becomes once the header is accepted:
//
//   static absl::StatusOr<Call> Create(TableCache&, const Header&, Result&);
//   absl::Status Accept(const ScatteredBytes& request);
//   bool has_unanswered_rows() const;
//   absl::StatusOr<Frame> AnswerSome();
//   absl::Status CheckComplete() const;
//   int64_t memory_bytes() const;
template <typename Request, typename Response, typename Call>
class ExchangeJob : public Job {
 public:
  explicit ExchangeJob(TableCache& cache) : cache_(cache) {}

  State state() const override {
    if (header_ || (call_ && call_->has_unanswered_rows())) {
      return State::kHasResponse;
    }
    return ended_ ? State::kDone : State::kWantsRequest;
  }

  int64_t memory_bytes() const override {
    return call_.has_value() ? call_->memory_bytes() : 0;
  }

  absl::Status OnRequest(const ScatteredBytes& bytes) override {
    return call_.has_value() ? call_->Accept(bytes) : Begin(bytes);
  }

  absl::Status OnRequestsEnd() override {
    ended_ = true;
    return call_ ? call_->CheckComplete() : Job::OnRequestsEnd();
  }

  absl::StatusOr<Frame> NextResponse() override {
    if (header_.has_value()) return *std::exchange(header_, std::nullopt);
    return call_->AnswerSome();
  }

 private:
  absl::Status Begin(const ScatteredBytes& bytes) {
    Request request;
    POSENC_RETURN_IF_ERROR(ParseRequest(bytes, request));
    const bool has_header = request.has_header();
    const auto header = std::move(*request.mutable_header());
    request.clear_header();
    if (!has_header || request.ByteSizeLong() != 0) {
      return InvalidArgument(
          has_header ? "header comes with a chunk" : "header is not set",
          "; send the header alone in the first message");
    }
    Response response;
    POSENC_ASSIGN_OR_RETURN(
        call_, Call::Create(cache_, header, *response.mutable_header()));
    header_ = MessageFrame(response);
    return absl::OkStatus();
  }

  TableCache& cache_;
  std::optional<Frame> header_;  // Until it is sent.
  std::optional<Call> call_;
  bool ended_ = false;
};

}  // namespace posenc

#endif  // POSENC_CORE_ENGINE_CALLS_EXCHANGE_JOB_H_
