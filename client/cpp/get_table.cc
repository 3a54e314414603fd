// Client::GetTable.

#include <algorithm>
#include <optional>
#include <utility>

#include "client/cpp/client.h"
#include "client/cpp/receiver.h"
#include "core/base/limits.h"

namespace posenc {
namespace {

using client_internal::Call;
using client_internal::Receiver;

// Joins the tables of a list that was split over several calls.
class JoiningSink : public TensorSink {
 public:
  JoiningSink(int64_t rows, TensorSink& sink) : rows_(rows), sink_(sink) {}

  absl::Status Begin(const v1::TensorInfo& part) override {
    if (std::exchange(begun_, true)) return absl::OkStatus();
    v1::TensorInfo whole = part;
    whole.set_shape(0, rows_);
    return sink_.Begin(whole);
  }

  absl::Status Append(ByteSpan bytes) override { return sink_.Append(bytes); }

  absl::Status AppendScattered(const ScatteredBytes& bytes) override {
    return sink_.AppendScattered(bytes);
  }

 private:
  const int64_t rows_;
  TensorSink& sink_;
  bool begun_ = false;
};

// Up to `count` positions of a list, from number `first` on.
v1::Positions Slice(const v1::Positions& list, int64_t first, int64_t count) {
  const int axes = AxesOf(list);
  const auto slice = [&](const auto& values) {
    return absl::MakeConstSpan(values).subspan(first * axes, count * axes);
  };
  return list.has_integers() ? Integers(slice(list.integers().values()), axes)
                             : Reals(slice(list.reals().values()), axes);
}

// One call, resumed as often as it takes. If there is a `header` already, the
// rows must be of the same spec.
absl::Status Fetch(const Endpoint& endpoint, absl::Time deadline,
                   v1::GetTableRequest request, TensorSink& sink,
                   std::optional<v1::ResultHeader>& header) {
  Receiver receiver(Receiver::kAllButFirstAxis, sink);
  const Call call = {"/posenc.v1.EncodingService/GetTable", Call::Kind::kInTurn,
                     deadline};
  return client_internal::WithRetries(endpoint, deadline, [&] {
    const int64_t first_row = receiver.next_row();
    if (header.has_value()) {
      client_internal::ResumeAt(first_row, *header, request);
    }
    const auto send = [&](client_internal::Write write) {
      write(MessageFrame(request));
      return absl::OkStatus();
    };
    return receiver.Run<v1::GetTableResponse>(endpoint, call, send, first_row,
                                              header);
  });
}

}  // namespace

absl::StatusOr<v1::ResultHeader> Client::GetTable(
    const v1::EncodingSpec& spec, const v1::Positions& positions,
    v1::Dtype dtype, TensorSink& sink) const {
  const absl::Time deadline = client_internal::DeadlineOf(endpoint_);
  v1::GetTableRequest request;
  *request.mutable_spec() = spec;
  request.set_dtype(dtype);
  std::optional<v1::ResultHeader> header;

  const int64_t rows = CountOf(positions);
  const int64_t per_call =
      std::max<int64_t>(1, kMaxListedCoordinates / AxesOf(positions));
  if (positions.has_range() || rows <= per_call) {
    *request.mutable_positions() = positions;
    POSENC_RETURN_IF_ERROR(Fetch(endpoint_, deadline, request, sink, header));
    return *header;
  }

  JoiningSink joined(rows, sink);
  // Counts coordinates, so that a last, partial position is sent and refused.
  const int64_t coordinates =
      positions.integers().values_size() + positions.reals().values_size();
  for (int64_t first = 0; first * AxesOf(positions) < coordinates;
       first += per_call) {
    *request.mutable_positions() = Slice(positions, first, per_call);
    POSENC_RETURN_IF_ERROR(WithPrefix(
        first == 0
            ? ""
            : absl::StrCat("counting from position number ", first, ": "),
        Fetch(endpoint_, deadline, request, joined, header)));
  }
  header->mutable_tensor()->set_shape(0, rows);
  return *header;
}

absl::StatusOr<Tensor> Client::GetTable(const v1::EncodingSpec& spec,
                                        const v1::Positions& positions,
                                        v1::Dtype dtype) const {
  Tensor table;
  POSENC_RETURN_IF_ERROR(GetTable(spec, positions, dtype, table).status());
  return table;
}

}  // namespace posenc
